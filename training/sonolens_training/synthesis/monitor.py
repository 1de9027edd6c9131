"""Put a display in a picture of a room: pose, casing, backlight and reflection."""

import cv2
import numpy as np

from sonolens.vision.geometry import UNIT_QUAD, Array, Size, homography, outline, project, side_lengths, size_of
from sonolens_training.synthesis.draw import (
    COOL_TINT,
    Colour,
    Rng,
    chance,
    colour,
    screen_blend,
    scribble,
    smooth_noise,
    to_bytes,
    toned,
)

LIGHT_CELLS = (96, 72)  # backlight and soft reflections are drawn at this size, then enlarged


def posed_quad(rng: Rng, aspect: float, side_px: float, slant: float = 1.0) -> Array:
    """A rectangle of area `side_px` squared, turned at random and seen in perspective, about the origin."""
    yaw, pitch = np.clip(rng.normal(0, (0.45, 0.22)), (-1.1, -0.8), (1.1, 0.8)) * slant
    roll = np.clip(rng.normal(0, 0.38 if chance(rng, 0.18) else 0.06), -0.8, 0.8) * slant
    flat = np.c_[(UNIT_QUAD - 0.5) * (aspect**0.5, aspect**-0.5), np.zeros(4)]
    turned = flat @ cv2.Rodrigues(np.array([pitch, yaw, roll]))[0].T
    return np.asarray(turned[:, :2] / (1 + turned[:, 2:] * rng.uniform(0.1, 0.65)) * side_px)


def casing_colour(rng: Rng, dark_share: float) -> Colour:
    level = rng.random() ** 2 * 0.22 if chance(rng, dark_share) else rng.uniform(0.25, 1) ** 0.6
    return colour(level * rng.normal(1, 0.05, 3))


def draw_box(scene: Array, to_scene: Array, low: Array, high: Array, radius: Array, paint: Colour) -> None:
    """A box with rounded corners on the display's plane, where the display is the unit square."""
    angles = (np.arange(4)[:, None] + np.linspace(2, 3, 5)) * np.pi / 2
    centres = low + radius + UNIT_QUAD * (high - low - 2 * radius)
    points = centres[:, None] + np.stack([np.cos(angles), np.sin(angles)], 2) * radius
    sixteenths = np.clip(project(to_scene, points.reshape(-1, 2)), -3e3, 8e3) * 16
    cv2.fillConvexPoly(scene, sixteenths.astype(np.int32), paint, cv2.LINE_AA, 4)


def draw_casing(rng: Rng, scene: Array, to_scene: Array, aspect: float) -> tuple[Array, Array]:
    """Draw stand and casing. Return how far the glass reaches beyond the display, before and after it."""
    glass = rng.uniform(0.005, 0.085) * chance(rng, 0.6)
    rim = glass + rng.uniform(0.008, 0.15) * rng.uniform(0.2, 1) * chance(rng, 0.9)
    sides, chin = rng.uniform(0.8, 1.2) / aspect, 1 + rng.uniform(0, 1.6) * chance(rng, 0.7)
    before, after = np.array([sides, rng.uniform(0.8, 1.3)]), np.array([sides, chin])
    wing = np.array([1 + rng.uniform(0, 3) * chance(rng, 0.1), 1])
    low, high = -rim * before, 1 + rim * after * wing
    radius = rng.uniform(0, 1.2) * rim * np.array([1 / aspect, 1])
    if chance(rng, 0.6):
        half_width, foot = rng.uniform(0.06, 0.7), 1 + rng.uniform(0.15, 0.8)
        stand = np.array([0.5 - half_width, 1]), np.array([0.5 + half_width, foot])
        draw_box(scene, to_scene, *stand, np.full(2, 0.03), casing_colour(rng, 0.25))
    if chance(rng, 0.6):  # the casing's flank
        depth = rng.normal(0, 0.018, 2)
        draw_box(scene, to_scene, low + depth, high + depth, radius, casing_colour(rng, 0.4))
    draw_box(scene, to_scene, low, high, radius, casing_colour(rng, 0.45))
    if chance(rng, 0.5) and rim > 0.03:  # a maker's name
        (x, y), (_, below) = project(to_scene, np.array([[0.45, 1 + rim * chin * 0.8], [0.45, 1 + rim * chin * 1.1]]))
        scribble(rng, scene, x, y, 5, float(np.clip(below - y, 2, 20)))
    return glass * before, glass * after


def border_colour(rng: Rng) -> Colour:
    """Black glass, or grey plastic that is lighter than the display's own black."""
    level = rng.random() ** 3 * 0.14
    if chance(rng, 0.35):
        return colour((level + rng.uniform(0.03, 0.4)) * (rng.normal(1, 0.05, 3) + rng.uniform(0, 0.3) * COOL_TINT))
    return colour(np.full(3, level))


def glare(rng: Rng, reflected: Array, size: Size, harshness: float) -> Array:
    """The room and its lamps as the glass reflects them."""
    glossy = chance(rng, 0.08 * harshness)
    strength = rng.uniform(0, 0.8) if glossy else chance(rng, 0.75) * rng.random() ** 2 * 0.6 * harshness
    if not glossy:
        reflected = cv2.GaussianBlur(cv2.resize(reflected, LIGHT_CELLS), (0, 0), rng.uniform(0.4, 2.4) ** 2)
    light = toned(reflected, 1 if glossy else rng.uniform(1, 3), strength)
    if chance(rng, 0.25 * harshness):
        across, down = (
            np.exp(-(((np.linspace(0, 1, count) - rng.uniform(-0.05, 1.05)) / rng.uniform(0.04, 0.45)) ** 2))
            for count in size_of(light)
        )
        light = screen_blend(light, cv2.merge([to_bytes(np.outer(down, across) * rng.uniform(0.1, 0.95))] * 3))
    return cv2.resize(light, size)


def light_up(rng: Rng, image: Array, harshness: float) -> tuple[Array, Array]:
    """The display as a camera sees it, and the backlight that lifts its black."""
    tint = rng.normal(1, 0.06 * harshness, 3) + chance(rng, 0.35) * rng.random() ** 1.5 * 0.55 * harshness * COOL_TINT
    exposure = rng.uniform(0.5, 1.4) * np.exp(np.clip(rng.normal(0, 0.7), -0.8, 1.2) * chance(rng, 0.25))
    lit = toned(image, rng.uniform(0.55, 1.35) ** harshness, tint * exposure**harshness * (0.85 + 0.15 * harshness))
    if chance(rng, 0.15 * harshness):  # moiré
        ys, xs = np.ogrid[: lit.shape[0], : lit.shape[1]]
        waves = np.sin((xs * rng.normal(0, 0.4) + ys * rng.normal(0, 0.4) + xs * ys * 4e-4).astype(np.float32))
        lit = cv2.multiply(lit, cv2.merge([1 + waves * np.float32(rng.uniform(0, 0.12))] * 3), dtype=cv2.CV_8U)
    glow = (0.01 + rng.random() ** 2.5 * 0.42 * harshness) * chance(rng, 0.88) * tint**2
    uneven = 1 + rng.uniform(0, 0.2) * harshness * smooth_noise(rng, 4, (16, 12))
    backlight = cv2.resize(to_bytes(uneven[..., None] * glow), size_of(lit))
    return screen_blend(lit, backlight), backlight


def at_camera_resolution(image: Array, quad: Array) -> Array:
    """Reduce a picture to little more than the pixels that it will cover, so that the warp does not alias."""
    top, right, bottom, left = side_lengths(quad)
    wanted = np.array([max(top, bottom), max(left, right)]) * 1.15 + 4
    width, height = np.minimum(wanted, size_of(image)).astype(int)
    while image.shape[1] > 1.9 * width and image.shape[0] > 1.9 * height:
        image = cv2.resize(image, (image.shape[1] // 2, image.shape[0] // 2))
    return cv2.resize(image, (width, height))


def paste(scene: Array, picture: Array, to_scene: Array) -> Array:
    """Lay a picture on the scene, with an edge that is exact to a fraction of a pixel."""
    layer = cv2.warpPerspective(cv2.cvtColor(picture, cv2.COLOR_RGB2RGBA), to_scene, size_of(scene))
    uncovered = cv2.merge([cv2.bitwise_not(cv2.extractChannel(layer, 3))] * 3)
    return cv2.add(cv2.multiply(scene, uncovered, scale=1 / 255), cv2.cvtColor(layer, cv2.COLOR_RGBA2RGB))


def draw_monitor(
    rng: Rng, room: Array, image: Array, quad: Array, reflected: Array, harshness: float = 1.0
) -> tuple[Array, Array]:
    """Return the scene, and the veil: what the display would look like if it showed only black.

    `harshness` runs from 0, a careful photo of a matte monitor, to 1, anything found on the web.
    """
    scene = room.copy()
    before, after = draw_casing(rng, scene, homography(UNIT_QUAD, quad), image.shape[1] / image.shape[0])
    shade = to_bytes(0.5 + rng.uniform(0, 0.08) * smooth_noise(rng, 5, (32, 32)))
    scene = cv2.multiply(scene, cv2.merge([cv2.resize(shade, size_of(scene))] * 3), scale=1 / 128)

    lit, backlight = light_up(rng, at_camera_resolution(image, quad), harshness)
    width, height = size_of(lit)
    (left, top), (right, bottom) = ((reach * (width, height)).round().astype(int) for reach in (before, after))
    glass = cv2.copyMakeBorder(lit, top, bottom, left, right, cv2.BORDER_CONSTANT, value=border_colour(rng))
    reflection = glare(rng, reflected, size_of(glass), harshness)
    to_scene = homography(outline((width, height)) + np.array([left, top]), quad)
    veil = screen_blend(backlight, reflection[top : top + height, left : left + width])
    return paste(scene, screen_blend(glass, reflection), to_scene), veil
