"""What a monitor shows: a scan inside a made-up scanner interface, or something else."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from sonolens.vision.geometry import Array, Size, size_of
from sonolens_training.synthesis.draw import Colour, Rng, chance, pick, scribble
from sonolens_training.synthesis.tissue import spectral_trace

ASPECTS = [4 / 3] * 5 + [5 / 4] * 3 + [16 / 10] * 3 + [16 / 9] * 6 + [3 / 2, 1.0, 3 / 4, 9 / 16]
GRIDS = [(1, 1)] * 14 + [(2, 1), (2, 1), (2, 2), (1, 2)]  # columns and rows of scans

DrawScan = Callable[[Size], tuple[Array, Array]]  # a scan of that size, and its mask


@dataclass(frozen=True)
class Display:
    image: Array
    scan_mask: Array | None = None  # None where the scan area is not known

    @property
    def aspect(self) -> float:
        return float(self.image.shape[1] / self.image.shape[0])


def display_size(rng: Rng, long_side_px: int) -> Size:
    aspect = pick(rng, ASPECTS)
    return (long_side_px, int(long_side_px / aspect)) if aspect >= 1 else (int(long_side_px * aspect), long_side_px)


def panel_colour(rng: Rng) -> Colour:
    tint = pick(rng, [(1, 1, 1), (1, 1, 1), (0.6, 0.8, 1.4), (0.8, 0.95, 1.2), (0.3, 0.5, 1.8), (0.5, 1.1, 1.2)])
    level = pick(rng, [0, 0, rng.uniform(8, 40), rng.uniform(20, 70), rng.uniform(30, 130)])
    return tuple(min(255.0, level * share) for share in tint)


def draw_panel(rng: Rng, panel: Array, text_px: float, draw_scan: DrawScan | None = None) -> None:
    """Fill one side of the interface with buttons, thumbnails or text."""
    height, width = panel.shape[:2]
    if min(height, width) < 6:
        return
    panel[:] = panel_colour(rng)
    upright, content = height > width, rng.random()
    if content < 0.5:
        step = max(12, int(min(height, width) * rng.uniform(0.35, 1.2) * (1 if upright else rng.uniform(1, 3))))
        button = np.minimum(np.array(panel_colour(rng)) + rng.uniform(15, 60), 255)
        for start in range(2, int(max(height, width) * rng.uniform(0.4, 1.2)) - step, step):
            cell = panel[start : start + step - 3, 2:-2] if upright else panel[2:-2, start : start + step - 3]
            if draw_scan and content < 0.2 and min(cell.shape[:2]) > 15:
                cell[:] = cv2.copyTo(*draw_scan(size_of(cell)))
            elif cell.size:
                cell[:] = button
                scribble(rng, cell, 3, len(cell) * 0.6, 4, text_px)
    elif content < 0.92:
        for y in np.arange(text_px + 3, height * (rng.uniform(0.3, 1) if upright else 1), text_px * 1.9):
            for x in [3] if upright else np.arange(rng.uniform(2, 40), width, text_px * rng.uniform(10, 30)):
                if chance(rng, 0.8):
                    scribble(rng, panel, x, float(y), int(rng.integers(2, 12)), text_px)


def draw_scans(rng: Rng, stage: Array, mask: Array, draw_scan: DrawScan, grid: Size, bare: bool) -> None:
    columns, rows = grid
    cell_width, cell_height = stage.shape[1] // columns, stage.shape[0] // rows
    for index in range(columns * rows):
        left, top = index % columns * cell_width, index // columns * cell_height
        if (grid, index) == ((1, 2), 1):
            stage[top : top + cell_height] = spectral_trace(rng, (cell_width, cell_height))
            mask[top : top + cell_height] = 255
            continue
        height = int(cell_height * rng.uniform(pick(rng, [0.72, 0.72, 0.45]), 1))
        width = min(int(cell_width * rng.uniform(0.85, 1)), int(height * rng.uniform(0.85, 1.6)))
        height = min(height, int(width * 1.3))
        x = left + int((cell_width - width) * rng.uniform(0.3, 0.7))
        y = top + int((cell_height - height) * rng.uniform(0.1, 0.7))
        scan, inside = draw_scan((width, height))
        np.copyto(stage[y : y + height, x : x + width], scan, where=inside[..., None] > 0)
        mask[y : y + height, x : x + width] = inside
        if not bare and chance(rng, 0.75):
            ruler_x = int(np.clip(pick(rng, [x - 8, x + width + 4]), 2, stage.shape[1] - 8))
            for number, tick_y in enumerate(np.arange(y, y + height, height / rng.uniform(4, 22)).astype(int)):
                stage[tick_y, ruler_x : ruler_x + (2 if number % 5 else 6)] = 190


def draw_overlays(rng: Rng, stage: Array, text_px: float) -> None:
    """Settings, a grey bar and an ECG, which scanners draw beside or over the scan."""
    height, width = stage.shape[:2]
    for x in (4, width - 9 * text_px):
        for line in range(pick(rng, [0, 3, 6, 12])):
            scribble(rng, stage, x, text_px * (2.4 + 1.8 * line), int(rng.integers(2, 9)), text_px)
    if chance(rng, 0.6):
        x, y = pick(rng, [5, width - 11]), int(height * rng.uniform(0.03, 0.2))
        bar = stage[y : y + int(height * rng.uniform(0.15, 0.4)), x : x + int(text_px)]
        bar[:] = np.linspace(255, 0, len(bar))[:, None, None]
    if chance(rng, 0.2):
        xs = np.arange(10, width - 10)
        ys = height - 3 * text_px - 2.4 * text_px * np.cos(xs / rng.uniform(15, 50)) ** 80 + 1.5 * np.sin(xs / 9)
        cv2.polylines(stage, [np.stack([xs, ys], 1).astype(np.int32)], False, (60, 220, 150), 1, cv2.LINE_AA)


def scanner_display(
    rng: Rng,
    size: Size,
    draw_scan: DrawScan,
    desktop: Array | None = None,
    grid: Size | None = None,
    may_be_bare: bool = True,
) -> Display:
    """A scanner's screen. With `desktop`, the scanner's software runs in a window on that picture."""
    width, height = size
    image, mask = np.zeros((height, width, 3), np.uint8), np.zeros((height, width), np.uint8)
    bare, text_px = may_be_bare and desktop is None and chance(rng, 0.1), max(size) * rng.uniform(0.008, 0.015)
    if chance(rng, 0.2):
        image[:] = np.array(panel_colour(rng)) // 3

    def margin(probability: float, widest: float, extent: int) -> int:
        return int(rng.uniform(0.045, widest) * extent) if not bare and chance(rng, probability) else 0

    left, right = margin(0.55, 0.24, width), width - margin(0.5, 0.22, width)
    top, bottom = margin(0.85, 0.12, height), height - margin(0.65, 0.2, height)
    if desktop is not None and chance(rng, 0.4):  # a small window
        left = int(width * rng.uniform(0.05, 0.45))
        right = left + int(width * rng.uniform(0.3, 0.5))
    stage = np.s_[top:bottom, left:right]
    if desktop is None:
        for panel in (image[:, :left], image[:, right:], image[:top], image[bottom:]):
            draw_panel(rng, panel, text_px, draw_scan)
    else:
        image[:] = cv2.resize(desktop, size)
        image[stage] = 0
    draw_scans(rng, image[stage], mask[stage], draw_scan, grid or pick(rng, GRIDS), bare)
    if not bare:
        draw_overlays(rng, image[stage], text_px)
        if top and chance(rng, 0.4):  # the patient's name, in large letters
            scribble(
                rng,
                image,
                width * rng.uniform(0.01, 0.12),
                top * 0.75,
                int(rng.integers(10, 40)),
                min(top * 0.55, 2.2 * text_px),
            )
    return Display(image, mask)


def other_display(rng: Rng, size: Size, picture: Array) -> Display:
    """A television, a desktop, a touch panel, or a monitor that is switched off."""
    image = cv2.resize(picture, size)
    if chance(rng, 0.3):  # dark and grey, as ultrasound is
        grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) / 255
        image = cv2.merge([(255 * grey ** rng.uniform(1, 4)).astype(np.uint8)] * 3)
    if chance(rng, 0.3):  # a bright picture in a wide black surround, as a scan is, but with no interface
        width, height = (int(side * rng.uniform(0.45, 0.85)) for side in size)
        inner = cv2.convertScaleAbs(cv2.resize(image, (width, height)), alpha=rng.uniform(1, 2.5))
        left, top = (size[0] - width) // 2, int((size[1] - height) * rng.uniform(0.25, 0.6))
        image[:] = 0
        image[top : top + height, left : left + width] = inner
    elif chance(rng, 0.25):
        image[:] = panel_colour(rng) if chance(rng, 0.7) else 0
        row_px = size[1] // 6
        for y in range(0, size[1] - row_px, row_px) if image.any() else []:
            draw_panel(rng, image[y : y + row_px - 5, 6:-6], max(size) / 60)
    return Display(image)
