"""A monitor for the demo to point its pretend camera at, playing the cardiac clip that pydicom ships."""

import functools

import cv2
import numpy as np

from sonolens.limits import MAX_PIXELS
from sonolens.media.photo import encode_jpeg
from sonolens.media.sources import open_source
from sonolens.vision.geometry import UNIT_QUAD, Array, fill, homography, outline, project, size_of

FRAMES = 30
SIZE = (1280, 720)
CORNERS_PX = np.array([[318.0, 92], [972, 128], [948, 590], [336, 618]])
DISPLAY = (640, 480)


@functools.cache
def _clip() -> list[Array]:
    from pydicom import examples

    return [shot.image for shot in open_source(examples.get_path("ybr_color"), MAX_PIXELS)]


def _room() -> Array:
    room = cv2.resize(
        np.array([[(176, 188, 196), (214, 214, 204)], [(120, 132, 142), (168, 166, 156)]], np.uint8), SIZE
    )
    to_room = homography(UNIT_QUAD, CORNERS_PX)
    for low, high, colour in (((0.4, 1), (0.6, 1.5), (92, 96, 104)), ((-0.07, -0.08), (1.07, 1.12), (228, 228, 224))):
        room[fill(project(to_room, low + UNIT_QUAD * np.subtract(high, low)), SIZE) > 0] = colour
    return room


@functools.cache
def demo_frame(number: int) -> bytes:
    ys, xs = np.ogrid[: DISPLAY[1], : DISPLAY[0]]
    glare = (np.exp(-((xs - 520) ** 2 + (ys - 110) ** 2) / 200**2) * 0.12 + 0.07)[..., None] * (0.9, 1, 1.25)
    shown = 255 - (255 - cv2.resize(_clip()[number], DISPLAY, interpolation=cv2.INTER_CUBIC)) * (1 - glare)
    scene = _room()
    cv2.warpPerspective(
        shown.astype(np.uint8),
        homography(outline(size_of(shown)), CORNERS_PX),
        SIZE,
        scene,
        borderMode=cv2.BORDER_TRANSPARENT,
    )
    return encode_jpeg(cv2.GaussianBlur(scene, (0, 0), 0.7))
