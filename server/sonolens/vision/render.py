"""Make the picture that one recipient asked for."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import cv2
import numpy as np

from sonolens.vision.geometry import Array, Size, box_to_image, overlap, project, size_of
from sonolens.vision.observation import Observation
from sonolens.vision.plane import TO_GRID, seen_cells, to_plane
from sonolens.vision.restore import Restorer, paper_normalised
from sonolens.vision.scan_area import ScanArea
from sonolens.vision.survey import Survey

Region = Literal["screen", "scan"]
Restore = Literal["full", "paper", "none"]

MOST_AUTO_SIDE_PX = 1920
STRIPE_PX = 8
STRIPE_COLOURS = np.array([(96, 72, 128), (56, 44, 80)], np.uint8)  # a violet that no scanner's grey map has


@dataclass(frozen=True, eq=False)
class Picture:
    image: Array
    from_frame: Array
    from_plane: Array


@functools.lru_cache(4)
def _stripes(size: Size) -> tuple[Array, Array]:
    """The pattern for what the camera could not see, and a mask of thin lines of it."""
    diagonals = np.add.outer(np.arange(size[1], dtype=np.int16), np.arange(size[0], dtype=np.int16))
    return STRIPE_COLOURS[diagonals // STRIPE_PX % 2], (diagonals % (2 * STRIPE_PX) < 3).astype(np.uint8) * 255


def _framing(seen: Observation, size: Size | None, scan_area: ScanArea | None) -> tuple[Array, Size]:
    """The matrix from the plane to the image, and the image's size."""
    screen = seen.screen
    whole = np.array([screen.seen_width_px, screen.seen_width_px / screen.aspect])
    if screen.native:
        whole = np.array(seen.frame.size, float)
    else:
        whole *= min(1, MOST_AUTO_SIDE_PX / whole.max())
    whole = np.maximum(whole.round(), 2)
    low, high = np.zeros(2), whole
    if scan_area:  # whole pixels, so that a screenshot's are not resampled
        corners = np.concatenate(scan_area.parts).clip(0, 1) * whole
        low, high = np.floor(corners.min(0)), np.ceil(corners.max(0))
    size = size or (int(high[0] - low[0]), int(high[1] - low[1]))
    return box_to_image(low / whole, high / whole, size), size


class Renderer:
    """Keeps the full-size maps of one recipient for as long as the survey and the options stay the same."""

    def __init__(self) -> None:
        self._key: tuple[Survey, Size, Region, bytes] | None = None
        self._restorer: Restorer | None = None
        self._inside: Array | None = None

    def render(
        self, seen: Observation, size: Size | None, region: Region, restore: Restore, blackout: Sequence[Array] = ()
    ) -> Picture | None:
        """None when the scan area is asked for but not known: the whole screen would show the patient's name."""
        survey, screen = seen.survey, seen.screen
        if region == "scan" and survey.scan_area is None:
            return None
        crop = survey.scan_area if region == "scan" else None
        from_plane, size = _framing(seen, size, crop)
        from_frame = from_plane @ to_plane(screen.corners_px)
        if (key := (survey, size, region, from_plane.tobytes())) != self._key:
            self._key, self._restorer = key, None
            self._inside = crop.mask(from_plane, size) if crop else None

        image = _cut(seen.frame.image, from_frame, size) if screen.native else None
        if image is None:
            image = seen.frame.warp_filtered(from_frame, size)
        if restore == "paper":
            image = paper_normalised(image)
        elif restore == "full" and survey.light:
            self._restorer = self._restorer or Restorer(survey.light, survey.scan_area, from_plane, size)
            image = self._restorer.apply(image)
            if crop is None:
                _hide_bezel(image)
        _mark_unseen(image, seen, from_plane)
        for box in blackout:
            left, top, right, bottom = (
                np.maximum(project(from_plane, box[::2]) + np.array([[0], [2]]), 0).astype(int).ravel()
            )
            image[top:bottom, left:right] = 0
        return Picture(image if self._inside is None else cv2.copyTo(image, self._inside), from_frame, from_plane)


def _cut(image: Array, from_frame: Array, size: Size) -> Array | None:
    """A copy of the pixels themselves, where the matrix only shifts them."""
    if not np.allclose(from_frame[:2, :2] / from_frame[2, 2], np.eye(2), atol=1e-5):
        return None
    left, top = np.rint(-from_frame[:2, 2] / from_frame[2, 2]).astype(int)
    return image[top : top + size[1], left : left + size[0]].copy()


def _hide_bezel(image: Array) -> None:
    """The lens blurs a little of the bezel into the outermost pixels, which would draw a frame around the image."""
    rim_px = max(image.shape) // 400
    for lines in (image, image.swapaxes(0, 1)) if 0 < 4 * rim_px < min(image.shape[:2]) else ():
        lines[:rim_px], lines[-rim_px:] = lines[rim_px], lines[-rim_px - 1]


def _mark_unseen(image: Array, seen: Observation, from_plane: Array) -> None:
    """Stripe what is out of frame or behind a hand, which would otherwise pass for echo-free tissue."""
    size, corners_px = size_of(image), seen.screen.corners_px
    if seen.survey.covered is not None:
        covered = cv2.warpAffine(
            seen.survey.covered, (from_plane @ np.linalg.inv(TO_GRID))[:2], size, borderMode=cv2.BORDER_REPLICATE
        )
        pattern, lines = _stripes(size)
        cv2.copyTo(pattern, lines & cv2.inRange(covered, (128,), (255,)), image)
    if not seen.screen.native and overlap(corners_px, seen.frame.bounds) < 0.9995:
        cv2.copyTo(_stripes(size)[0], ~seen_cells(corners_px, seen.frame.bounds, from_plane, size), image)
