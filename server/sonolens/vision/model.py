"""An ONNX file, ready to run, with the settings that travel in its metadata."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import onnxruntime

from sonolens.errors import InputError
from sonolens.vision.geometry import Array

SHIPPED = Path(__file__).with_name("models")


@dataclass(frozen=True)
class Runtime:
    provider: str = "CPUExecutionProvider"
    threads: int = 1  # for one call; parallel frames use the cores better than parallel layers do

    def open(self, path: Path) -> onnxruntime.InferenceSession:
        if self.provider not in onnxruntime.get_available_providers():
            available = ", ".join(onnxruntime.get_available_providers())
            raise InputError("bad_provider", f"ONNX Runtime has no {self.provider} here, only {available}.")
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = self.threads
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        try:
            return onnxruntime.InferenceSession(path, options, providers=[self.provider])
        except Exception as error:  # ONNX Runtime's errors share no base class
            raise InputError("bad_model", f"{path} cannot be loaded as an ONNX model: {error}") from error


class Model:
    def __init__(self, path: Path, kind: str, runtime: Runtime | None = None) -> None:
        self._session = (runtime or Runtime()).open(path)
        stored = self._session.get_modelmeta().custom_metadata_map
        if stored.get("kind") != json.dumps(kind):
            raise InputError("bad_model", f"{path} is not a {kind} model from sonolens-export.")
        self.settings: dict[str, Any] = {key: json.loads(value) for key, value in stored.items()}

    def run(self, image: Array) -> list[Array]:
        """The outputs for one input, without the batch axis."""
        return [output[0] for output in self._session.run(None, {"image": image[None]})]
