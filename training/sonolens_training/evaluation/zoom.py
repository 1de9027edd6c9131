"""RQZ and scale: on the test split's screenshots and photos of them, and on synthetic rulers for the rare errors."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from sonolens import Pipeline, Result
from sonolens.vision.geometry import Array, homography, outline, project, size_of
from sonolens_training.data import read_picture, read_scans
from sonolens_training.evaluation.cases import cases_of
from sonolens_training.evaluation.figures import count_of, spread_over
from sonolens_training.synthesis.library import Library
from sonolens_training.synthesis.photos import random_viewpoint, recorded, staged
from sonolens_training.synthesis.rulers import ruled_display

FULL_HD = (1920, 1080)
WRONG_SCALE = 0.05


@dataclass(frozen=True)
class Trial:
    source: str | None
    confidence: float
    rqz_right: bool | None  # None where the truth is unknown
    scale_error: float | None  # None where no scale was given


def trial(result: Result, display: Array, corners_px: Array, mm_per_px: float, rqz: int | None) -> Trial:
    zoom, error = result.zoom, None
    if zoom and zoom.mm_per_px and result.homography:
        to_image = np.array(result.homography) @ homography(outline(size_of(display)), corners_px)
        above, below = project(to_image, np.array(size_of(display)) / 2 + [[0, -50], [0, 50]])
        error = abs(zoom.mm_per_px[1] * (below[1] - above[1]) / (100 * mm_per_px) - 1)
    return Trial(
        zoom.source if zoom else None,
        zoom.confidence if zoom else 0,
        None if rqz is None else bool(zoom and zoom.rqz == rqz),
        error,
    )


def summary(trials: list[Trial]) -> dict[str, Any]:
    errors = np.array([each.scale_error for each in trials if each.scale_error is not None])
    figures: dict[str, Any] = {
        "a scale is given": count_of([each.scale_error is not None for each in trials]),
        "its median error, %": round(100 * float(np.median(errors)), 2) if len(errors) else None,
        "more than 5% off": count_of(errors > WRONG_SCALE),
    }
    if judged := [each for each in trials if each.rqz_right is not None]:
        figures["RQZ right"] = count_of([each.rqz_right for each in judged])
    for source in ("ruler", "content"):
        if chosen := [each for each in judged if each.source == source]:
            confidence = np.mean([each.confidence for each in chosen])
            figures[f"from the {source}: right; mean confidence"] = (
                f"{count_of([each.rqz_right for each in chosen])}; {confidence:.3f}"
            )
    return figures


def run(pipeline: Pipeline, data: Path, count: int, synthetic: int) -> dict[str, Any]:
    library, trials = Library(data, "test"), defaultdict(list)
    for case in cases_of(library, spread_over([scan for scan in library.scans if scan.rqz is not None], count)):
        image, photo, truth = case.display.image, case.by_phone(FULL_HD), (case.scan.mm_per_px or np.nan, case.scan.rqz)
        trials["Voluson screenshots"].append(trial(pipeline.process(image), image, outline(size_of(image)), *truth))
        trials["their simulated 1080p photos"].append(
            trial(pipeline.process(photo.encoded), image, photo.corners_px, *truth)
        )
    for scan in read_scans(data, "train", "val", "test"):  # too few to split
        if scan.native_screen and scan.mm_per_px and scan.rqz is None:
            image = read_picture(scan.path)
            trials["other makes' screenshots"].append(
                trial(pipeline.process(image), image, outline(size_of(image)), scan.mm_per_px, None)
            )

    measured = [scan for scan in library.scans if scan.depth_cm and not scan.native_screen]
    depth_errors, invented = [], []
    for number in tqdm(range(synthetic if measured else 0), disable=None):
        rng, scan, has_ruler = np.random.default_rng([3, number]), measured[number % len(measured)], number % 11 < 10
        ruled = ruled_display(rng, read_picture(scan.path), scan.depth_cm or 0, has_ruler)
        blur_px, corners_px = (0, 0.7, 1.6)[number % 3], outline(size_of(ruled.image))
        if blur_px:
            corners_px = random_viewpoint(rng, 4 / 3, (1280, 960), fill=0.8).corners_px
            encoded = recorded(rng, staged(number, ruled.image, library.room(rng, (1280, 960)), corners_px), blur_px)
        result = pipeline.process(encoded if blur_px else ruled.image)
        if has_ruler:
            name = f"synthetic rulers, blurred by {blur_px} px" if blur_px else "synthetic rulers, as screenshots"
            trials[name].append(trial(result, ruled.image, corners_px, ruled.mm_per_px, ruled.rqz))
        elif result.zoom:
            invented.append(result.zoom.mm_per_px is not None)
            depth_errors.append(abs(result.zoom.depth_cm / ruled.depth_cm - 1))
    median_error = round(100 * float(np.median(depth_errors)), 1) if depth_errors else None
    return {name: summary(each) for name, each in trials.items()} | {
        "no ruler on screen": {
            "a scale is given": count_of(invented),
            "depth from tissue, median error, %": median_error,
        }
    }
