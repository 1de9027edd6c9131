"""Inputs for the screen network, as its wide and rectified looks would see them."""

import functools
from dataclasses import dataclass

import cv2
import numpy as np

from sonolens.vision.geometry import (
    UNIT_QUAD,
    Array,
    Size,
    area,
    homography,
    outline,
    overlap,
    project,
    resizing,
    size_of,
)
from sonolens.vision.layout import MAP_STRIDE, UNSEEN_GREY, close_look_quad
from sonolens_training.synthesis import camera, paper
from sonolens_training.synthesis.draw import COOL_TINT, Rng, chance, pick, scribble, toned
from sonolens_training.synthesis.interface import Display
from sonolens_training.synthesis.library import Library
from sonolens_training.synthesis.monitor import draw_monitor, posed_quad

CANVAS_PX = 320  # drawn larger than the input, then reduced as a camera frame would be
CANVAS = (CANVAS_PX, CANVAS_PX)
CENTRE = (CANVAS_PX - 1) / 2
DISPLAY_PX = 448
DISPLAYS_KEPT = 4000  # drawing a display costs more than photographing it
# Without backdrops, a monitor before anything framed passes for a window on a desktop. With them alone,
# repeated looks creep inwards over a display's black parts.
BACKDROP_SHARE, OUTSET_SHARE, IDLE_MARGINS_SHARE = 0.15, 0.2, 0.14
FRAME_SHAPES = [1, 3 / 4, 3 / 4, 2 / 3, 9 / 16, 9 / 16]


@dataclass(frozen=True)
class Example:
    image: Array
    corners_px: Array  # in the picture's own order, from its top-left
    quarter_turns: int  # of the content, clockwise
    ultrasound: bool
    corner_weight: float  # 0 where there is no display to find
    veil: Array
    scan_mask: Array | None
    display_mask: Array
    covered_mask: Array


def wide_placement(rng: Rng, aspect: float) -> tuple[Array, Array]:
    """A quad anywhere in a letterboxed frame, and that frame's half extent."""
    half = np.array([1, pick(rng, FRAME_SHAPES)])[:: -1 if chance(rng, 0.3) else 1] * CANVAS_PX / 2
    share = rng.uniform(0.85, 1.3) if chance(rng, 0.08) else rng.uniform(0.07, 1) ** 1.35 * 0.92 + 0.04
    quad = posed_quad(rng, aspect, 2 * half.min() * share)
    extent = np.abs(quad).max(0)
    shift = rng.uniform(-1, 1, 2) * np.maximum(half - extent, 6)
    if chance(rng, 0.14):  # a corner or a whole side out of frame
        axis = rng.integers(2)
        shift[axis] = pick(rng, [-1, 1]) * (half[axis] - extent[axis] * rng.uniform(0.45, 1))
    return quad + shift + CENTRE, half


def close_placement(rng: Rng) -> tuple[Array, Array]:
    """A roughly rectified quad, and the half extent of the frame, whose edge may cross it."""
    roughness = rng.uniform(0.1, 1) ** 2
    quad = (close_look_quad(CANVAS_PX) - CENTRE) * (1 + roughness * np.clip(rng.normal(0, 0.14, 2), -0.3, 0.3))
    quad += roughness * CANVAS_PX * (np.clip(rng.normal(0, 0.03, (4, 2)), -0.065, 0.065) + rng.normal(0, 0.03, 2))
    return quad + CENTRE, np.full(2, CANVAS_PX)


def inset(rng: Rng, quad: Array) -> Array:
    """A quad within `quad`, turned its own way. Some of its sides nearly line up with the outer ones."""
    gaps = rng.uniform(0.03, 0.32, (2, 2)) * [[1, 0.6]] * np.maximum(rng.random((2, 2)) < 0.6, 0.12)
    box = gaps[0] + UNIT_QUAD * (1 - gaps.sum(0)) + rng.normal(0, 0.025 * rng.random(), (4, 2))
    return project(homography(UNIT_QUAD, quad), box)


def outset(rng: Rng, quad: Array) -> Array:
    """The display, when `quad` is a guess that has lost some of its sides."""
    gaps = rng.uniform(0, 0.28, (2, 2)) * (rng.random((2, 2)) < 0.5)
    box = UNIT_QUAD * (1 + gaps.sum(0)) - gaps[0] + rng.normal(0, 0.02 * rng.random(), (4, 2))
    return project(homography(UNIT_QUAD, quad), box)


def with_idle_margins(rng: Rng, display: Display) -> Display:
    """Many scanners leave much of the display black, for panels that are not in use."""
    height, width = display.image.shape[:2]
    shares = rng.uniform(0.1, 0.4, 4) * (rng.random(4) < (0.1, 0.6, 0.5, 0.7))
    top, bottom, left, right = (shares * (height, height, width, width)).astype(int)

    def padded(layer: Array) -> Array:
        return cv2.resize(cv2.copyMakeBorder(layer, top, bottom, left, right, cv2.BORDER_CONSTANT), (width, height))

    image = padded(display.image)
    for x, y in rng.uniform(0, (0.9, 1), (int(rng.integers(4)), 2)):
        scribble(rng, image, x * width, (0.97 if y > 0.3 else 0.05) * height, int(rng.integers(2, 9)), 5)
    return Display(image, None if display.scan_mask is None else padded(display.scan_mask))


def seen_mask(rng: Rng, half: Array, close: bool) -> Array:
    """Which pixels of the canvas lie inside the camera's frame."""
    xs, ys = (
        np.arange(CANVAS_PX, dtype=np.float32)[None] - CENTRE,
        np.arange(CANVAS_PX, dtype=np.float32)[:, None] - CENTRE,
    )
    seen = (np.abs(xs) < half[0]) & (np.abs(ys) < half[1])
    for side in range(4 if close else 0):
        if chance(rng, 0.16):
            angle = side * np.pi / 2 + rng.normal(0, 0.08)
            seen &= xs * np.cos(angle) + ys * np.sin(angle) < CANVAS_PX / 2 * rng.uniform(
                0.35 if chance(rng, 0.35) else 0.68, 1
            )
    return np.asarray(seen, np.uint8) * 255


class Looks:
    def __init__(self, library: Library, seed: int) -> None:
        self._library, self._seed = library, seed

    @functools.cache  # noqa: B019  (a Looks lives as long as its process)
    def _display(self, ultrasound: bool, number: int) -> Display:
        draw = self._library.ultrasound_display if ultrasound else self._library.other_display
        return draw(np.random.default_rng([self._seed, ultrasound, number]), DISPLAY_PX)

    def _random_display(self, rng: Rng, ultrasound: bool) -> Display:
        return self._display(ultrasound, int(rng.integers(DISPLAYS_KEPT)))

    def _room(self, rng: Rng) -> Array:
        room = self._library.room(rng, CANVAS, 0.12)
        if chance(rng, 0.2):  # a bright clinic
            room = cv2.convertScaleAbs(room, alpha=0.45, beta=140)
        if chance(rng, 0.25):  # a dimmed scan room
            room = cv2.convertScaleAbs(room, alpha=rng.uniform(0.02, 0.6))
        return cv2.GaussianBlur(room, (0, 0), rng.uniform(0.3, 3)) if chance(rng, 0.4) else room

    def _add_neighbour(self, rng: Rng, room: Array, quad: Array, close: bool, may_be_ultrasound: bool) -> Array:
        """A touch panel under the monitor, or a second monitor beside it."""
        centre, kind = quad.mean(0), rng.random()
        display = self._random_display(rng, may_be_ultrasound and kind > 0.65)
        if kind < 0.4:
            neighbour = (
                (quad - centre) * rng.uniform(0.35, 0.7, 2) + centre + (quad[3] - quad[0]) * rng.uniform(0.9, 1.3)
            )
        else:
            side_px = area(quad) ** 0.5 * rng.uniform(0.4, 0.9) if kind > 0.65 else CANVAS_PX * rng.uniform(0.1, 0.45)
            shape = posed_quad(rng, display.aspect, side_px)
            beside = centre + pick(rng, [quad[1] - quad[0], quad[0] - quad[1], quad[0] - quad[3]]) * rng.uniform(
                0.95, 1.4
            )
            neighbour = shape + (beside if close or chance(rng, 0.5) else rng.uniform(0.15, 0.85, 2) * CANVAS_PX)
            if kind > 0.65 and (overlap(neighbour, quad) > 0.2 or area(neighbour) > 0.8 * area(quad)):
                return room
        return draw_monitor(rng, room, display.image, neighbour, room)[0]

    def _add_backdrop(self, rng: Rng, room: Array, quad: Array) -> tuple[Array, Array]:
        """Move the display inside `quad`, which becomes a window or a picture behind it, or a guess gone astray."""
        if chance(rng, 0.7):
            view = cv2.convertScaleAbs(self._library.room(rng, CANVAS, 0.2), alpha=0.85, beta=25)
            room = draw_monitor(rng, room, view, quad, room, 0.3)[0]
        return room, inset(rng, quad)

    def example(self, rng: Rng, side_px: int) -> Example:
        ultrasound, close = chance(rng, 0.65), chance(rng, 0.65)
        display = self._random_display(rng, ultrasound)
        display = with_idle_margins(rng, display) if ultrasound and chance(rng, IDLE_MARGINS_SHARE) else display
        drawn = ultrasound or chance(rng, 0.6)
        quad, half = close_placement(rng) if close else wide_placement(rng, display.aspect)
        scene, reflected, style = self._room(rng), self._library.room(rng, CANVAS, 0.25), rng.random()
        veil, covered = np.zeros((8, 8, 3), np.uint8), np.zeros(CANVAS, np.uint8)
        if drawn and style >= 0.19 and chance(rng, BACKDROP_SHARE):
            scene, quad = self._add_backdrop(rng, scene, quad)
        elif close and chance(rng, OUTSET_SHARE):
            quad = outset(rng, quad)

        if drawn and style < 0.07:  # a screenshot: its own screen, with nothing around it
            extent = np.minimum([display.aspect, 1 / display.aspect], 1) * CANVAS_PX
            quad = close_look_quad(CANVAS_PX) if close else (outline((1, 1)) * extent + CENTRE)
            scene = paper.insert(np.full_like(scene, UNSEEN_GREY), display.image, quad)
            seen = np.full(CANVAS, 255, np.uint8)
        else:
            if chance(rng, 0.42):
                scene = self._add_neighbour(rng, scene, quad, close, ultrasound)
            if drawn and style < 0.19:  # the paper's recipe: no casing, and a sharp reflection
                alpha, reflected = rng.uniform(0.03, 1), cv2.resize(reflected, size_of(display.image))
                scene, veil = (
                    paper.insert(scene, paper.reflect(display.image, reflected, alpha), quad),
                    toned(reflected, 1, 1 - alpha),
                )
            elif drawn:
                scene, veil = draw_monitor(rng, scene, display.image, quad, reflected, 1 if chance(rng, 0.75) else 0.5)
            if chance(rng, 0.33):
                covered = camera.limb_mask(rng, CANVAS, quad)
                scene = camera.occlude(rng, scene, covered, self._library.room(rng, CANVAS))
            scene, veil = camera.develop(rng, scene, veil, 3.5 if close else 1.3)
            if close and chance(rng, 0.3):
                scene = camera.from_afar(rng, scene)
            if chance(rng, 0.07):  # exposed for a dim room, so that the display is blown out
                gamma, gain = rng.uniform(0.5, 0.9), rng.uniform(1.3, 2.5) * (1 + rng.uniform(0, 0.3) * COOL_TINT)
                scene, veil = toned(scene, gamma, gain), toned(veil, gamma, gain)
            seen = seen_mask(rng, half, close)
            scene = cv2.copyTo(scene, seen, np.full_like(scene, UNSEEN_GREY))

        turns = int(rng.integers(1, 4)) if chance(rng, 0.22) else 0
        size, map_size = (side_px, side_px), (side_px // MAP_STRIDE, side_px // MAP_STRIDE)
        turned = np.roll(outline(CANVAS), -turns, 0)
        quad = project(resizing(CANVAS, size) @ homography(outline(CANVAS), turned), quad)

        def from_canvas(layer: Array, target: Size, interpolation: int = cv2.INTER_AREA) -> Array:
            return np.ascontiguousarray(np.rot90(cv2.resize(layer, target, interpolation=interpolation), -turns))

        def from_display(layer: Array, border: int) -> Array:
            small = cv2.resize(cv2.resize(layer, (128, 128)), (64, 64))
            to_map = resizing(size, map_size) @ homography(outline((64, 64)), quad)
            return cv2.warpPerspective(small, to_map, map_size, borderMode=border)

        on_display = from_display(np.full((8, 8), 255, np.uint8), cv2.BORDER_CONSTANT) * drawn
        return Example(
            image=from_canvas(scene, size, cv2.INTER_LINEAR),
            corners_px=np.roll(quad, turns, 0),
            quarter_turns=turns,
            ultrasound=ultrasound,
            corner_weight=1.0 if ultrasound else 0.3 * (drawn and close),
            veil=from_display(veil, cv2.BORDER_REPLICATE),
            scan_mask=None if display.scan_mask is None else from_display(display.scan_mask, cv2.BORDER_CONSTANT),
            display_mask=np.minimum(on_display, from_canvas(seen, map_size)),
            covered_mask=from_canvas(covered, map_size),
        )
