"""What changes slowly about a display: where its scan is, the light on it, and what covers it."""

from dataclasses import dataclass

import cv2
import numpy as np

from sonolens.vision.frame import Frame, halved
from sonolens.vision.geometry import Array, area
from sonolens.vision.hints import CLIPPED_LEVEL, Hint, is_blurred, light_hints
from sonolens.vision.light import Light, measure_light
from sonolens.vision.plane import Maps, detail_picture, seen_cells
from sonolens.vision.scan_area import ScanArea, find_scan_area

COVERED_SHARE = 0.008  # of the display: a fingertip
CALM_LEVELS = 0.6


@dataclass(frozen=True, eq=False)
class Survey:
    scan_area: ScanArea | None
    light: Light | None = None  # None for a screenshot
    covered: Array | None = None  # a mask on the plane's grid, or None when nothing is in the way
    hints: frozenset[Hint] = frozenset()

    def is_like(self, earlier: "Survey") -> bool:
        """Whether nothing is in the way, and neither the layout nor the light is changing."""
        same_light = not (self.light and earlier.light) or self.light.distance_to(earlier.light) < CALM_LEVELS
        calm = self.scan_area is not None and self.covered is None and self.hints == earlier.hints
        return calm and same_light and self.scan_area is earlier.scan_area


def covered_cells(probabilities: Array, seen: Array, grey: Array) -> Array | None:
    """Whatever covers a display reaches in over its edge; a patch in the middle is Doppler, and a white one a lamp."""
    count, labels, boxes, _ = cv2.connectedComponentsWithStats(((probabilities > 0.5) & seen).astype(np.uint8))
    rim = seen & ~cv2.erode(np.pad(seen, 1).astype(np.uint8), np.ones((7, 7), np.uint8))[1:-1, 1:-1].astype(bool)
    kept = [
        label
        for label in range(1, count)
        if boxes[label, cv2.CC_STAT_AREA] > COVERED_SHARE * seen.size
        and (labels[rim] == label).any()
        and np.quantile(grey[labels == label], 0.35) <= CLIPPED_LEVEL
    ]
    return np.isin(labels, kept).astype(np.uint8) * 255 if kept else None


def survey_of(frame: Frame, corners_px: Array, maps: Maps, native: bool, earlier: Survey | None = None) -> Survey:
    """With `earlier`, the scan area holds still unless the layout changed, and the light moves gently."""
    detail = detail_picture(frame, corners_px)
    grey = cv2.cvtColor(detail, cv2.COLOR_RGB2GRAY)
    cells = halved(halved(grey))
    scan_area = find_scan_area(maps.scan, cells)
    if earlier and earlier.scan_area and scan_area and not earlier.scan_area.differs_from(scan_area):
        scan_area = earlier.scan_area
    if native:
        return Survey(scan_area)

    seen = seen_cells(corners_px, frame.bounds) > 0
    covered = covered_cells(maps.covered, seen, cells)
    usable = seen if covered is None else seen & (cv2.dilate(covered, np.ones((5, 5), np.uint8)) == 0)
    light = measure_light(detail, maps.veil, scan_area, usable)
    if earlier and earlier.light and scan_area is earlier.scan_area:
        light = earlier.light.moved_towards(light)

    tissue = usable if scan_area is None else usable & (scan_area.cells > 0)
    hints = light_hints(grey, light.veil, light.black_level, tissue, usable)
    if covered is not None:
        hints.add(Hint.COVERED)
    if is_blurred(grey, area(corners_px) ** 0.5 * frame.scale):
        hints.add(Hint.BLURRED)
    return Survey(scan_area, light, covered, frozenset(hints))
