"""What comes between the monitor and the file: hands, focus, exposure, sharpening and noise."""

import cv2
import numpy as np

from sonolens.vision.geometry import Array, Size, diagonal, size_of
from sonolens_training.synthesis.draw import (
    Rng,
    add_noise,
    chance,
    colour,
    jpeg,
    mixed,
    pick,
    smooth_noise,
    to_bytes,
    toned,
)

SKIN = np.array([0.95, 0.72, 0.6])

WHITE = (255, 255, 255)


def limb_mask(rng: Rng, size: Size, quad: Array) -> Array:
    """An arm, a head or a cable that reaches over the screen from outside it."""
    reach_px, centre = diagonal(quad) / 2, quad.mean(0)
    side = rng.integers(4)
    tip = quad[side] + (quad[side - 1] - quad[side]) * rng.random() * chance(rng, 0.4)
    away = tip - centre + rng.normal(0, 0.4 * reach_px, 2)
    away /= np.linalg.norm(away)
    tip = tip + rng.normal(0, 0.15 * reach_px, 2) - away * reach_px * rng.uniform(0, 0.45)
    radius_px, mask = rng.uniform(0.15, 0.65) ** 2 * reach_px, np.zeros(size[::-1], np.uint8)
    for step in range(14):
        along = tip + away * step * reach_px * 0.16 + rng.normal(0, 0.25 * radius_px, 2)
        thickness = max(1, int(2 * radius_px * (1 + 0.07 * step)))
        cv2.line(
            mask, along.astype(int).tolist(), (along + away * reach_px * 0.2).astype(int).tolist(), WHITE, thickness
        )
    if chance(rng, 0.4):  # a pointing finger
        nail = tip - away * reach_px * rng.uniform(0.2, 0.6) + rng.normal(0, 0.1 * reach_px, 2)
        cv2.line(mask, tip.astype(int).tolist(), nail.astype(int).tolist(), WHITE, max(1, int(reach_px * 0.09)))
    return cv2.GaussianBlur(mask, (0, 0), rng.uniform(0.5, 1.6) ** 2)


def occlude(rng: Rng, scene: Array, mask: Array, texture: Array) -> Array:
    """Paint the mask as skin, a coat, a glove, hair or any object."""
    if chance(rng, 0.35):
        return mixed(scene, texture, mask)
    skin = SKIN * rng.uniform(0.35, 1)
    paint = colour(pick(rng, [skin, skin, skin, np.full(3, 0.92), np.array([0.3, 0.5, 0.85]), SKIN * 0.2]))
    shade = cv2.resize(to_bytes(0.85 + 0.1 * smooth_noise(rng, 12, (48, 48))), size_of(scene))
    return mixed(scene, cv2.multiply(cv2.merge([shade] * 3), np.full_like(scene, paint), scale=1 / 255), mask)


def develop(rng: Rng, scene: Array, veil: Array, most_blur_px: float) -> tuple[Array, Array]:
    """The scene as a camera records it, and the veil under the same exposure."""
    across, down = 0.25 + rng.random() ** 3 * most_blur_px * rng.uniform(0.5, 1, 2)
    scene = cv2.GaussianBlur(scene, (0, 0), sigmaX=across, sigmaY=down)
    if chance(rng, 0.3):
        sharpening = rng.uniform(0, 1.5)
        scene = cv2.addWeighted(scene, 1 + sharpening, cv2.blur(scene, (3, 3)), -sharpening, 0)
    gamma, gain = rng.uniform(0.8, 1.25), rng.uniform(0.75, 1.25) * rng.normal(1, 0.04, 3)
    return add_noise(rng, toned(scene, gamma, gain), rng.random() ** 3 * 12), toned(veil, gamma, gain)


def from_afar(rng: Rng, scene: Array) -> Array:
    """A rectified look at a screen that is tiny in its photo, or far out of focus."""
    if chance(rng, 0.3):
        return cv2.GaussianBlur(scene, (0, 0), rng.uniform(3, 7))
    small = cv2.resize(scene, (int(rng.uniform(70, 180)), int(rng.uniform(60, 160))), interpolation=cv2.INTER_AREA)
    stored = cv2.imdecode(np.frombuffer(jpeg(small, int(rng.integers(55, 95))), np.uint8), cv2.IMREAD_COLOR_RGB)
    return cv2.resize(np.asarray(stored), size_of(scene))
