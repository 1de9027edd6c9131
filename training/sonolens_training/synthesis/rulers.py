"""A scan beside a depth ruler in one of the styles that makers use, with exact labels."""

from dataclasses import dataclass

import cv2
import numpy as np

from sonolens.vision.geometry import Array
from sonolens_training.synthesis.draw import Rng, chance, pick, write
from sonolens_training.synthesis.interface import draw_overlays, draw_panel
from sonolens_training.synthesis.tissue import lit_outline

SIZE = (1024, 768)
INKS = [(255, 255, 255), (255, 255, 190), (200, 200, 200), (190, 180, 120), (120, 230, 120), (150, 170, 200)]
# For each style, the marks from commonest to rarest: every so many millimetres, a width and a height in pixels.
STYLES = [
    [(5, 2, 1), (10, 4, 2), (50, 10, 2)],
    [(10, 2, 2), (50, 9, 2)],
    [(10, 2, 2), (50, 5, 5)],
    [(10, 6, 2)],
    [(5, 4, 1), (10, 9, 2)],
    [(2, 2, 2), (10, 5, 4)],
]


@dataclass(frozen=True)
class Ruled:
    image: Array
    mm_per_px: float
    depth_cm: float  # of the scan area
    rqz: int | None  # None with no ruler


def draw_ruler(rng: Rng, image: Array, start_px: Array, direction: Array, length_px: float, mm_per_px: float) -> int:
    """Returns its RQZ."""
    range_mm = length_px * mm_per_px
    style = pick(
        rng,
        [each for each in STYLES if each[0][0] / mm_per_px > 10 and (each[0][0] > 2 or range_mm < 60)] or STYLES[1:2],
    )
    first_mm = rng.uniform(5, 50) if style[-1][0] == 50 and chance(rng, 0.4) else 0  # zoomed
    ink, numerals, centred = pick(rng, INKS), pick(rng, [0, 0, 10, 50]), chance(rng, 0.5)
    depths_mm = [depth for depth in range(0, int(first_mm + range_mm) + 1, style[0][0]) if depth >= first_mm]
    if direction[0] == 0 and chance(rng, 0.2):
        image[int(start_px[1]) : int(start_px[1] + length_px), int(start_px[0]) - 1] = np.array(ink) * 0.6
    for depth_mm in depths_mm:
        _, width, height = next(mark for mark in reversed(style) if depth_mm % mark[0] == 0)
        x, y = np.rint(
            start_px + direction * (depth_mm - first_mm) / mm_per_px - (centred * width / 2, height / 2)
        ).astype(int)
        image[y : y + height, x : x + width] = ink
        if numerals and depth_mm % numerals == 0:
            write(image, str(depth_mm // 10), x + width + 6, y + 5, 9, ink)
    return min(sum(depth % 50 == 0 for depth in depths_mm), 4)


def ruled_display(rng: Rng, scan: Array, height_cm: float, has_ruler: bool = True) -> Ruled:
    """`height_cm` is that of the whole picture `scan`."""
    image = np.zeros((*SIZE[::-1], 3), np.uint8)
    scale = min(rng.uniform(480, 620) / scan.shape[0], 800 / scan.shape[1])
    scan = cv2.resize(scan, None, fx=scale, fy=scale, interpolation=cv2.INTER_CUBIC)
    (height, width), top = scan.shape[:2], int(rng.uniform(70, 100))
    left, mm_per_px, area = (SIZE[0] - width) // 2, 10 * height_cm / height, lit_outline(scan)
    image[top : top + height, left : left + width] = scan
    draw_panel(rng, image[:50], 10)
    draw_panel(rng, image[-40:], 10)
    draw_overlays(rng, image[50:-40], 9)
    low, high = area.min(0) + np.array([left, top]), area.max(0) + np.array([left, top])
    span_px, rqz = high[1] - low[1], None
    if has_ruler and chance(rng, 0.15):  # along a sector's edge
        angle = rng.uniform(0.55, 0.75) * pick(rng, [-1, 1])
        start = np.array([SIZE[0] / 2 + 12 * np.sign(angle), low[1]])
        rqz = draw_ruler(rng, image, start, np.array([np.sin(angle), np.cos(angle)]), span_px, mm_per_px)
    elif has_ruler:
        x = pick(rng, [low[0] - 22, high[0] + 8, low[0] + 14, high[0] - 24])  # beside the scan, or over it
        rqz = draw_ruler(rng, image, np.array([x, low[1]]), np.array([0, 1]), span_px, mm_per_px)
    return Ruled(image, mm_per_px, span_px * mm_per_px / 10, rqz)
