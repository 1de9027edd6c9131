"""What a user's model needs, whether it came as a file or as a callable."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sonolens.errors import InputError
from sonolens.user_models.onnx_file import OnnxFunction
from sonolens.vision.geometry import Array, Size
from sonolens.vision.model import Runtime


@dataclass(frozen=True)
class UserModel:
    """A function of one RGB scan (height, width, 3), or with `frames` of a clip (frames, height, width, 3)."""

    function: Callable[[Array], Any]
    size: Size | None = None  # width and height; by default, as large as the camera saw it
    frames: int | None = None
    fps: float | None = None
    view: str | None = None  # run only while this view is shown


ModelSource = str | Path | UserModel | Callable[[Array], Any]


def named_files(arguments: Sequence[str]) -> dict[str, Path]:
    """From NAME=FILE arguments."""
    files: dict[str, Path] = {}
    for argument in arguments:
        name, _, path = argument.partition("=")
        if not (name and path) or name in files:
            raise InputError("bad_option", f"A model is given as NAME=FILE.onnx, each name once, not {argument}.")
        files[name] = Path(path)
    return files


def _loaded(source: ModelSource, runtime: Runtime) -> UserModel:
    if isinstance(source, str | Path):
        function = OnnxFunction(Path(source), runtime)
        return UserModel(function, function.size, function.frames, function.card.fps, function.card.view)
    return source if isinstance(source, UserModel) else UserModel(source)


def load_models(sources: Mapping[str, ModelSource], runtime: Runtime, views: Sequence[str]) -> dict[str, UserModel]:
    models = {name: _loaded(source, runtime) for name, source in sources.items()}
    for name, model in models.items():
        if not callable(model.function):
            raise InputError("bad_model", f"Model {name} is neither a file nor a callable.")
        if model.view not in (None, *views):
            raise InputError(
                "bad_model", f"Model {name} wants the view {model.view}; the reader knows {', '.join(views)}."
            )
        if model.frames and not (model.fps and model.size):
            raise InputError("bad_model", f"Model {name} takes clips, so it needs `fps` and `size`.")
    return models
