"""Carry a display's corners from frame to frame.

Every frame is matched with one key frame, never with its predecessor, so errors do not add up. Only
the interface and the display's edges are matched: tissue moves by itself.
"""

import cv2
import numpy as np

from sonolens.vision.frame import Frame
from sonolens.vision.geometry import UNIT_QUAD, Array, area, fill, project, unit_to_image
from sonolens.vision.looks import could_be_a_display
from sonolens.vision.plane import GRID, TO_GRID, to_plane

# The coarse step: optical flow on a small, flat view of the display and its surroundings.
VIEW = (192, 144)
TO_VIEW = unit_to_image(VIEW, margin=0.25)
FROM_VIEW = np.linalg.inv(TO_VIEW)
FLOW_STOP = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 8, 0.03)

# The fine step: small patches at the camera's own resolution, fitted together by one homography.
PATCH_PX = 14
MOST_WIDTH_PX = 800  # larger displays are matched at a halving of the frame
CORNER_PATCHES, EDGE_PATCHES_PER_SIDE = 28, 5
LEAST_CORRELATION = 0.75
LEAST_MATCHED = 0.3  # of the patches; a hand may hide the rest
SETTLED_PX = 0.4  # a step this short lands within a tenth of its length
MOST_STEPS = 4


def flat_view(frame: Frame, corners_px: Array) -> Array:
    return frame.warp_grey(TO_VIEW @ to_plane(corners_px), VIEW, largest_step=3.0)


def _features(picture: Array, allowed: Array, count: int, spacing_px: float) -> Array:
    found = cv2.goodFeaturesToTrack(picture, count, 0.01, spacing_px, mask=allowed)
    return np.zeros((0, 2), np.float32) if found is None else found.reshape(-1, 2)


class Tracker:
    def __init__(self, frame: Frame, corners_px: Array, unsteady_cells: Array) -> None:
        """`unsteady_cells` masks what must not be followed, on the plane's grid."""
        self.key_area_px = area(corners_px)
        self.matched_share = 1.0
        self._corners_px, self._velocity_px = corners_px, np.zeros(2)
        self._key_view = flat_view(frame, corners_px)
        self.view = self._key_view, TO_VIEW  # the latest, and the matrix to it from the plane

        def steady(to_picture: Array, size: tuple[int, int], margin: float, clearance_px: int) -> Array:
            avoided = cv2.warpAffine(unsteady_cells, (to_picture @ np.linalg.inv(TO_GRID))[:2], size)
            near = fill(project(to_picture, UNIT_QUAD * (1 + 2 * margin) - margin), size)
            return np.asarray(cv2.subtract(near, cv2.dilate(avoided, np.ones((clearance_px, clearance_px), np.uint8))))

        self._flow_points = _features(self._key_view, steady(TO_VIEW, VIEW, 0.12, 7), 24, 9)

        size = (GRID[0] * 3, GRID[1] * 3)
        to_picture = unit_to_image(size, margin=0.03)
        allowed = steady(to_picture, size, 0.015, 9)
        marks = _features(frame.warp_grey(to_picture @ to_plane(corners_px), size), allowed, CORNER_PATCHES, 22)
        along = np.linspace(0, 1, EDGE_PATCHES_PER_SIDE, endpoint=False)[:, None, None]
        on_edges = project(to_picture, (UNIT_QUAD + along * (np.roll(UNIT_QUAD, -1, 0) - UNIT_QUAD)).reshape(-1, 2))
        on_edges = on_edges[allowed[tuple(on_edges.round().astype(int).T[::-1])] > 0]
        self._set_patches(frame, project(np.linalg.inv(to_picture), np.concatenate([on_edges, marks, [[0, 0]]])))

    def _set_patches(self, frame: Frame, centres: Array) -> None:
        """Cut a patch at each position on the plane, and prepare its share of the least-squares fit."""
        width_px = self.key_area_px**0.5 * 1.15
        self._scale = 1 / float(frame.level(width_px / MOST_WIDTH_PX, 1.3)[1][0, 0])  # camera pixels to a sample
        centres_px = project(np.linalg.inv(to_plane(self._corners_px)), centres)
        reach_px = PATCH_PX * self._scale
        centres_px = centres_px[
            ((centres_px > frame.bounds[0] + reach_px) & (centres_px < frame.bounds[2] - reach_px)).all(1)
        ]
        steps = (np.arange(PATCH_PX + 2) - (PATCH_PX + 1) / 2) * self._scale
        # A quarter-pixel offset blurs the key frame about as much as interpolation will blur later ones.
        points_px = centres_px.round()[:, None, None] + np.stack(np.meshgrid(steps, steps), 2) + 0.25
        self._key_corners_px = self._corners_px
        self._count = len(points_px)
        if not self._count:
            return
        padded = self._sample(frame, points_px.astype(np.float32).reshape(-1, PATCH_PX + 2, 2), np.eye(3))
        padded = padded.reshape(-1, PATCH_PX + 2, PATCH_PX + 2)
        slopes = np.stack([padded[:, 1:-1, 2:] - padded[:, 1:-1, :-2], padded[:, 2:, 1:-1] - padded[:, :-2, 1:-1]], 1)
        slopes = slopes.reshape(self._count, 2, -1) / (2 * self._scale)
        patches = padded[:, 1:-1, 1:-1].reshape(self._count, -1)
        patches = patches - patches.mean(1, keepdims=True)
        textured = patches.std(1) > 3
        self._count = int(textured.sum())
        self._points_px = points_px[textured, 1:-1, 1:-1].astype(np.float32).reshape(-1, PATCH_PX, 2)
        self._norms = np.linalg.norm(patches[textured], axis=1)
        self._patches = patches[textured] / self._norms[:, None]
        # Brightness and contrast may change from patch to patch, so neither may pass for motion.
        slopes = slopes[textured] - slopes[textured].mean(2, keepdims=True)
        self._slopes = slopes - (slopes @ self._patches[..., None]) * self._patches[:, None]

        self._to_centred = np.eye(3) / width_px
        self._to_centred[:, 2] = *(-self._corners_px.mean(0) / width_px), 1
        x, y = project(self._to_centred, np.vstack([centres_px[textured], [0, 0]]))[:-1].T
        zero, one = np.zeros_like(x), np.ones_like(x)
        self._jacobians = width_px * np.array(
            [[x, y, one, zero, zero, zero, -x * x, -x * y], [zero, zero, zero, x, y, one, -x * y, -y * y]]
        ).transpose(2, 0, 1)
        stiffness = self._slopes @ self._slopes.transpose(0, 2, 1)
        self._hessians = (self._jacobians.transpose(0, 2, 1) @ stiffness @ self._jacobians).reshape(-1, 64)
        self._damping = np.eye(8) * width_px**2 * 0.5

    def _sample(self, frame: Frame, points_px: Array, key_to_frame: Array) -> Array:
        source, to_level = frame.level(self._scale, 1.5)
        positions = cv2.perspectiveTransform(points_px, to_level @ key_to_frame)
        patches = cv2.remap(source, positions, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        return cv2.cvtColor(patches, cv2.COLOR_RGB2GRAY).astype(np.float32)

    def follow(self, frame: Frame) -> Array | None:
        """The corners in this frame, or None if the display is no longer where it could be followed to."""
        if self._count < 5:
            return None
        predicted_px = self._corners_px + self._velocity_px
        view = flat_view(frame, predicted_px)
        corners_px = self._fit_patches(frame, self._by_flow(view, predicted_px))
        if corners_px is None or not could_be_a_display(corners_px):
            return None
        self.view = view, TO_VIEW @ to_plane(predicted_px) @ np.linalg.inv(to_plane(corners_px))
        self._velocity_px, self._corners_px = 0.7 * (corners_px - self._corners_px).mean(0), corners_px
        return corners_px

    def _by_flow(self, view: Array, predicted_px: Array) -> Array:
        if len(self._flow_points) < 4:
            return predicted_px
        moved, status, _ = cv2.calcOpticalFlowPyrLK(
            self._key_view, view, self._flow_points, None, winSize=(8, 8), maxLevel=2, criteria=FLOW_STOP
        )
        found = status.ravel() > 0
        if found.sum() < 4:
            return predicted_px
        # A turn of the camera is a similarity in the frame; in the view, which is stretched, it is not.
        to_frame = np.linalg.inv(to_plane(predicted_px)) @ FROM_VIEW
        before, after = (
            cv2.perspectiveTransform(points[found][None], to_frame) for points in (self._flow_points, moved)
        )
        motion, _ = cv2.estimateAffinePartial2D(
            before, after, ransacReprojThreshold=1.5 * self._scale, maxIters=30, refineIters=0
        )
        if motion is None:
            return predicted_px
        close = np.abs(before[0] @ motion[:, :2].T + motion[:, 2] - after[0]).max(1) < 2 * self._scale
        correction = (after[0] - before[0] @ motion[:, :2].T - motion[:, 2])[close].mean(0) if close.any() else 0
        return np.asarray(predicted_px @ motion[:, :2].T + motion[:, 2] + correction)

    def _fit_patches(self, frame: Frame, guess_px: Array) -> Array | None:
        key_to_frame = cv2.getPerspectiveTransform(self._key_corners_px.astype(np.float32), guess_px.astype(np.float32))
        from_centred = np.linalg.inv(self._to_centred)
        for _ in range(MOST_STEPS):
            seen = self._sample(frame, self._points_px, key_to_frame).reshape(self._count, -1)
            seen -= seen.mean(1, keepdims=True)
            norms = np.sqrt(np.einsum("np,np->n", seen, seen)) + 1e-3
            correlations = np.einsum("np,np->n", seen, self._patches) / norms
            # A patch counts by how well it matches, so one that changed or is covered drops out.
            variances = (1.004 - np.minimum(correlations, 1) ** 2) * self._norms**2 / PATCH_PX**2
            weights = np.clip(correlations * 2 - 0.8, 0, 1) ** 2 / variances
            pulls = (self._slopes @ seen[..., None])[..., 0] * (weights * self._norms / norms)[:, None]
            hessian = (weights @ self._hessians).reshape(8, 8) + self._damping
            step = np.linalg.solve(hessian, pulls.ravel() @ self._jacobians.reshape(-1, 8))
            key_to_frame = (
                key_to_frame @ from_centred @ (np.eye(3) - np.append(step, 0).reshape(3, 3)) @ self._to_centred
            )
            if np.abs(self._jacobians @ step).mean() < SETTLED_PX * self._scale:
                break
        self.matched_share = float((correlations > LEAST_CORRELATION).mean())
        return project(key_to_frame, self._key_corners_px) if self.matched_share >= LEAST_MATCHED else None
