"""How the networks' inputs are laid out. Training and inference both take it from here."""

import cv2
import numpy as np

from sonolens.vision.geometry import UNIT_QUAD, Array, box_to_image, fill, project

CLOSE_LOOK_SHARE = 0.68  # of the input's side that the screen fills in a rectified look
UNSEEN_GREY = (128, 128, 128)  # what the screen network is shown beyond the frame
MAP_STRIDE = 4  # input pixels to a cell of the screen network's maps


def close_look_quad(side_px: int) -> Array:
    """Where the screen lies in a rectified look."""
    return np.asarray(((UNIT_QUAD - 0.5) * CLOSE_LOOK_SHARE + 0.5) * side_px - 0.5)


def reader_matrix(scan_outline: Array, side_px: int) -> Array:
    """The reader sees the scan area's bounding box, stretched to a square."""
    return box_to_image(scan_outline.min(0), scan_outline.max(0), (side_px, side_px))


def reader_input(grey_crop: Array, scan_outline: Array) -> Array:
    """Black out all but the scan area, so that no interface can hint at the label, and level the gain."""
    side_px = len(grey_crop)
    inside = fill(project(reader_matrix(scan_outline, side_px), scan_outline), (side_px, side_px))
    mean, deviation = (value.item() for value in cv2.meanStdDev(grey_crop, mask=inside))
    levelled = (grey_crop.astype(np.float32) - mean) / (deviation + 4)
    return np.where(inside > 0, levelled, np.float32(-1.5))[None]
