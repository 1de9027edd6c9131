"""Tracking's coarse step: optical flow on a small, flat view of the display and its surroundings."""

import cv2
import numpy as np

from sonolens.vision.frame import Frame
from sonolens.vision.geometry import UNIT_QUAD, Array, Size, area, fill, homography, project, unit_to_image
from sonolens.vision.plane import TO_GRID

VIEW: Size = (144, 108)
TO_VIEW = unit_to_image(VIEW, margin=0.15)
DISPLAY_IN_VIEW = project(TO_VIEW, UNIT_QUAD)
LARGEST_STEP = 8.0  # the view aliases, which many points average out; halving the frame first would cost more
STOP = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 6, 0.05)
LEAST_POINTS = 4
OUTLIER = 0.004  # of the display's side


def steady_mask(unsteady_cells: Array, to_picture: Array, size: Size, margin: float, clearance_px: int) -> Array:
    """Where a flat picture may be followed: within `margin` of the display, and clear of the unsteady cells."""
    avoided = cv2.warpAffine(unsteady_cells, (to_picture @ np.linalg.inv(TO_GRID))[:2], size)
    near = fill(project(to_picture, UNIT_QUAD * (1 + 2 * margin) - margin), size)
    return np.asarray(cv2.subtract(near, cv2.dilate(avoided, np.ones((clearance_px, clearance_px), np.uint8))))


def features(picture: Array, allowed: Array, count: int, spacing_px: float) -> Array:
    found = cv2.goodFeaturesToTrack(picture, count, 0.01, spacing_px, mask=allowed)
    return np.zeros((0, 2), np.float32) if found is None else found.reshape(-1, 2)


def _view(frame: Frame, to_view: Array) -> Array:
    return cv2.blur(frame.warp_grey(to_view, VIEW, LARGEST_STEP), (3, 3))


class Flow:
    def __init__(self, frame: Frame, corners_px: Array, unsteady_cells: Array) -> None:
        self._key_view = _view(frame, homography(corners_px, DISPLAY_IN_VIEW))
        self._points = features(self._key_view, steady_mask(unsteady_cells, TO_VIEW, VIEW, 0.09, 7), 24, 8)
        self._outlier_px = max(1.5, OUTLIER * area(corners_px) ** 0.5)

    def corrected(self, frame: Frame, guess_px: Array) -> Array:
        """The guess, moved to within a pixel or two of the display; unchanged if too little can be followed."""
        if len(self._points) < LEAST_POINTS:
            return guess_px
        to_view = homography(guess_px, DISPLAY_IN_VIEW)
        moved, status, _ = cv2.calcOpticalFlowPyrLK(
            self._key_view, _view(frame, to_view), self._points, None, winSize=(8, 8), maxLevel=2, criteria=STOP
        )
        pairs = np.array([self._points, moved])[:, status[:, 0] > 0]
        if pairs.shape[1] < LEAST_POINTS:
            return guess_px
        # A turn of the camera is a similarity in the frame; in the view, which is stretched, it is not.
        before, after = cv2.perspectiveTransform(pairs, cv2.invert(to_view)[1])
        motion, _ = cv2.estimateAffinePartial2D(
            before, after, ransacReprojThreshold=self._outlier_px, maxIters=20, refineIters=1
        )
        return guess_px if motion is None else cv2.transform(guess_px[None], motion)[0]
