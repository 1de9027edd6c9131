"""A stream's ruler. Readings that agree add up; one that disagrees starts afresh; two misses forget it."""

from dataclasses import replace

import cv2
import numpy as np

from sonolens.vision.frame import Frame
from sonolens.vision.geometry import Array, homography, outline
from sonolens.vision.plane import to_plane
from sonolens.vision.reader import Reading
from sonolens.vision.ruler.reading import LEAST_CONFIDENCE, Ruler, best_ruler
from sonolens.vision.scan_area import ScanArea

SAME_SCALE = 0.015
STRIP_MARGIN = 0.04  # of the display's width, around a known ruler
PROFILE, PROFILE_HALF_WIDTH = (16, 640), 0.01
MOST_UNCONVINCING = 4  # readings, after which a candidate is dropped until the next search
UNCHANGED_CORRELATION = 0.85


def _profile(frame: Frame, corners_px: Array, ruler: Ruler) -> Array:
    """How much thin ink lies along the ruler's line, from the display's top to its foot, as a unit vector."""
    (left, top), (right, foot) = ruler.ends
    at_top, at_foot = left + (right - left) * (np.array([0, 1]) - top) / (foot - top)
    strip = np.array([[at_top, 0], [at_top, 0], [at_foot, 1], [at_foot, 1]]) + np.outer(
        [-1, 1, 1, -1], [PROFILE_HALF_WIDTH, 0]
    )
    grey = frame.warp_grey(homography(strip, outline(PROFILE)) @ to_plane(corners_px), PROFILE)
    ink = cv2.morphologyEx(grey, cv2.MORPH_TOPHAT, np.ones((7, 1), np.uint8)).astype(np.float32) ** 2
    profile = np.convolve(ink.sum(1) ** 0.5, [1, 2, 1], "same")[4:-4]
    profile -= profile.mean()
    return np.asarray(profile / (np.linalg.norm(profile) + 1e-6))


class RulerWatch:
    def __init__(self, first: Ruler | None = None) -> None:
        self._gathered, self._misses = first, 0
        self._unconvincing = 0
        self._profile: Array | None = None

    @property
    def has_a_candidate(self) -> bool:
        """If so, reading costs little: only its strip is looked at."""
        return self._gathered is not None

    @property
    def ruler(self) -> Ruler | None:
        return self._gathered if self._gathered and self._gathered.confidence >= LEAST_CONFIDENCE else None

    def read(
        self, frame: Frame, corners_px: Array, aspect: float, scan_area: ScanArea | None, reading: Reading
    ) -> None:
        old = self._gathered
        if (
            self.ruler
            and self._profile is not None
            and self._profile @ _profile(frame, corners_px, self.ruler) > UNCHANGED_CORRELATION
        ):
            self._misses = 0
            return
        columns = (old.ends[:, 0].min() - STRIP_MARGIN, old.ends[:, 0].max() + STRIP_MARGIN) if old else (0, 1)
        new = best_ruler(frame, corners_px, aspect, scan_area, reading, columns)
        if new is None or new.evidence <= 0:
            self._misses += 1
            self._gathered = old if self._misses < 2 else None
            return
        if old and abs(new.height_mm / old.height_mm - 1) < SAME_SCALE:
            new = replace(
                new,
                height_mm=(old.height_mm + new.height_mm) / 2,
                evidence=min(new.evidence + 0.7 * old.evidence, 7),
                unit_probability=max(new.unit_probability, old.unit_probability),  # the same marks still mean the same
            )
        self._gathered, self._misses, self._profile = new, 0, _profile(frame, corners_px, new)
        self._unconvincing = 0 if self.ruler else self._unconvincing + 1
        if self._unconvincing >= MOST_UNCONVINCING:  # a column of text, or a unit that cannot be decided
            self._gathered, self._unconvincing = None, 0
