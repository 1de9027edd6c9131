"""Notice, for almost nothing, that a picture shows something it has not shown lately."""

from collections import deque

import cv2
import numpy as np

from sonolens.vision.frame import Frame
from sonolens.vision.geometry import Array, homography, outline
from sonolens.vision.plane import GRID

GRID_CORNERS = outline(GRID)
LARGEST_STEP = 8.0  # the samples follow the display to a fraction of a pixel, so their aliasing holds still
MARGIN_LEVELS = 16
SURPRISING_CELLS = 12  # about three letters of a name
FORGET_EVERY_FRAMES = 2  # the remembered range narrows by one grey level this often
FAMILIAR_CORRELATION = 0.93  # two views of one heart stay below it


def thumbnail_of(frame: Frame, corners_px: Array) -> Array:
    """In grey, on every second cell of the plane's grid."""
    return cv2.pyrDown(frame.warp_grey(homography(corners_px, GRID_CORNERS), GRID, LARGEST_STEP))


class ChangeWatch:
    """Remembers the range that each cell has lately taken. A beating heart stays in it; a new layout does not."""

    def __init__(self, thumbnail: Array) -> None:
        self._low = self._high = thumbnail
        self._frames = 0

    def surprised_by(self, thumbnail: Array) -> bool:
        low, high = self._low, self._high
        beyond = cv2.max(cv2.subtract(thumbnail, high), cv2.subtract(low, thumbnail))
        surprising = np.count_nonzero(beyond[1:-1, 1:-1] > MARGIN_LEVELS)
        self._frames += 1
        if surprising > thumbnail.size / 5:  # another picture altogether: the old range would hide a change back
            low = high = thumbnail
        elif self._frames % FORGET_EVERY_FRAMES == 0:
            apart = low < high
            low, high = low + apart, high - apart
        self._low, self._high = cv2.min(low, thumbnail), cv2.max(high, thumbnail)
        return bool(surprising > SURPRISING_CELLS)


class Familiar:
    """The last few pictures that a network was shown. One that resembles them would get the same answer."""

    def __init__(self, count: int) -> None:
        self._known: deque[Array] = deque(maxlen=count)

    def add(self, thumbnail: Array) -> None:
        self._known.append(thumbnail)

    def clear(self) -> None:
        self._known.clear()

    def holds(self, thumbnail: Array, cells: Array | None = None) -> bool:
        """With `cells`, a mask on the plane's grid, only those are compared."""
        if not self._known:
            return False
        pictures = np.array([thumbnail, *self._known], np.float32).reshape(-1, thumbnail.size)
        pictures = pictures if cells is None else pictures[:, cells[::2, ::2].ravel() > 0]
        pictures -= pictures.mean(1, keepdims=True)
        norms = np.linalg.norm(pictures, axis=1)
        return bool((pictures[1:] @ pictures[0] > FAMILIAR_CORRELATION * norms[1:] * norms[0]).any())
