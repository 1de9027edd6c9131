"""Move a quad's sides onto the display's own edges, to a fraction of a pixel, where they can be seen."""

import functools

import cv2
import numpy as np

from sonolens.vision.frame import Frame
from sonolens.vision.geometry import Array, box_to_image, diagonal

SEGMENTS = 16  # each side is judged in this many pieces, so that a hand or a highlight spoils only some
SAMPLES_PER_SEGMENT = 16
REACH_STEPS = 14  # samples to either side of the guess
REACH = 0.016  # of the diagonal
TRUSTED_REACH = 0.005  # of the diagonal: a nearer edge is preferred on this scale
CLEAR_STEP_LEVELS = 0.9  # grey levels per sample at which an edge counts half
SMALL_DIAGONAL_PX = 300  # on a display this small, blur and halos move an edge as far as the network errs
BUTTON_REACH_STEPS, LEAST_GAPS = 6, 3
LEAST_SUPPORT = 0.42  # of a side's length

SHARPENING = np.array([[-1.0, 3, -1]])  # blur lets an edge just inside the display pull on its own
ALONG = (np.arange(SEGMENTS) + 0.5) / SEGMENTS
ENDS = np.stack([1 - ALONG, ALONG], 1)
OFFSETS = np.arange(-REACH_STEPS, REACH_STEPS + 1)


@functools.cache
def _candidate_lines() -> tuple[Array, Array]:
    """Each line's offsets at both ends, and the cell that it crosses in each segment."""
    steps = OFFSETS[2:-2]
    ends = np.stack(np.meshgrid(steps, steps), 2).reshape(-1, 2)
    return ends, np.rint(ends @ ENDS.T).astype(int) + REACH_STEPS + np.arange(SEGMENTS) * len(OFFSETS)


def _strip(frame: Frame, start: Array, along: Array, across: Array) -> Array:
    """The picture along a side: a row for each sample of it, and a column for each step inwards."""
    size = (len(OFFSETS) + 2, SEGMENTS * SAMPLES_PER_SEGMENT)
    to_frame = np.array([[*across, 0], [*along, 0], [*start, 1]]).T
    to_strip = box_to_image(np.array([-size[0] / 2, 0]), np.array([size[0] / 2, 1]), size) @ np.linalg.inv(to_frame)
    # Steps along the side may be long; only those across it must not skip pixels.
    return frame.warp(to_strip, size, largest_step=(2 * np.hypot(*along) / size[1]) ** 0.5 * 1.5).astype(np.float32)


def _slopes(profiles: Array) -> Array:
    """How fast the colour changes across the side, for each row and offset."""
    return np.asarray(np.sqrt(np.square(profiles[:, 2:] - profiles[:, :-2]).mean(2)) / 2)


def _edge_offsets(segments: Array, trusted_steps: float) -> Array | None:
    """The offsets of the display's edge at both ends of a side, in steps, or None if none is clear."""
    slopes = _slopes(segments)
    # A ridge of the slope counts, however faint: the display's edge is often fainter than its buttons.
    nearby = cv2.dilate(slopes, np.ones((1, 3), np.uint8))
    texture = 0.4 * np.quantile(slopes, 0.3, axis=1, keepdims=True)
    evidence = (slopes / (nearby + 1e-3)) ** 2 * slopes**2 / (slopes**2 + (CLEAR_STEP_LEVELS + texture) ** 2)
    ends, cells = _candidate_lines()
    support = evidence.take(cells).mean(1)
    best = np.argmax(support / (1 + 0.2 * np.square(ends / trusted_steps).mean(1)))
    if support[best] < LEAST_SUPPORT:
        return None

    line: Array = ends[best].astype(float)
    keen = _slopes(cv2.filter2D(segments, -1, SHARPENING, borderType=cv2.BORDER_REPLICATE)) ** 3
    for tolerance in (1.0, 0.5, 0.3):
        distance = OFFSETS - (ENDS @ line)[:, None]
        ridge = keen * np.exp(-0.5 * (distance / 1.5) ** 2) + 1e-9
        shifts = (ridge * distance).sum(1) / ridge.sum(1)
        weights = (evidence * (np.abs(distance) < 1.5)).max(1) ** 2 / (1 + (shifts / tolerance) ** 2) ** 2
        weighted = ENDS.T * weights
        line = line + 1.15 * np.linalg.solve(weighted @ ENDS + 0.02 * np.eye(2), weighted @ shifts)
    return line


def _beyond_buttons(strip: Array, line: Array) -> float:
    """How many steps further out the display ends, if `line` is only the edge of a row of buttons.

    A display's edge has no gaps. In those between the buttons, the fainter true edge shows alone.
    """
    rows, columns = np.indices((len(strip), 2 * BUTTON_REACH_STEPS + 3), np.float32)
    columns += np.linspace(line[0], line[1], len(strip), dtype=np.float32)[:, None] + REACH_STEPS - BUTTON_REACH_STEPS
    centred = cv2.remap(strip, columns, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    inside = centred[:, BUTTON_REACH_STEPS + 2 : BUTTON_REACH_STEPS + 5].mean((1, 2))
    dips = np.minimum(inside[:-4], inside[4:]) - inside[2:-2]
    step = float(np.median(inside - centred[:, BUTTON_REACH_STEPS - 1].mean(1)))
    gaps = 2 + np.flatnonzero(dips > max(0.55 * dips.max(), 0.4 * step, 6))
    if np.count_nonzero(np.diff(gaps) > 4) < LEAST_GAPS - 1:
        return 0.0
    slopes = np.sqrt(np.square(_slopes(centred[gaps])).mean(0))[: BUTTON_REACH_STEPS + 1]
    peak = int(slopes[1:-1].argmax()) + 1
    before, at, after = slopes[peak - 1 : peak + 2]
    if at < max(before, after, 1.6 * slopes.min()) + 0.1 or at > max(step, 12) / 2 + 4:
        return 0.0
    return float(BUTTON_REACH_STEPS - peak - (before - after) / (2 * (before - 2 * at + after)))


def snap_to_edges(frame: Frame, corners_px: Array, expected_error: float = 0.0) -> tuple[Array, int]:
    """The corners after snapping, and how many sides were seen clearly. `expected_error` is of the diagonal."""
    diagonal_px = diagonal(corners_px)
    step_px = max(0.6, REACH * diagonal_px / REACH_STEPS)
    trusted_steps = max(TRUSTED_REACH, expected_error) * diagonal_px / step_px
    trust = 1 / (1 + (SMALL_DIAGONAL_PX / (diagonal_px * frame.scale)) ** 4)
    lines, clear_sides = [], 0
    for start, end in zip(corners_px, np.roll(corners_px, -1, 0), strict=True):
        along = end - start
        across = np.array([-along[1], along[0]]) / np.hypot(*along) * step_px
        strip = _strip(frame, start, along, across)
        segments = cv2.resize(strip, (strip.shape[1], SEGMENTS), interpolation=cv2.INTER_AREA)
        offsets = _edge_offsets(segments, trusted_steps)
        if offsets is not None:
            offsets -= _beyond_buttons(strip, offsets)
        clear_sides += offsets is not None
        ends = np.stack([start, end]) + (0 if offsets is None else trust * np.outer(offsets, across))
        lines.append(np.cross(*np.c_[ends, np.ones(2)]))
    crossings = np.cross(np.roll(lines, 1, 0), lines)
    return crossings[:, :2] / crossings[:, 2:], clear_sides
