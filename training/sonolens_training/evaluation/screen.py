"""The screen paper's Table 2, for our pipeline or for its own UNet."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from tqdm import tqdm

from sonolens import Pipeline
from sonolens.vision.geometry import Array, corner_distance, diagonal, size_of
from sonolens_training.checkpoint import Checkpoint
from sonolens_training.data import read_picture, read_table
from sonolens_training.evaluation.figures import bootstrapped, count_of, interval
from sonolens_training.synthesis.library import Library
from sonolens_training.tasks.paper import paper_sample

Detector = Callable[[Array], Array | None]  # an RGB image to its screen's corners
Case = tuple[Array, Array | None]
SIDE_PX = 512  # errors are given for an image with this long side
TEST_SEED = 1


def pipeline_detector(pipeline: Pipeline) -> Detector:
    return lambda image: np.array(screen.corners) if (screen := pipeline.process(image).screen) else None


def paper_detector(checkpoint: Checkpoint) -> Detector:
    network, side_px = checkpoint.network(), checkpoint.settings["input_px"]

    def detect(image: Array) -> Array | None:
        small = cv2.resize(image, (side_px, side_px), interpolation=cv2.INTER_AREA)
        with torch.no_grad():
            corners, presence, _ = network(torch.from_numpy(small).permute(2, 0, 1)[None].float())
        return (corners[0].numpy() + 1) / 2 * size_of(image) - 0.5 if presence.argmax() == 1 else None

    return detect


def synthetic_cases(data: Path, count: int) -> Iterator[Case]:
    library = Library(data, "test")
    return (paper_sample(library, TEST_SEED, number, SIDE_PX) for number in range(count))


def real_cases(data: Path) -> Iterator[Case]:
    """Photos of ultrasound screens; and, with none, photos of televisions and the test split's rooms."""
    for row in read_table(data, "photos.csv") if (data / "photos.csv").exists() else []:
        if row["kind"] == "ultrasound":
            yield (
                read_picture(data / row["path"]),
                np.array([[float(row[f"{axis}{corner}"]) for axis in "xy"] for corner in range(4)]),
            )
        elif row["kind"] == "television":
            yield read_picture(data / row["path"]), None
    yield from ((read_picture(room.path), None) for room in Library(data, "test").rooms)


def table(detector: Detector, cases: Iterable[Case]) -> dict[str, Any]:
    errors_px, near, found, rejected = [], [], [], []
    for image, truth in tqdm(cases, disable=None):
        corners = detector(image)
        if truth is None:
            rejected.append(corners is None)
            continue
        found.append(corners is not None)
        near.append(corners is not None and corner_distance(corners, truth) < 0.02 * diagonal(truth))
        if corners is not None:
            errors_px.append(corner_distance(corners, truth) * SIDE_PX / max(size_of(image)))
    return {
        "corner error, px of 512": interval(errors_px, 2),
        "its median, bootstrapped": bootstrapped(np.array(errors_px), np.median),
        "within 2% of the diagonal": count_of(near),
        "sensitivity": bootstrapped(np.array(found), np.mean),
        "specificity": bootstrapped(np.array(rejected), np.mean),
        "confusion": str([[sum(found), len(found) - sum(found)], [len(rejected) - sum(rejected), sum(rejected)]]),
    }


def run(detector: Detector, data: Path, samples: int) -> dict[str, Any]:
    return {"synthetic": table(detector, synthetic_cases(data, samples)), "real": table(detector, real_cases(data))}
