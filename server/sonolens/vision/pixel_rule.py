"""Equation 2 of "Zoom is Meaningful": count a ruler's long dashes by their pixels. It fits one layout at a time."""

from dataclasses import dataclass

import cv2
import numpy as np

from sonolens.errors import InputError
from sonolens.vision.geometry import Array

CLEAR_ROWS = 5  # below a counted run, so that a thick dash counts once
MOST_RQZ = 4


@dataclass(frozen=True)
class PixelRule:
    box: tuple[int, int, int, int]  # left, top, right, bottom
    run_px: tuple[int, int]  # the shortest and longest dash
    low: tuple[int, int, int]  # RGB
    high: tuple[int, int, int]

    def rqz(self, image: Array) -> int:
        left, top, right, bottom = self.box
        if not (0 <= left < right <= image.shape[1] and 0 <= top < bottom <= image.shape[0]):
            raise InputError(
                "bad_option", f"The box {self.box} does not lie in a {image.shape[1]}x{image.shape[0]} image."
            )
        inked = cv2.inRange(image[top:bottom, left:right], self.low, self.high) > 0
        steps = np.diff(np.pad(inked, ((0, 0), (1, 1))).astype(np.int8))
        (rows, starts), (_, ends) = np.nonzero(steps > 0), np.nonzero(steps < 0)
        count = sum(
            self.run_px[0] <= end - start <= self.run_px[1]
            and not inked[row + 1 : row + 1 + CLEAR_ROWS, start:end].all(1).any()
            for row, start, end in zip(rows, starts, ends, strict=True)
        )
        return min(int(count), MOST_RQZ)
