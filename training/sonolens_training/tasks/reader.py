"""Training the reader on labelled scans."""

import functools
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from torch import Tensor
from torch.nn import functional

from sonolens.vision.geometry import Array, outline, size_of
from sonolens_training.data import Background, Scan, small_picture
from sonolens_training.loop import Batch, weighted_mean
from sonolens_training.networks.reader import ReaderOutputs
from sonolens_training.synthesis.crops import augmented_input, unknown_mode
from sonolens_training.synthesis.draw import Rng, chance, pick, random_crop
from sonolens_training.synthesis.tissue import stored_outline

INPUT_PX = 160
OTHER = "other"
CARDIAC_VIEWS = ["a2c", "a3c", "a4c", "plax", "psax"]
VIEWS = [*CARDIAC_VIEWS, "fetal_head", "fetal_abdomen", "fetal_femur", "fetal_thorax", "fetal_nt", OTHER]
UNLABELLED = {"cardiac", "a5c"}  # a heart in no stated view, or a hair from a4c: neither a class nor `other`
NOT_ULTRASOUND_SHARE, UNKNOWN_MODE_SHARE = 0.09, 0.035
NO_LABEL = -100  # cross_entropy leaves these out


@functools.cache
def small_grey(path: Path) -> Array:
    return cv2.cvtColor(small_picture(path), cv2.COLOR_RGB2GRAY)


def label_of(scan: Scan, labels: Sequence[str]) -> str:
    return scan.view if scan.view in labels else OTHER


def sampling_shares(scans: Sequence[Scan], labels: Sequence[str]) -> Array:
    """Even out classes, then sources within a class, then patients, so that no source's look stands for a view."""
    frames = Counter((scan.view, scan.source, scan.group) for scan in scans)
    patients = Counter(key[:2] for key in frames)
    shares = np.array(
        [patients[scan.view, scan.source] ** -0.55 / frames[scan.view, scan.source, scan.group] for scan in scans]
    )
    classes = np.array([label_of(scan, labels) for scan in scans])
    for label in set(classes):
        emphasis = 2.0 if label == OTHER else 1.3 if label in CARDIAC_VIEWS else 1.0
        shares[classes == label] *= emphasis / shares[classes == label].sum()
    return np.asarray(shares / shares.sum())


class ReaderTask:
    kind = "reader"

    def __init__(self, scans: Sequence[Scan], backgrounds: Sequence[Background], labels: Sequence[str] = VIEWS) -> None:
        self.arguments: dict[str, Any] = {"labels": list(labels)}
        self.settings: dict[str, Any] = {"input_px": INPUT_PX, "labels": list(labels)}
        self._labels = list(labels)
        self._scans = [scan for scan in scans if scan.view not in UNLABELLED]
        self._shares = sampling_shares(self._scans, labels)
        self._rooms = [each.path for each in backgrounds if each.kind == "room"]
        self._other_screens = [each.path for each in backgrounds if each.kind == "other_screen"]

    def draw(self, rng: Rng, count: int) -> list[dict[str, Any]]:
        return [self._example(rng, self._scans[index]) for index in rng.choice(len(self._scans), count, p=self._shares)]

    def _example(self, rng: Rng, scan: Scan) -> dict[str, Any]:
        grey, area, kind = small_grey(scan.path), stored_outline(scan.path), rng.random()
        label, rqz, depth_cm = label_of(scan, self._labels), scan.rqz, scan.depth_cm
        if kind < NOT_ULTRASOUND_SHARE:
            grey = random_crop(rng, small_grey(pick(rng, pick(rng, [self._rooms, self._other_screens]))), (256, 256))
            area = area / size_of(small_grey(scan.path)) * 256 if chance(rng, 0.6) else outline((256, 256))
        elif kind < NOT_ULTRASOUND_SHARE + UNKNOWN_MODE_SHARE:
            grey, area = unknown_mode(rng, grey)
        if kind < NOT_ULTRASOUND_SHARE + UNKNOWN_MODE_SHARE:
            label, rqz, depth_cm = OTHER, None, None
        strength = pick(rng, [0.2, 1.0, 1.0, 1.4])
        mirror = chance(rng, 0.15 if label in CARDIAC_VIEWS else 0.5)  # few laboratories show the heart mirrored
        room = small_picture(pick(rng, self._rooms))
        picture, rows = augmented_input(rng, grey, area, room, INPUT_PX, strength, mirror)
        return {
            "input": picture,
            "view": self._labels.index(label),
            "rqz": NO_LABEL if rqz is None else rqz,
            "depth_cm": (depth_cm or 0.0) * rows / len(grey),
            "ultrasound": float(kind >= NOT_ULTRASOUND_SHARE),
        }

    def losses(self, outputs: ReaderOutputs, batch: Batch) -> dict[str, Tensor]:
        rqz = functional.cross_entropy(outputs.rqz, batch["rqz"], reduction="none")
        depth = (outputs.log_depth_cm - batch["depth_cm"].clamp(min=0.1).log()).abs()
        return {
            "view": functional.cross_entropy(outputs.view, batch["view"], label_smoothing=0.05),
            "rqz": 0.2 * weighted_mean(rqz, batch["rqz"] != NO_LABEL),
            "depth": 1.5 * weighted_mean(depth, batch["depth_cm"] > 0),
            "ultrasound": 0.5 * functional.binary_cross_entropy_with_logits(outputs.ultrasound, batch["ultrasound"]),
        }
