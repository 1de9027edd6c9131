"""Undo the light and the camera, one pixel at a time: no pixel takes anything from a neighbour or an earlier frame."""

import cv2
import numpy as np

from sonolens.vision.geometry import Array, Size, paint, project, size_of
from sonolens.vision.light import Light
from sonolens.vision.plane import GRID, TO_GRID
from sonolens.vision.scan_area import ScanArea

GAIN_STEPS = 64  # to a gain of 1, in the 8-bit gain map
BAND_BYTES = 240_000
RIM_SHARE = 0.7  # of the black level, in the margin around the scan area
PLAIN_POWER = 0.03  # a tone curve nearer to straight than this is not worth a pass over the image


def paper_normalised(image: Array) -> Array:
    """The paper's section 2.4: grey, the commonest level to 0, the brightest to 255."""
    grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
    counts = cv2.calcHist([grey], [0], None, [256], [0, 256]).ravel()
    background, brightest = int(counts.argmax()), int(np.flatnonzero(counts)[-1])
    stretched = (np.arange(256) - background) * 255 / max(brightest - background, 1)
    return cv2.cvtColor(cv2.LUT(grey, stretched.clip(0, 255).round().astype(np.uint8)), cv2.COLOR_GRAY2RGB)


class Restorer:
    """`Light` as 8-bit maps of one image's size, so that a frame costs a few integer passes."""

    def __init__(self, light: Light, scan_area: ScanArea | None, from_plane: Array, size: Size) -> None:
        # Enlarging is much cheaper than warping, so only a crop is warped, and at the grid's size.
        to_small = np.diag([GRID[0] / size[0], GRID[1] / size[1], 1])
        to_small[:2, 2] = (np.diag(to_small)[:2] - 1) / 2
        cropping = (to_small @ from_plane @ np.linalg.inv(TO_GRID))[:2]
        veil, tone = (
            cv2.warpAffine(light.veil, cropping, size_of(light.veil), borderMode=cv2.BORDER_REPLICATE),
            light.tone,
        )
        gain = (GAIN_STEPS * 255 * tone.gains).astype(np.float32) / (255 - veil)
        self._veil, self._gain = (cv2.resize(cv2.convertScaleAbs(layer), size) for layer in (veil, gain))
        # A table over all three channels is the dearest pass, so it is kept for a cast that changes with brightness.
        levels, power = np.arange(256), tone.powers.mean()
        self._curves = self._bend = None
        if np.ptp(tone.powers) > 2 * PLAIN_POWER:
            self._curves = (255 * (levels[None, :, None] / 255) ** tone.powers).round().astype(np.uint8)
        elif abs(power - 1) > PLAIN_POWER:
            self._bend = np.abs(255 * (levels / 255) ** power - levels).round().astype(np.uint8)
        self._apply_bend = cv2.add if power < 1 else cv2.subtract
        self._chroma_noise = np.full((4, 1), float(round(tone.chroma_noise)))  # OpenCV takes this for a scalar
        self._black = np.full(size[::-1], light.black_level if scan_area else 0, np.uint8)
        for outlines, share in ((scan_area.parts, RIM_SHARE), (scan_area.cores, 0)) if scan_area else ():
            for each in outlines:
                paint(self._black, project(from_plane, each), int(share * light.black_level))

    def apply(self, image: Array) -> Array:
        """Overwrites `image`, a band at a time, so that its passes stay in the processor's cache."""
        band_rows = max(1, BAND_BYTES // image[0].size)
        for top in range(0, len(image), band_rows):
            rows = slice(top, top + band_rows)
            self._apply_to(image[rows], self._veil[rows], self._gain[rows], self._black[rows])
        return image

    def _apply_to(self, image: Array, veil: Array, gain: Array, black: Array) -> None:
        cv2.multiply(cv2.subtract(image, veil, image), gain, image, 1 / GAIN_STEPS)
        if self._curves is not None:
            cv2.LUT(image, self._curves, image)
        grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
        # Each channel moves towards grey by at most the noise: tissue gets there, and Doppler hardly moves.
        neutral = cv2.cvtColor(grey, cv2.COLOR_GRAY2RGB)
        flat, result = image.reshape(len(image), -1), neutral.reshape(len(image), -1)
        cv2.min(result, cv2.add(flat, self._chroma_noise), result)
        cv2.max(result, cv2.subtract(flat, self._chroma_noise, flat), result)
        if self._bend is not None:
            self._apply_bend(neutral, cv2.cvtColor(cv2.LUT(grey, self._bend), cv2.COLOR_GRAY2RGB, image), neutral)
        lit = cv2.cvtColor(cv2.compare(grey, black, cv2.CMP_GE), cv2.COLOR_GRAY2RGB, image)
        cv2.bitwise_and(neutral, lit, image)
