"""Frames to stream, with their capture times."""

import os
import time
from collections.abc import Generator, Iterable
from pathlib import Path

import cv2

from sonolens.limits import MAX_PIXELS
from sonolens.media.sources import open_source
from sonolens.vision.geometry import Array

Source = int | str | os.PathLike[str] | Iterable[Array | bytes]
Frames = Generator[tuple[Array | bytes, float | None], None, None]


def _webcam(index: int) -> Frames:
    camera, start_s = cv2.VideoCapture(index), time.monotonic()
    try:
        for setting, value in (
            (cv2.CAP_PROP_FRAME_WIDTH, 1280),
            (cv2.CAP_PROP_FRAME_HEIGHT, 720),
            (cv2.CAP_PROP_BUFFERSIZE, 1),
        ):
            camera.set(setting, value)
        while (read := camera.read())[0]:
            yield cv2.cvtColor(read[1], cv2.COLOR_BGR2RGB), time.monotonic() - start_s
        raise OSError(f"Camera {index} gives no picture. Is it connected, allowed, and not in use?")
    finally:
        camera.release()


def frames_of(source: Source) -> Frames:
    if isinstance(source, int):
        yield from _webcam(source)
    elif isinstance(source, str | os.PathLike):
        yield from ((shot.image, shot.time_s) for shot in open_source(Path(source), MAX_PIXELS))
    else:
        yield from ((image, None) for image in source)
