"""Whole simulated photos and hand-held video, with the truth about them: for evaluation, tests and the benchmark."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from sonolens.vision.geometry import UNIT_QUAD, Array, Size, homography, outline, project, size_of
from sonolens_training.synthesis import paper
from sonolens_training.synthesis.draw import Rng, add_noise, jpeg
from sonolens_training.synthesis.monitor import draw_monitor

CAREFUL = 0.35  # the harshness of a photo that someone takes on purpose
FRAME_S = 1 / 30


@dataclass(frozen=True)
class Viewpoint:
    """A pinhole camera's view of a display that is one unit wide."""

    corners_px: Array
    focal_px: float
    rotation: Array  # Rodrigues
    position: Array  # of the display's centre, in its widths


@dataclass(frozen=True)
class Photo:
    encoded: bytes
    corners_px: Array


def random_viewpoint(rng: Rng, aspect: float, size: Size, fill: float | None = None) -> Viewpoint:
    """`fill` is the display's share of the frame, along the side that limits it."""
    focal_px = rng.uniform(0.65, 1.1) * max(size)
    lens = np.array([[focal_px, 0, (size[0] - 1) / 2], [0, focal_px, (size[1] - 1) / 2], [0, 0, 1]])
    flat = np.c_[(UNIT_QUAD - 0.5) * (1, 1 / aspect), np.zeros(4)]
    distance = focal_px / ((fill or rng.uniform(0.55, 0.8)) * min(size[0], size[1] * aspect))
    for attempt in itertools.count():
        rotation = rng.normal(0, (0.14, 0.26, 0.06))
        position = np.array([*rng.normal(0, 0.1, 2), distance * 1.01**attempt])
        corners_px = cv2.projectPoints(flat, rotation, position, lens, None)[0][:, 0]
        if (np.abs(corners_px / size - 0.5) < 0.45).all():
            break
    return Viewpoint(corners_px, focal_px, rotation, position)


def staged(seed: int, screen: Array, room: Array, corners_px: Array, harshness: float = CAREFUL) -> Array:
    """A monitor in a room. The same seed gives the same casing and light, whatever the screen shows."""
    return draw_monitor(np.random.default_rng(seed), room, screen, corners_px, cv2.flip(room, 1), harshness)[0]


def recorded(rng: Rng, scene: Array, blur_px: float = 0.7) -> bytes:
    return jpeg(add_noise(rng, cv2.GaussianBlur(scene, (0, 0), blur_px), 2.0), 85)


def phone_photo(rng: Rng, screen: Array, room: Array, harshness: float = CAREFUL) -> Photo:
    """A photo as large as `room`."""
    corners_px = random_viewpoint(rng, screen.shape[1] / screen.shape[0], size_of(room)).corners_px
    scene = staged(int(rng.integers(2**31)), screen, room, corners_px, harshness)
    return Photo(recorded(rng, scene, rng.uniform(0.4, 1.0)), corners_px)


def paper_photo(rng: Rng, screen: Array, room: Array, reflected: Array) -> Photo:
    corners_px = paper.random_quad(rng, size_of(room))
    shown = paper.reflect(screen, cv2.resize(reflected, size_of(screen)), rng.random())
    return Photo(jpeg(paper.insert(room, shown, corners_px), 97), corners_px)


def handheld(rng: Rng, scenes: Sequence[Array], corners_px: Array, shake: float = 0.01) -> Iterator[Photo]:
    """Endless frames that cycle through `scenes`, from a hand that sways by `shake` of the frame's width."""
    size = size_of(scenes[0])
    hertz, phases = np.array([[0.25], [0.7], [3.5]]) * rng.uniform(0.7, 1.3, (3, 5)), rng.uniform(0, 7, (3, 5))
    arms = (outline(size) - outline(size).mean(0)) / size[0]
    for number, scene in enumerate(itertools.cycle(scenes)):
        right, down, roll, nearer, yaw = (
            shake * size[0] * ([1, 0.4, 0.18] @ np.sin(2 * np.pi * hertz * number * FRAME_S + phases))
        )
        moves = (right, down) + roll * arms[:, ::-1] * (-1, 1) + nearer * arms + yaw * arms * arms[:, :1]
        motion = homography(outline(size), outline(size) + moves)
        moved = cv2.warpPerspective(scene, motion, size, borderMode=cv2.BORDER_REFLECT)
        yield Photo(recorded(rng, moved, 0.6), project(motion, corners_px))
