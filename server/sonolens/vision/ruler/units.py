"""What a lattice's step means, from the pattern of its long and short marks and from the tissue's own depth."""

import itertools

import numpy as np

from sonolens.vision.geometry import Array
from sonolens.vision.ruler.lattice import Lattice

UNITS_MM = np.array([1, 2, 2.5, 5, 10, 20, 50])
# How often makers use each unit, given how many steps lie between longer marks (1: all alike).
UNIT_SHARES = {
    1: np.array([0.005, 0.02, 0.005, 0.08, 0.84, 0.02, 0.03]),
    2: np.array([0.001, 0.001, 0.01, 0.96, 0.025, 0.001, 0.002]),
    4: np.array([0.001, 0.001, 0.8, 0.19, 0.002, 0.003, 0.003]),
    5: np.array([0.02, 0.26, 0.001, 0.002, 0.713, 0.003, 0.001]),
    10: np.array([0.4, 0.005, 0.001, 0.56, 0.03, 0.002, 0.002]),
}
HALVES_WHOLES_AND_FIVES = np.array([0.001, 0.0002, 0.0002, 0.998, 0.0002, 0.0002, 0.0002])  # marks of three sizes
STRAY_SHARE, STRAY_SPREAD = 0.03, 0.6  # now and then the tissue's estimate is off by half, or double
LONGER = 1.5  # a long mark's size over its lesser neighbours'
ALONE = 1.3  # and by this much more if it is the only one
AS_PLAIN = 1.25
PLAUSIBLE_DEPTHS_MM = (10, 400)


def stands_out(sizes: Array, known: Array, period: int) -> int | None:
    """The phase at which every `period`-th mark is larger than the rest, if there is one."""
    phases, best, best_ratio = np.arange(len(sizes)) % period, None, LONGER
    for phase in range(period):
        chosen, rest = sizes[known & (phases == phase)], sizes[known & (phases != phase)]
        if len(chosen) and len(rest) >= 2:
            ratio = np.sort(chosen)[(len(chosen) - 1) // 2] / np.sort(rest)[(len(rest) - 1) * 3 // 4]
            ratio /= ALONE if len(chosen) == 1 else 1
            best, best_ratio = (phase, ratio) if ratio > best_ratio else (best, best_ratio)
    return best


def rhythm(lattice: Lattice) -> int:
    """How many steps lie between longer marks; 1 if no rhythm shows."""
    sizes = lattice.marks.sizes
    for known, period in itertools.product(lattice.trusted, (2, 5, 4, 10)):
        phase = stands_out(sizes, known, period)
        if phase is None or known[phase::period].sum() < 2:
            continue
        # Every second mark of a rhythm of four, or every fifth of ten, is long only half the time.
        halves = [known & (np.arange(len(sizes)) % (2 * period) == first) for first in (phase, phase + period)]
        if all(half.any() for half in halves):
            plain = np.median(sizes[known & ~halves[0] & ~halves[1]])
            shorter, longer = sorted(float(np.median(sizes[half])) for half in halves)
            if 2 * period in UNIT_SHARES and shorter < AS_PLAIN * plain and longer > LONGER * shorter:
                return 2 * period
        return 1 if period == 2 and len(sizes) < 5 else period
    return 1


def _unit_shares(lattice: Lattice) -> Array:
    sizes, present, period = lattice.marks.sizes, lattice.present, rhythm(lattice)
    wholes = slice(stands_out(sizes, present, 2), None, 2)
    three_sizes = period == 2 and stands_out(sizes[wholes], present[wholes], 5) is not None
    return HALVES_WHOLES_AND_FIVES if three_sizes else UNIT_SHARES[period]


def choose_unit(lattice: Lattice, scan_height_px: float, depth_cm: float, depth_spread: float) -> tuple[float, float]:
    """The step in millimetres, and its probability. `depth_spread` is of the logarithm of the tissue's estimate."""
    depths_mm = UNITS_MM * scan_height_px / lattice.step_length_px
    misfits = np.log(depths_mm / (10 * depth_cm))
    fits = (1 + (misfits / depth_spread) ** 2 / 6) ** -3.5 + STRAY_SHARE * np.exp(-0.5 * (misfits / STRAY_SPREAD) ** 2)
    weights = _unit_shares(lattice) * fits * (depths_mm > PLAUSIBLE_DEPTHS_MM[0]) * (depths_mm < PLAUSIBLE_DEPTHS_MM[1])
    # The last term is the chance that this is no depth ruler, or that the tissue's estimate is of no use.
    return float(UNITS_MM[weights.argmax()]), float(weights.max() / (weights.sum() + 2e-4))
