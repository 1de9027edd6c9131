"""The display's own plane. A position on it is a share of its width and height, whatever the camera does."""

from dataclasses import dataclass

import cv2
import numpy as np

from sonolens.vision.frame import Frame
from sonolens.vision.geometry import UNIT_QUAD, Array, Size, fill, homography, project, unit_to_image
from sonolens.vision.looks import Look

GRID: Size = (128, 96)  # every map of the display has this many cells
TO_GRID = unit_to_image(GRID)
DETAIL: Size = (512, 384)


def to_plane(corners_px: Array) -> Array:
    return homography(corners_px, UNIT_QUAD)


def detail_picture(frame: Frame, corners_px: Array) -> Array:
    """The display, flat, with enough detail to measure its black, its white and its sharpness."""
    return frame.warp(unit_to_image(DETAIL) @ to_plane(corners_px), DETAIL)


def seen_cells(corners_px: Array, bounds_px: Array, to_grid: Array = TO_GRID, size: Size = GRID) -> Array:
    """A mask of what lies inside the camera's frame."""
    _, shared = cv2.intersectConvexConvex(
        project(np.linalg.inv(to_plane(corners_px)), UNIT_QUAD * 1.04 - 0.02).astype(np.float32),
        bounds_px.astype(np.float32),
    )
    if shared is None or len(shared) < 3:
        return np.zeros(size[::-1], np.uint8)
    return fill(project(to_grid @ to_plane(corners_px), shared[:, 0]), size)


@dataclass(frozen=True)
class Maps:
    """What the screen network saw, laid on GRID."""

    veil: Array  # RGB, in grey levels
    scan: Array  # probabilities
    covered: Array  # probabilities

    @classmethod
    def of(cls, look: Look, corners_px: Array) -> "Maps":
        to_grid = TO_GRID @ to_plane(corners_px) @ np.linalg.inv(look.to_maps)
        layers = (look.veil.clip(0, 1) * 255, look.scan, look.covered)
        return cls(*(cv2.warpPerspective(layer, to_grid, GRID, borderMode=cv2.BORDER_REPLICATE) for layer in layers))
