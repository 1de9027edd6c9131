"""Real scans and a drawn room that need no data folder: for the tests, the benchmark and the README's pictures.

The scans are the examples that pydicom ships, under its MIT licence.
"""

import functools
import itertools
from collections.abc import Iterator, Sequence

import cv2
import numpy as np
from pydicom import examples

from sonolens.limits import MAX_PIXELS
from sonolens.media.sources import open_source
from sonolens.vision.geometry import Array, Size
from sonolens_training.synthesis.draw import write
from sonolens_training.synthesis.photos import Photo, handheld, random_viewpoint, recorded, staged

DISPLAY: Size = (1024, 768)
SCAN_BOX = np.s_[100:700, 112:912]
NAME_BOX = np.s_[10:42, 14:330]
MM_PER_PX = 0.3
RULER_X = 950


@functools.cache
def example_frames(name: str) -> list[Array]:
    """`ybr_color` is a cardiac clip, `palette_color` an obstetric screen, and `rgb_color` has colour Doppler."""
    return [shot.image for shot in open_source(examples.get_path(name), MAX_PIXELS)]


def heart(number: int = 0) -> Array:
    """The cardiac clip's sector, with its interface cut away."""
    frames = example_frames("ybr_color")
    return frames[number % len(frames)][24:210, 45:293]


def scanner_screen(scan: Array, mm_per_px: float | None = MM_PER_PX) -> Array:
    """A plain scanner's screen: a banner with a name, settings, a grey bar and, given a scale, a ruler."""
    screen = np.zeros((*DISPLAY[::-1], 3), np.uint8)
    screen[:52], screen[-40:] = (38, 62, 96), (52, 56, 62)
    screen[SCAN_BOX] = cv2.resize(scan, screen[SCAN_BOX].shape[1::-1], interpolation=cv2.INTER_CUBIC)
    for thickening in (0, 1):
        write(screen, "NAME WITHHELD  000-000", 16 + thickening, 35, 19, (255, 255, 255))
    for row, text in enumerate(("Cardiac", "P4-2", "MI 0.9", "Gain 54")):
        write(screen, text, 12, 100 + 24 * row, 12, (215, 215, 215))
    for column, text in enumerate(("Depth", "Gain", "Colour", "Measure", "Freeze")):
        write(screen, text, 60 + 200 * column, 754, 12, (215, 215, 215))
    screen[260:500, 24:40] = np.linspace(255, 0, 240)[:, None, None]
    for centimetre in range(int(600 * mm_per_px / 10) + 1) if mm_per_px else ():
        y = round(100 + 10 * centimetre / (mm_per_px or 1))
        screen[y : y + 2, RULER_X : RULER_X + (4 if centimetre % 5 else 11)] = 235
    return screen


def room(size: Size, seed: int = 0) -> Array:
    rng, wall = np.random.default_rng(seed), np.full((360, 640, 3), (168, 176, 178), np.uint8)
    wall[290:] = (112, 104, 96)
    for x, y, width, height in rng.integers((0, 0, 30, 30), (600, 300, 150, 170), (9, 4)):
        wall[y : y + height, x : x + width] = rng.integers(90, 235) + rng.integers(-20, 20, 3)
    return cv2.resize(cv2.GaussianBlur(wall, (0, 0), 1.5), size)


def scenes_of(screens: Sequence[Array], size: Size, seed: int) -> tuple[list[Array], Array]:
    """One monitor showing each screen in turn, and its corners."""
    aspect = screens[0].shape[1] / screens[0].shape[0]
    corners_px = random_viewpoint(np.random.default_rng(seed), aspect, size, fill=0.72).corners_px
    return [staged(seed, screen, room(size, seed), corners_px) for screen in screens], corners_px


def photo_of(screen: Array, size: Size = (1280, 720), seed: int = 1) -> Photo:
    (scene,), corners_px = scenes_of([screen], size, seed)
    return Photo(recorded(np.random.default_rng(seed), scene), corners_px)


def video_of(screens: Sequence[Array], size: Size = (1280, 720), seed: int = 1) -> Iterator[Photo]:
    return handheld(np.random.default_rng(seed), *scenes_of(screens, size, seed))


def heart_video(frames: int, size: Size = (1280, 720), seed: int = 1) -> list[Photo]:
    """Hand-held. It runs forwards, then backwards, so that it can loop."""
    screens = [scanner_screen(heart(number)) for number in range(min(30, frames // 2 + 1))]
    forwards = list(itertools.islice(video_of(screens, size, seed), frames // 2 + 1))
    return forwards + forwards[-2:0:-1]
