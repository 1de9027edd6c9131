"""Find evenly spaced marks on a straight line, upright or along a sector's edge."""

from dataclasses import dataclass

import numpy as np

from sonolens.vision.geometry import Array
from sonolens.vision.ruler.marks import Marks, Ridges

LEAST_STEP_PX = 7
MOST_LEAN = 1.4  # across over down: the edge of a 110 degree sector
ACROSS_TOLERANCE_PX, ALONG_TOLERANCE_PX = 3.0, 1.6
LEAST_MARKS_FOR_A_BEND, MOST_BEND = 6, 8e-5  # a tenth more spacing at the foot than at the top
SEEDS = 8
CONVINCING_SCORE = 5.0
FAINTEST_SHARE = 0.1  # of the other marks' contrast: anything fainter is their JPEG ringing
LEAST_CLARITY = 0.3


@dataclass(frozen=True)
class Lattice:
    step_px: Array  # from one site to the next, downwards
    sites_px: Array  # from the first mark to the last
    marks: Marks  # what lies at each site
    present: Array
    score: float
    possible_rows_px: tuple[float, float]  # it may go on unseen between these, where the next site is plainly empty

    @property
    def step_length_px(self) -> float:
        return float(np.hypot(*self.step_px))

    @property
    def clear_stretch(self) -> slice:
        """From the first clear mark to the last."""
        return slice(int(self.present.argmax()), len(self.present) - int(self.present[::-1].argmax()))

    @property
    def trusted(self) -> tuple[Array, Array]:
        """The sites to take sizes from: the clear ones; failing that also those between, beside numerals or tissue."""
        between = np.zeros_like(self.present)
        between[self.clear_stretch] = True
        return self.present, between & ~self.marks.plainly_empty

    @property
    def upright(self) -> bool:
        return bool(abs(self.step_px[0]) < 0.06 * self.step_px[1])


def _seeds(marks: Marks, height_px: int) -> list[tuple[Array, Array]]:
    """Pairs of marks whose spacing carries on to further marks, best first."""
    points, clarity = marks.points_px.astype(np.float32), marks.clarity
    steps = points[None] - points[:, None]
    across, down = np.abs(steps[..., 0]), steps[..., 1]
    upright = across < ACROSS_TOLERANCE_PX + 0.02 * down
    slanted = (across < MOST_LEAN * down) & (across > 0.3 * down) & (down < 0.15 * height_px)
    firsts, seconds = np.nonzero((down >= LEAST_STEP_PX) & (down < 0.42 * height_px) & (upright | slanted))
    steps = steps[firsts, seconds]
    steps[upright[firsts, seconds], 0] = 0  # long and short marks often differ in their centres
    cells = np.rint(points / 2).astype(int)
    lookup = np.zeros(cells.max(0) + 5, np.float32)
    for offset in ((x, y) for x in (-1, 0, 1) for y in (-1, 0, 1)):
        np.maximum.at(lookup, tuple((cells + offset + 2).clip(0).T), clarity)
    beyond = points[firsts, None] + steps[:, None] * np.array([-2, -1, 2, 3], np.float32)[:, None]
    xs, ys = np.clip(np.rint(beyond / 2).astype(int) + 2, 0, np.array(lookup.shape) - 1).transpose(2, 0, 1)
    support = lookup[xs, ys] @ [0.7, 1, 1, 0.7]
    scores = (support + clarity[firsts] + clarity[seconds]) * (support > 0.3) * np.where(steps[:, 0] == 0, 1, 0.8)

    chosen: list[tuple[Array, Array]] = []
    for _ in range(SEEDS):
        if not len(scores) or scores[best := scores.argmax()] < 1.5:
            break
        origin, step = points[firsts[best]].astype(float), steps[best].astype(float)
        chosen.append((origin, step))
        away = (points[firsts] - origin) @ np.array([step[1], -step[0]]) / np.hypot(*step)
        scores[(np.abs(away) < 5) & (np.abs(steps - step).max(1) < 2.5)] = 0
    return chosen


def _grown(marks: Marks, origin: Array, step: Array) -> Array:
    """Refit a seed to the marks that lie on it, further out each time.

    Returns the origin, step and bend of site n = origin + n * step + n² * bend. Corners that are a
    little off leave some perspective, which bends the spacing.
    """
    terms, upright = np.array([origin, step, (0, 0)]), step[0] == 0
    for reach in (2, 4, 7, 12, 200):
        length = np.hypot(*terms[1])
        axes = np.array([terms[1], (terms[1, 1], -terms[1, 0])]).T / length
        numbers = np.rint((marks.points_px - terms[0]) @ axes[:, 0] / length)
        powers = np.vander(numbers, 3, increasing=True)
        along, across = np.abs((marks.points_px - powers @ terms) @ axes).T
        slack_px = ALONG_TOLERANCE_PX + 0.2 * np.minimum(np.abs(numbers), 8)
        on = (np.abs(numbers) <= reach) & (along < np.minimum(slack_px, length / 4)) & (across < slack_px + 2)
        distinct = len(set(numbers[on]))
        if distinct < 2 or (reach > 4 and distinct < 3):
            break
        used = 3 if distinct >= LEAST_MARKS_FOR_A_BEND else 2
        weighted = powers[on, :used].T * marks.clarity[on] ** 2
        terms[:used] = np.linalg.solve(weighted @ powers[on, :used], weighted @ marks.points_px[on])
        terms[2] = np.clip(terms[2] @ axes[:, 0], -MOST_BEND * length**2, MOST_BEND * length**2) * axes[:, 0]
        if upright and distinct < 4:
            terms[1, 0] = 0
    return terms


def lattice_along(ridges: Ridges, terms: Array) -> Lattice | None:
    """The best unbroken stretch of a lattice. A mark counts for it, and a site that is plainly empty against it."""
    origin, step, _ = terms
    if step[1] < LEAST_STEP_PX * 0.7:
        return None
    numbers = np.arange(-origin[1] // step[1] - 3, (ridges.size[1] - origin[1]) // step[1] + 4)
    sites = np.vander(numbers, 3, increasing=True) @ terms
    sites = sites[((sites > -1) & (sites < ridges.size)).all(1)]
    if len(sites) < 3:
        return None
    marks = ridges.measure(sites)
    misses_px = np.abs((marks.points_px - sites) @ step) / np.hypot(*step)
    present = (marks.clarity > LEAST_CLARITY) & (misses_px < ALONG_TOLERANCE_PX)
    hidden = (marks.clutter > 25) | (marks.contrasts > 25)  # tissue, a numeral or a focus mark may lie on it
    gains = np.where(present, marks.clarity * (1 - 0.25 * misses_px), np.where(hidden, -0.15, -0.8))
    totals = np.concatenate([[0], np.cumsum(gains)])
    end = int((totals - np.minimum.accumulate(totals)).argmax())
    start = int(totals[: end + 1].argmin())
    if present[start:end].sum() < 3:
        return None
    score, mean_step = float(gains[start:end].sum()), (sites[end - 1] - sites[start]) / (end - 1 - start)
    # The ruler goes on under a logo or a numeral, as long as something bright lies on each site.
    inked = (marks.contrasts > 0.6 * np.median(marks.contrasts[start:end])) & (misses_px < 2 * ALONG_TOLERANCE_PX)
    while start > 0 and inked[start - 1]:
        start -= 1
    while end < len(sites) and inked[end]:
        end += 1
    empty = np.flatnonzero(marks.plainly_empty)
    possible_rows_px = (
        sites[empty[empty < start], 1].max(initial=-np.inf),
        sites[empty[empty >= end], 1].min(initial=np.inf),
    )
    return Lattice(mean_step, sites[start:end], marks[start:end], present[start:end], score, possible_rows_px)


def _finest(ridges: Ridges, lattice: Lattice) -> Lattice:
    """Fainter marks may lie between those that were found."""
    for parts in (5, 2):
        step = lattice.step_px / parts
        if np.hypot(*step) < LEAST_STEP_PX:
            continue
        between = (lattice.sites_px[:-1, None] + np.arange(1, parts)[:, None] * step).reshape(-1, 2)
        found = ridges.measure(between)
        clear = (found.contrasts > 1.5 * found.clutter + 4).reshape(-1, parts - 1)
        if clear.mean(0).min() < 0.5:
            continue
        least = max(
            2 * np.median(ridges.measure(between + step / 2).contrasts) + 3,
            FAINTEST_SHARE * np.median(lattice.marks.contrasts),
        )
        if np.median(found.contrasts) > least:
            starts = np.vstack([lattice.sites_px[0] - lattice.step_px, lattice.sites_px])
            sites = (starts[:, None] + np.arange(parts)[:, None] * step).reshape(-1, 2)[1:]
            marks = ridges.measure(sites)
            present = (marks.contrasts > 1.5 * marks.clutter + 4) & (sites[:, 1] > -1) & (sites[:, 1] < ridges.size[1])
            present[parts - 1 :: parts] = lattice.present
            kept = slice(present.argmax(), len(present) - present[::-1].argmax())
            score = lattice.score + 0.6 * clear.sum()
            finer = Lattice(step, sites[kept], marks[kept], present[kept], score, lattice.possible_rows_px)
            return _finest(ridges, finer)
    return lattice


def _is_part_of(coarse: Lattice, fine: Lattice) -> bool:
    """Whether `coarse` is only every few marks of a better lattice, which would give it a wrong scale."""
    across = np.array([fine.step_px[1], -fine.step_px[0]]) / fine.step_length_px
    in_line = np.abs((coarse.sites_px - fine.sites_px[0]) @ across).mean() < 2 * ACROSS_TOLERANCE_PX
    return bool(in_line) and coarse.step_length_px > 1.5 * fine.step_length_px and fine.score > coarse.score


def find_lattices(ridges: Ridges) -> list[Lattice]:
    """Best first."""
    marks = ridges.clearest_marks()
    seeds = _seeds(marks, ridges.size[1]) if len(marks.points_px) >= 3 else []
    lattices: list[Lattice] = []
    for origin, step in seeds:
        explained = any(
            each.score > CONVINCING_SCORE and np.abs(each.sites_px - origin).sum(1).min() < 6 for each in lattices
        )
        if not explained and (lattice := lattice_along(ridges, _grown(marks, origin, step))):
            lattices.append(_finest(ridges, lattice) if lattice.score > 1.5 else lattice)
    distinct = [each for each in lattices if not any(_is_part_of(each, other) for other in lattices)]
    return sorted(distinct, key=lambda each: -each.score)
