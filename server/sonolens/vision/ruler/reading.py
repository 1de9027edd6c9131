"""From a display in a frame to its ruler's scale and RQZ."""

from dataclasses import dataclass

import numpy as np

from sonolens.vision.frame import Frame
from sonolens.vision.geometry import Array, box_to_image, project, side_lengths
from sonolens.vision.plane import to_plane
from sonolens.vision.reader import MIDDLE, Reading
from sonolens.vision.ruler.lattice import Lattice, find_lattices
from sonolens.vision.ruler.marks import Ridges
from sonolens.vision.ruler.rqz import count_rqz
from sonolens.vision.ruler.units import choose_unit
from sonolens.vision.scan_area import ScanArea

LEAST_HEIGHT_PX = 200  # of the display in the frame: below it the marks merge
HEIGHTS_PX = (440, 820)  # the display is read at its own height, within these
MARGIN = 0.012  # read past the corners, whose error would lose the outermost marks
LARGEST_STEP = 1.8  # a mark may be one pixel high
LEAST_COVER = 0.45  # of the scan area's height
DEPTH_SPREADS = {"known": 0.13, "other": 0.3}  # of the tissue's estimate, in a view that the reader knows or not
TRACE_TOP, TRACE_ASPECT = 1 / 3, 1.8
LEAST_CONFIDENCE = 0.9


@dataclass(frozen=True, eq=False)
class Ruler:
    rqz: int
    height_mm: float  # of the whole display
    range_mm: float  # from its first mark to its last
    ends: Array  # its first and last marks, on the plane
    evidence: float  # that the marks are a ruler, as a logit
    unit_probability: float

    @property
    def confidence(self) -> float:
        return float(self.unit_probability / (1 + np.exp(-self.evidence)))


def _evidence(lattice: Lattice, cover: float) -> float:
    """Many clear marks that span the scan make a ruler. A column of text is short, and speckle is not even."""
    misses_px = (lattice.marks.points_px - lattice.sites_px)[lattice.present] @ lattice.step_px / lattice.step_length_px
    needed = 1.9 if lattice.upright else 4.5
    return float(
        min(2.2 * (lattice.score - needed), 7)
        - 14 * max(0.7 - cover, 0)
        - 6 * max(misses_px.std() - 0.5, 0)
        - 8 * max(0.7 - lattice.present.mean(), 0)
    )


def _is_a_trace(scan_area: ScanArea, aspect: float) -> bool:
    """M-mode and spectral Doppler lie wide and low, under a small scan. Their axes are not that scan's scale."""
    part = scan_area.main_part
    return bool(part[:, 1].min() > TRACE_TOP and np.ptp(part[:, 0]) * aspect > TRACE_ASPECT * scan_area.height)


def best_ruler(
    frame: Frame,
    corners_px: Array,
    aspect: float,
    scan_area: ScanArea | None,
    reading: Reading,
    columns: tuple[float, float] = (0, 1),
) -> Ruler | None:
    """The likeliest ruler between `columns`, however unlikely."""
    seen_height_px = float(side_lengths(corners_px)[1::2].mean()) * frame.scale
    if seen_height_px < LEAST_HEIGHT_PX or (scan_area and _is_a_trace(scan_area, aspect)):
        return None
    height_px = round(np.clip(seen_height_px, *HEIGHTS_PX))
    whole_px = np.array([round(height_px * aspect), height_px])
    low_px, high_px = (
        np.rint(whole_px * edge) for edge in ((columns[0] - MARGIN, -MARGIN), (columns[1] + MARGIN, 1 + MARGIN))
    )
    size = int(high_px[0] - low_px[0]), int(high_px[1] - low_px[1])
    from_plane = box_to_image(low_px / whole_px, high_px / whole_px, size)
    picture = frame.warp_grey(from_plane @ to_plane(corners_px), size, LARGEST_STEP, beyond=(0, 0, 0))

    scan_rows_px = project(from_plane, scan_area.main_part if scan_area else MIDDLE)[:, 1]
    scan_top_px, scan_foot_px = scan_rows_px.min(), scan_rows_px.max()
    display_px = (-0.5 - low_px[1], height_px - 0.5 - low_px[1])
    spread = DEPTH_SPREADS["other" if reading.label in (None, "other") else "known"]
    rulers = []
    for lattice in find_lattices(Ridges(picture)):
        top_px, foot_px = lattice.sites_px[[0, -1], 1]
        reach_px = lattice.step_length_px * len(lattice.sites_px)
        shared_px = min(foot_px, scan_foot_px) - max(top_px, scan_top_px)
        cover = min(reach_px / (scan_foot_px - scan_top_px), 1) if shared_px > 0.3 * (foot_px - top_px) else 0
        if cover < LEAST_COVER:
            continue
        unit_mm, probability = choose_unit(lattice, scan_foot_px - scan_top_px, reading.depth_cm, spread)
        rulers.append(
            Ruler(
                rqz=count_rqz(lattice, unit_mm, (scan_top_px, scan_foot_px), display_px),
                height_mm=unit_mm * height_px / lattice.step_length_px,
                range_mm=unit_mm * (len(lattice.sites_px) - 1),
                ends=project(np.linalg.inv(from_plane), lattice.sites_px[[0, -1]]),
                evidence=_evidence(lattice, cover),
                unit_probability=probability,
            )
        )
    return next((ruler for ruler in rulers if ruler.evidence > 2), rulers[0] if rulers else None)


def read_ruler(
    frame: Frame, corners_px: Array, aspect: float, scan_area: ScanArea | None, reading: Reading
) -> Ruler | None:
    """None unless both the marks and their unit are clear: a wrong scale is worse than none."""
    ruler = best_ruler(frame, corners_px, aspect, scan_area, reading)
    return ruler if ruler and ruler.confidence >= LEAST_CONFIDENCE else None
