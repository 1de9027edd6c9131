"""The file that one source of a batch becomes: a PNG, a video or DICOM."""

import array
import contextlib
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

from sonolens.media.photo import encode_png
from sonolens.media.study import Study
from sonolens.result import Result
from sonolens.vision.geometry import Size, size_of

Writer = Callable[[Result], object]


class Output:
    """It is created with the first image, so a source with no screen leaves none."""

    def __init__(self, folder: Path, stem: str, study: Study | None) -> None:
        self.path: Path | None = None
        self._folder, self._stem, self._study = folder, stem, study
        self._open = contextlib.ExitStack()
        self._missed_s = array.array("d")
        self._write: Writer | None = None

    def add(self, result: Result) -> None:
        if self._write:
            self._write(result)
        elif result.image is None:
            self._missed_s.append(result.time_s or 0)
        elif result.time_s is None and not self._study:
            self._create(".png").write(encode_png(result.image))
        else:
            size, native = size_of(result.image), bool(result.screen and result.screen.native)
            self._write = self._dicom(self._study, size) if self._study else self._video(size, lossless=native)
            for missed_s in self._missed_s:
                self._write(Result(time_s=missed_s))
            self._write(result)

    def close(self) -> None:
        self._open.close()

    def _create(self, suffix: str) -> BinaryIO:
        self.path = self._folder / f"{self._stem}{suffix}"
        return self._open.enter_context(self.path.open("xb"))

    def _dicom(self, study: Study, size: Size) -> Writer:
        from sonolens.media.capture import Capture  # DICOM and video are slow to import; photos need neither

        # Beside the output, where the user asked for these images to be stored.
        spool = self._open.enter_context(tempfile.TemporaryFile(dir=self._folder))  # noqa: SIM115
        capture = Capture(study, size, spool)
        self._open.callback(capture.write, self._create(".dcm"))
        return lambda each: capture.add(each.image, each.time_s or 0, each.zoom.mm_per_px if each.zoom else None)

    def _video(self, size: Size, lossless: bool) -> Writer:
        from sonolens.media.video import VideoWriter

        video = self._open.enter_context(VideoWriter(self._create(".mp4"), size, lossless))
        return lambda each: video.write(each.image, each.time_s or 0)
