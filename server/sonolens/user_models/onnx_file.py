"""A user's ONNX file as a function of scans. Shapes come from the file; the rest from its metadata or a side file."""

import json
from pathlib import Path
from typing import Any, Literal

import cv2
import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from sonolens.errors import InputError
from sonolens.user_models import outputs
from sonolens.validation import describe
from sonolens.vision.geometry import Array
from sonolens.vision.model import Runtime

NUMPY_TYPES = {
    "tensor(float)": np.float32,
    "tensor(float16)": np.float16,
    "tensor(double)": np.float64,
    "tensor(uint8)": np.uint8,
}
LAYOUTS = {3: ["NHW"], 4: ["NCHW", "NHWC"], 5: ["NCTHW", "NTCHW", "NTHWC"]}
MOST_VALUES = 4096


class Card(BaseModel):
    """What an ONNX graph cannot say about itself."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    task: Literal["classifier", "regressor", "segmenter"] | None = None
    labels: list[str] | None = None
    logits: bool = True
    scale: float = 1 / 255  # a pixel becomes (pixel * scale - mean) / std
    mean: list[float] | float = 0.0
    std: list[float] | float = 1.0
    layout: Literal["NHW", "NCHW", "NHWC", "NCTHW", "NTCHW", "NTHWC"] | None = None
    size: tuple[int, int] | None = None  # width and height, where the file leaves them open
    frames: int | None = Field(None, ge=2, le=512)
    fps: float | None = Field(None, gt=0, le=240)
    view: str | None = None


def _read_card(path: Path, metadata: dict[str, str]) -> Card:
    side_file = path.with_suffix(".json")
    text_fields = ("task", "layout", "view")
    try:
        stated = {
            key: value if key in text_fields else json.loads(value)
            for key, value in metadata.items()
            if key in Card.model_fields
        }
        return Card.model_validate(stated | (json.loads(side_file.read_bytes()) if side_file.exists() else {}))
    except ValidationError as error:
        raise ValueError(describe(error)) from None
    except (json.JSONDecodeError, TypeError) as error:
        raise ValueError(f"its metadata or {side_file.name} is not the JSON expected: {error}.") from None


class OnnxFunction:
    """Takes one RGB scan, or an array of them for a clip model."""

    def __init__(self, path: Path, runtime: Runtime) -> None:
        self._session = runtime.open(path)
        try:
            self.card = _read_card(path, self._session.get_modelmeta().custom_metadata_map)
            self._fit_input()
            self._fit_output()
        except Exception as error:  # including whatever ONNX Runtime raises on the trial run
            raise InputError("bad_model", f"{path} does not fit: {error}") from None

    def _fit_input(self) -> None:
        inputs, card = self._session.get_inputs(), self.card
        if len(inputs) != 1 or inputs[0].type not in NUMPY_TYPES:
            raise ValueError(f"it takes {[each.type for each in inputs]}; one float or uint8 image tensor is needed.")
        self._input_name, self._type = inputs[0].name, NUMPY_TYPES[inputs[0].type]
        shape = [side if isinstance(side, int) else None for side in inputs[0].shape]
        layouts = [
            layout
            for layout in LAYOUTS.get(len(shape), [])
            if card.layout in (None, layout) and ("C" not in layout or shape[layout.index("C")] in (1, 3))
        ]
        if len(layouts) != 1 or shape[0] not in (1, None):
            raise ValueError(
                f"its input {inputs[0].shape} is not plainly one image or clip of 1 or 3 channels; state `layout`."
            )
        self._layout, sides = layouts[0], dict(zip(layouts[0], shape, strict=True))
        self._channels = sides.get("C", 1)
        width, height = (sides["W"], sides["H"]) if sides["W"] and sides["H"] else card.size or (None, None)
        if not (width and height):
            raise ValueError("its input has no fixed width and height; state `size`.")
        self.size, self.frames = (width, height), sides.get("T") or (card.frames if "T" in sides else None)
        if "T" in sides and not (self.frames and card.fps):
            raise ValueError("a clip model needs `fps`, and `frames` if its input leaves them open.")
        if {np.size(card.mean), np.size(card.std)} - {1, self._channels} or not np.all(card.std):
            raise ValueError(
                f"`mean` and `std` need one number, or one for each of {self._channels} channels; `std` not 0."
            )

    def _fit_output(self) -> None:
        trial = self._raw(np.zeros((*([self.frames] if self.frames else []), *self.size[::-1], 3), np.uint8))
        is_map = trial.ndim in (2, 3) and min(trial.shape[-2:]) > 1
        count = (len(trial) if trial.ndim == 3 else 1) if is_map else trial.size
        self._task = self.card.task or ("segmenter" if is_map else "regressor" if count == 1 else "classifier")
        if is_map != (self._task == "segmenter") or trial.ndim > 3 or count > MOST_VALUES:
            raise ValueError(f"a {self._task} cannot have an output of shape {[1, *trial.shape]}.")
        if self._task == "classifier" and count < 2:
            raise ValueError("a classifier needs a score for each of two or more classes.")
        self._labels = self.card.labels or (["value"] if count == 1 else [str(index) for index in range(count)])
        if len(self._labels) != count:
            raise ValueError(f"it has {len(self._labels)} labels for {count} outputs.")

    def _raw(self, scans: Array) -> Array:
        clip = scans if self.frames else scans[None]
        if self._channels == 1:
            clip = np.stack([cv2.cvtColor(scan, cv2.COLOR_RGB2GRAY) for scan in clip])[..., None]
        if self._type != np.uint8:
            clip = (clip * np.float32(self.card.scale) - np.array(self.card.mean, np.float32)) / np.array(
                self.card.std, np.float32
            )
        tensor = np.einsum(f"NTHWC->{self._layout}", clip[None]).astype(self._type)
        return np.asarray(self._session.run(None, {self._input_name: tensor})[0][0], np.float32)

    def __call__(self, scans: Array) -> Any:
        raw = self._raw(scans)
        if not np.isfinite(raw).all():
            raise ValueError("its output is not finite")
        if self._task == "segmenter":
            return outputs.regions(raw.reshape(-1, *raw.shape[-2:]), self._labels, self.card.logits)
        if self._task == "classifier":
            return outputs.classes(raw.ravel(), self._labels, self.card.logits)
        return {"values": dict(zip(self._labels, raw.ravel().tolist(), strict=True))}
