"""Tracking's fine step: small patches at the camera's own resolution, fitted together by one homography."""

import cv2
import numpy as np

from sonolens.vision.flow import features, steady_mask
from sonolens.vision.frame import Frame
from sonolens.vision.geometry import UNIT_QUAD, Array, area, homography, project, unit_to_image
from sonolens.vision.plane import GRID, to_plane

PATCH_PX = 14
MOST_WIDTH_PX = 800  # larger displays are matched at a halving of the frame
CORNER_PATCHES, EDGE_PATCHES_PER_SIDE = 28, 5
LEAST_PATCHES, LEAST_DEVIATION_LEVELS = 5, 3
LEAST_CORRELATION = 0.75
SETTLED_PX = 0.6  # a step this short lands within a tenth of its length
MOST_STEPS = 5
IDENTITY = np.eye(3)


def _centres_px(frame: Frame, corners_px: Array, unsteady_cells: Array) -> Array:
    """The interface's corners and letters, and points along the display's edges."""
    size = (GRID[0] * 3, GRID[1] * 3)
    to_picture = unit_to_image(size, margin=0.03)
    from_frame, allowed = to_picture @ to_plane(corners_px), steady_mask(unsteady_cells, to_picture, size, 0.015, 9)
    marks = features(frame.warp_grey(from_frame, size), allowed, CORNER_PATCHES, 22)
    along = np.linspace(0, 1, EDGE_PATCHES_PER_SIDE, endpoint=False)[:, None, None]
    on_edges = project(to_picture, (UNIT_QUAD + along * (np.roll(UNIT_QUAD, -1, 0) - UNIT_QUAD)).reshape(-1, 2))
    on_edges = on_edges[allowed[tuple(on_edges.round().astype(int).T[::-1])] > 0]
    return project(np.linalg.inv(from_frame), np.concatenate([on_edges, marks, [[0, 0]]]))


def _sample(frame: Frame, points_px: Array, key_to_frame: Array, spacing_px: float) -> Array:
    """A row of grey levels for each patch."""
    source, to_level = frame.level(spacing_px, 1.5)
    positions = cv2.perspectiveTransform(points_px, to_level @ key_to_frame)
    patches = cv2.remap(source, positions, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    return cv2.cvtColor(patches, cv2.COLOR_RGB2GRAY).astype(np.float32)


def _jacobians(centres: Array) -> Array:
    """How each centre moves with the eight terms of a homography."""
    (x, y), zero, one = centres.T, np.zeros(len(centres)), np.ones(len(centres))
    across, down = [x, y, one, zero, zero, zero, -x * x, -x * y], [zero, zero, zero, x, y, one, -x * y, -y * y]
    return np.array([across, down]).transpose(2, 0, 1)


class Patches:
    """All that depends on the key frame alone is prepared once, so that a step of the fit is a few products."""

    def __init__(self, corners_px: Array, spacing_px: float, points_px: Array, levels: Array, width_px: float) -> None:
        """`points_px` and `levels` hold each patch with a border of one sample, for its slopes."""
        count, inner = len(levels), np.s_[:, 1:-1, 1:-1]
        self._key_corners_px, self._spacing_px = corners_px, spacing_px
        self._points_px = points_px[inner].reshape(count, -1, 2)
        patches = levels[inner].reshape(count, -1)
        patches = patches - patches.mean(1, keepdims=True)
        self._norms = np.linalg.norm(patches, axis=1)
        patches /= self._norms[:, None]
        slopes = np.stack([levels[:, 1:-1, 2:] - levels[:, 1:-1, :-2], levels[:, 2:, 1:-1] - levels[:, :-2, 1:-1]], 1)
        slopes = slopes.reshape(count, 2, -1) / (2 * spacing_px)
        # Brightness and contrast may change from patch to patch, so neither may pass for motion.
        slopes -= slopes.mean(2, keepdims=True)
        slopes -= (slopes @ patches[..., None]) * patches[:, None]
        self._filters = np.concatenate([slopes, patches[:, None], np.full_like(patches, 1 / PATCH_PX)[:, None]], 1)

        self._to_centred = np.eye(3) / width_px
        self._to_centred[:, 2] = *(-corners_px.mean(0) / width_px), 1
        self._from_centred = np.linalg.inv(self._to_centred)
        jacobians = width_px * _jacobians(project(self._to_centred, self._points_px.mean(1)))
        self._jacobians = jacobians.reshape(-1, 8)
        self._hessians = (jacobians.transpose(0, 2, 1) @ slopes @ slopes.transpose(0, 2, 1) @ jacobians).reshape(-1, 64)
        self._damping = np.eye(8) * width_px**2 * 0.5

    @classmethod
    def cut(cls, frame: Frame, corners_px: Array, unsteady_cells: Array) -> "Patches | None":
        """None if too little of the display has any texture."""
        width_px = area(corners_px) ** 0.5 * 1.15
        spacing_px = 1 / float(frame.level(width_px / MOST_WIDTH_PX, 1.3)[1][0, 0])
        centres_px, reach_px = _centres_px(frame, corners_px, unsteady_cells), PATCH_PX * spacing_px
        in_frame = ((centres_px > frame.bounds[0] + reach_px) & (centres_px < frame.bounds[2] - reach_px)).all(1)
        if in_frame.sum() < LEAST_PATCHES:
            return None
        side = PATCH_PX + 2
        steps_px = (np.arange(side) - (side - 1) / 2) * spacing_px
        # A quarter-pixel offset blurs the key frame about as much as interpolation will blur later ones.
        points_px = centres_px[in_frame].round()[:, None, None] + np.stack(np.meshgrid(steps_px, steps_px), 2) + 0.25
        points_px = points_px.astype(np.float32)
        levels = _sample(frame, points_px.reshape(-1, side * side, 2), IDENTITY, spacing_px).reshape(-1, side, side)
        textured = levels[:, 1:-1, 1:-1].std((1, 2)) > LEAST_DEVIATION_LEVELS
        if textured.sum() < LEAST_PATCHES:
            return None
        return cls(corners_px, spacing_px, points_px[textured], levels[textured], width_px)

    def fit(self, frame: Frame, guess_px: Array) -> tuple[Array, float]:
        """The corners near the guess, and the share of the patches that match there."""
        key_to_frame, step = homography(self._key_corners_px, guess_px), np.zeros(9)
        for _ in range(MOST_STEPS):
            seen = _sample(frame, self._points_px, key_to_frame, self._spacing_px)
            responses = (self._filters @ seen[..., None])[..., 0].astype(float)  # two slopes, the patch, its mean
            norms = np.sqrt(np.maximum(np.vecdot(seen, seen) - responses[:, 3] ** 2, 1))
            correlations = np.minimum(responses[:, 2] / norms, 1)
            # A patch counts by how well it matches, so one that changed or is covered drops out.
            weights = (np.maximum(2 * correlations - 0.8, 0) * PATCH_PX / self._norms) ** 2 / (1.004 - correlations**2)
            pulls = responses[:, :2] * (weights * self._norms / norms)[:, None]
            hessian = (weights @ self._hessians).reshape(8, 8) + self._damping
            step[:8] = cv2.solve(hessian, self._jacobians.T @ pulls.reshape(-1, 1))[1][:, 0]
            key_to_frame = key_to_frame @ self._from_centred @ (IDENTITY - step.reshape(3, 3)) @ self._to_centred
            if cv2.norm(self._jacobians @ step[:8], cv2.NORM_L1) < SETTLED_PX * self._spacing_px * len(self._jacobians):
                break
        matched = np.count_nonzero(correlations > LEAST_CORRELATION)
        return project(key_to_frame, self._key_corners_px), float(matched / len(correlations))
