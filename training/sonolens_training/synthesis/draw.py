"""Random choices and cheap 8-bit drawing, shared by all synthesis."""

from collections.abc import Sequence
from typing import TypeVar

import cv2
import numpy as np

from sonolens.vision.geometry import Array, Size

T = TypeVar("T")
Rng = np.random.Generator
Colour = tuple[float, ...]

LEVELS = np.arange(256, dtype=np.float32)[:, None] / 255
COOL_TINT = np.array([-0.8, -0.1, 1.0])  # cameras set for room light see displays as blue
_GLYPHS = list("ABCDEFGHIMNOPRSTUVXaeimnorstcz0123456789012345./%:   ")


def pick(rng: Rng, items: Sequence[T]) -> T:
    return items[int(rng.integers(len(items)))]


def chance(rng: Rng, probability: float) -> bool:
    return rng.random() < probability


def to_bytes(shares: Array) -> Array:
    """From 0..1 to 0..255."""
    return np.asarray(np.clip(shares, 0, 1) * 255 + 0.5).astype(np.uint8)


def colour(shares: Array) -> Colour:
    return tuple(map(float, to_bytes(shares)))


def toned(image: Array, gamma: float, gain: float | Array) -> Array:
    """Apply a power curve, then a gain for each channel."""
    table = to_bytes(LEVELS**gamma * gain * np.ones(1 if image.ndim == 2 else 3))
    return cv2.LUT(image, table[None])


def smooth_noise(rng: Rng, cells: int, size: Size) -> Array:
    return cv2.resize(rng.standard_normal((cells, cells), np.float32), size, interpolation=cv2.INTER_CUBIC)


def screen_blend(first: Array, second: Array) -> Array:
    """Light on light: 1 - (1 - a)(1 - b)."""
    return cv2.bitwise_not(cv2.multiply(cv2.bitwise_not(first), cv2.bitwise_not(second), scale=1 / 255))


def mixed(under: Array, over: Array, cover: Array) -> Array:
    """Lay `over` on `under` where the 8-bit mask `cover` says."""
    share = cover.astype(np.float32) / 255
    return cv2.blendLinear(over, under, share, 1 - share)


def random_crop(rng: Rng, picture: Array, size: Size, least_share: float = 0.4) -> Array:
    height, width = picture.shape[:2]
    share = rng.uniform(least_share, 1)
    crop_width, crop_height = int(width * share), int(height * min(1, share * rng.uniform(0.8, 1.3)))
    x, y = rng.integers(width - crop_width + 1), rng.integers(height - crop_height + 1)
    crop = cv2.resize(picture[y : y + crop_height, x : x + crop_width], size)
    return cv2.flip(crop, 1) if chance(rng, 0.5) else crop


def write(canvas: Array, text: str, x: float, y: float, height_px: float, ink: Colour) -> None:
    cv2.putText(canvas, text, (int(x), int(y)), cv2.FONT_HERSHEY_SIMPLEX, height_px / 22, ink, 1, cv2.LINE_AA)


def scribble(rng: Rng, canvas: Array, x: float, y: float, letters: int, height_px: float) -> None:
    inks = [(230, 230, 230)] * 5 + [(160, 160, 160), (230, 210, 90), (90, 210, 230), (110, 220, 120)]
    write(
        canvas, "".join(_GLYPHS[n] for n in rng.integers(len(_GLYPHS), size=letters)), x, y, height_px, pick(rng, inks)
    )


def add_noise(rng: Rng, image: Array, deviation: float) -> Array:
    """Sensor noise, the same in every channel; `deviation` is in grey levels."""
    noise = rng.integers(-100, 101, image.shape[:2], np.int8)  # its deviation is 58
    layers = noise if image.ndim == 2 else cv2.merge([noise] * 3)
    return cv2.addWeighted(image, 1, layers, deviation / 58, 0, dtype=cv2.CV_8U)


def jpeg(image: Array, quality: int) -> bytes:
    stored = cv2.cvtColor(image, cv2.COLOR_RGB2BGR) if image.ndim == 3 else image
    return cv2.imencode(".jpg", stored, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()
