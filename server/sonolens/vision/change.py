"""Notice, for almost nothing, that a display shows something it has not shown lately."""

import cv2
import numpy as np

from sonolens.vision.geometry import Array, unit_to_image

THUMBNAIL = (64, 48)
FROM_THUMBNAIL = np.linalg.inv(unit_to_image(THUMBNAIL))
MARGIN_LEVELS = 16
SURPRISING_CELLS = 12  # about three letters of a name
FORGET_EVERY_FRAMES = 2  # the remembered range narrows by one grey level this often


class ChangeWatch:
    """Remembers the range that each cell has lately taken. A beating heart stays in it; a new layout does not."""

    def __init__(self) -> None:
        self._range: tuple[Array, Array] | None = None
        self._frames = 0

    def surprised_by(self, view: Array, plane_to_view: Array) -> bool:
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        thumbnail = cv2.warpPerspective(cv2.blur(view, (3, 3)), plane_to_view @ FROM_THUMBNAIL, THUMBNAIL, flags=flags)
        low, high = self._range or (thumbnail, thumbnail)
        beyond = cv2.max(cv2.subtract(thumbnail, high), cv2.subtract(low, thumbnail))
        surprising = np.count_nonzero(beyond[1:-1, 1:-1] > MARGIN_LEVELS)
        self._frames += 1
        if surprising > thumbnail.size / 5:  # another picture altogether: the old range would hide a change back
            low = high = thumbnail
        elif self._frames % FORGET_EVERY_FRAMES == 0:
            low, high = low + (low < high), high - (low < high)
        self._range = cv2.min(low, thumbnail), cv2.max(high, thumbnail)
        return bool(surprising > SURPRISING_CELLS)
