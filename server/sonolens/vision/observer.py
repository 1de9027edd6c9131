"""Work out everything about one frame: whether it is a photo or a screenshot, where the screen is, what it shows."""

from dataclasses import replace

import numpy as np

from sonolens.vision.finder import Finder, Sighting
from sonolens.vision.frame import Frame
from sonolens.vision.geometry import Array, area, resizing
from sonolens.vision.hints import LEAST_SIDE_PX, Hint, blur_px
from sonolens.vision.judge import joint_logit
from sonolens.vision.looks import Look, Looker, sigmoid
from sonolens.vision.native import pixel_evidence
from sonolens.vision.observation import Miss, Observation, Screen, native_screen, photographed_screen
from sonolens.vision.plane import Maps
from sonolens.vision.reader import Reader
from sonolens.vision.ruler import read_ruler
from sonolens.vision.survey import survey_of

LEAST_SIDE_OF_A_FRAME_PX = 32
LEAST_SCREEN_PX = 48  # the square root of its area: any dark picture frame this small could be a scanner
MANUAL_ERROR = 0.003  # of the diagonal
NATIVE_CREDIT = 4.0  # its pixels already speak for a screenshot
BLURRED_FRAME_PX = 2.5  # in a frame 512 px wide


class Observer:
    def __init__(self, looker: Looker, reader: Reader) -> None:
        self.looker, self.reader, self.finder = looker, reader, Finder(looker)

    def observe(self, frame: Frame, corners_px: Array | None = None, native: bool = False) -> Observation | Miss:
        """`corners_px` replace detection; `native` says that the frame is known to come from the scanner itself."""
        if corners_px is not None:
            screen = photographed_screen(frame, corners_px, 1.0, MANUAL_ERROR, doubtful=False)
            seen, logit = self._study(frame, screen, self.looker.close(frame, corners_px))
            return _completed(seen, replace(screen, recognised=self.looker.accepts(logit)))
        if native:
            seen, _ = self._study(frame, native_screen(frame, 1.0), self.looker.close(frame, frame.bounds))
            return _completed(seen, seen.screen)
        return self.search(frame)

    def search(self, frame: Frame, thorough: bool = True) -> Observation | Miss:
        if min(frame.image.shape[:2]) < LEAST_SIDE_OF_A_FRAME_PX:
            return Miss({Hint.NO_SCREEN, Hint.TOO_SMALL})
        glance, pixels = self.finder.glance(frame), pixel_evidence(frame)
        if pixels.is_a_screenshot_at_a_glance(glance, frame):
            return self._as_screenshot(frame) or _miss(frame, None)
        sighting = self.finder.search(frame, glance, thorough and not pixels.neutral)
        sighting = sighting and self.finder.finished(frame, sighting, glance)
        screenshot = self._as_screenshot(frame) if pixels.may_be_a_screenshot(glance, sighting, frame) else None
        return screenshot or (sighting and self._as_photo(frame, sighting)) or _miss(frame, sighting)

    def near(self, frame: Frame, corners_px: Array) -> Observation | None:
        """The screen where a stream last had one, even if another is more prominent."""
        sighting = self.finder.refine(frame, corners_px)
        sure = sighting and self.finder.is_sure(sighting)
        return self._as_photo(frame, self.finder.finished(frame, sighting)) if sighting and sure else None

    def _as_screenshot(self, frame: Frame) -> Observation | None:
        seen, logit = self._study(frame, native_screen(frame, 1.0), self.looker.close(frame, frame.bounds))
        return self._if_convincing(seen, logit + NATIVE_CREDIT)

    def _as_photo(self, frame: Frame, sighting: Sighting) -> Observation | None:
        corners_px, error = sighting.corners_px, 0.0 if sighting.clear_sides == 4 else sighting.error
        if not self.looker.accepts(sighting.presence_logit) or area(corners_px) * frame.scale**2 < LEAST_SCREEN_PX**2:
            return None
        screen = photographed_screen(frame, corners_px, 1.0, error, sighting.doubtful)
        seen, logit = self._study(frame, screen, replace(sighting.look, presence_logit=sighting.presence_logit))
        # Looks at a real screen settle; looks at something that only resembles one wander.
        return self._if_convincing(seen, logit - float(np.clip(100 * sighting.error - 1.2, 0, 2)))

    def _study(self, frame: Frame, screen: Screen, look: Look) -> tuple[Observation, float]:
        """All but the ruler, and the logit that this is an ultrasound screen."""
        survey = survey_of(frame, screen.corners_px, Maps.of(look, screen.corners_px), screen.native)
        reading = self.reader.read(frame, screen.corners_px, survey)
        logit = joint_logit(look.presence_logit, screen.corners_px, survey, reading)
        return Observation(frame, screen, survey, reading, None), logit

    def _if_convincing(self, seen: Observation, logit: float) -> Observation | None:
        return _completed(seen, replace(seen.screen, confidence=sigmoid(logit))) if self.looker.accepts(logit) else None


def _completed(seen: Observation, screen: Screen) -> Observation:
    ruler = read_ruler(seen.frame, screen.corners_px, screen.aspect, seen.survey.scan_area, seen.reading)
    return replace(seen, screen=screen, ruler=ruler)


def _miss(frame: Frame, candidate: Sighting | None) -> Miss:
    hints = {Hint.NO_SCREEN}
    size = (512, max(8, min(1024, round(512 * frame.size[1] / frame.size[0]))))
    if frame.size[0] >= size[0] and blur_px(frame.warp_grey(resizing(frame.size, size), size)) > BLURRED_FRAME_PX:
        hints.add(Hint.BLURRED)
    if candidate and candidate.presence_logit > 0 and area(candidate.corners_px) < (LEAST_SIDE_PX / 3) ** 2:
        hints.add(Hint.TOO_SMALL)
    return Miss(hints, hopeless=candidate is None or candidate.presence_logit < 0)
