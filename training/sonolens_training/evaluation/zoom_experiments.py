"""The four experiments of "Zoom is Meaningful": RQZ from tissue alone, with the interface cropped away."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from sonolens.vision.geometry import Array, fill
from sonolens_training.data import Scan, read_scans
from sonolens_training.evaluation.figures import class_report, confusion
from sonolens_training.loop import Batch, Schedule, train
from sonolens_training.networks.reader import RQZ_LEVELS, ReaderOutputs
from sonolens_training.networks.screen import BACKBONE
from sonolens_training.synthesis.draw import Rng, chance, pick, toned
from sonolens_training.synthesis.tissue import fan_outline
from sonolens_training.tasks.reader import INPUT_PX, small_grey

EFFICIENTNET = "efficientnet_b0.ra_in1k"
PAPER_ACCURACY = {
    "one anatomy": 0.9924,
    "several anatomies": "not stated; F1 0.96 to 1.00",
    "rescaled": 0.9906,
    "fan-cropped": 0.99,
}
INTERFACE = (0.11, 0.13)  # shares of the width, left and right, that hold the ruler, the logo and the settings


def tissue_only(rng: Rng, scan: Scan, experiment: str, side_px: int) -> Array:
    grey = small_grey(scan.path)
    tissue = grey[:, int(INTERFACE[0] * grey.shape[1]) : int((1 - INTERFACE[1]) * grey.shape[1])]
    size = (side_px, side_px)
    tissue = cv2.resize(tissue, size, interpolation=cv2.INTER_AREA)
    if experiment == "rescaled":
        tissue = cv2.warpAffine(
            tissue, cv2.getRotationMatrix2D((side_px / 2, side_px / 2), 0, rng.uniform(0.5, 2)), size
        )
    return tissue & fill(fan_outline(rng, size), size) if experiment == "fan-cropped" else tissue


def as_input(grey: Array) -> Array:
    return grey[None].astype(np.float32) / 58 - 1


class ZoomTask:
    kind = "reader"

    def __init__(self, scans: Sequence[Scan], experiment: str, backbone: str, side_px: int) -> None:
        self.arguments: dict[str, Any] = {"labels": ["any"], "backbone": backbone}
        self.settings: dict[str, Any] = {"input_px": side_px}
        self._scans, self._experiment, self._side_px = scans, experiment, side_px

    def draw(self, rng: Rng, count: int) -> list[dict[str, Any]]:
        examples = []
        for scan in (pick(rng, self._scans) for _ in range(count)):
            grey = toned(tissue_only(rng, scan, self._experiment, self._side_px), rng.uniform(0.8, 1.25), 1)
            examples.append({"input": as_input(cv2.flip(grey, 1) if chance(rng, 0.5) else grey), "rqz": scan.rqz})
        return examples

    def losses(self, outputs: ReaderOutputs, batch: Batch) -> dict[str, Tensor]:
        return {"rqz": functional.cross_entropy(outputs.rqz, batch["rqz"])}


def run(data: Path, out: Path, schedule: Schedule, efficientnet_steps: int, workers: int) -> dict[str, Any]:
    """Trained on the train split and scored on val and test, whose patients it never saw."""
    seen, unseen = (
        [scan for scan in read_scans(data, *splits) if scan.rqz is not None] for splits in (["train"], ["val", "test"])
    )
    if not (seen and unseen):
        raise ValueError(f"{data} needs scans with an rqz in train, and in val or test")
    commonest_view = Counter(scan.view for scan in seen).most_common(1)[0][0]
    networks = {
        "EfficientNet-B0": (EFFICIENTNET, 224, efficientnet_steps),
        "our reader": (BACKBONE, INPUT_PX, schedule.steps),
    }
    figures: dict[str, Any] = {}
    for experiment, paper_accuracy in PAPER_ACCURACY.items():
        taught, tested = (
            [scan for scan in scans if experiment != "one anatomy" or scan.view == commonest_view]
            for scans in (seen, unseen)
        )
        truth, majority = (
            np.array([scan.rqz for scan in tested]),
            Counter(scan.rqz for scan in taught).most_common(1)[0][0],
        )
        figures[experiment] = {
            "paper": paper_accuracy,
            "frames": len(truth),
            "majority class": round(float((truth == majority).mean()), 3),
        }
        for name, (backbone, side_px, steps) in networks.items():
            task, rng = ZoomTask(taught, experiment, backbone, side_px), np.random.default_rng(schedule.seed)
            network = train(task, replace(schedule, steps=steps), out / experiment / name, workers).network()
            with torch.no_grad():
                inputs = (
                    torch.from_numpy(as_input(tissue_only(rng, scan, experiment, side_px)))[None] for scan in tested
                )
                said = np.array([int(network(each).rqz.argmax()) for each in inputs])
            figures[experiment][name] = {
                "accuracy": round(float((said == truth).mean()), 3),
                "precision recall F1 support": class_report(truth, said, range(RQZ_LEVELS)),
                "confusion": confusion(truth, said, range(RQZ_LEVELS)),
            }
    return figures
