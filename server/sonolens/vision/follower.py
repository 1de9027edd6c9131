"""Observe a stream: track the screen on every frame, and run the networks only as the picture calls for."""

from dataclasses import dataclass, replace

import numpy as np

from sonolens.vision.change import ChangeWatch
from sonolens.vision.frame import Frame
from sonolens.vision.geometry import Array, area, corner_distance, diagonal, overlap
from sonolens.vision.judge import joint_logit
from sonolens.vision.looks import Look
from sonolens.vision.native import pixel_evidence
from sonolens.vision.observer import Miss, Observation, Observer, Screen, photographed_screen
from sonolens.vision.plane import GRID, Maps
from sonolens.vision.ruler import RulerWatch
from sonolens.vision.survey import survey_of
from sonolens.vision.tracker import TO_VIEW, Tracker, flat_view

LOOK_EVERY_S = 1.0  # when nothing surprises the change watch
# Soon after a surprise, and once all is calm. Two readings turn the label, so it follows within half a second.
READ_EVERY_S = (0.12, 0.39)
SEARCH_RULER_EVERY_S = (0.45, 8.0)  # while none is known
CHECK_RULER_EVERY_S = 0.19
SEARCH_EVERY_S = 0.5  # with no screen in view, frames in between get one wide look
SLOWING = 1.6
MOST_FRAMES_PER_S = 120  # bounds each wait in frames too, should a client's clock stand still
LOST_LOGIT = -1.5  # a screen that is being followed is given up less readily than it was accepted
ASTRAY = 0.02  # of the diagonal, between the tracker and the network
SAME_ASPECT = 0.03
RESIZE_RATIO = 1.5  # the camera must come this much nearer, or go this much further, before the image's size follows
REKEY_MATCHED, REKEY_AREA_RATIO = 0.7, 1.3


@dataclass
class Cadence:
    period_s: float
    _last_s: float = -np.inf
    _frames: int = 0

    def due(self, time_s: float) -> bool:
        self._frames += 1
        return abs(time_s - self._last_s) >= self.period_s or self._frames > self.period_s * MOST_FRAMES_PER_S

    def overdue(self, time_s: float) -> bool:
        return abs(time_s - self._last_s) >= self.period_s + 0.08

    def done(self, time_s: float, slowing_to_s: float | None = None) -> None:
        self._last_s, self._frames = time_s, 0
        if slowing_to_s:
            self.period_s = min(SLOWING * self.period_s, slowing_to_s)


class Follower:
    def __init__(self, observer: Observer) -> None:
        self._observer = observer
        self._last: Observation | None = None
        self._last_seen: Observation | None = None  # outlives a miss, so that the size does too
        self._tracker: Tracker | None = None
        self._watch = ChangeWatch()
        self._ruler, self._search_ruler = RulerWatch(), Cadence(SEARCH_RULER_EVERY_S[0])
        self._check_ruler = Cadence(CHECK_RULER_EVERY_S)
        self._manual = False
        self._unsurveyed: Maps | None = None
        self._looks_astray = 0
        self._look, self._read, self._search = Cadence(LOOK_EVERY_S), Cadence(READ_EVERY_S[0]), Cadence(SEARCH_EVERY_S)

    def observe(
        self, frame: Frame, time_s: float, corners_px: Array | None = None, native: bool = False
    ) -> Observation | Miss:
        carried = self._carry(frame, corners_px)
        observed = carried and self._refresh(carried, time_s, native)
        if observed is None:
            found = self._acquire(frame, time_s, corners_px, native)
            if isinstance(found, Miss):
                self._last = None
                return found
            observed = found
        self._last = self._last_seen = observed
        return observed

    def _carry(self, frame: Frame, manual_px: Array | None) -> Observation | None:
        """The last observation, moved to this frame."""
        last = self._last
        if last is None or last.frame.size != frame.size or self._manual != (manual_px is not None):
            return None
        if last.screen.native and not frame.whole:
            return None
        corners_px = last.screen.corners_px
        if manual_px is not None:
            if corner_distance(manual_px, corners_px) > ASTRAY * diagonal(corners_px):
                return None
            corners_px = manual_px
        elif self._tracker:
            followed_px = self._tracker.follow(frame)
            if followed_px is None:
                return None
            corners_px = followed_px
        return replace(last, frame=frame, screen=replace(last.screen, corners_px=corners_px))

    def _refresh(self, seen: Observation, time_s: float, native: bool) -> Observation | None:
        """Bring one part of the observation up to date, so that no frame pays for all. None if the screen is gone."""
        frame, corners_px, tracker, scan_area = seen.frame, seen.screen.corners_px, self._tracker, seen.survey.scan_area
        surprised = self._watch.surprised_by(*(tracker.view if tracker else (flat_view(frame, corners_px), TO_VIEW)))
        if surprised:
            self._read.period_s, self._search_ruler.period_s = READ_EVERY_S[0], SEARCH_RULER_EVERY_S[0]
        look_due, read_due = self._look.due(time_s), self._read.due(time_s)
        search_due = self._search_ruler.due(time_s)
        check_due = self._check_ruler.due(time_s) and self._ruler.has_a_candidate

        busy = surprised or look_due
        if busy:
            self._look.done(time_s)
            look = self._observer.looker.close(frame, corners_px)
            logit = joint_logit(look.presence_logit, corners_px, seen.survey, seen.reading)
            if self._manual:
                seen = replace(seen, screen=replace(seen.screen, recognised=self._observer.looker.accepts(logit)))
            elif not native and (logit < LOST_LOGIT or self._is_astray(seen, look)):
                return None
            self._unsurveyed = Maps.of(look, corners_px)
        # After a surprise the old scan area may hold a name, so the new one cannot wait a frame.
        if self._unsurveyed and (surprised or not busy):
            seen, busy, self._unsurveyed = self._resurveyed(seen, self._unsurveyed), True, None
        if read_due and (surprised or not busy or self._read.overdue(time_s)):
            self._read.done(time_s, READ_EVERY_S[1])
            seen = replace(seen, reading=self._observer.reader.read(frame, corners_px, seen.survey, seen.reading))
        if check_due or (search_due and (surprised or not busy)) or seen.survey.scan_area is not scan_area:
            self._search_ruler.done(time_s, SEARCH_RULER_EVERY_S[1])
            self._check_ruler.done(time_s)
            self._ruler.read(frame, corners_px, seen.screen.aspect, seen.survey.scan_area, seen.reading)
            seen = replace(seen, ruler=self._ruler.ruler)
        return seen

    def _is_astray(self, seen: Observation, look: Look) -> bool:
        """Whether the network has twice running put the corners elsewhere, or screenshots have become photos."""
        if seen.screen.native:
            pixels = pixel_evidence(seen.frame)
            return not (pixels.digital or pixels.clean)
        corners_px = seen.screen.corners_px
        # With a corner hidden, the tracker knows better than the network where it is.
        all_visible = seen.survey.covered is None and overlap(corners_px, seen.frame.bounds) > 0.99
        astray = corner_distance(look.corners_px, corners_px) > ASTRAY * diagonal(corners_px)
        self._looks_astray = self._looks_astray + 1 if all_visible and (astray or seen.screen.doubtful) else 0
        return self._looks_astray >= 2

    def _resurveyed(self, seen: Observation, maps: Maps) -> Observation:
        frame, screen, tracker = seen.frame, seen.screen, self._tracker
        seen = replace(seen, survey=survey_of(frame, screen.corners_px, maps, screen.native, seen.survey))
        if screen.native:
            return seen
        now = photographed_screen(frame, screen.corners_px, screen.confidence, 0.0, screen.doubtful)
        seen = replace(
            seen, screen=_sized_like(replace(now, aspect=screen.aspect, recognised=screen.recognised), screen)
        )
        if tracker:
            growth = area(screen.corners_px) / tracker.key_area_px
            aged = tracker.matched_share < REKEY_MATCHED and seen.survey.covered is None
            if aged or not 1 / REKEY_AREA_RATIO < growth < REKEY_AREA_RATIO:
                self._tracker = _tracker_for(seen)
        return seen

    def _acquire(self, frame: Frame, time_s: float, corners_px: Array | None, native: bool) -> Observation | Miss:
        thorough = self._search.due(time_s) or self._last is not None
        if thorough:
            self._search.done(time_s)
        near_px = (
            self._last.screen.corners_px if self._last and not (self._manual or self._last.screen.native) else None
        )
        found = self._observer.observe(frame, corners_px, native, thorough, near_px)
        if isinstance(found, Miss):
            return found
        if self._last_seen and not found.screen.native:
            found = replace(found, screen=_sized_like(found.screen, self._last_seen.screen))
            held, now = self._last_seen.survey.scan_area, found.survey.scan_area
            if held and now and not held.differs_from(now):
                found = replace(found, survey=replace(found.survey, scan_area=held))
        self._manual, self._unsurveyed, self._looks_astray = corners_px is not None, None, 0
        self._tracker = None if self._manual or found.screen.native else _tracker_for(found)
        self._watch = ChangeWatch()
        self._watch.surprised_by(flat_view(frame, found.screen.corners_px), TO_VIEW)
        self._look.done(time_s)
        self._read.done(time_s)
        self._ruler = RulerWatch(found.ruler)
        self._search_ruler.period_s = SEARCH_RULER_EVERY_S[0]
        self._search_ruler.done(time_s)
        return found


def _sized_like(screen: Screen, earlier: Screen) -> Screen:
    """Keep the earlier proportions and width, unless this is plainly another display or another distance."""
    if earlier.native or abs(np.log(screen.aspect / earlier.aspect)) > SAME_ASPECT:
        return screen
    held = 1 / RESIZE_RATIO < screen.seen_width_px / earlier.seen_width_px < RESIZE_RATIO
    return replace(screen, aspect=earlier.aspect, seen_width_px=(earlier if held else screen).seen_width_px)


def _tracker_for(seen: Observation) -> Tracker:
    survey, unsteady = seen.survey, np.zeros(GRID[::-1], np.uint8)
    for cells in (survey.scan_area and survey.scan_area.cells, survey.covered):
        if cells is not None:
            unsteady |= cells
    return Tracker(seen.frame, seen.screen.corners_px, unsteady)
