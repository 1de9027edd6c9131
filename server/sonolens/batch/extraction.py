"""Extract one file of a batch."""

import contextlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

from sonolens.batch.files import printable
from sonolens.batch.output import Output
from sonolens.errors import InputError
from sonolens.media.pacs import Pacs
from sonolens.media.study import Study
from sonolens.options import Options
from sonolens.pipeline import Pipeline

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


def extract_file(pipeline: Pipeline, job: Job, source: Path, stem: str, results: BinaryIO, outcome: Outcome) -> None:
    """What was read before an error is kept."""
    with contextlib.closing(Output(job.out, stem, job.study)) as output:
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
