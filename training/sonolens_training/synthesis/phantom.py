"""Drawn hearts. Some views have a dozen patients, too few to tell a view's shape from one person's heart.

Every cardiac view is drawn, and one that has no class, so that looking drawn says nothing about the label.
"""

from typing import NamedTuple

import cv2
import numpy as np

from sonolens.vision.geometry import Array, fill
from sonolens_training.synthesis.draw import Rng, chance, pick, smooth_noise, to_bytes

SIDE_PX = 224
MAP_CM = 24  # the side of the map of tissue; the probe is at the middle of its top
BEAMS, SAMPLES = 96, 192
BLOOD = 0.0


class Part(NamedTuple):
    """An ellipse, in centimetres from the heart's middle: a chamber if it has a wall, else tissue or an opening."""

    x: float
    y: float
    half_width: float
    half_height: float
    degrees: float = 0
    wall: float = 0
    echo: float = BLOOD


def leaflet(x: float, y: float, half_length: float, degrees: float) -> Part:
    return Part(x, y, half_length, 0.11, degrees, echo=0.9)


def short_axis(rng: Rng) -> list[Part]:
    radius = rng.uniform(1.2, 2.8)
    ventricles = [
        Part(-0.6 * radius - 0.7, -0.6 * radius - 0.6, radius + rng.uniform(0.2, 1.4), radius * 0.85, -40, 0.35),
        Part(0, 0, radius, radius * rng.uniform(0.9, 1.15), rng.uniform(-40, 40), rng.uniform(0.8, 1.5)),
    ]
    muscles = [Part(x * radius, y * radius, 0.5, 0.55, echo=0.45) for x, y in ((-0.5, 0.65), (0.7, 0.35))]
    gape = rng.uniform(0.05, 0.45) * radius
    mitral = [leaflet(0, 0.25 * radius + y, 0.7 * radius, -12) for y in (-gape, gape)]
    aortic = [
        Part(0, -2.3, 3.4, 1.5, -8, 0.3),
        Part(-3, 1.5, 1.8, 2.1, 0, 0.2),
        Part(0.4, 3.2, 2.4, 1.6, 0, 0.2),
        Part(2.6, -0.7, 1.0, 2.0, -15),
        Part(0, 0, 1.4, 1.4, 0, 0.3),
        *(leaflet(0.6 * np.cos(turn), 0.6 * np.sin(turn), 0.6, np.degrees(turn)) for turn in (1.6, 3.7, 5.8)),
    ]
    return pick(rng, [ventricles, *[ventricles + muscles] * 4, *[ventricles + mitral] * 2, aortic])


def long_axis(rng: Rng) -> list[Part]:
    return [
        Part(0, -3.3, 3.2, 1.2, 5, 0.35),
        Part(3.3, 2.3, 2.3, 1.7, 10, 0.25),
        Part(-2.4, 0.2, 4.4, rng.uniform(1.4, 2.5), 12, rng.uniform(0.8, 1.3)),
        Part(4, -0.9, 2.8, 1.25, -8, 0.25),
        Part(1.2, -0.4, 1.5, 0.9, -8),
        Part(1.5, 1.6, 1.4, 1.0, 15),
        leaflet(0.5, 0.8, 1.2, rng.uniform(-40, 25)),
        leaflet(0.7, 2.3, 0.6, rng.uniform(10, 70)),
        leaflet(3, -0.8, 0.7, rng.uniform(-20, 20)),
    ]


def two_chambers(rng: Rng) -> list[Part]:
    return [
        Part(0.1, 4.6, 2.0, 2.3, 0, 0.25),
        Part(0, -1.6, rng.uniform(1.5, 2.6), 4.2, 0, rng.uniform(0.7, 1.2)),
        Part(0, 2.4, 1.5, 1.5),
        *(leaflet(0.8 * side, 2.2, 0.85, side * rng.uniform(0, 60)) for side in (-1, 1)),
    ]


def three_chambers(rng: Rng) -> list[Part]:
    outflow = [Part(2.5, 3.7, 1.1, 2.6, -35, 0.25), Part(1.2, 1.5, 0.9, 1.4, -35), leaflet(2.2, 3.1, 0.9, -35)]
    return [Part(4, 0.3, 1.1, 2.3, -15, 0.35), *two_chambers(rng), *outflow]


def four_chambers(rng: Rng) -> list[Part]:
    right = [
        Part(-3.8, 4.2, 1.9, 2.2, 0, 0.2),
        Part(-3.3, -0.6, rng.uniform(1.4, 2.3), 3.3, 14, 0.4),
        Part(-3.8, 2.2, 1.3, 1.3),
        leaflet(-3.8, 2, 1.4, rng.uniform(-10, 25)),
    ]
    return [part._replace(x=part.x + 1.2) for part in right + two_chambers(rng)]


# Each view's parts, how deep the heart's middle lies in centimetres, and how far it is turned in degrees.
LAYOUTS = {
    "psax": (short_axis, 7.5, 0),
    "plax": (long_axis, 7.2, 0),
    "a2c": (two_chambers, 7.5, 0),
    "a3c": (three_chambers, 7.5, -5),
    "a4c": (four_chambers, 7.5, 0),
    "subcostal": (four_chambers, 11.5, 70),
}


def tissue_map(rng: Rng, parts: list[Part]) -> Array:
    """How strongly each place echoes, with the heart in the middle."""
    size, px_per_cm = (SIDE_PX, SIDE_PX), SIDE_PX / MAP_CM
    echoes = np.exp(0.4 * smooth_noise(rng, 9, size) + 0.2 * smooth_noise(rng, 28, size)) * rng.uniform(0.08, 0.4)
    echoes *= np.exp(-rng.uniform(0, 2.5) * np.linspace(-1, 1, SIDE_PX, dtype=np.float32) ** 2)[:, None]
    parts = [part._replace(x=part.x + rng.normal(0, 0.15), y=part.y + rng.normal(0, 0.15)) for part in parts]

    def draw(part: Part, margin_cm: float, echo: float) -> None:
        centre = SIDE_PX / 2 + part.x * px_per_cm, SIDE_PX / 2 + part.y * px_per_cm
        axes = 2 * (part.half_width + margin_cm) * px_per_cm, 2 * (part.half_height + margin_cm) * px_per_cm
        cv2.ellipse(echoes, (centre, axes, part.degrees), (echo,), -1)

    effusion_cm, sac, muscle = chance(rng, 0.15) * rng.uniform(0.3, 1.2), rng.uniform(0.3, 1), rng.uniform(0.1, 0.45)
    for margin_cm, echo in ((effusion_cm + rng.uniform(0.2, 0.6), sac), (effusion_cm, BLOOD)):
        for part in filter(lambda part: part.wall, parts):
            draw(part, part.wall + margin_cm, echo)
    echoes[: SIDE_PX // 2] = np.minimum(echoes[: SIDE_PX // 2], rng.uniform(0.2, 0.6))  # the far side shines most
    for part in parts:
        if part.wall:
            draw(part, part.wall, muscle * (1 if part.wall > 0.3 else 1.6))
        draw(part, 0, part.echo)
    return np.asarray(echoes)


def beamformed(rng: Rng, echoes: Array) -> Array:
    """What a probe makes of the tissue along its beams (columns): borders that face it shine, the rest speckles."""
    size = BEAMS, SAMPLES
    facing = np.abs(cv2.Sobel(cv2.GaussianBlur(echoes, (0, 0), 1), cv2.CV_32F, 0, 1, scale=0.25))
    depth = np.linspace(0, 1, SAMPLES, dtype=np.float32)[:, None]
    haze = rng.uniform(0.01, 0.12) + rng.uniform(0, 0.7) * np.exp(-depth / rng.uniform(0.05, 0.25))
    shadows = np.exp(rng.uniform(0.15, 0.5) * (smooth_noise(rng, 5, (BEAMS, 1)) + smooth_noise(rng, 8, size)))
    gain = np.exp(-rng.uniform(0, 3) * np.abs(depth - rng.uniform(0.5, 0.8)) ** 1.5) * shadows
    scatterers = rng.standard_normal((SAMPLES, BEAMS, 2), np.float32)
    waves = cv2.GaussianBlur(scatterers, (0, 0), rng.uniform(0.6, 1.6), sigmaY=rng.uniform(0.4, 0.9))
    speckle = np.linalg.norm(waves, axis=2)
    amplitude = cv2.GaussianBlur(echoes + rng.uniform(0.3, 1.5) * facing, (0, 0), rng.uniform(1, 2.4), sigmaY=0.9)
    lines = (amplitude + haze) * gain * (speckle / speckle.mean()) ** rng.uniform(0.3, 0.7)
    return to_bytes(lines / np.percentile(lines, 99) * rng.uniform(0.7, 1.2))


def phantom(rng: Rng, view: str) -> tuple[Array, Array, float]:
    """A grey sector that shows one of `LAYOUTS`, its outline, and its depth in centimetres."""
    parts_of, heart_depth_cm, degrees = LAYOUTS[view]
    heart_depth_cm += rng.normal(0, 0.7)
    depth_cm, half_angle = heart_depth_cm + rng.uniform(4.5, 9.5), rng.uniform(0.55, 0.8)
    angles, depths_cm = np.meshgrid(np.linspace(-half_angle, half_angle, BEAMS), np.linspace(0, depth_cm, SAMPLES))
    wobble_cm = [0.2 * smooth_noise(rng, 5, (BEAMS, SAMPLES)) for _ in range(2)]
    place_cm = depths_cm * 1j * np.exp(-1j * angles) - complex(rng.normal(0, 0.7), heart_depth_cm)
    place_cm = (place_cm + wobble_cm[0] + 1j * wobble_cm[1]) * np.exp(-1j * np.radians(degrees + rng.normal(0, 8)))
    xs, ys = ((axis / MAP_CM + 0.5).astype(np.float32) * SIDE_PX for axis in (place_cm.real, place_cm.imag))
    echoes = cv2.remap(tissue_map(rng, parts_of(rng)), xs, ys, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)

    half_width_px = int(SIDE_PX * np.sin(half_angle)) + 1
    down, across = np.mgrid[:SIDE_PX, -half_width_px:half_width_px].astype(np.float32)
    beams = (np.arctan2(across, down) / np.float32(half_angle) + 1) * (BEAMS - 1) / 2
    samples = np.hypot(across, down) * (SAMPLES - 1) / SIDE_PX
    sector = cv2.remap(beamformed(rng, echoes), beams, samples, cv2.INTER_LINEAR)
    arc = np.linspace(-half_angle, half_angle, 15)
    area = np.vstack([[0, 0], np.stack([np.sin(arc), np.cos(arc)], 1) * (SIDE_PX - 1)]) + np.array([half_width_px, 0])
    return sector & fill(area, (2 * half_width_px, SIDE_PX)), area, depth_cm
