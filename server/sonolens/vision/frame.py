"""A camera frame that can be resampled at any scale without aliasing."""

import functools
import math
from dataclasses import dataclass

import cv2
import numpy as np

from sonolens.vision.geometry import UNIT_QUAD, Array, Size, box_to_image, outline, project, size_of

LARGEST_STEP = 2.2  # source pixels to an output pixel; beyond it a linear warp skips some
SMALLEST_FILTERED_STEP = 1.3  # below it, the lens has already blurred what would alias
GREY_FIRST_RATIO = 5  # source pixels to output pixels, below which converting all is cheaper than warping colour
Colour = tuple[int, ...]


def halved(image: Array) -> Array:
    height, width = image.shape[0] // 2, image.shape[1] // 2
    return cv2.resize(image[: 2 * height, : 2 * width], (width, height), interpolation=cv2.INTER_AREA)


def _warped(source: Array, matrix: Array, size: Size, beyond: Colour | None) -> Array:
    border = cv2.BORDER_REPLICATE if beyond is None else cv2.BORDER_CONSTANT
    return cv2.warpPerspective(source, matrix, size, borderMode=border, borderValue=beyond or (0,))


@dataclass(frozen=True)
class Window:
    """The part of the camera's picture that an image holds, at any resolution. It saves a slow link's bytes."""

    left: float
    top: float
    width: float
    height: float
    camera_size: Size


@functools.lru_cache(32)
def _placement(window: Window, size: Size) -> tuple[Array, Array, bool]:
    """A window's corners, the matrix from the camera to its image, and whether that is the camera's own."""
    bounds = UNIT_QUAD * (window.width, window.height) + (window.left - 0.5, window.top - 0.5)
    to_image = box_to_image(bounds[0], bounds[2], size)
    bounds.flags.writeable = False
    return bounds, to_image, bool(np.allclose(to_image, np.eye(3))) and size == window.camera_size


class Frame:
    """All positions are in the camera's pixels, also when `image` is only a window on them."""

    def __init__(self, image: Array, window: Window | None = None) -> None:
        self.image, self._levels = image, [image]
        window = window or Window(0, 0, *size_of(image), size_of(image))
        self.size = window.camera_size
        self.bounds, self._to_image, self.whole = _placement(window, size_of(image))
        self.scale = float(self._to_image[0, 0])  # the image's pixels to one of the camera's

    def level(self, step_px: float, largest_step: float) -> tuple[Array, Array]:
        """The halving in which `step_px` spans at most `largest_step` pixels, and the matrix to that image."""
        halvings = math.ceil(math.log2(step_px * self.scale / largest_step))
        if halvings <= 0:
            return self.image, self._to_image
        while len(self._levels) <= halvings and min(self._levels[-1].shape[:2]) > 3:
            self._levels.append(halved(self._levels[-1]))
        halvings = min(halvings, len(self._levels) - 1)
        scale = 0.5**halvings
        halving = np.array([[scale, 0, (scale - 1) / 2], [0, scale, (scale - 1) / 2], [0, 0, 1]])
        return self._levels[halvings], halving @ self._to_image

    def _level_for(self, to_output: Array, size: Size, largest_step: float) -> tuple[Array, Array, float]:
        """The halving to sample from, the matrix from it, and its pixels to an output pixel."""
        to_frame = cv2.invert(to_output)[1]
        middle_depth = to_frame[2, 0] * size[0] / 2 + to_frame[2, 1] * size[1] / 2 + to_frame[2, 2]
        step_px = math.sqrt(abs(cv2.determinant(to_frame) / middle_depth**3))
        source, to_level = self.level(step_px, largest_step)
        return source, to_output @ cv2.invert(to_level)[1], step_px * to_level[0, 0]

    def warp(
        self, to_output: Array, size: Size, beyond: Colour | None = None, largest_step: float = LARGEST_STEP
    ) -> Array:
        """Resample quickly, for analysis. Past the frame's edge lies the colour `beyond`, or the edge repeated."""
        source, matrix, _ = self._level_for(to_output, size, largest_step)
        return _warped(source, matrix, size, beyond)

    def warp_grey(
        self, to_output: Array, size: Size, largest_step: float = LARGEST_STEP, beyond: Colour | None = None
    ) -> Array:
        source, matrix, _ = self._level_for(to_output, size, largest_step)
        if source.size < GREY_FIRST_RATIO * 3 * size[0] * size[1]:
            return _warped(cv2.cvtColor(source, cv2.COLOR_RGB2GRAY), matrix, size, beyond)
        return cv2.cvtColor(_warped(source, matrix, size, beyond), cv2.COLOR_RGB2GRAY)

    def warp_filtered(self, to_output: Array, size: Size) -> Array:
        """Resample for people: the display's pixel grid is filtered out before it can turn into moiré."""
        source, matrix, step = self._level_for(to_output, size, 3.0)
        if step > SMALLEST_FILTERED_STEP:
            needed = project(np.linalg.inv(matrix), outline(size))
            left, top = np.clip(needed.min(0) - 4, 0, np.array(size_of(source)) - 1).astype(int)
            right, bottom = np.clip(needed.max(0) + 5, 1, size_of(source)).astype(int)
            taps = 3 if step < 1.8 else 5
            source = cv2.GaussianBlur(source[top:bottom, left:right], (taps, taps), 0.5 * (step**2 - 1) ** 0.5)
            matrix = matrix @ np.array([[1, 0, left], [0, 1, top], [0, 0, 1]])
        return _warped(source, matrix, size, None)
