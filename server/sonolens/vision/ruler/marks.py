"""Small bright marks that stand alone, as a ruler's do and as letters and speckle do not."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from sonolens.vision.geometry import Array

TALLEST_MARK_PX = 9
WIDEST_MARK_PX = 31  # anything longer is a rule, or the display's edge
LEAST_CONTRAST = 14
HIDING_LEVEL = 90  # in a photo, tissue this bright can swallow a mark
MOST_MARKS = 140
HALF_PATCH = (12, 8)  # across, down
PAD_PX = 16

_ROWS, _COLUMNS = np.ogrid[-HALF_PATCH[1] : HALF_PATCH[1] + 1, -HALF_PATCH[0] : HALF_PATCH[0] + 1]
_NEAR_ROWS, _NEAR_COLUMNS = np.mgrid[-1:2, -2:3].reshape(2, -1)
_NEAR_PENALTIES = 0.1 * np.hypot(_NEAR_ROWS, _NEAR_COLUMNS)  # to break ties
_MOMENTS = np.stack(np.broadcast_arrays(1, _COLUMNS, _ROWS), 2).reshape(-1, 3).astype(np.float32)


@dataclass(frozen=True)
class Marks:
    points_px: Array
    contrasts: Array  # grey levels above the background
    clutter: Array  # the same, for the brightest thing just above or below
    sizes: Array  # in fully lit pixels, which blur does not change
    backgrounds: Array  # grey levels

    def __getitem__(self, chosen: Array | slice) -> "Marks":
        return Marks(*(values[chosen] for values in vars(self).values()))

    @property
    def plainly_empty(self) -> Array:
        """Where any mark would have shown, and none does."""
        return np.asarray((self.contrasts < LEAST_CONTRAST / 2) & (self.backgrounds < HIDING_LEVEL))

    @property
    def clarity(self) -> Array:
        """0 to 1."""
        return np.asarray(np.clip(1 - (self.clutter + 8) / (self.contrasts + 1e-3), 0, 1))


class Ridges:
    """What is thin from top to bottom: a spine, a grey bar and most tissue drop out."""

    def __init__(self, picture: Array) -> None:
        self.size = picture.shape[1], picture.shape[0]
        padded = cv2.copyMakeBorder(picture, *[PAD_PX] * 4, cv2.BORDER_CONSTANT)  # type: ignore[call-overload]
        self._background = cv2.morphologyEx(padded, cv2.MORPH_OPEN, np.ones((TALLEST_MARK_PX, 1), np.uint8))
        thin = cv2.subtract(padded, self._background)
        self._ridges = cv2.morphologyEx(thin, cv2.MORPH_TOPHAT, np.ones((1, WIDEST_MARK_PX), np.uint8))
        self._patches = sliding_window_view(self._ridges, (_ROWS.size, _COLUMNS.size))

    def clearest_marks(self) -> Marks:
        ridges = self._ridges
        small = cv2.resize(ridges, None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA)
        busy = cv2.resize(cv2.blur(small, (5, 5)), ridges.shape[::-1], interpolation=cv2.INTER_NEAREST)
        peaks: Array = cv2.compare(ridges, cv2.dilate(ridges, np.ones((7, 7), np.uint8)), cv2.CMP_GE)
        peaks &= cv2.compare(ridges, cv2.convertScaleAbs(busy, alpha=4.5, beta=LEAST_CONTRAST), cv2.CMP_GT)
        found = cv2.findNonZero(peaks)
        points: Array = np.zeros((0, 2), int) if found is None else found.reshape(-1, 2)
        _, firsts = np.unique(points[:, 1] // 3 * 4096 + points[:, 0] // 6, return_index=True)  # a flat dash has many
        points = points[firsts]
        excess = ridges[points[:, 1], points[:, 0]] / (busy[points[:, 1], points[:, 0]] + 3.0)
        marks = self.measure(points[np.argsort(-excess)[: 2 * MOST_MARKS]] - PAD_PX, exactly=True)
        _, firsts = np.unique(np.rint(marks.points_px / 2) @ (1, 4096), return_index=True)
        kept = firsts[np.argsort(-marks.clarity[firsts])[:MOST_MARKS]]
        kept = kept[marks.clarity[kept] > 0.25]
        return marks[kept]

    def measure(self, points_px: Array, exactly: bool = False) -> Marks:
        """The mark at or near each point, however faint."""
        xs, ys = (np.clip(np.rint(points_px), -1, self.size).astype(int) + PAD_PX).T
        if not exactly:
            nearby = self._ridges[ys[:, None] + _NEAR_ROWS, xs[:, None] + _NEAR_COLUMNS]
            best = (nearby - _NEAR_PENALTIES).argmax(1)
            xs, ys = xs + _NEAR_COLUMNS[best], ys + _NEAR_ROWS[best]
        middle, centre = HALF_PATCH[1], HALF_PATCH[0]
        patches = self._patches[ys - middle, xs - centre].astype(np.float32)
        contrasts = patches[:, middle, centre]

        # The mark is the unbroken run of columns, and of rows, that stay above a share of its peak.
        lit = patches > 0.35 * contrasts[:, None, None]
        columns = _run_through(lit[:, middle - 1 : middle + 2].any(1), centre)
        rows = _run_through(lit[:, :, centre - 1 : centre + 2].any(2), middle)
        ink = patches * (lit & rows[:, :, None] & columns[:, None, :])
        total, *moments = (ink.reshape(-1, len(_MOMENTS)) @ _MOMENTS).T + np.array([[1e-3], [0], [0]])
        offsets = (moments / total).T
        beside = patches[:, :, centre - 4 : centre + 5] * ~_widened(rows)[:, :, None]
        clutter = beside.max((1, 2), initial=0)
        clutter = np.where(rows.sum(1) > TALLEST_MARK_PX, contrasts, clutter)
        backgrounds = self._background[ys, xs]
        sizes = total / np.maximum(255.0 - backgrounds, 60)
        return Marks(np.stack([xs, ys], 1) - PAD_PX + offsets, contrasts, clutter, sizes, backgrounds)


def _run_through(lit: Array, index: int) -> Array:
    before = np.logical_and.accumulate(lit[:, index::-1], axis=1)[:, :0:-1]
    return np.concatenate([before, np.logical_and.accumulate(lit[:, index:], axis=1)], axis=1)


def _widened(rows: Array) -> Array:
    wide = rows.copy()
    wide[:, 1:] |= rows[:, :-1]
    wide[:, :-1] |= rows[:, 1:]
    return wide
