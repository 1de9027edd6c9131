"""Label frames with their zoom, by the ruler or by the paper's pixel rule, as a data folder for training."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from sonolens.batch.files import for_each_file, list_inputs, printable, require_empty, sampled_results, write_csv
from sonolens.media.photo import encode_png
from sonolens.options import Options
from sonolens.pipeline import Pipeline
from sonolens.vision.pixel_rule import PixelRule

COLUMNS = (
    "path",
    "split",
    "group",
    "view",
    "view_origin",
    "native_screen",
    "depth_cm",
    "mm_per_px",
    "rqz",
    "scale_origin",
    "source",
    "time_s",
)


def split_of(group: str) -> str:
    """All frames of a file share a split: one file in ten each for val and test."""
    return {0: "val", 1: "test"}.get(hashlib.sha256(group.encode()).digest()[0] % 10, "train")


def write_labels(pipeline: Pipeline, inputs: Sequence[Path], out: Path, rule: PixelRule | None) -> int:
    """Returns how many files failed."""
    sources = list_inputs(inputs, out)
    require_empty(out)
    (out / "frames").mkdir()
    rows: list[dict[str, Any]] = []
    unread = 0

    def label_file(source: Path) -> None:
        nonlocal unread
        for shot, result in sampled_results(pipeline, source, Options()):
            scale = result.zoom and result.zoom.mm_per_px
            if rule:  # its box is in the pixels of the input
                image, zoom = shot.image, {"rqz": rule.rqz(shot.image), "scale_origin": "pixel_rule"}
            elif result.zoom and scale and result.image is not None:
                image = result.image
                zoom = {
                    "rqz": result.zoom.rqz,
                    "scale_origin": "ruler",
                    "mm_per_px": scale[1],
                    "depth_cm": round(scale[1] * len(image) / 10, 2),
                }
            else:
                unread += 1
                continue
            path, group = f"frames/{len(rows):06}.png", printable(source)
            (out / path).write_bytes(encode_png(image))
            view = {"view": result.view and result.view.label, "view_origin": "model"}
            rows.append(
                {
                    "path": path,
                    "split": split_of(group),
                    "group": group,
                    "native_screen": 1,
                    "source": "labelled",
                    "time_s": shot.time_s,
                }
                | view
                | zoom
            )

    failures = for_each_file(sources, label_file)
    write_csv(out / "scans.csv", COLUMNS, rows)
    click.echo(
        f"Labelled {len(rows)} frame(s) in {out / 'scans.csv'}; left out {unread} with no legible ruler.", err=True
    )
    return failures
