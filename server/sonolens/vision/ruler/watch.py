"""A stream's ruler. Readings that agree add up; one that disagrees starts afresh; two misses forget it."""

from dataclasses import replace

import cv2
import numpy as np

from sonolens.vision.cadence import Cadence
from sonolens.vision.frame import Frame
from sonolens.vision.geometry import Array, homography, outline
from sonolens.vision.plane import to_plane
from sonolens.vision.reader import Reading
from sonolens.vision.ruler.reading import LEAST_CONFIDENCE, Ruler, best_ruler
from sonolens.vision.survey import Survey

SEARCH_EVERY_S = (0.3, 8.0)  # the whole display, while no ruler is known
CHECK_EVERY_S = (0.09, 0.19)  # a known one against its own picture
SAME_SCALE = 0.015
STRIP_MARGIN = 0.04  # of the display's width, around a known ruler
PROFILE, PROFILE_HALF_WIDTH = (16, 640), 0.01
MOST_UNCONVINCING = 4  # readings, after which a candidate is dropped until the next search
UNCHANGED_CORRELATION = 0.85
MOST_UNSETTLED_CHECKS = 8  # over moving tissue, a ruler never looks the same twice


def _profile(frame: Frame, corners_px: Array, ruler: Ruler) -> Array:
    """How much thin ink lies along the ruler's line, from the display's top to its foot, as a unit vector."""
    (left, top), (right, foot) = ruler.ends
    at_top, at_foot = left + (right - left) * (np.array([0, 1]) - top) / (foot - top)
    half = PROFILE_HALF_WIDTH
    strip = np.array([[at_top - half, 0], [at_top + half, 0], [at_foot + half, 1], [at_foot - half, 1]])
    grey = frame.warp_grey(homography(strip, outline(PROFILE)) @ to_plane(corners_px), PROFILE)
    ink = cv2.morphologyEx(grey, cv2.MORPH_TOPHAT, np.ones((7, 1), np.uint8)).astype(np.float32)
    profile = np.convolve(np.vecdot(ink, ink) ** 0.5, [1, 2, 1], "same")[4:-4]
    profile -= profile.mean()
    return np.asarray(profile / (np.linalg.norm(profile) + 1e-6))


def _alike(profile: Array, other: Array | None) -> bool:
    return other is not None and bool(profile @ other > UNCHANGED_CORRELATION)


class RulerWatch:
    def __init__(self, first: Ruler | None, time_s: float) -> None:
        self._gathered, self._misses, self._unconvincing = first, 0, 0
        self._searching, self._checking = Cadence(*SEARCH_EVERY_S, time_s), Cadence(*CHECK_EVERY_S)
        self._profile_read: Array | None = None
        self._profile_checked: Array | None = None

    def expect_a_change(self) -> None:
        self._searching.hurry()
        self._checking.hurry()

    def follow(
        self,
        frame: Frame,
        corners_px: Array,
        aspect: float,
        survey: Survey,
        reading: Reading,
        time_s: float,
        busy: bool,
    ) -> Ruler | None:
        """The ruler, if it is convincing. A `busy` frame has had other work, so it is spared what can wait."""
        old = self._gathered
        cadence = self._checking if old else self._searching
        overdue = cadence.overdue(time_s)
        if cadence.due(time_s) and (overdue or not busy):
            cadence.done(time_s)
            if old is None or self._needs_reading(old, _profile(frame, corners_px, old), overdue):
                xs = old.ends[:, 0] if old else None
                columns = (0, 1) if xs is None else (xs.min() - STRIP_MARGIN, xs.max() + STRIP_MARGIN)
                self._gather(best_ruler(frame, corners_px, aspect, survey.scan_area, reading, columns))
                self._profile_read = _profile(frame, corners_px, self._gathered) if self._gathered else None
        convincing = self._gathered and self._gathered.confidence >= LEAST_CONFIDENCE and self._misses < 2
        return self._gathered if convincing else None

    def _needs_reading(self, ruler: Ruler, profile: Array, overdue: bool) -> bool:
        """A ruler that has changed is read once it holds still. While the zoom is being turned, there is no scale."""
        before, self._profile_checked = self._profile_checked, profile
        if self._profile_read is None or ruler.confidence < LEAST_CONFIDENCE:
            return True
        if _alike(profile, self._profile_read):
            self._misses = 0
            return False
        self._checking.hurry()
        if overdue or _alike(profile, before):  # when frames are few, the next may be long in coming
            return True
        self._misses += 1
        return self._misses % MOST_UNSETTLED_CHECKS == 0

    def _gather(self, new: Ruler | None) -> None:
        old = self._gathered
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
        self._gathered, self._misses = new, 0
        self._unconvincing = 0 if new.confidence >= LEAST_CONFIDENCE else self._unconvincing + 1
        if self._unconvincing >= MOST_UNCONVINCING:  # a column of text, or a unit that cannot be decided
            self._gathered, self._unconvincing = None, 0
