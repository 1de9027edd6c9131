"""Observe a stream: search for a screen, then hold it for as long as it lasts."""

from dataclasses import replace

from sonolens.vision.cadence import Cadence
from sonolens.vision.change import Familiar, thumbnail_of
from sonolens.vision.frame import Frame
from sonolens.vision.geometry import Array
from sonolens.vision.hold import Hold, sized_like
from sonolens.vision.observation import Miss, Observation
from sonolens.vision.observer import Observer

SEARCH_EVERY_S = (0.4, 1.0)  # thoroughly; a frame in between gets one wide look
GLANCE_EVERY_S = 0.09  # while frames look alike: they may still be coming into focus


class Follower:
    def __init__(self, observer: Observer) -> None:
        self._observer = observer
        self._hold: Hold | None = None
        self._last_seen: Observation | None = None  # outlives a miss, so that the size does too
        self._last_miss = Miss(set())
        self._searching, self._glancing = Cadence(*SEARCH_EVERY_S), Cadence(GLANCE_EVERY_S)
        self._without_a_screen = Familiar(1)

    def observe(
        self, frame: Frame, time_s: float, corners_px: Array | None = None, native: bool = False
    ) -> Observation | Miss:
        seen = self._hold.observe(frame, time_s, corners_px, native) if self._hold else None
        if seen is None:
            found = self._search(frame, time_s, corners_px, native)
            if isinstance(found, Miss):
                self._hold, self._last_miss = None, found
                return found
            seen = self._continuing(found)
            self._hold = Hold(self._observer, seen, time_s, manual=corners_px is not None)
            self._searching.hurry()
        self._last_seen = seen
        return seen

    def _search(self, frame: Frame, time_s: float, corners_px: Array | None, native: bool) -> Observation | Miss:
        if corners_px is not None or native:
            return self._observer.observe(frame, corners_px, native)
        last_px = self._hold.tracked_px if self._hold else None
        thorough, thumbnail = self._searching.due(time_s) or self._hold is not None, thumbnail_of(frame, frame.bounds)
        if thorough:
            self._searching.done(time_s)
        elif self._last_miss.hopeless and not self._glancing.due(time_s) and self._without_a_screen.holds(thumbnail):
            return self._last_miss
        self._glancing.done(time_s)
        self._without_a_screen.add(thumbnail)
        again = None if last_px is None else self._observer.near(frame, last_px)
        return again or self._observer.search(frame, thorough)

    def _continuing(self, found: Observation) -> Observation:
        """With the size and the scan area from before the screen was lost, where they still fit."""
        if self._last_seen is None or found.screen.native:
            return found
        held, survey = self._last_seen.survey.scan_area, found.survey
        if held and survey.scan_area and not held.differs_from(survey.scan_area):
            survey = replace(survey, scan_area=held)
        return replace(found, screen=sized_like(found.screen, self._last_seen.screen), survey=survey)
