"""Hold on to one screen of a stream: track it on every frame, and run the networks only as the picture calls for."""

from dataclasses import replace

import numpy as np

from sonolens.vision.cadence import Cadence
from sonolens.vision.change import ChangeWatch, Familiar, thumbnail_of
from sonolens.vision.frame import Frame
from sonolens.vision.geometry import Array, corner_distance, diagonal, overlap
from sonolens.vision.judge import joint_logit
from sonolens.vision.looks import Look
from sonolens.vision.native import pixel_evidence
from sonolens.vision.observation import Observation, Screen, photographed_screen
from sonolens.vision.observer import Observer
from sonolens.vision.plane import Maps
from sonolens.vision.ruler import RulerWatch
from sonolens.vision.survey import survey_of
from sonolens.vision.tracker import Tracker

# Soon after a change, and once all is calm.
LOOK_EVERY_S = (0.6, 2.4)
READ_EVERY_S = (0.12, 0.3)  # two readings turn the label, so it follows within half a second
READ_FAMILIAR_EVERY_S = 1.5
FAMILIAR_PICTURES = 8  # enough for the phases of a heartbeat
UNSETTLED_SCORE = 0.15  # a view's score that moves this much in one reading is still on its way
LOST_LOGIT = -1.5  # a screen that is being followed is given up less readily than it was accepted
ASTRAY = 0.02  # of the diagonal, between the tracker and the network
SAME_ASPECT = 0.03
RESIZE_RATIO = 1.5  # the camera must come this much nearer, or go this much further, before the image's size follows


def sized_like(screen: Screen, earlier: Screen) -> Screen:
    """Keep the earlier proportions and width, unless this is plainly another display or another distance."""
    if earlier.native or abs(np.log(screen.aspect / earlier.aspect)) > SAME_ASPECT:
        return screen
    held = 1 / RESIZE_RATIO < screen.seen_width_px / earlier.seen_width_px < RESIZE_RATIO
    return replace(screen, aspect=earlier.aspect, seen_width_px=(earlier if held else screen).seen_width_px)


class Hold:
    def __init__(self, observer: Observer, seen: Observation, time_s: float, manual: bool) -> None:
        self._observer, self._seen, self._manual = observer, seen, manual
        corners_px = seen.screen.corners_px
        self._tracker = None if manual or seen.screen.native else Tracker(seen.frame, corners_px, seen.survey)
        self._watch, self._familiar = ChangeWatch(thumbnail_of(seen.frame, corners_px)), Familiar(FAMILIAR_PICTURES)
        self._looking, self._reading = Cadence(*LOOK_EVERY_S, time_s), Cadence(*READ_EVERY_S, time_s)
        self._rereading = Cadence(READ_FAMILIAR_EVERY_S, done_s=time_s)
        self._ruler = RulerWatch(seen.ruler, time_s)
        self._unsurveyed: Maps | None = None
        self._looks_astray = 0

    @property
    def tracked_px(self) -> Array | None:
        """Where a photographed screen last was."""
        return self._seen.screen.corners_px if self._tracker else None

    def observe(self, frame: Frame, time_s: float, manual_px: Array | None, native: bool) -> Observation | None:
        """None if the screen is gone. The slow steps take turns, so that no frame pays for all."""
        corners_px, last = self._corners_in(frame, manual_px), self._seen
        if corners_px is None:
            return None
        self._seen = replace(last, frame=frame, screen=replace(last.screen, corners_px=corners_px))
        thumbnail = thumbnail_of(frame, corners_px)
        surprised = self._watch.surprised_by(thumbnail)
        if surprised:
            self._reading.hurry()
            self._ruler.expect_a_change()

        busy = self._looking.due(time_s) or surprised
        if busy and not self._look(time_s, native):
            return None
        # After a surprise the old scan area may hold a name, so the new one cannot wait a frame.
        if self._unsurveyed and (surprised or not busy):
            self._survey(self._unsurveyed)
            busy = True
        if self._reading.due(time_s) and (not busy or self._reading.overdue(time_s)):
            busy |= self._read(time_s, thumbnail)
        seen = self._seen
        if seen.survey.scan_area is not last.survey.scan_area:
            self._ruler.expect_a_change()
        ruler = self._ruler.follow(frame, corners_px, seen.screen.aspect, seen.survey, seen.reading, time_s, busy)
        self._seen = seen if ruler is seen.ruler else replace(seen, ruler=ruler)
        return self._seen

    def _corners_in(self, frame: Frame, manual_px: Array | None) -> Array | None:
        screen = self._seen.screen
        if frame.size != self._seen.frame.size or self._manual != (manual_px is not None):
            return None
        if manual_px is not None:
            moved = corner_distance(manual_px, screen.corners_px) > ASTRAY * diagonal(screen.corners_px)
            return None if moved else manual_px
        if self._tracker:
            return self._tracker.follow(frame)
        return screen.corners_px if frame.whole else None  # a screenshot is never a window

    def _look(self, time_s: float, native: bool) -> bool:
        """Whether the screen network still finds the screen where it is held."""
        seen, looker = self._seen, self._observer.looker
        self._looking.done(time_s)
        look = looker.close(seen.frame, seen.screen.corners_px)
        self._unsurveyed = Maps.of(look, seen.screen.corners_px)
        logit = joint_logit(look.presence_logit, seen.screen.corners_px, seen.survey, seen.reading)
        if self._manual:
            self._seen = replace(seen, screen=replace(seen.screen, recognised=looker.accepts(logit)))
        return self._manual or native or not (logit < LOST_LOGIT or self._is_astray(look))

    def _is_astray(self, look: Look) -> bool:
        """Whether the network has twice running put the corners elsewhere, or screenshots have become photos."""
        seen, corners_px = self._seen, self._seen.screen.corners_px
        if seen.screen.native:
            pixels = pixel_evidence(seen.frame)
            return not (pixels.digital or pixels.clean)
        # With a corner hidden, the tracker knows better than the network where it is.
        all_visible = seen.survey.covered is None and overlap(corners_px, seen.frame.bounds) > 0.99
        astray = corner_distance(look.corners_px, corners_px) > ASTRAY * diagonal(corners_px)
        self._looks_astray = self._looks_astray + 1 if all_visible and (astray or seen.screen.doubtful) else 0
        return self._looks_astray >= 2

    def _survey(self, maps: Maps) -> None:
        frame, screen, earlier = self._seen.frame, self._seen.screen, self._seen.survey
        survey = survey_of(frame, screen.corners_px, maps, screen.native, earlier)
        if self._looks_astray or not survey.is_like(earlier):
            self._looking.hurry()
        if not screen.native:
            now = photographed_screen(frame, screen.corners_px, screen.confidence, 0.0, screen.doubtful)
            screen = sized_like(replace(now, aspect=screen.aspect, recognised=screen.recognised), screen)
        if self._tracker and self._tracker.is_outdated(survey):
            self._tracker = Tracker(frame, screen.corners_px, survey)
        self._seen, self._unsurveyed = replace(self._seen, screen=screen, survey=survey), None

    def _read(self, time_s: float, thumbnail: Array) -> bool:
        """Read the view, unless the tissue looks as it did at a recent reading. Returns whether it was read."""
        seen, earlier, scan_area = self._seen, self._seen.reading, self._seen.survey.scan_area
        self._reading.done(time_s)
        if not self._rereading.due(time_s) and scan_area and self._familiar.holds(thumbnail, scan_area.cells):
            return False
        self._rereading.done(time_s)
        reading = self._observer.reader.read(seen.frame, seen.screen.corners_px, seen.survey, earlier)
        moved = max(abs(score - earlier.scores[view]) for view, score in reading.scores.items())
        if moved > UNSETTLED_SCORE or reading.label != earlier.label:
            self._familiar.clear()
            self._reading.hurry()
        else:
            self._familiar.add(thumbnail)
        self._seen = replace(seen, reading=reading)
        return True
