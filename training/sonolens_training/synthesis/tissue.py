"""Scans: where the tissue is in a stored frame, and the shapes and colours a scanner may give it."""

import functools
from pathlib import Path

import cv2
import numpy as np

from sonolens.vision.geometry import Array, Size, fill, outline, size_of
from sonolens_training.data import small_picture
from sonolens_training.synthesis.draw import Rng, chance, pick, smooth_noise, to_bytes, toned

TINTS = [(1, 0.85, 0.6), (0.75, 0.88, 1), (1.2, 0.8, 0.45), (0.9, 1, 0.9), (1.5, 1.0, 0.8)]


def lit_outline(picture: Array) -> Array:
    """The convex outline of a frame's tissue, leaving out text, rulers and grey bars."""
    grey = cv2.blur(cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY), (3, 3))
    background = min(float(np.percentile(grey, 8)), 24)
    stroke_px = max(picture.shape) // 40 | 1
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (stroke_px, stroke_px))
    lit = cv2.morphologyEx((grey > background + 3).astype(np.uint8), cv2.MORPH_OPEN, disc)
    contours, _ = cv2.findContours(lit, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    large = [contour for contour in contours if cv2.contourArea(contour) > 0.03 * grey.size]
    return cv2.convexHull(np.concatenate(large))[:, 0].astype(float) if large else outline(size_of(picture))


@functools.cache
def stored_outline(path: Path) -> Array:
    """`lit_outline` of `small_picture(path)`."""
    return lit_outline(small_picture(path))


def fan_outline(rng: Rng, size: Size) -> Array:
    """A sector or a curved array's field, as high as the picture."""
    width, height = size
    above = height * pick(rng, [0, 0, rng.uniform(0.1, 0.7)])
    angles = np.linspace(-1, 1, 15) * rng.uniform(0.45, 0.8)
    arc = np.stack([np.sin(angles), np.cos(angles)], 1)
    points = np.concatenate([arc * (height + above), arc[::-1] * above * 1.15]) + np.array([width / 2, -above])
    return np.asarray(np.clip(points, 0, np.array(size) - 1))


def add_doppler(rng: Rng, scan: Array) -> None:
    height, width = scan.shape[:2]
    box = scan[height // 4 : int(height * 0.7), width // 3 : int(width * 0.7)]
    flow = smooth_noise(rng, 6, size_of(box))
    box[flow > 0.7] = (240, rng.integers(20, 150), 25)
    box[flow < -0.8] = (25, rng.integers(50, 180), 240)


def varied_scan(rng: Rng, path: Path, size: Size) -> tuple[Array, Array]:
    """A stored scan as another scanner might show it, and the mask of its geometric area."""
    picture, points = small_picture(path), stored_outline(path)
    x, y, width, height = cv2.boundingRect(np.maximum(points, 0).astype(np.int32))
    scan = cv2.resize(picture[y : y + height, x : x + width], size)
    mask = fill((points - (x, y)) * size / (width, height), size)
    if mask.mean() > 215 and chance(rng, 0.55):
        mask &= fill(fan_outline(rng, size), size)
    gain = rng.uniform(0.8, 1.3) * (rng.uniform(0.25, 0.7) if chance(rng, 0.1) else 1)
    scan = toned(scan, rng.uniform(0.6, 1.4), gain * np.array(pick(rng, TINTS) if chance(rng, 0.18) else 1))
    if chance(rng, 0.2):  # poor contact: the far field fades to black, but is still part of the area
        scan = (scan * np.exp(-np.linspace(0, rng.uniform(1, 5), size[1], dtype=np.float32))[:, None, None]).astype(
            np.uint8
        )
    if chance(rng, 0.15):
        add_doppler(rng, scan)
    return (cv2.flip(scan, 1), cv2.flip(mask, 1)) if chance(rng, 0.5) else (scan, mask)


def spectral_trace(rng: Rng, size: Size) -> Array:
    width, height = size
    envelope = np.abs(np.sin(np.arange(width) / rng.uniform(8, 30))) ** 4 * 0.6 + 0.1
    under = np.abs(np.linspace(0.75, -0.25, height)[:, None] - envelope / 2) < envelope / 2
    return np.dstack([(under * rng.uniform(60, 220, under.shape)).astype(np.uint8)] * 3)


def idle_scan(rng: Rng, size: Size) -> tuple[Array, Array]:
    """A probe in the air: reverberations just under it, then nothing."""
    depth_px = np.hypot(*np.meshgrid(np.arange(size[0]) - size[0] / 2, np.arange(size[1])))
    fading = np.exp(-depth_px / (size[1] * rng.uniform(0.02, 0.2)))
    rings = fading * (0.6 + 0.4 * np.sin(depth_px / rng.uniform(0.7, 3)))
    mask = fill(fan_outline(rng, size), size)
    return np.dstack([to_bytes(rings) & mask] * 3), mask


def rendered_volume(rng: Rng, picture: Array) -> tuple[Array, Array]:
    """Any picture's soft shapes, in the flesh tones of a 3D render."""
    size = size_of(picture)
    shade = cv2.equalizeHist(cv2.GaussianBlur(cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY), (0, 0), 1 + size[0] / 120))
    flesh = cv2.merge(
        [toned(shade, gamma * rng.uniform(0.8, 1.2), gain) for gamma, gain in ((0.45, 1.1), (0.9, 0.95), (1.4, 0.85))]
    )
    return flesh, (smooth_noise(rng, 4, size) > -1.3).astype(np.uint8) * 255
