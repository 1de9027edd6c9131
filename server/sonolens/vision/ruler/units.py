"""What a lattice's step means, from the pattern of its long and short marks and from the tissue's own depth."""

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
LONGER = 1.5  # a long mark's size over its lesser neighbours'
ALONE = 1.3  # and by this much more if it is the only one
PLAUSIBLE_DEPTHS_MM = (10, 400)
MOST_RQZ = 4


def _stands_out(sizes: Array, known: Array, period: int) -> int | None:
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
    for period in (2, 5, 4, 10):
        phase = _stands_out(lattice.marks.sizes, lattice.present, period)
        if phase is not None and lattice.present[phase::period].sum() >= 2:
            sparser = period == 2 and len(lattice.present) < 5
            return 1 if sparser else period
    return 1


def choose_unit(lattice: Lattice, scan_height_px: float, depth_cm: float, depth_spread: float) -> tuple[float, float]:
    """The step in millimetres, and its probability. `depth_spread` is of the logarithm of the tissue's estimate."""
    depths_mm = UNITS_MM * scan_height_px / lattice.step_length_px
    misfits = np.log(depths_mm / (10 * depth_cm)) / depth_spread
    fits = (1 + misfits**2 / 6) ** -3.5 * (depths_mm > PLAUSIBLE_DEPTHS_MM[0]) * (depths_mm < PLAUSIBLE_DEPTHS_MM[1])
    weights = UNIT_SHARES[rhythm(lattice)] * fits
    # The last term is the chance that this is no depth ruler, or that the tissue's estimate is of no use.
    return float(UNITS_MM[weights.argmax()]), float(weights.max() / (weights.sum() + 2e-4))


def count_rqz(lattice: Lattice, unit_mm: float, starts_at_zero: bool, display_px: tuple[float, float]) -> int:
    """How many 5 cm marks it shows; where it draws none, how many multiples of 5 cm its range holds."""
    sizes, present = lattice.marks.sizes, lattice.present
    per_cm, per_mark = max(1, round(10 / unit_mm)), max(1, round(50 / unit_mm))
    whole = _stands_out(sizes, present, per_cm) if per_cm > 1 else 0
    first = whole or 0
    phase = _stands_out(sizes[first::per_cm], present[first::per_cm], 5) if unit_mm <= 10 else None
    if phase is None:
        range_mm = (len(sizes) - 1) * unit_mm
        return min(int(range_mm // 50) + 1, MOST_RQZ) if starts_at_zero or range_mm >= 50 else 0
    numbers = np.arange(first + phase * per_cm - per_mark, len(sizes) + 1, per_mark)
    rows_px = lattice.sites_px[0, 1] + numbers * lattice.step_px[1]
    # A mark on the display's very edge is lost against the bezel, but the lattice says that it is there.
    on_an_edge = (
        (rows_px > display_px[0] - 1)
        & (rows_px < display_px[1] + 1)
        & (np.abs(rows_px[:, None] - display_px).min(1) < 5)
    )
    inside, sites = (numbers >= 0) & (numbers < len(sizes)), numbers.clip(0, len(sizes) - 1)
    # Between two clear marks there must be one; past the last, only a mark of the right size counts.
    clear, long_size = np.flatnonzero(present), np.median(sizes[sites[inside & present[sites]]])
    likely = ((sites >= clear[0]) & (sites <= clear[-1])) | (np.abs(np.log(sizes[sites] / long_size + 1e-3)) < 0.5)
    shown = (inside & likely) | (on_an_edge & (numbers >= -1) & (numbers <= len(sizes)))
    return min(int(shown.sum()), MOST_RQZ)
