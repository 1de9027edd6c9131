"""Quadrilaterals and homographies. A quad is four corners, clockwise from the content's top-left."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Size = tuple[int, int]  # width, height

UNIT_QUAD = np.array([[0.0, 0.0], [1.0, 0.0], [1.0, 1.0], [0.0, 1.0]])


def size_of(image: Array) -> Size:
    return image.shape[1], image.shape[0]


def outline(size: Size) -> Array:
    """The outer edge of an image, half a pixel beyond its outermost pixel centres."""
    return np.asarray(UNIT_QUAD * size - 0.5)


def homography(source: Array, target: Array) -> Array:
    return cv2.getPerspectiveTransform(source.astype(np.float32), target.astype(np.float32))


def project(matrix: Array, points: Array) -> Array:
    return cv2.perspectiveTransform(np.asarray(points, np.float64).reshape(1, -1, 2), matrix).reshape(points.shape)


def box_to_image(low: Array, high: Array, size: Size) -> Array:
    """The matrix that stretches the box from `low` to `high` over an image."""
    scale = np.array(size) / (high - low)
    shift = -0.5 - scale * low
    return np.array([[scale[0], 0, shift[0]], [0, scale[1], shift[1]], [0, 0, 1]])


def unit_to_image(size: Size, margin: float = 0.0) -> Array:
    """The matrix that lays the unit square on an image, with a margin in units of the square."""
    return box_to_image(np.full(2, -margin), np.full(2, 1 + margin), size)


def resizing(source: Size, target: Size) -> Array:
    """The matrix of `cv2.resize`."""
    return box_to_image(np.full(2, -0.5), np.array(source) - 0.5, target)


def side_lengths(quad: Array) -> Array:
    """Top, right, bottom, left."""
    return np.asarray(np.hypot(*(quad[[1, 2, 3, 0]] - quad).T))


def diagonal(quad: Array) -> float:
    return float(np.hypot(*(quad[:2] - quad[2:]).T).mean())


def area(polygon: Array) -> float:
    return cv2.contourArea(polygon.astype(np.float32))


def corner_distance(first: Array, second: Array) -> float:
    return float(np.hypot(*(first - second).T).mean())


def corner_sines(quad: Array) -> Array:
    """The sine of the turn at each corner: all positive for a convex, clockwise quad."""
    leaving = (quad[[1, 2, 3, 0]] - quad) / np.maximum(side_lengths(quad), 1e-9)[:, None]
    arriving = leaving[[3, 0, 1, 2]]
    return np.asarray(arriving[:, 0] * leaving[:, 1] - arriving[:, 1] * leaving[:, 0])


def overlap(first: Array, second: Array) -> float:
    """The share of the first convex polygon that lies inside the second."""
    shared, _ = cv2.intersectConvexConvex(first.astype(np.float32), second.astype(np.float32))
    return shared / max(area(first), 1e-9)


def intersection(first: Array, second: Array) -> Array:
    """Of two convex outlines; the first, should they barely meet."""
    hulls = [cv2.convexHull(points.astype(np.float32)) for points in (first, second)]
    shared_area, shared = cv2.intersectConvexConvex(hulls[0], hulls[1])
    return shared[:, 0].astype(float) if shared_area > 0.3 * cv2.contourArea(first.astype(np.float32)) else first


def paint(grey: Array, polygon: Array, level: int) -> Array:
    return cv2.fillPoly(grey, [np.rint(polygon * 16).astype(np.int32)], (level,), shift=4)


def fill(polygon: Array, size: Size) -> Array:
    """A mask that is 255 inside the polygon."""
    return paint(np.zeros(size[::-1], np.uint8), polygon, 255)
