"""Point a camera at an ultrasound monitor; get the clean image, its view and its zoom."""

import importlib
import os
from typing import TYPE_CHECKING, Any

# ONNX Runtime reports usage over the network unless this is set before it is imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

if TYPE_CHECKING:
    from sonolens.errors import InputError
    from sonolens.options import Options
    from sonolens.pipeline import Pipeline, Stream
    from sonolens.result import Result
    from sonolens.user_models import UserModel

__all__ = ["InputError", "Options", "Pipeline", "Result", "Stream", "UserModel"]

_MODULES = {
    "InputError": "errors",
    "Options": "options",
    "Pipeline": "pipeline",
    "Result": "result",
    "Stream": "pipeline",
    "UserModel": "user_models",
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that `sonolens --help` loads no model runtime."""
    if name not in _MODULES:
        raise AttributeError(f"module 'sonolens' has no attribute {name!r}")
    return getattr(importlib.import_module(f"sonolens.{_MODULES[name]}"), name)
