"""Any input as shots, chosen by its content and never by its name."""

import io
import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image

from sonolens.errors import InputError
from sonolens.limits import check_pixels
from sonolens.media.photo import ANIMATED_FORMATS, decode_photo, open_image, pixels_of, reporting_damage
from sonolens.media.shot import Shot
from sonolens.vision.geometry import Array

__all__ = ["Photo", "Shot", "is_dicom", "open_source", "read_photo"]

Photo = str | os.PathLike[str] | bytes | bytearray | memoryview | Array
DICOM_HEAD_BYTES = 132
UNTIMED_FRAME_MS = 100  # as browsers show an animation that states no duration


def is_dicom(head: bytes) -> bool:
    return head[128:DICOM_HEAD_BYTES] == b"DICM"


def _unreadable(path: object, error: OSError) -> InputError:
    return InputError("unreadable", f"{path} cannot be read: {error.strerror}.")


def read_photo(photo: Photo, max_pixels: int, quick: bool = False) -> Shot:
    """One picture; of a DICOM clip or an animation, the first."""
    if isinstance(photo, np.ndarray):
        if photo.dtype != np.uint8 or photo.ndim != 3 or photo.shape[2] != 3 or not photo.size:
            raise InputError(
                "bad_array", f"An array must be RGB uint8 of shape (height, width, 3), not {photo.dtype} {photo.shape}."
            )
        check_pixels(photo.shape[1], photo.shape[0], max_pixels)
        return Shot(np.ascontiguousarray(photo))
    try:
        encoded = Path(photo).read_bytes() if isinstance(photo, str | os.PathLike) else bytes(photo)
    except OSError as error:
        raise _unreadable(photo, error) from error
    if not encoded:
        raise InputError("empty", "The file is empty.")
    if is_dicom(encoded):
        from sonolens.media.dicom import read_dicom  # slow to import, and seldom needed

        return next(read_dicom(io.BytesIO(encoded), max_pixels))
    return Shot(decode_photo(encoded, max_pixels, quick))


def open_source(path: Path, max_pixels: int) -> Iterator[Shot]:
    """Every picture of a file, one at a time."""
    try:
        file = path.open("rb")
    except OSError as error:
        raise _unreadable(path, error) from error
    with file:
        head = file.read(DICOM_HEAD_BYTES)
        file.seek(0)
        if is_dicom(head):
            from sonolens.media.dicom import read_dicom

            yield from read_dicom(file, max_pixels)
        elif head and (image := open_image(file, max_pixels)) is None:
            from sonolens.media.video import read_video

            file.seek(0)
            yield from read_video(file, max_pixels)
        elif head and image and image.format in ANIMATED_FORMATS and _frame_count(image) > 1:
            yield from _animation(image, max_pixels)
        else:
            yield read_photo(path, max_pixels)


def _frame_count(image: Image.Image) -> int:
    with reporting_damage():
        return int(getattr(image, "n_frames", 1))


def _animation(image: Image.Image, max_pixels: int) -> Iterator[Shot]:
    time_ms = 0
    for index in range(_frame_count(image)):
        with reporting_damage():
            image.seek(index)
        check_pixels(*image.size, max_pixels)
        yield Shot(pixels_of(image), time_ms / 1000)
        time_ms += image.info.get("duration") or UNTIMED_FRAME_MS
