"""What the reader is given in use: a scan on a display, photographed, then found and restored by the product."""

import functools
from dataclasses import dataclass

import cv2
import numpy as np

from sonolens import Pipeline
from sonolens.vision.frame import Frame
from sonolens.vision.geometry import Array, diagonal, size_of
from sonolens.vision.looks import could_be_a_display
from sonolens.vision.observer import Observer
from sonolens.vision.plane import Maps
from sonolens.vision.reader import scan_crop
from sonolens.vision.survey import survey_of
from sonolens_training.data import Scan, small_picture
from sonolens_training.synthesis import camera, paper
from sonolens_training.synthesis.draw import Rng, chance, pick, toned
from sonolens_training.synthesis.library import Library, display_of
from sonolens_training.synthesis.monitor import draw_monitor
from sonolens_training.synthesis.photos import random_viewpoint
from sonolens_training.synthesis.tissue import TINTS, add_doppler

SCENE = (640, 480)


@dataclass(frozen=True)
class Crop:
    grey: Array
    outline: Array
    depth_cm: float = 0.0  # 0 where unknown
    legible: bool = True  # if not, it teaches only that this is ultrasound


class Photographer:
    def __init__(self, library: Library, side_px: int) -> None:
        self._library, self._side_px = library, side_px

    @functools.cached_property
    def _observer(self) -> Observer:
        return Pipeline().observer  # made in the process that uses it

    def scan(self, rng: Rng, scan: Scan, hostile_share: float = 0.2) -> Crop:
        """A hostile photo is tiny, blown out or tinted, as photos on the web are."""
        picture, hostile = small_picture(scan.path), chance(rng, hostile_share)
        if hostile:
            tint = np.array(pick(rng, TINTS)) if chance(rng, 0.3) else np.ones(3)
            picture = toned(picture, rng.uniform(0.5, 1.5), tint * np.exp(rng.normal(0.2, 0.7)))
            if chance(rng, 0.3):
                add_doppler(rng, picture)
        display, height_share = display_of(rng, scan, picture, 640)
        grey, outline, known = self._photographed(rng, display.image, hostile)
        return Crop(
            grey, outline, (scan.depth_cm or 0) * float(np.ptp(outline[:, 1])) / height_share, known and not hostile
        )

    def lookalike(self, rng: Rng) -> Crop:
        """Something that is no scan: on a display, or wherever in a room the screen network would look twice."""
        if chance(rng, 0.4):
            frame = Frame(self._library.room(rng, SCENE, 0.3))
            guess_px = self._observer.finder.glance(frame).corners_px
            if could_be_a_display(guess_px):
                return Crop(*self._cropped(frame, guess_px, native=False)[:2])
        display = self._library.other_display(rng, 448)
        return Crop(*self._photographed(rng, display.image, chance(rng, 0.4))[:2])

    def _photographed(self, rng: Rng, image: Array, hostile: bool) -> tuple[Array, Array, bool]:
        style, room, reflected = rng.random(), self._library.room(rng, SCENE), self._library.room(rng, size_of(image))
        if style < 0.12 and not hostile:
            frame = Frame(image)
            return self._cropped(frame, frame.bounds, native=True)
        fill = rng.uniform(0.12, 0.5) if hostile else rng.uniform(0.55, 0.85)
        corners_px = random_viewpoint(rng, image.shape[1] / image.shape[0], SCENE, fill).corners_px
        if style < 0.37 and not hostile:
            scene = paper.insert(room, paper.reflect(image, reflected, rng.uniform(0.05, 1)), corners_px)
        else:
            scene, veil = draw_monitor(rng, room, image, corners_px, reflected, 1.0 if hostile else 0.5)
            if hostile and chance(rng, 0.3):
                scene = camera.occlude(rng, scene, camera.limb_mask(rng, SCENE, corners_px), cv2.flip(room, 0))
            scene, _ = camera.develop(rng, scene, veil, 2.0 if hostile else 1.0)
        return self._cropped(
            Frame(scene), corners_px + rng.normal(0, 0.003 * diagonal(corners_px), (4, 2)), native=False
        )

    def _cropped(self, frame: Frame, corners_px: Array, native: bool) -> tuple[Array, Array, bool]:
        survey = survey_of(
            frame, corners_px, Maps.of(self._observer.looker.close(frame, corners_px), corners_px), native
        )
        return *scan_crop(frame, corners_px, survey, self._side_px), survey.scan_area is not None
