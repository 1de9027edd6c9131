"""The synthesis of "Self-Supervised Ultrasound Screen Detection", section 2.2."""

import cv2
import numpy as np

from sonolens.vision.geometry import UNIT_QUAD, Array, Size, corner_sines, homography, outline, size_of
from sonolens_training.synthesis.draw import Rng, screen_blend
from sonolens_training.synthesis.monitor import at_camera_resolution, paste


def reflect(screen: Array, reflection: Array, alpha: float) -> Array:
    """Equation 1."""
    return cv2.addWeighted(screen_blend(screen, reflection), 1 - alpha, screen, alpha, 0)


def random_quad(rng: Rng, size: Size) -> Array:
    """A rectangle whose corners move by up to half its width and height: convex, and inside the picture.

    The paper gives no size for the rectangle. Ours spans 35 to 70% of the picture.
    """
    while True:
        extent = rng.uniform(0.35, 0.7, 2) * size
        quad = UNIT_QUAD * extent + rng.uniform(0, size - extent)
        quad += rng.uniform(-0.5, 0.5, (4, 2)) * extent * rng.random()
        if (quad >= 0).all() and (quad < size).all() and corner_sines(quad).min() > 0.3:
            return np.asarray(quad)


def insert(background: Array, screen: Array, quad: Array) -> Array:
    reduced = at_camera_resolution(screen, quad)
    return paste(background, reduced, homography(outline(size_of(reduced)), quad))
