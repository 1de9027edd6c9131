"""Carry a display's corners from frame to frame.

Every frame is matched with one key frame, never with its predecessor, so errors do not add up. Only
the interface and the display's edges are matched: tissue moves by itself.
"""

import numpy as np

from sonolens.vision.flow import Flow
from sonolens.vision.frame import Frame
from sonolens.vision.geometry import Array, area
from sonolens.vision.looks import could_be_a_display
from sonolens.vision.patches import Patches
from sonolens.vision.plane import GRID
from sonolens.vision.survey import Survey

LEAST_MATCHED = 0.3  # of the patches; a hand may hide the rest
REKEY_MATCHED, REKEY_AREA_RATIO = 0.7, 1.3
MOMENTUM = 0.7  # of the last frame's motion


class Tracker:
    def __init__(self, frame: Frame, corners_px: Array, survey: Survey) -> None:
        unsteady = np.zeros(GRID[::-1], np.uint8)
        for cells in (survey.scan_area and survey.scan_area.cells, survey.covered):
            if cells is not None:
                unsteady |= cells
        self._flow, self._patches = Flow(frame, corners_px, unsteady), Patches.cut(frame, corners_px, unsteady)
        self._key_area_px, self._matched_share = area(corners_px), 1.0
        self._corners_px = self._expected_px = corners_px

    def follow(self, frame: Frame) -> Array | None:
        """The corners in this frame, or None if the display is no longer where it could be followed to."""
        if self._patches is None:
            return None
        corners_px, self._matched_share = self._patches.fit(frame, self._flow.corrected(frame, self._expected_px))
        if self._matched_share < LEAST_MATCHED or not could_be_a_display(corners_px):
            return None
        self._expected_px = corners_px + MOMENTUM / 4 * (corners_px - self._corners_px).sum(0)
        self._corners_px = corners_px
        return corners_px

    def is_outdated(self, survey: Survey) -> bool:
        """Whether the interface, or the camera's distance, has changed enough to call for a new key frame."""
        aged = self._matched_share < REKEY_MATCHED and survey.covered is None
        return aged or not 1 / REKEY_AREA_RATIO < area(self._corners_px) / self._key_area_px < REKEY_AREA_RATIO
