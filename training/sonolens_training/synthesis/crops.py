"""Inputs for the reader: scans as other scanners would shape them, and as a photo would spoil them."""

import cv2
import numpy as np

from sonolens.vision.geometry import Array, fill, intersection, outline, project, size_of
from sonolens.vision.layout import reader_input, reader_matrix
from sonolens_training.synthesis.draw import (
    Rng,
    add_noise,
    chance,
    pick,
    random_crop,
    screen_blend,
    scribble,
    smooth_noise,
    to_bytes,
    toned,
)
from sonolens_training.synthesis.tissue import fan_outline, idle_scan, spectral_trace


def reshaped_area(rng: Rng, area: Array, strength: float) -> Array:
    """The scan area as another probe or zoom would cut it, then as the screen network might trace it."""
    low, extent = area.min(0), np.ptp(area, axis=0)
    if chance(rng, 0.25 * strength):
        area = intersection(area, fan_outline(rng, (1000, 1000)) / 1000 * extent + low)
    if chance(rng, 0.5 * strength):
        trims = rng.uniform(0, 1, (2, 2)) ** 2 * [[0.16, 0.14], [0.16, 0.2]]
        area = intersection(area, (outline((1, 1)) + 0.5) * (1 - trims.sum(0)) * extent + low + trims[0] * extent)
    centre = area.mean(0)
    growth = rng.normal(1.03, 0.035, 2) + (rng.uniform(0, 0.25, 2) if chance(rng, 0.15) else 0)
    moved = ((area - centre) * growth + centre + rng.normal(0, 0.008, area.shape) * extent).astype(np.float32)
    return np.asarray(cv2.convexHull(moved)[:, 0])


def spoiled(rng: Rng, crop: Array, room: Array) -> Array:
    """Another scanner's gain and speckle, then what is left of a photo's faults after restoring."""
    size = crop.shape[1], crop.shape[0]
    crop = toned(crop, np.exp(rng.normal(0, 0.33)), rng.uniform(0.7, 1.4))
    if chance(rng, 0.6):
        crop = cv2.multiply(crop, np.exp(smooth_noise(rng, 4, size) * np.float32(rng.uniform(0, 0.4))), dtype=cv2.CV_8U)
    if chance(rng, 0.3):
        speckle = smooth_noise(rng, int(rng.integers(40, 110)), size) * np.float32(rng.uniform(0, 0.3))
        crop = cv2.multiply(crop, 1 + speckle, dtype=cv2.CV_8U)
    if chance(rng, 0.3):
        crop = cv2.convertScaleAbs(cv2.subtract(crop, np.full_like(crop, rng.uniform(0, 0.6) * crop.mean())), alpha=1.2)
    for _ in range(pick(rng, [0, 0, 0, 1, 3])):
        scribble(
            rng, crop, rng.uniform(0, size[0]), rng.uniform(0, size[1]), int(rng.integers(1, 9)), rng.uniform(3, 7)
        )
    if chance(rng, 0.45):
        reflection = toned(
            cv2.cvtColor(random_crop(rng, room, size), cv2.COLOR_RGB2GRAY), 1, rng.random() ** 1.5 * 0.85
        )
        soft = cv2.blur(reflection, (31, 31))
        veiled = screen_blend(crop, reflection if chance(rng, 0.6) else soft).astype(np.float32)
        removed = soft * np.float32(rng.uniform(0.5, 1))
        crop = to_bytes((veiled - removed) / (256 - removed))
    if chance(rng, 0.55):
        crop = cv2.GaussianBlur(crop, (0, 0), 0.3 + rng.random() ** 2 * 1.6)
    return add_noise(rng, crop, rng.random() ** 2 * 7)


def augmented_input(
    rng: Rng, grey: Array, area: Array, room: Array, side_px: int, strength: float, mirror: bool
) -> tuple[Array, float]:
    """A reader's input, and how many rows of `grey` it spans."""
    centre = area.mean(0)
    turn = np.vstack(
        [cv2.getRotationMatrix2D(centre.tolist(), rng.normal(0, 9 * strength) * chance(rng, 0.7), 1), [0, 0, 1]]
    )
    if mirror:
        turn = np.array([[-1, 0, 2 * centre[0]], [0, 1, 0], [0, 0, 1]]) @ turn
    area = reshaped_area(rng, project(turn, area), strength)
    doubled = cv2.warpAffine(grey, (reader_matrix(area, 2 * side_px) @ turn)[:2], (2 * side_px, 2 * side_px))
    crop = cv2.resize(doubled, (side_px, side_px))
    if chance(rng, 0.4 * strength):  # another patient's anatomy
        grid, reach_px = (
            np.indices((side_px, side_px), np.float32)[::-1],
            np.float32(side_px * rng.uniform(0.015, 0.035)),
        )
        xs, ys = (axis + smooth_noise(rng, 4, (side_px, side_px)) * reach_px for axis in grid)
        crop = cv2.remap(crop, xs, ys, cv2.INTER_LINEAR)
    return reader_input(spoiled(rng, crop, room), area), float(np.ptp(area[:, 1]))


def unknown_mode(rng: Rng, grey: Array) -> tuple[Array, Array]:
    """A picture with no view in it, and its area: an idle probe, plain speckle, M-mode or a spectral trace."""
    size = width, height = 256, 200
    area, kind = fan_outline(rng, size), rng.integers(4)
    if kind == 0:
        return idle_scan(rng, size)[0][..., 0].copy(), area
    if kind == 1:
        speckle = 1 + 0.4 * smooth_noise(rng, int(rng.integers(50, 150)), size)
        return to_bytes(speckle * rng.uniform(0.03, 0.5)) & fill(area, size), area
    if kind == 2:
        beam = cv2.resize(grey, size)[:, int(width * rng.uniform(0.4, 0.6))]
        motion = np.outer(smooth_noise(rng, 7, (1, height)), np.sin(np.arange(width) / rng.uniform(5, 16))) * 8
        trace = beam[np.clip(np.arange(height)[:, None] + motion, 0, height - 1).astype(int)]
    else:
        trace = spectral_trace(rng, size)[:: pick(rng, [1, -1]), :, 0].copy()
    if chance(rng, 0.6):  # under a small two-dimensional picture
        trace[:70] = 0
        trace[:70, 80:176] = cv2.resize(grey, (96, 70))
    return trace, outline(size)


def mirrored_outwards(grey: Array, area: Array) -> Array:
    """The scan with all that is outside its area replaced by the tissue inside, mirrored at the rim."""
    outside = cv2.dilate(~fill(area, size_of(grey)), np.ones((7, 7), np.uint8))
    if outside.all():
        return grey
    nearest: Array = cv2.distanceTransformWithLabels(outside, cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL)[1]
    ys, xs = (
        2 * inside[nearest - 1] - own
        for inside, own in zip(np.nonzero(outside == 0), np.indices(grey.shape), strict=True)
    )
    return cv2.remap(grey, xs.astype(np.float32), ys.astype(np.float32), cv2.INTER_NEAREST)


def reaimed(rng: Rng, extended: Array, area: Array) -> tuple[Array, float]:
    """The tissue moved under its outline, as by another hand and depth setting; and how much it was enlarged."""
    zoom, extent = float(np.exp(rng.normal(-0.04, 0.13))), np.ptp(area, axis=0)
    pivot = area.min(0) + extent * (0.5, 0.3)
    moving = cv2.getRotationMatrix2D(pivot.tolist(), rng.normal(0, 9), zoom)
    moving[:, 2] += rng.normal(0, 0.04, 2) * extent
    moved = cv2.warpAffine(extended, moving, size_of(extended), borderMode=cv2.BORDER_REFLECT)
    return moved & fill(area, size_of(extended)), zoom
