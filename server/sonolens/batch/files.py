"""Which files a batch reads, and names for what it writes that overwrite nothing."""

import csv
import itertools
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import click
from tqdm import tqdm

from sonolens.errors import InputError
from sonolens.media.sources import DICOM_HEAD_BYTES, Shot, is_dicom, open_source
from sonolens.options import Options
from sonolens.pipeline import Pipeline
from sonolens.result import Result

PHOTO_SUFFIXES = ".jpg .jpeg .jpe .jfif .mpo .png .apng .webp .avif .heic .heif .hif .tif .tiff .bmp .gif .dcm .dicom"
VIDEO_SUFFIXES = ".mp4 .m4v .mov .3gp .webm .mkv .avi .wmv .mpg .mpeg .mts .m2ts .ogv .flv"
MEDIA_SUFFIXES = frozenset(f"{PHOTO_SUFFIXES} {VIDEO_SUFFIXES}".split())
MOST_STEM_BYTES = 200
SAMPLES_PER_S = 3


def _is_media(path: Path) -> bool:
    if path.suffix.lower() in MEDIA_SUFFIXES:
        return not path.is_fifo()
    if not (path.is_file() and os.access(path, os.R_OK)) or path.name == "DICOMDIR":
        return False
    with path.open("rb") as file:  # scanners export DICOM under names such as IM0001
        return is_dicom(file.read(DICOM_HEAD_BYTES))


def list_inputs(inputs: Sequence[Path], out: Path) -> list[Path]:
    """Named files as they are, and the media in named folders, apart from hidden files and the output folder."""
    found: list[Path] = []
    passed_over: list[Path] = []
    for path in inputs:
        if not path.is_dir():
            found.append(path)
        # A folder that cannot be listed joins the inputs, and so gets its error.
        for folder, subfolders, names in (
            os.walk(path, onerror=lambda error: found.append(Path(error.filename))) if path.is_dir() else ()
        ):
            subfolders[:] = sorted(
                name for name in subfolders if name[0] != "." and Path(folder, name).resolve() != out.resolve()
            )
            for file in (Path(folder, name) for name in sorted(names) if name[0] != "."):
                (found if _is_media(file) else passed_over).append(file)
    if passed_over:
        click.echo(
            f"Passed over {len(passed_over)} file(s) that are not photos, video or DICOM, such as {passed_over[0]}.",
            err=True,
        )
    if not found:
        raise InputError("empty", "There are no photos, videos or DICOM files in the input.")
    return list(dict.fromkeys(found))


def printable(path: Path | str) -> str:
    """A file name need not be valid Unicode, but JSON and CSV must."""
    return os.fsencode(path).decode(errors="backslashreplace")


def free_stems(sources: Iterable[Path], out: Path) -> Iterator[str]:
    """For each source its own stem, or `stem-2` and so on if that is taken, whatever the suffix or case."""
    taken = {name.casefold() for path in out.iterdir() for name in (path.stem, path.name)}
    numbers: dict[str, Iterator[int]] = {}
    for source in sources:
        base = source.name if source.suffix[1:].isdigit() else source.stem  # DICOM files named by their UID
        stem = base = printable(base).encode()[:MOST_STEM_BYTES].decode(errors="ignore")
        while stem.casefold() in taken:
            stem = f"{base}-{next(numbers.setdefault(base.casefold(), itertools.count(2)))}"
        taken.add(stem.casefold())
        yield stem


def require_empty(out: Path) -> None:
    out.mkdir(parents=True, exist_ok=True)
    if any(out.iterdir()):
        raise InputError("exists", f"{out} is not empty. Choose a new folder, so that nothing is overwritten.")


def write_csv(path: Path, columns: Sequence[str], rows: Iterable[dict[str, Any]]) -> None:
    def inert(value: Any) -> Any:
        """A spreadsheet would run a file name that starts like a formula."""
        return f"'{value}" if isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r")) else value

    with path.open("w", newline="", encoding="utf-8") as file:
        table = csv.writer(file)
        table.writerow(columns)
        table.writerows([inert(row.get(column)) for column in columns] for row in rows)


def for_each_file(sources: Sequence[Path], work: Callable[[Path], None]) -> int:
    """One bad file costs that file alone. Returns how many failed."""
    failures = 0
    for source in tqdm(sources, unit="file", disable=None):
        try:
            work(source)
        except InputError as error:
            failures += 1
            click.echo(f"{printable(source)}: {error}", err=True)
    return failures


def sampled_results(pipeline: Pipeline, source: Path, options: Options) -> Iterator[tuple[Shot, Result]]:
    """A photo's result, or a video's at three samples a second."""
    stream, last_sample = pipeline.stream(**options.model_dump()), -1
    for shot in open_source(source, pipeline.max_pixels):
        if (sample := int((shot.time_s or 0) * SAMPLES_PER_S + 0.01)) > last_sample:
            last_sample = sample
            yield shot, stream.process(shot, shot.time_s or 0)
