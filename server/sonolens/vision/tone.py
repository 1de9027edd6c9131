"""The camera's colour cast and tone curve, from what is known to be white or grey on the display."""

from dataclasses import dataclass

import cv2
import numpy as np

from sonolens.vision.geometry import Array, size_of

MOST_GAIN = 1.5  # a display with nothing white on it must not be stretched without bound
WHITE_PIXELS = 40  # of the detail picture: a few letters, or the top of the grey bar
TINTED_WARMTH = 0.16  # log(red / blue) beyond the text's: the scanner's own sepia or 3D map, not the camera
GREY_TOLERANCE = 0.22  # of the log ratio to the tissue's usual colour; Doppler lies far beyond
LEAST_CHROMA_NOISE, MOST_CHROMA_NOISE = 4.0, 22.0
BAR_LEAST_ROWS = 24  # of the half-size picture's 192
BAR_GAMMAS = (0.7, 1.4)  # a ramp bent further is the scanner's own grey map


@dataclass(frozen=True, eq=False)
class Tone:
    """Each channel is multiplied by its gain, then raised to its power."""

    gains: Array
    powers: Array
    chroma_noise: float  # grey levels of colour that are noise on grey tissue

    def moved_towards(self, newer: "Tone", share: float) -> "Tone":
        return Tone(
            self.gains + share * (newer.gains - self.gains),
            self.powers + share * (newer.powers - self.powers),
            self.chroma_noise + share * (newer.chroma_noise - self.chroma_noise),
        )


def _unveiled(pixels: Array, veil: Array) -> Array:
    """In 0..1."""
    return np.asarray(np.maximum(pixels - veil, 0) / (255 - veil))


def _white(detail: Array, veil: Array, usable: Array) -> Array:
    """The colour of the brightest marks, in 0..1."""
    scale = detail.shape[0] // veil.shape[0]
    lifted = cv2.subtract(
        cv2.extractChannel(detail, 1), cv2.resize(np.where(usable, veil[..., 1], 255).astype(np.uint8), size_of(detail))
    )
    brighter = np.cumsum(cv2.calcHist([lifted], [0], None, [256], [0, 256]).ravel()[::-1])
    rows, columns = np.divmod(
        np.flatnonzero(lifted >= 255 - np.searchsorted(brighter, WHITE_PIXELS))[:400], detail.shape[1]
    )
    return np.asarray(np.median(_unveiled(detail[rows, columns], veil[rows // scale, columns // scale]), axis=0) + 1e-3)


def grey_bar_gamma(grey: Array, interface: Array) -> float:
    """The power by which the camera bent the on-screen grey bar, or 1 if no plain bar is found.

    A bar is a column outside the scan area that falls steadily from near white to black. `grey` is in 0..1.
    """
    falling = (grey[:-2] - grey[2:] > 0.002) & (grey[:-2] - grey[2:] < 0.12) & (grey[2:] > 0.04) & interface[1:-1]
    runs = cv2.morphologyEx(falling.astype(np.uint8), cv2.MORPH_OPEN, np.ones((BAR_LEAST_ROWS, 1), np.uint8))
    gammas = []
    for column in np.flatnonzero(runs.any(0))[:12]:
        rows = np.flatnonzero(runs[:, column])
        ramp = grey[rows[0] + 1 : rows[-1] + 2, column]
        if ramp[0] > 0.75 and ramp[-1] < 0.12 and len(ramp) == len(rows):
            # The right power makes the ramp a straight line.
            powers = np.geomspace(0.55, 1.8, 25)
            straightened = ramp[2:, None] ** (1 / powers)
            fits = np.corrcoef(np.arange(len(straightened)), straightened.T)[0, 1:]
            gammas += [powers[fits.argmin()]] if fits.min() < -0.998 else []
    gamma = float(np.median(gammas)) if gammas else 1.0
    return gamma if BAR_GAMMAS[0] < gamma < BAR_GAMMAS[1] else 1.0


def measure_tone(detail: Array, half: Array, veil: Array, tissue: Array, interface: Array) -> Tone:
    """`detail` is the flat display and `half` its halving; the veil and both masks are on the plane's grid."""
    white = _white(detail, veil, tissue | interface)
    level = max(float(white.max()), 1 / MOST_GAIN)
    cells = np.flatnonzero(tissue)[::3]
    samples = _unveiled(half[::2, ::2].reshape(-1, 3)[cells], veil.reshape(-1, 3)[cells]) / level
    samples = samples[(samples.mean(1) > 0.08) & (samples.max(1) < 0.97) & (samples.min(1) > 0.005)]
    gains, powers, noise = np.clip(white.max() / white, 1, 1.4), np.ones(3), LEAST_CHROMA_NOISE

    if len(samples) > 30:
        logs = np.log(samples)
        casts = logs - logs.mean(1, keepdims=True)
        usual = np.median(casts, axis=0)
        grey = np.abs(casts - usual).max(1) < GREY_TOLERANCE * 2
        warmth = usual[0] - usual[2]
        if min(warmth - np.log(white[0] / white[2]), warmth) < TINTED_WARMTH and grey.mean() > 0.5:
            gains, powers = _neutralising(logs[grey])
            balanced = (samples[grey] * gains) ** powers
            noise = 255 * float(np.quantile(np.abs(balanced - balanced.mean(1, keepdims=True)).max(1), 0.9))

    green = _unveiled(cv2.extractChannel(half, 1), cv2.resize(veil[..., 1], size_of(half))) / max(white[1], 0.3)
    gamma = grey_bar_gamma(
        green, cv2.resize(interface.view(np.uint8), size_of(half), interpolation=cv2.INTER_NEAREST) > 0
    )
    peak = max(float((((white / level) * gains) ** powers).mean()), 1) if white.max() > 1 / MOST_GAIN else 1
    return Tone(gains / level / peak, powers / gamma, float(np.clip(noise, LEAST_CHROMA_NOISE, MOST_CHROMA_NOISE)))


def _neutralising(logs: Array) -> tuple[Array, Array]:
    """For each channel, the gain and power that bring grey tissue, dark or bright, to its luminance."""
    luminance = np.log(np.exp(logs) @ [0.299, 0.587, 0.114])
    weights = np.exp(luminance)  # the logarithm of a dark pixel is mostly noise
    centre = np.average(luminance, weights=weights)
    means = np.average(logs, axis=0, weights=weights)
    spread, steadiness = weights * (luminance - centre), 0.03 * weights.sum()
    slopes = (spread @ (logs - means) + steadiness) / (spread @ (luminance - centre) + steadiness)
    powers = np.clip(1 / slopes, 0.7, 1.5)
    return np.clip(np.exp(centre / powers - means), 0.5, 2.5), powers
