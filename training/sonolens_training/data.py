"""A data folder: `scans.csv`, `backgrounds.csv` and `photos.csv`, with paths relative to it."""

import csv
import functools
from dataclasses import dataclass
from pathlib import Path

import cv2

from sonolens.vision.geometry import Array


@dataclass(frozen=True)
class Scan:
    path: Path
    split: str
    group: str  # the patient, or the clip where the patient is unknown
    view: str
    source: str
    native_screen: bool = False
    mm_per_px: float | None = None
    depth_cm: float | None = None  # the whole picture's height
    rqz: int | None = None


@dataclass(frozen=True)
class Background:
    path: Path
    split: str
    kind: str  # room or other_screen
    category: str


def read_table(folder: Path, name: str) -> list[dict[str, str]]:
    with (folder / name).open(newline="", encoding="utf-8-sig") as table:
        return list(csv.DictReader(table))


def read_scans(folder: Path, *splits: str) -> list[Scan]:
    return [
        Scan(
            path=folder / row["path"],
            split=row["split"],
            group=row["group"],
            view=row["view"],
            source=row["source"],
            native_screen=row["native_screen"] == "1",
            mm_per_px=float(row["mm_per_px"]) if row["mm_per_px"] else None,
            depth_cm=float(row["depth_cm"]) if row["depth_cm"] else None,
            rqz=int(row["rqz"]) if row["rqz"] else None,
        )
        for row in read_table(folder, "scans.csv")
        if row["split"] in splits
    ]


def read_class_folders(folder: Path) -> list[Scan]:
    """`folder/<label>/<picture>`, or `folder/<label>/<patient>/<picture>` so that a patient stays in one fold."""
    return [
        Scan(path, "train", inside[1] if len(inside) > 2 else "/".join(inside), inside[0], folder.name)
        for path in sorted(folder.glob("*/**/*"))
        if path.is_file() and cv2.haveImageReader(str(path))
        for inside in [path.relative_to(folder).parts]
        if not any(part.startswith(".") for part in inside)
    ]


def read_backgrounds(folder: Path, kind: str, *splits: str) -> list[Background]:
    """Nothing, if the folder has no table of them."""
    if not (folder / "backgrounds.csv").exists():
        return []
    return [
        Background(folder / row["path"], row["split"], row["kind"], row["category"])
        for row in read_table(folder, "backgrounds.csv")
        if row["kind"] == kind and row["split"] in splits
    ]


def read_picture(path: Path) -> Array:
    picture = cv2.imread(str(path), cv2.IMREAD_COLOR_RGB)
    if picture is None:
        raise ValueError(f"{path} is missing or is not an image")
    return picture


@functools.cache
def small_picture(path: Path, long_side_px: int = 448) -> Array:
    """The picture, reduced once and kept. Callers must not write to it."""
    picture = read_picture(path)
    scale = long_side_px / max(picture.shape)
    return cv2.resize(picture, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA) if scale < 1 else picture
