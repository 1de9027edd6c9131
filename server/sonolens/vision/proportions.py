"""A display's true proportions and its slant, from the perspective alone."""

from dataclasses import dataclass

import numpy as np

from sonolens.vision.geometry import UNIT_QUAD, Array, Size, diagonal, homography

FOCAL_LENGTHS = np.geomspace(0.35, 6, 120)  # in long sides of the frame
TYPICAL_FOCAL_LENGTH, FOCAL_SPREAD = 0.82, 0.25  # a phone's main lens; the spread is of the logarithm
USUAL_ASPECTS = np.array([1, 5 / 4, 4 / 3, 3 / 2, 16 / 10, 16 / 9, 3 / 4, 10 / 16, 9 / 16])
USUAL_SHARES = np.array([0.02, 0.17, 0.25, 0.03, 0.12, 0.25, 0.02, 0.01, 0.02])
UNUSUAL_DENSITY = 0.15  # of all other aspects, for a unit of their logarithm
CORNER_NOISE_PX = 1.0


@dataclass(frozen=True)
class Proportions:
    aspect: float  # width over height
    slant_deg: float  # between the display's normal and the line of sight
    skew_deg: float  # how far from a right angle its corners would be, under the kindest ordinary lens


def proportions_of(corners_px: Array, frame_size: Size, corner_error: float = 0.0) -> Proportions:
    """Weigh each focal length by how square it makes the corners, how common it is, and how usual an aspect it gives.

    Perspective alone fixes the focal length only when the display is turned about both of its axes.
    """
    centred = (corners_px - (np.array(frame_size) - 1) / 2) / max(frame_size)
    to_camera = np.stack([1 / FOCAL_LENGTHS, 1 / FOCAL_LENGTHS, np.ones_like(FOCAL_LENGTHS)], 1)
    across, down, origin = (to_camera * column for column in homography(UNIT_QUAD, centred).T)
    widths, heights = np.linalg.norm(across, axis=1), np.linalg.norm(down, axis=1)
    cosines, log_aspects = (across * down).sum(1) / (widths * heights), np.log(widths / heights)

    noise = 0.003 + 2 * max(corner_error, CORNER_NOISE_PX / diagonal(corners_px))
    lens = (1 + (np.log(FOCAL_LENGTHS / TYPICAL_FOCAL_LENGTH) / FOCAL_SPREAD) ** 2 / 4) ** -2.5
    square = (1 + (cosines / (2 * noise)) ** 2 / 4) ** -2.5
    misfits = (log_aspects[:, None] - np.log(USUAL_ASPECTS)) / noise
    usual = USUAL_SHARES * np.exp(-0.5 * misfits**2) / (noise * np.sqrt(2 * np.pi))
    by_aspect = (lens * square) @ usual
    weights = lens * square * (usual.sum(1) + UNUSUAL_DENSITY)
    if by_aspect.max() > 0.6 * weights.sum():
        aspect = USUAL_ASPECTS[by_aspect.argmax()]
    else:
        aspect = np.exp(np.average(log_aspects, weights=weights))

    best = weights.argmax()
    normal, sight = np.cross(across[best], down[best]), origin[best] + (across[best] + down[best]) / 2
    facing = abs(normal @ sight) / (np.linalg.norm(normal) * np.linalg.norm(sight))
    return Proportions(
        aspect=float(aspect),
        slant_deg=float(np.degrees(np.arccos(min(facing, 1)))),
        skew_deg=float(np.degrees(np.arcsin(np.abs(cosines[FOCAL_LENGTHS > 0.5]).min()))),
    )
