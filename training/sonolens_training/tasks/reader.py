"""Training the reader on labelled scans."""

import dataclasses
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
from sonolens.vision.layout import reader_input
from sonolens_training.data import Background, Scan, small_picture
from sonolens_training.loop import Batch, weighted_mean
from sonolens_training.networks.reader import RQZ_LEVELS, ReaderOutputs
from sonolens_training.photographer import Crop, Photographer
from sonolens_training.synthesis.crops import augmented_input, mirrored_outwards, reaimed, unknown_mode
from sonolens_training.synthesis.draw import Rng, chance, pick, random_crop, to_bytes, toned
from sonolens_training.synthesis.phantom import phantom
from sonolens_training.synthesis.tissue import stored_outline

INPUT_PX = 160
OTHER = "other"
CARDIAC_VIEWS = ["a2c", "a3c", "a4c", "plax", "psax"]
VIEWS = [*CARDIAC_VIEWS, "fetal_head", "fetal_abdomen", "fetal_femur", "fetal_thorax", "fetal_nt", OTHER]
UNLABELLED = {"cardiac", "a5c"}  # a heart in no stated view, or a hair from a4c: neither a class nor `other`
NOT_ULTRASOUND_SHARE, UNKNOWN_MODE_SHARE = 0.06, 0.035
PHOTOGRAPHED_SHARE = 0.28  # of the examples: these pass through the product's own finding and restoring
PHOTOS_KEPT = 10_000
REAIMED_SHARE = 0.35
# Of each class, more where patients are few. Subcostal views stand in for `other`.
DRAWN_SHARES = {"psax": 0.4, "plax": 0.25, "a3c": 0.2, "a2c": 0.15, "a4c": 0.15, "subcostal": 0.07}
NO_LABEL = -100  # cross_entropy leaves these out


@functools.cache
def small_grey(path: Path) -> Array:
    return cv2.cvtColor(small_picture(path), cv2.COLOR_RGB2GRAY)


@functools.cache
def extended_grey(path: Path) -> Array:
    return mirrored_outwards(small_grey(path), stored_outline(path))


def is_labelled(scan: Scan, labels: Sequence[str]) -> bool:
    return scan.view in labels or scan.view not in UNLABELLED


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

    def __init__(
        self,
        scans: Sequence[Scan],
        backgrounds: Sequence[Background],
        labels: Sequence[str] = VIEWS,
        photographer: Photographer | None = None,
        seed: int = 0,
    ) -> None:
        self.arguments: dict[str, Any] = {"labels": list(labels)}
        self.settings: dict[str, Any] = {"input_px": INPUT_PX, "labels": list(labels)}
        self._labels, self._photographer, self._seed = list(labels), photographer, seed
        self._scans = [scan for scan in scans if is_labelled(scan, labels)]
        self._shares = sampling_shares(self._scans, labels)
        kinds = ([each.path for each in backgrounds if each.kind == kind] for kind in ("room", "other_screen"))
        self._backgrounds = [paths for paths in kinds if paths]
        taught = {
            "view": any(scan.view for scan in scans),
            "rqz": any(scan.rqz is not None for scan in scans),
            "depth": any(scan.depth_cm for scan in scans),
            "ultrasound": bool(self._backgrounds),
        }
        self.settings["untaught_heads"] = [head for head, has_labels in taught.items() if not has_labels]
        self._photos: dict[int, tuple[Scan | None, Crop]] = {}

    def draw(self, rng: Rng, count: int) -> list[dict[str, Any]]:
        return [
            self._photographed(rng, self._photographer)
            if self._photographer and chance(rng, PHOTOGRAPHED_SHARE)
            else self._augmented(rng, self._scans[index])
            for index in rng.choice(len(self._scans), count, p=self._shares)
        ]

    def _example(
        self, picture: Array, scan: Scan | None, depth_cm: float, ultrasound: bool, legible: bool = True
    ) -> dict[str, Any]:
        label = label_of(scan, self._labels) if scan else OTHER
        return {
            "input": picture,
            "view": self._labels.index(label)
            if legible and label in self._labels and (scan is None or scan.view)
            else NO_LABEL,
            "rqz": scan.rqz if scan and scan.rqz is not None and legible else NO_LABEL,
            "depth_cm": depth_cm * legible,
            "ultrasound": float(ultrasound),
        }

    def _photographed(self, rng: Rng, photographer: Photographer) -> dict[str, Any]:
        number = int(rng.integers(PHOTOS_KEPT))
        if number not in self._photos:
            own_rng = np.random.default_rng([self._seed, number])
            scan = None if chance(own_rng, 0.25) else self._scans[own_rng.choice(len(self._scans), p=self._shares)]
            self._photos[number] = scan, photographer.scan(own_rng, scan) if scan else photographer.lookalike(own_rng)
        scan, crop = self._photos[number]
        grey = toned(crop.grey, np.exp(rng.normal(0, 0.15)), 1)
        shift = np.c_[np.eye(2), rng.normal(0, 2, 2)]
        picture = reader_input(cv2.warpAffine(grey, shift, size_of(grey)), crop.outline)
        return self._example(picture, scan, crop.depth_cm, scan is not None, crop.legible)

    def _augmented(self, rng: Rng, scan: Scan) -> dict[str, Any]:
        grey, area, kind = small_grey(scan.path), stored_outline(scan.path), rng.random()
        ultrasound = kind >= NOT_ULTRASOUND_SHARE or not self._backgrounds
        shown = scan if ultrasound and kind < 1 - UNKNOWN_MODE_SHARE else None
        if not ultrasound:
            area = area / size_of(grey) * 256 if chance(rng, 0.6) else outline((256, 256))
            grey = random_crop(rng, small_grey(pick(rng, pick(rng, self._backgrounds))), (256, 256))
        elif shown is None:
            grey, area = unknown_mode(rng, grey)
        else:
            grey, area, shown = self._varied(rng, shown)
        strength = pick(rng, [0.2, 1.0, 1.0, 1.4])
        # Few laboratories show the heart mirrored, and a user's own classes may be left and right.
        mirror = chance(rng, 0.15 if scan.view in CARDIAC_VIEWS else 0.5 if self._labels == VIEWS else 0)
        room = small_picture(pick(rng, self._backgrounds[0])) if self._backgrounds else to_bytes(rng.random((6, 6, 3)))
        picture, rows = augmented_input(rng, grey, area, room, INPUT_PX, strength, mirror)
        return self._example(picture, shown, ((shown and shown.depth_cm) or 0.0) * rows / len(grey), ultrasound)

    def _varied(self, rng: Rng, scan: Scan) -> tuple[Array, Array, Scan]:
        """The scan as it is, aimed differently, or a drawn heart of its class; with the labels that still hold."""
        view = scan.view if scan.view in self._labels else "subcostal"
        if self._labels == VIEWS and chance(rng, DRAWN_SHARES.get(view, 0)):
            grey, area, depth_cm = phantom(rng, view)
            rqz = min(int(depth_cm // 5) + 1, RQZ_LEVELS - 1)  # a sector's ruler starts at zero
            return grey, area, dataclasses.replace(scan, view=view, rqz=rqz, depth_cm=depth_cm)
        area = stored_outline(scan.path)
        if not chance(rng, REAIMED_SHARE):
            return small_grey(scan.path), area, scan
        grey, zoom = reaimed(rng, extended_grey(scan.path), area)
        return grey, area, dataclasses.replace(scan, rqz=None, depth_cm=scan.depth_cm and scan.depth_cm / zoom)

    def losses(self, outputs: ReaderOutputs, batch: Batch) -> dict[str, Tensor]:
        view = functional.cross_entropy(outputs.view, batch["view"], reduction="none", label_smoothing=0.05)
        rqz = functional.cross_entropy(outputs.rqz, batch["rqz"], reduction="none")
        depth = (outputs.log_depth_cm - batch["depth_cm"].clamp(min=0.1).log()).abs()
        return {
            "view": weighted_mean(view, batch["view"] != NO_LABEL),
            "rqz": 0.2 * weighted_mean(rqz, batch["rqz"] != NO_LABEL),
            "depth": 1.5 * weighted_mean(depth, batch["depth_cm"] > 0),
            "ultrasound": 0.5 * functional.binary_cross_entropy_with_logits(outputs.ultrasound, batch["ultrasound"]),
        }
