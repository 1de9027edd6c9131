"""Tell a screenshot, which is its own screen, from a photo that has a screen in it."""

from dataclasses import dataclass

import cv2
import numpy as np

from sonolens.vision.finder import Sighting
from sonolens.vision.frame import Frame
from sonolens.vision.geometry import Array, Size, area, corner_distance, diagonal, outline
from sonolens.vision.looks import Look

SAMPLES_ACROSS = 200
LIT_LEVEL = 32
NEUTRAL_SHARE = 0.8  # of lit pixels: a colour camera never records this many with equal red, green and blue
FLAT_SHARE = 0.15  # of all pixels, at exactly one dark grey: a camera adds noise and glare
CLEAN_SHARE = 0.05
FILLS_FRAME = 0.03  # of the diagonal
SMALL_SHARE = 0.3  # of the frame: a scanner draws its scan larger than this
LEVEL = 0.004  # of the diagonal: a hand does not hold a camera squarer than this


@dataclass(frozen=True)
class PixelEvidence:
    neutral: bool
    flat: bool
    clean: bool = False  # nearly neutral, or flat in some colour: enough if the screen also fills the frame exactly

    @property
    def digital(self) -> bool:
        """A dark room or a monochrome camera passes too, so the caller also looks for a screen inside."""
        return self.neutral or self.flat

    def is_a_screenshot_at_a_glance(self, glance: Look, frame: Frame) -> bool:
        within = FILLS_FRAME if self.digital else FILLS_FRAME / 2
        return (self.digital or self.clean) and _fills_frame(glance.corners_px, frame.size, within)

    def may_be_a_screenshot(self, glance: Look, sighting: Sighting | None, frame: Frame) -> bool:
        """Not if the search found a photographed display inside the frame after all."""
        if not (self.neutral or (self.flat and glance.presence_logit > 0)):
            return False
        if sighting is None or sighting.presence_logit < 0 or _fills_frame(sighting.corners_px, frame.size):
            return True
        share = area(sighting.corners_px) / area(frame.bounds)
        askew = not _is_level(sighting.corners_px) and sighting.clear_sides >= 2
        return share >= SMALL_SHARE and not (askew and (share < 2 * SMALL_SHARE or not self.neutral))


def pixel_evidence(frame: Frame) -> PixelEvidence:
    if not frame.whole:  # only a camera sends a window
        return PixelEvidence(neutral=False, flat=False)
    image = frame.image
    stride = max(1, max(image.shape) // SAMPLES_ACROSS)
    red, green, blue = cv2.split(np.ascontiguousarray(image[::stride, ::stride]))
    brightest = np.maximum(np.maximum(red, green), blue)
    spread = brightest - np.minimum(np.minimum(red, green), blue)
    neutral, lit = spread <= 1, brightest > LIT_LEVEL
    colours = (red.astype(np.int32) << 16 | green.astype(np.int32) << 8 | blue.astype(np.int32))[brightest < 250]
    commonest = np.unique(colours, return_counts=True)[1].max(initial=0)
    return PixelEvidence(
        clean=bool(commonest > CLEAN_SHARE * green.size or ((spread <= 6) & lit).sum() > NEUTRAL_SHARE * lit.sum()),
        neutral=bool((neutral & lit).sum() > NEUTRAL_SHARE * lit.sum()),
        flat=bool(np.bincount(green[neutral & ~lit], minlength=1).max() > FLAT_SHARE * green.size),
    )


def _fills_frame(corners_px: Array, size: Size, within: float = FILLS_FRAME) -> bool:
    edge = outline(size)
    return min(corner_distance(np.roll(corners_px, turns, 0), edge) for turns in range(4)) < within * diagonal(edge)


def _is_level(corners_px: Array) -> bool:
    """Whether every side runs along a row or a column, as a window or a linear scan in a screenshot does."""
    sides = np.abs(np.roll(corners_px, -1, 0) - corners_px)
    return bool(sides.min(1).mean() < LEVEL * diagonal(corners_px))
