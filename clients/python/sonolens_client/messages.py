"""What is sent and received, with no connection in sight."""

import json
from typing import Any

import cv2
import numpy as np

from sonolens.protocol import pack, unpack
from sonolens.result import Result
from sonolens.vision.geometry import Array

UPLINK_QUALITY = 90


class ServerError(Exception):
    """The server refused something. `code` is stable; the message names the cause."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


def checked(fields: dict[str, Any]) -> dict[str, Any]:
    if "error" in fields:
        raise ServerError(fields["error"]["code"], fields["error"]["message"])
    return fields


def encoded(image: Array | bytes, suffix: str) -> bytes:
    if isinstance(image, bytes):
        return image
    settings = [cv2.IMWRITE_JPEG_QUALITY, UPLINK_QUALITY] if suffix == ".jpg" else []
    return cv2.imencode(suffix, cv2.cvtColor(image, cv2.COLOR_RGB2BGR), settings)[1].tobytes()


def result_with(fields: dict[str, Any], image: bytes) -> Result:
    pixels = cv2.imdecode(np.frombuffer(image, np.uint8), cv2.IMREAD_COLOR_RGB) if image else None
    return Result.model_validate(checked(fields) | {"image": pixels})


def frame_message(number: int, time_s: float | None, options: dict[str, Any], image: Array | bytes) -> bytes:
    timing = {} if time_s is None else {"time_s": time_s}
    plain = {
        name: value.ravel().tolist() if isinstance(value, np.ndarray) else value for name, value in options.items()
    }
    return pack({"frame": number} | timing | plain, encoded(image, ".jpg"))


def read_message(message: str | bytes) -> Result | dict[str, Any]:
    """A frame's Result, or a notice."""
    return checked(json.loads(message)) if isinstance(message, str) else result_with(*unpack(message))
