"""The screen paper's image quality: MSE and SSIM against the original, at 640x480 in grey."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from skimage.metrics import structural_similarity

from sonolens import Pipeline
from sonolens.limits import MAX_PIXELS
from sonolens.media.sources import Photo, read_photo
from sonolens.vision.geometry import Array
from sonolens_training.evaluation.cases import cases_of
from sonolens_training.evaluation.figures import count_of, interval, spread_over
from sonolens_training.synthesis.library import Library

SIZE = (640, 480)
MODES = ("none", "paper", "full")


def scored(pipeline: Pipeline, pairs: Iterable[tuple[Photo, Array]]) -> dict[str, Any]:
    """Photos in which no screen is found are counted, not scored."""
    found, scores = [], defaultdict(list)
    for photo, original in pairs:
        reference = cv2.cvtColor(cv2.resize(original, SIZE, interpolation=cv2.INTER_AREA), cv2.COLOR_RGB2GRAY)
        images = [pipeline.process(photo, size="640x480", restore=mode).image for mode in MODES]
        found.append(images[0] is not None)
        for mode, image in zip(MODES, images, strict=True):
            if image is not None:
                grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
                scores[mode, "MSE"].append(float(np.square((grey - reference.astype(float)) / 255).mean()))
                scores[mode, "SSIM"].append(structural_similarity(reference, grey))
    by_mode = {
        mode: {"MSE": interval(scores[mode, "MSE"], 4), "SSIM": interval(scores[mode, "SSIM"], 2)} for mode in MODES
    }
    return {"found": count_of(found)} | by_mode


def own_pairs(folder: Path) -> Iterator[tuple[Photo, Array]]:
    """`photos/NAME.*` with `originals/NAME.*`, in any format that Sonolens reads."""
    photos, originals = (
        {path.stem: path for path in (folder / part).glob("[!.]*")} for part in ("photos", "originals")
    )
    if unmatched := sorted(photos.keys() - originals.keys()) or not photos:
        raise ValueError(
            f"{folder} needs originals/NAME for each photos/NAME"
            + ("" if unmatched is True else f"; missing: {unmatched}")
        )
    return ((path, read_photo(originals[stem], MAX_PIXELS).image) for stem, path in sorted(photos.items()))


def run(pipeline: Pipeline, data: Path, count: int) -> dict[str, Any]:
    if (data / "originals").is_dir():
        return {"your photos": scored(pipeline, own_pairs(data))}
    library = Library(data, "test")
    scans = spread_over(library.scans, count)
    return {
        "simulated phone photos": scored(
            pipeline, ((case.by_phone().encoded, case.display.image) for case in cases_of(library, scans))
        ),
        "the paper's recipe": scored(
            pipeline, ((case.by_paper().encoded, case.display.image) for case in cases_of(library, scans))
        ),
    }
