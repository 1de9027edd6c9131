"""Cut videos into a data set: lossless clips of one view at one depth, a manifest and contact sheets."""

import json
import shutil
from collections import Counter, deque
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click
import cv2
import numpy as np

from sonolens.batch.extraction import RESULTS_FILE, Job, write_line
from sonolens.batch.files import printable, write_csv
from sonolens.errors import InputError
from sonolens.media.photo import encode_jpeg
from sonolens.media.sources import read_photo
from sonolens.media.video import VideoWriter, fitted
from sonolens.pipeline import Pipeline
from sonolens.result import Result, Zoom
from sonolens.vision.geometry import size_of

LAG_S = 0.5  # labels follow a change within this, so the frames before a cut may already show what comes next
LEAST_CLIP_S = 0.4
SCALE_CHANGE, ESTIMATE_CHANGE = 1.04, 1.3  # of a ruler's scale; of the depth estimated from tissue
RECORD = "clips.json"  # written last: a folder that has it is finished
COLUMNS = (
    "clip",
    "source",
    "start_s",
    "end_s",
    "frames",
    "width",
    "height",
    "view",
    "rqz",
    "zoom_source",
    "depth_cm",
    "mm_per_px",
)
TILE, SHEET_COLUMNS, SHEET_TILES = (240, 180), 8, 96


def _same_depth(zoom: Zoom, first: Zoom) -> bool:
    """A scale that comes or goes ends a clip too: while the zoom is being turned there is none."""
    if zoom.mm_per_px and first.mm_per_px:
        return 1 / SCALE_CHANGE < zoom.mm_per_px[1] / first.mm_per_px[1] < SCALE_CHANGE
    return zoom.mm_per_px == first.mm_per_px and 1 / ESTIMATE_CHANGE < zoom.depth_cm / first.depth_cm < ESTIMATE_CHANGE


class Clip:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._video: VideoWriter | None = None
        self._held: deque[Result] = deque()
        self._view: str | None = None
        self._first_zoom: Zoom | None = None
        self._zooms: Counter[tuple[str, int]] = Counter()
        self._row: dict[str, Any] = {"frames": 0}

    def accepts(self, result: Result) -> bool:
        if not (result.view and result.zoom and self._first_zoom):
            return not self._held
        label, last, same_depth = result.view.label, self._held[-1], _same_depth(result.zoom, self._first_zoom)
        same_view = None in (label, self._view) or label == self._view
        return same_depth and same_view and (result.width, result.height) == (last.width, last.height)

    def add(self, result: Result) -> None:
        if result.view and result.zoom:
            self._view = self._view or result.view.label
            self._first_zoom = self._first_zoom or result.zoom
        self._held.append(result)
        while (result.time_s or 0) - (self._held[0].time_s or 0) > LAG_S:
            self._write(self._held.popleft())

    def _write(self, result: Result) -> None:
        assert result.image is not None and result.zoom and result.time_s is not None
        if self._video is None:
            self._video = VideoWriter(self._path, size_of(result.image), lossless=True)
            self._path.with_suffix(".jpg").write_bytes(encode_jpeg(fitted(result.image, TILE)))
            self._row |= {"start_s": result.time_s, "width": result.width, "height": result.height}
        self._video.write(result.image, result.time_s - self._row["start_s"])
        self._zooms[result.zoom.source, result.zoom.rqz] += 1
        self._row |= {"end_s": result.time_s, "frames": self._row["frames"] + 1}
        self._row |= {"depth_cm": result.zoom.depth_cm, "mm_per_px": result.zoom.mm_per_px and result.zoom.mm_per_px[1]}

    def finish(self, at_a_change: bool) -> list[dict[str, Any]]:
        """Its manifest row, or nothing if it was too short to keep."""
        for result in () if at_a_change else self._held:
            self._write(result)
        if self._video is None:
            return []
        self._video.close()
        if self._row["end_s"] - self._row["start_s"] < LEAST_CLIP_S:
            self._path.unlink()
            self._path.with_suffix(".jpg").unlink()
            return []
        source, rqz = max(self._zooms, key=lambda zoom: (zoom[0] == "ruler", self._zooms[zoom]))
        return [self._row | {"clip": self._path.name, "view": self._view, "rqz": rqz, "zoom_source": source}]


def _identity(source: Path, job: Job) -> str:
    """The same file, unchanged, with the same options."""
    stat = source.stat() if source.is_file() else None
    return json.dumps(
        [printable(source.resolve()), stat and (stat.st_size, stat.st_mtime_ns), job.options.model_dump()]
    )


def _records(out: Path) -> dict[Path, dict[str, Any]]:
    return {path.parent: json.loads(path.read_bytes()) for path in sorted(out.glob(f"[!.]*/{RECORD}"))}


def still_to_do(sources: Sequence[Path], job: Job) -> list[Path]:
    finished = {record["identity"] for record in _records(job.out).values()}
    if not finished and ((job.out / "manifest.csv").exists() or any(job.out.glob("contact-sheet-*.jpg"))):
        raise InputError(
            "exists", f"{job.out} has a manifest or contact sheet that --clips did not write. Choose another folder."
        )
    left = [source for source in sources if _identity(source, job) not in finished]
    if len(left) < len(sources):
        click.echo(f"Resuming: {len(sources) - len(left)} file(s) are already done.", err=True)
    return left


def cut_clips(pipeline: Pipeline, job: Job, source: Path, stem: str) -> int:
    """Write `out/stem/`, which appears only once it is whole. Returns the number of clips."""
    folder = job.out / f".{stem}.partial"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    rows: list[dict[str, Any]] = []
    clip, failure = Clip(folder / "clip-001.mp4"), None
    with (folder / RESULTS_FILE).open("wb") as results:
        try:
            for result in pipeline.process_file(source, **job.options.model_dump()):
                if result.time_s is None:
                    raise InputError("not_a_video", "This is a single picture; --clips takes videos.")
                write_line(results, source, result.model_dump())
                if result.image is None or not clip.accepts(result):
                    rows += clip.finish(at_a_change=result.image is not None)
                    clip = Clip(folder / f"clip-{len(rows) + 1:03}.mp4")
                if result.image is not None:
                    clip.add(result)
        except InputError as error:
            failure = error
    rows += clip.finish(at_a_change=False)
    if failure and not rows:
        shutil.rmtree(folder)
    else:
        (folder / RECORD).write_text(
            json.dumps({"identity": _identity(source, job), "source": printable(source), "clips": rows})
        )
        folder.rename(job.out / stem)
    if failure:
        raise failure
    return len(rows)


def write_index(out: Path) -> None:
    """The manifest and contact sheets of every finished video, this run's or an earlier one's."""
    records = _records(out)
    rows = [
        row | {"clip": f"./{folder.name}/{row['clip']}", "source": record["source"]}
        for folder, record in records.items()
        for row in record["clips"]
    ]
    if records:
        write_csv(out / "manifest.csv", COLUMNS, rows)
    for page, first in enumerate(range(0, len(rows), SHEET_TILES), 1):
        shown, (width, height) = rows[first : first + SHEET_TILES], (TILE[0] + 4, TILE[1] + 40)
        sheet = np.full(
            (-(-len(shown) // SHEET_COLUMNS) * height, min(len(shown), SHEET_COLUMNS) * width, 3), 32, np.uint8
        )
        for index, row in enumerate(shown):
            tile = sheet[index // SHEET_COLUMNS * height :, index % SHEET_COLUMNS * width :][:height, :width]
            poster = (out / row["clip"]).with_suffix(".jpg")
            if poster.exists():  # a user may have weeded the data set
                tile[: TILE[1], : TILE[0]] = read_photo(poster, TILE[0] * TILE[1]).image
            caption = f"{row['view'] or 'unsure'}, RQZ {row['rqz']}, {row['end_s'] - row['start_s']:.1f} s"
            for line, text in enumerate((row["clip"][2:][-34:], caption)):
                cv2.putText(
                    tile,
                    text,
                    (3, TILE[1] + 15 + 16 * line),
                    cv2.FONT_HERSHEY_SIMPLEX,
                    0.45,
                    (230, 230, 230),
                    1,
                    cv2.LINE_AA,
                )
        (out / f"contact-sheet-{page}.jpg").write_bytes(encode_jpeg(sheet))
