"""A model's raw output as JSON for the Result."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from pydantic_core import to_jsonable_python

from sonolens.vision.geometry import Array, project, size_of, unit_to_image
from sonolens.vision.reader import softmax

MOST_OUTLINES = 16  # for each label, largest first


@dataclass(frozen=True)
class Regions:
    """A segmenter's answer. Positions are shares of the scan that it was given."""

    shares: dict[str, float]
    outlines: dict[str, list[Array]]

    def as_json(self, to_image: Array | None, scan_mm2: float | None) -> dict[str, Any]:
        return {
            label: {
                "share": round(share, 5),
                "area_mm2": scan_mm2 and round(share * scan_mm2, 1),
                "outlines": None
                if to_image is None
                else [project(to_image, each).round(1).tolist() for each in self.outlines[label]],
            }
            for label, share in self.shares.items()
        }


def classes(values: Array, labels: list[str], logits: bool) -> dict[str, Any]:
    scores = softmax(values) if logits else values
    return {
        "label": labels[scores.argmax()],
        "confidence": round(float(scores.max()), 4),
        "scores": {label: round(float(score), 4) for label, score in zip(labels, scores, strict=True)},
    }


def regions(maps: Array, labels: list[str], logits: bool) -> Regions:
    """One map is a mask of its label. Of several, each pixel takes the highest, and the first is the background."""
    if len(maps) == 1:
        masks = {labels[0]: maps[0] > (0 if logits else 0.5)}
    else:
        winners = maps.argmax(0)
        masks = {label: winners == index for index, label in enumerate(labels) if index}
    to_shares, outlines = np.linalg.inv(unit_to_image(size_of(maps[0]))), {}
    for label, mask in masks.items():
        contours, _ = cv2.findContours(mask.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        largest = sorted(contours, key=cv2.contourArea, reverse=True)[:MOST_OUTLINES]
        outlines[label] = [project(to_shares, cv2.approxPolyDP(contour, 0.7, True)[:, 0]) for contour in largest]
    return Regions({label: float(mask.mean()) for label, mask in masks.items()}, outlines)


def plain(value: Any) -> Any:
    """Whatever a callable returned, as JSON values."""
    return to_jsonable_python(value, inf_nan_mode="null", fallback=lambda array: array.tolist())
