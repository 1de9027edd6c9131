"""The ultrasound area of a display: one convex part for each sector, linear field or trace."""

import functools
from dataclasses import dataclass

import cv2
import numpy as np

from sonolens.vision.geometry import Array, Size, fill, project
from sonolens.vision.plane import GRID, TO_GRID

LEAST_PART = 0.012  # of the display
THUMBNAIL = 0.18  # of the largest part: anything smaller is a stored image in a side panel
LEAST_CERTAINTY = 0.75
MARGIN_CELLS = 2  # the network's outline is good to about this, and lost tissue is worse than a black rim
BANNER_ROWS = GRID[1] // 6  # a banner ends within this top band
BANNER_STEP_LEVELS = 5
GROWN, SHRUNK = 0.04, 0.05  # shares of the area that make a change of layout, beyond the margin


def _grown(mask: Array, cells: int) -> Array:
    return cv2.dilate(mask, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * cells + 1, 2 * cells + 1)))


def _hull(contour: Array) -> Array:
    return project(np.linalg.inv(TO_GRID), cv2.convexHull(contour)[:, 0].astype(float))


@dataclass(frozen=True, eq=False)
class ScanArea:
    parts: tuple[Array, ...]  # outlines on the display's plane, with the margin
    cores: tuple[Array, ...]  # the same without it, largest first

    @property
    def main_part(self) -> Array:
        return self.cores[0]

    @functools.cached_property
    def height(self) -> float:
        """Of the main part, as a share of the display's."""
        return float(np.ptp(self.main_part[:, 1]))

    def mask(self, to_image: Array, size: Size, with_margin: bool = True) -> Array:
        return functools.reduce(
            cv2.max, (fill(project(to_image, part), size) for part in (self.parts if with_margin else self.cores))
        )

    @functools.cached_property
    def cells(self) -> Array:
        return self.mask(TO_GRID, GRID)

    @functools.cached_property
    def outline(self) -> Array:
        """Around all parts, with few points."""
        hull = cv2.convexHull(np.concatenate(self.parts).astype(np.float32))
        return cv2.approxPolyDP(hull, 0.002, True)[:, 0].astype(float)

    def differs_from(self, other: "ScanArea") -> bool:
        def share_beyond(inner: Array, outer: Array) -> float:
            return cv2.countNonZero(cv2.subtract(inner, _grown(outer, 1))) / cv2.countNonZero(inner)

        return share_beyond(other.cells, self.cells) > GROWN or share_beyond(self.cells, other.cells) > SHRUNK


def banner_rows(grey: Array) -> int:
    """How many rows of GRID the banner takes: down to the lowest rule that crosses nearly the whole display."""
    band = grey[: BANNER_ROWS + 2].astype(np.int16)
    darker_below = np.quantile(band[:-2] - band[2:], 0.2, axis=1)
    rules = np.flatnonzero(darker_below[2:] > BANNER_STEP_LEVELS)
    return int(rules[-1]) + 3 if len(rules) else 0


def find_scan_area(probabilities: Array, grey: Array) -> ScanArea | None:
    """From the network's map and the display's picture, both on GRID. None when the area is in doubt."""
    below_banner = np.arange(GRID[1])[:, None] >= banner_rows(grey)
    inside = ((probabilities > 0.5) & below_banner).astype(np.uint8)
    cores = cv2.morphologyEx(inside, cv2.MORPH_OPEN, np.ones((3, 3), np.uint8))
    contours = sorted(cv2.findContours(cores, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0], key=cv2.contourArea)[::-1]
    if not contours or cv2.contourArea(contours[0]) < LEAST_PART * inside.size:
        return None
    if probabilities[cores > 0].mean() < LEAST_CERTAINTY:
        return None
    least_cells = max(LEAST_PART * inside.size, THUMBNAIL * cv2.contourArea(contours[0]))
    parts, hulls = [], []
    for contour in contours:
        if cv2.contourArea(contour) >= least_cells:
            core: Array = cv2.fillConvexPoly(np.zeros_like(inside), cv2.convexHull(contour), (1,))
            likely = _grown(core, 3) & (probabilities > 0.2)  # a sector's tips are thinner than a cell of the map
            padded = _grown(core | likely, MARGIN_CELLS) * below_banner
            hulls.append(_to_edges(_hull(contour)))
            parts.append(_to_edges(_hull(cv2.findNonZero(padded))))
    return ScanArea(tuple(parts), tuple(hulls))


def _to_edges(part: Array) -> Array:
    """An outline through the outermost cells reaches the display's edge."""
    return np.where(part < 0.006, 0, np.where(part > 0.994, 1, part))
