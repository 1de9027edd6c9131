"""Extract one file of a batch."""

import array
import contextlib
import functools
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

from sonolens.batch.files import printable
from sonolens.errors import InputError
from sonolens.media.pacs import Pacs
from sonolens.media.photo import encode_png
from sonolens.media.study import Study
from sonolens.options import Options
from sonolens.pipeline import Pipeline
from sonolens.result import Result
from sonolens.vision.geometry import size_of

RESULTS_FILE = "results.jsonl"


@dataclass(frozen=True)
class Job:
    out: Path
    options: Options
    pipeline: dict[str, Any]  # its arguments: each worker process makes its own
    study: Study | None = None  # given for DICOM
    pacs: Pacs | None = None
    clips: bool = False


@dataclass
class Outcome:
    source: Path
    images: int = 0
    renamed: str | None = None
    error: InputError | None = None


def write_line(results: BinaryIO, source: Path, fields: dict[str, Any]) -> None:
    """One unbuffered write to a file opened for appending, so that workers' lines do not mix."""
    results.write(json.dumps({"source": printable(source)} | fields).encode() + b"\n")


class Output:
    """The file for one source. It is created with the first image, so a source with no screen leaves none."""

    def __init__(self, stem: str, job: Job) -> None:
        self.path: Path | None = None
        self._stem, self._job = stem, job
        self._open = contextlib.ExitStack()
        self._missed_s = array.array("d")
        self._write_frame: Any = None

    @functools.cached_property
    def _capture(self) -> Any:
        from sonolens.media.capture import Capture  # DICOM and video are slow to import; photos need neither

        return self._job.study and Capture(self._job.study)

    def _create(self, suffix: str) -> BinaryIO:
        self.path = self._job.out / f"{self._stem}{suffix}"
        return self._open.enter_context(self.path.open("xb"))

    def add(self, result: Result) -> None:
        if self._job.study:
            self._add_to_dicom(result)
        elif result.time_s is not None:
            self._add_to_video(result, result.time_s)
        elif result.image is not None:
            self._create(".png").write(encode_png(result.image))

    def _add_to_dicom(self, result: Result) -> None:
        from sonolens.media.capture import Captured

        self._capture.add(Captured(result.image, result.time_s, result.zoom.mm_per_px if result.zoom else None))
        if self.path is None and result.image is not None:
            self._open.callback(self._capture.write, self._create(".dcm"))

    def _add_to_video(self, result: Result, time_s: float) -> None:
        if self.path is None and result.image is not None and result.screen:
            from sonolens.media.video import VideoWriter

            video = VideoWriter(self._create(".mp4"), size_of(result.image), lossless=result.screen.native)
            self._write_frame = self._open.enter_context(video).write
            for missed_s in self._missed_s:
                self._write_frame(None, missed_s)
        if self.path:
            self._write_frame(result.image, time_s)
        else:
            self._missed_s.append(time_s)

    def close(self) -> None:
        self._open.close()


def extract_file(pipeline: Pipeline, job: Job, source: Path, stem: str, results: BinaryIO, outcome: Outcome) -> None:
    """What was read before an error is kept."""
    with contextlib.closing(Output(stem, job)) as output:
        for result in pipeline.process_file(source, **job.options.model_dump()):
            output.add(result)
            outcome.images += result.image is not None
            write_line(results, source, result.model_dump() | {"output": output.path and output.path.name})
    if output.path and output.path.stem not in (source.stem, source.name):
        outcome.renamed = output.path.name
    if output.path and job.pacs:
        try:
            with output.path.open("rb") as file:
                job.pacs.send(file)
        except InputError as error:
            raise InputError(error.code, f"{error} {output.path} is kept; `sonolens send` tries again.") from error
