"""Measure what the room and the camera did to the display's picture: the veil over it, and its tone.

Inside the scan area the veil is kept too smooth to hold a lesion. Outside it, it is measured on the
interface's own black.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from sonolens.vision.frame import halved
from sonolens.vision.geometry import Array
from sonolens.vision.plane import GRID, TO_GRID
from sonolens.vision.scan_area import ScanArea
from sonolens.vision.tone import Tone, measure_tone

COARSE = (32, 24)  # smoothing is done on this grid
SCAN_SMOOTHING = 0.055  # of the display's width: the finest detail that the veil may have over tissue
PLAIN_LEVELS = 5.0  # above the floor: anything brighter has text or a mark on it
BLACK_TOLERANCES = (14.0, 6.0)  # grey levels above the veil that may still be the interface's black
LEAST_BLACK_LEVEL, MOST_BLACK_LEVEL = 8.0, 45.0
STEP_CURVATURE = 14.0  # of a 3x3 Laplacian: a step of 4 grey levels
MOST_UNDERRATED = 40.0
CLIPPING_CAUTION = 1.5
STEADY_LEVELS = 6.0  # a veil that moved less than this on average is blended in, so that it does not flicker
BLEND = 0.3
BOX = np.ones((3, 3), np.uint8)


@dataclass(frozen=True, eq=False)
class Light:
    veil: Array  # on GRID: RGB, in grey levels
    black_level: float  # outside the scan area, anything darker is noise or what is left of a reflection
    tone: Tone

    def distance_to(self, other: "Light") -> float:
        """Between the veils, in grey levels."""
        return float(np.abs(other.veil - self.veil).mean())

    def moved_towards(self, newer: "Light") -> "Light":
        if self.distance_to(newer) > STEADY_LEVELS:
            return newer
        return Light(
            self.veil + BLEND * (newer.veil - self.veil),
            self.black_level + BLEND * (newer.black_level - self.black_level),
            self.tone.moved_towards(newer.tone, BLEND),
        )


def _smooth(values: Array, sigma: float) -> Array:
    """A Gaussian blur of a map on GRID, with `sigma` as a share of its width."""
    coarse = cv2.resize(values, COARSE, interpolation=cv2.INTER_AREA)
    return cv2.resize(cv2.GaussianBlur(coarse, (0, 0), sigma * COARSE[0], borderType=cv2.BORDER_REFLECT), GRID)


def _spread(residual: Array, known: Array, sigma: float, doubt: float = 0.02) -> Array:
    """Carry a residual smoothly from the cells where it is known; far from all of them it fades."""
    weights = cv2.merge([known.astype(np.float32)] * 3)
    return np.asarray(_smooth(residual * weights, sigma) / (_smooth(weights, sigma) + doubt))


def _grey(picture: Array) -> Array:
    return cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY)


def _black_cells(picture: Array, floor: Array, guess: Array, interface: Array) -> tuple[Array, Array]:
    """Where the interface shows its black, and the veil to expect on the rest of it."""
    plain = interface & (_grey(picture - floor) < PLAIN_LEVELS)
    expected, black = guess, plain
    for tolerance in BLACK_TOLERANCES:
        black = plain & (_grey(floor - expected) < tolerance)
        expected = guess + _spread(picture - guess, black, 0.05)

    # A panel ends in a step. A reflection that the network underrated fades into the black around it.
    grey = _grey(floor)
    step = np.abs(cv2.Laplacian(grey, cv2.CV_32F, ksize=3)) > STEP_CURVATURE
    count, regions = cv2.connectedComponents((interface & ~step).astype(np.uint8), connectivity=4)
    black_share = np.bincount(regions[black], minlength=count) / np.maximum(np.bincount(regions.ravel()), 1)
    black_share[0] = 0
    black |= plain & (black_share[regions.astype(int)] > 0.4) & (grey - _grey(expected) < MOST_UNDERRATED)
    return black, guess + _spread(picture - guess, black, 0.035)


def _veil_over_tissue(picture: Array, guess: Array, black: Array, tissue: Array) -> Array:
    """The network's guess, smoothed, then corrected by the black around the scan, which holds no anatomy."""
    veil = _smooth(guess, SCAN_SMOOTHING)
    veil = 2 * veil - _smooth(veil, SCAN_SMOOTHING)  # smoothing also flattens a broad reflection; this restores it
    for sigma, doubt in ((0.15, 0.02), (0.06, 0.05), (0.025, 0.1)):
        veil += _spread(picture - veil, black, sigma, doubt)
    # A veil brighter than the picture would clip faint echoes to black.
    too_bright = np.maximum(_grey(veil - picture) - 1, 0) * tissue
    excess = np.sqrt(_smooth(too_bright**2, 2 * SCAN_SMOOTHING)) * CLIPPING_CAUTION
    return np.asarray(veil - cv2.merge([excess] * 3))


def measure_light(detail: Array, guess: Array, scan_area: ScanArea | None, usable: Array) -> Light:
    """`guess` is the network's veil; `usable` marks the cells of GRID that are in frame and uncovered."""
    half = halved(detail)
    picture = halved(half).astype(np.float32)
    floor = cv2.morphologyEx(picture, cv2.MORPH_OPEN, BOX)  # text and marks removed
    tissue = np.ones(usable.shape, bool) if scan_area is None else scan_area.cells > 0
    # The black right beside the scan says most about the veil over it, so it is measured within the margin too.
    core = tissue if scan_area is None else cv2.dilate(scan_area.mask(TO_GRID, GRID, with_margin=False), BOX) > 0
    interface = ~core & usable
    interface[[0, -1]] = interface[:, [0, -1]] = False  # the bezel may show here

    black, expected = _black_cells(picture, floor, guess, interface)
    veil = _veil_over_tissue(picture, guess, black, tissue & usable)
    measured = np.minimum(expected, floor + 1)
    cv2.copyTo(picture, black.astype(np.uint8), measured)
    cv2.copyTo(measured, (~tissue).astype(np.uint8), veil)
    veil = veil.clip(0, 200)

    leftover = np.abs(_grey(picture - expected))[interface]
    roughness = float(np.quantile(leftover, 0.4)) if leftover.size > 50 else 0.0
    black_level = float(np.clip(5 + 7 * roughness, LEAST_BLACK_LEVEL, MOST_BLACK_LEVEL))
    return Light(veil, black_level, measure_tone(detail, half, veil, tissue & usable, interface))
