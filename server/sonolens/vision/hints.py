"""What spoils the picture. Each hint has one cause and one measure."""

from enum import StrEnum

import cv2
import numpy as np

from sonolens.vision.frame import Frame, halved
from sonolens.vision.geometry import Array, area, overlap, size_of


class Hint(StrEnum):
    NO_SCREEN = "no_screen"
    TOO_SMALL = "too_small"
    CUT_OFF = "cut_off"
    COVERED = "covered"
    STEEP_ANGLE = "steep_angle"
    GLARE = "glare"
    BLURRED = "blurred"
    OVEREXPOSED = "overexposed"
    UNCERTAIN_CORNERS = "uncertain_corners"
    SCAN_AREA_UNKNOWN = "scan_area_unknown"


LEAST_SIDE_PX = 280  # the square root of the display's area; below it, a third of the scanner's detail is left
LEAST_IN_FRAME = 0.995
STEEPEST_DEG = 45
GLARE_LEVELS = 42  # between the veil's brightest and dimmest parts
HEAVY_VEIL_LEVELS = 110
ROUGH_BLACK_LEVEL = 26  # a reflection with this much detail cannot be removed from tissue
BLUR_PX = 1.7  # Gaussian sigma, in a display 512 px wide
CLIPPED_LEVEL, CLIPPED_SHARE = 247, 0.18  # the share is of the echoes


def pose_hints(corners_px: Array, frame: Frame, slant_deg: float) -> set[Hint]:
    causes = {
        Hint.TOO_SMALL: area(corners_px) * frame.scale**2 < LEAST_SIDE_PX**2,
        Hint.CUT_OFF: overlap(corners_px, frame.bounds) < LEAST_IN_FRAME,
        Hint.STEEP_ANGLE: slant_deg > STEEPEST_DEG,
    }
    return {hint for hint, holds in causes.items() if holds}


def blur_px(grey: Array) -> float:
    """The width of the sharpest edges, as a Gaussian sigma, from how little a known blur weakens them."""
    small, extra_px, slopes = halved(grey), 1.2, []  # halving quells the noise, which is sharp in any photo
    for picture in (small, cv2.GaussianBlur(small, (7, 7), extra_px)):
        across, down = cv2.spatialGradient(picture)
        slopes.append([np.abs(across).max(0), np.abs(down).max(1)])
    ratios = []
    for before, after in zip(*slopes, strict=True):  # across, then down: a shaken hand blurs only one
        strongest = before >= np.quantile(before, 0.8)
        if before[strongest].mean() < 20:
            return 0.0  # nothing to measure on
        ratios.append(before[strongest].mean() / max(after[strongest].mean(), 1))
    sigma_squared = extra_px**2 / max(min(ratios) ** 2 - 1, 1e-3)
    return float(2 * max(sigma_squared - 0.6, 0) ** 0.5)  # the gradient's own kernel accounts for 0.6


def is_blurred(grey: Array, seen_side_px: float) -> bool:
    """A small screen is soft when enlarged, but that is `too_small`."""
    enlargement = (grey.size**0.5) / seen_side_px
    return blur_px(grey) > BLUR_PX * max(1, enlargement)


def light_hints(grey: Array, veil: Array, black_level: float, tissue: Array, usable: Array) -> set[Hint]:
    """`grey` is the flat display; the veil and the masks are on the plane's grid."""
    if not usable.any():
        return set()
    dim, middle, bright = np.quantile(cv2.cvtColor(veil, cv2.COLOR_RGB2GRAY)[usable], [0.1, 0.5, 0.985])
    levels = cv2.resize(grey, size_of(veil), interpolation=cv2.INTER_NEAREST)
    clipped, echoes = levels > CLIPPED_LEVEL, tissue & (levels > middle + 30)
    highlight = cv2.erode((clipped & usable & ~tissue).astype(np.uint8), np.ones((7, 9), np.uint8)).any()
    overexposed = (clipped & tissue).sum() > max(CLIPPED_SHARE * echoes.sum(), 0.02 * tissue.sum())
    uneven = bright - dim > GLARE_LEVELS or black_level > ROUGH_BLACK_LEVEL
    causes = {
        Hint.GLARE: uneven or middle > HEAVY_VEIL_LEVELS or (highlight and not overexposed),
        Hint.OVEREXPOSED: overexposed,
    }
    return {hint for hint, holds in causes.items() if holds}
