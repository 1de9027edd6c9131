"""Where a display stands in front of a calibrated camera."""

import cv2
import numpy as np

from sonolens.vision.geometry import UNIT_QUAD, Array, homography


def pose_of(corners_px: Array, intrinsics: tuple[float, ...], width_mm: float) -> tuple[Array, Array, float]:
    """The rotation (a quaternion: x, y, z, w) and position (metres) of the display's centre, and its height in mm.

    Both frames are OpenCV's: x right, y down, z away from the viewer.
    """
    fx, fy, cx, cy = intrinsics
    lens = np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]])
    across, down, _ = np.linalg.norm(np.linalg.inv(lens) @ homography(UNIT_QUAD, corners_px), axis=0)
    height_mm = width_mm * down / across
    corners_m = np.c_[(UNIT_QUAD - 0.5) * (width_mm, height_mm), np.zeros(4)] / 1000
    _, turn, position_m = cv2.solvePnP(corners_m, corners_px, lens, None, flags=cv2.SOLVEPNP_ITERATIVE)
    half_angle = np.linalg.norm(turn) / 2
    quaternion = np.append(turn.ravel() * np.sinc(half_angle / np.pi) / 2, np.cos(half_angle))
    return quaternion, position_m.ravel(), float(height_mm)
