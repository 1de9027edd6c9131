"""Count a ruler's 5 cm marks. One of them places all the others, which may be lost in tissue or against the bezel."""

import numpy as np

from sonolens.vision.geometry import Array
from sonolens.vision.reader import MOST_RQZ
from sonolens.vision.ruler.lattice import Lattice
from sonolens.vision.ruler.units import stands_out

Rows = tuple[float, float]  # top and foot
MARK_MM = 50
EDGE_PX = 5  # a mark this near the display's edge is lost against the bezel
AT_THE_SCANS_TOP = 0.04  # of the display's height
SAME_SIZE = 0.5  # of the logarithm


def _one_long_mark(lattice: Lattice, unit_mm: float) -> int | None:
    """The number of a site that holds a 5 cm mark, if the ruler draws such."""
    sizes, per_cm = lattice.marks.sizes, max(1, round(10 / unit_mm))
    first = (stands_out(sizes, lattice.present, per_cm) if per_cm > 1 else 0) or 0
    for known in lattice.trusted if unit_mm <= 10 else ():
        phase = stands_out(sizes[first::per_cm], known[first::per_cm], 5)
        if phase is not None:
            return first + phase * per_cm
    return None


def _multiples_in_range(lattice: Lattice, unit_mm: float, scan_px: Rows, display_px: Rows) -> int:
    rows_px = lattice.sites_px[lattice.clear_stretch, 1]
    range_mm, near_px = (len(rows_px) - 1) * unit_mm, AT_THE_SCANS_TOP * (display_px[1] - display_px[0])
    starts_at_zero = abs(rows_px[0] - scan_px[0]) < near_px < scan_px[0] - display_px[0]
    return int(range_mm // MARK_MM) + 1 if starts_at_zero or range_mm >= MARK_MM else 0


def count_rqz(lattice: Lattice, unit_mm: float, scan_px: Rows, display_px: Rows) -> int:
    """How many 5 cm marks it shows; where it draws none, how many multiples of 5 cm its range holds."""
    known = _one_long_mark(lattice, unit_mm)
    if known is None:
        return min(_multiples_in_range(lattice, unit_mm, scan_px, display_px), MOST_RQZ)
    marks, count, per_mark = lattice.marks, len(lattice.present), max(1, round(MARK_MM / unit_mm))
    numbers = known + per_mark * np.arange(-MOST_RQZ, MOST_RQZ + 2)
    sites = numbers.clip(0, count - 1)
    rows_px, on_lattice = lattice.sites_px[sites, 1] + (numbers - sites) * lattice.step_px[1], numbers == sites

    def within(top_px: float, foot_px: float) -> Array:
        return np.asarray((rows_px > top_px) & (rows_px < foot_px))

    clear, between = (on_lattice & known[sites] for known in lattice.trusted)
    long_size = np.median(marks.sizes[sites[clear if clear.any() else between]])
    as_long = on_lattice & (np.abs(np.log(marks.sizes[sites] / long_size + 1e-3)) < SAME_SIZE)
    half_step_px, (possible_top_px, possible_foot_px) = lattice.step_px[1] / 2, lattice.possible_rows_px
    beyond = ~on_lattice & within(possible_top_px + half_step_px, possible_foot_px - half_step_px)
    in_tissue = (between | beyond) & within(*scan_px)
    on_an_edge = (np.abs(numbers - sites) <= 1) & ~within(display_px[0] + EDGE_PX, display_px[1] - EDGE_PX)
    shown = (clear | as_long | in_tissue | on_an_edge) & within(display_px[0] - 1, display_px[1])
    return min(int(shown.sum()), MOST_RQZ)
