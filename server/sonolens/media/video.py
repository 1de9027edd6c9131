"""Video in and out, on its own timestamps. Sound and metadata are never carried over."""

from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from typing import BinaryIO, Self

import av
import cv2
import numpy as np

from sonolens.errors import InputError
from sonolens.limits import check_pixels
from sonolens.media.photo import damaged, reporting_damage
from sonolens.media.shot import Shot
from sonolens.vision.geometry import Array, Size, size_of

# A playlist is a "video" to FFmpeg too, and would have it open other files and addresses.
CONTAINERS = "mov,matroska,avi,mpegts,mpeg,asf,flv,ogg"
TIME_BASE = Fraction(1, 90_000)
MISSING_END_S = 0.5
TURNS = {90: cv2.ROTATE_90_COUNTERCLOCKWISE, 180: cv2.ROTATE_180, 270: cv2.ROTATE_90_CLOCKWISE}


def read_video(file: BinaryIO, max_pixels: int) -> Iterator[Shot]:
    head = file.read(12)
    file.seek(0)
    try:
        container = av.open(file, "r", options={"format_whitelist": CONTAINERS}, metadata_errors="ignore")
    except (av.FFmpegError, OSError):
        if head[4:8] == b"ftyp" or head.startswith((b"\x1aE\xdf\xa3", b"RIFF")):
            raise damaged("its index is missing") from None
        raise InputError("not_an_image", "This is not an image, a video or a DICOM file.") from None
    with container, reporting_damage():
        if not container.streams.video:
            raise InputError("not_an_image", "This file has no video track.")
        stream = container.streams.video[0]
        check_pixels(stream.width, stream.height, max_pixels)
        stream.thread_count = 1
        first_s, time_s, frame_s = None, 0.0, 1 / float(stream.guessed_rate or 30)
        for count, frame in enumerate(container.decode(stream)):
            check_pixels(frame.width, frame.height, max_pixels)
            stamp_s = count * frame_s if frame.time is None else frame.time
            first_s = stamp_s if first_s is None else first_s
            time_s = stamp_s - first_s
            image = frame.to_ndarray(format="rgb24", width=round(frame.width * (stream.sample_aspect_ratio or 1)))
            turn = TURNS.get(round(frame.rotation) % 360)
            yield Shot(np.ascontiguousarray(image) if turn is None else cv2.rotate(image, turn), round(time_s, 6))
        if first_s is None:
            raise damaged("none of its frames can be decoded")
        stated_s = float(stream.duration * stream.time_base) if stream.duration and stream.time_base else 0.0
        if count + 1 < stream.frames and time_s + frame_s < stated_s - MISSING_END_S:
            raise damaged(f"it ends at {time_s:.1f} s of {stated_s:.1f} s")


def fitted(image: Array, size: Size) -> Array:
    """The image on a black one of `size`, from its top-left, reduced only if it does not fit."""
    scale = min(size[0] / image.shape[1], size[1] / image.shape[0])
    if scale < 1:
        image = cv2.resize(
            image, np.maximum(np.array(size_of(image)) * scale, 1).astype(int).tolist(), interpolation=cv2.INTER_AREA
        )
    return cv2.copyMakeBorder(image, 0, size[1] - image.shape[0], 0, size[0] - image.shape[1], cv2.BORDER_CONSTANT)


class VideoWriter:
    """H.264 in MP4, of one size. Where there is no image the video is black: an old one must not seem live."""

    def __init__(self, target: Path | BinaryIO, size: Size, lossless: bool) -> None:
        self._container = av.open(str(target.resolve()) if isinstance(target, Path) else target, "w", format="mp4")
        options = {"crf": "0" if lossless else "16", "preset": "ultrafast" if lossless else "veryfast", "bf": "0"}
        self._stream = self._container.add_stream("libx264rgb" if lossless else "libx264", options=options)
        assert isinstance(self._stream, av.VideoStream)
        self.size = size if lossless else (size[0] + size[0] % 2, size[1] + size[1] % 2)
        self._stream.width, self._stream.height = self.size
        self._stream.pix_fmt = "rgb24" if lossless else "yuv420p"
        self._stream.time_base = self._stream.codec_context.time_base = TIME_BASE
        self._stream.thread_count = 1
        if not lossless:
            self._stream.codec_context.colorspace = 6  # BT.601, which FFmpeg converts by; players guess otherwise
        self._last_tick, self._last_step = -1, round(1 / TIME_BASE / 30)

    def write(self, image: Array | None, time_s: float) -> None:
        canvas = np.zeros((*self.size[::-1], 3), np.uint8) if image is None else fitted(image, self.size)
        frame = av.VideoFrame.from_ndarray(canvas, format="rgb24")
        frame.pts = tick = max(round(time_s / TIME_BASE), self._last_tick + 1)
        frame.time_base = TIME_BASE
        self._last_tick, self._last_step = tick, tick - self._last_tick if self._last_tick >= 0 else self._last_step
        self._mux(frame)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._mux(None)
        self._container.close()

    def _mux(self, frame: av.VideoFrame | None) -> None:
        assert isinstance(self._stream, av.VideoStream)
        for packet in self._stream.encode(frame):
            packet.duration = self._last_step  # without one, players drop the last frame
            self._container.mux(packet)
