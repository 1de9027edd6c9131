"""Work out everything about one frame, once, whatever picture is later made of it."""

from dataclasses import dataclass, replace

import numpy as np

from sonolens.vision.finder import Finder, Sighting
from sonolens.vision.frame import Frame
from sonolens.vision.geometry import Array, area, outline, resizing, side_lengths
from sonolens.vision.hints import LEAST_SIDE_PX, Hint, blur_px, pose_hints
from sonolens.vision.judge import joint_logit
from sonolens.vision.looks import Look, Looker, sigmoid
from sonolens.vision.native import FILLS_FRAME, fills_frame, is_level, pixel_evidence
from sonolens.vision.plane import Maps
from sonolens.vision.proportions import proportions_of
from sonolens.vision.reader import Reader, Reading
from sonolens.vision.ruler import Ruler, read_ruler
from sonolens.vision.survey import Survey, survey_of

LEAST_SIDE_OF_A_FRAME_PX = 32
MOST_SKEW_DEG = 12  # corners further from square than this are not a rectangle's
ORDINARY_ASPECTS = (0.45, 2.4)
LEAST_SCREEN_PX = 48  # the square root of its area: any dark picture frame this small could be a scanner
NATIVE_CREDIT = 4.0  # its pixels already speak for a screenshot
BLURRED_FRAME_PX = 2.5  # in a frame 512 px wide


@dataclass(frozen=True, eq=False)
class Screen:
    corners_px: Array
    confidence: float
    aspect: float
    seen_width_px: float  # the width at which none of the camera's detail is lost
    slant_deg: float = 0.0
    native: bool = False
    doubtful: bool = False
    recognised: bool = True  # corners that the user gave may hold anything


@dataclass(frozen=True, eq=False)
class Observation:
    frame: Frame
    screen: Screen
    survey: Survey
    reading: Reading
    ruler: Ruler | None

    @property
    def hints(self) -> set[Hint]:
        screen, hints = self.screen, set(self.survey.hints)
        if not screen.native:
            hints |= pose_hints(screen.corners_px, self.frame, screen.slant_deg)
        if screen.doubtful:
            hints.add(Hint.UNCERTAIN_CORNERS)
        if self.survey.scan_area is None:
            hints.add(Hint.SCAN_AREA_UNKNOWN)
        return hints


@dataclass(frozen=True)
class Miss:
    hints: set[Hint]
    hopeless: bool = False  # nothing came close, so a picture much like this one has no screen either


def photographed_screen(frame: Frame, corners_px: Array, confidence: float, error: float, doubtful: bool) -> Screen:
    shape = proportions_of(corners_px, frame.size, error)
    top, right, bottom, left = side_lengths(corners_px)
    width_px = max((top + bottom) / 2, (left + right) / 2 * shape.aspect) * frame.scale
    odd = shape.skew_deg > MOST_SKEW_DEG or not ORDINARY_ASPECTS[0] < shape.aspect < ORDINARY_ASPECTS[1]
    return Screen(corners_px, confidence, shape.aspect, width_px, shape.slant_deg, doubtful=doubtful or odd)


def native_screen(frame: Frame, confidence: float) -> Screen:
    width, height = frame.size
    return Screen(outline(frame.size), confidence, width / height, width, native=True)


class Observer:
    def __init__(self, looker: Looker, reader: Reader) -> None:
        self.looker, self.reader, self.finder = looker, reader, Finder(looker)

    def observe(
        self,
        frame: Frame,
        corners_px: Array | None = None,
        native: bool = False,
        thorough: bool = True,
        near_px: Array | None = None,
    ) -> Observation | Miss:
        """`corners_px` replace detection; `native` says that the frame is known to come from the scanner itself.

        A screen at `near_px`, where a stream last had one, is preferred to a more prominent one.
        """
        if corners_px is not None:
            screen = photographed_screen(frame, corners_px, 1.0, 0.003, doubtful=False)
            look = self.looker.close(frame, corners_px)
            survey, reading = self._study(frame, screen, look)
            return self._with_ruler(
                frame,
                replace(
                    screen,
                    recognised=self.looker.accepts(joint_logit(look.presence_logit, corners_px, survey, reading)),
                ),
                survey,
                reading,
            )
        if native:
            screen = native_screen(frame, 1.0)
            return self._with_ruler(
                frame, screen, *self._study(frame, screen, self.looker.close(frame, screen.corners_px))
            )
        if min(frame.image.shape[:2]) < LEAST_SIDE_OF_A_FRAME_PX:
            return Miss({Hint.NO_SCREEN, Hint.TOO_SMALL})

        if near_px is not None and (again := self.finder.refine(frame, near_px)) and self.finder.is_sure(again):
            found = self._as_photo(frame, self.finder.finished(frame, again))
            if found:
                return found

        glance, pixels = self.finder.glance(frame), pixel_evidence(frame)
        within = FILLS_FRAME if pixels.digital else FILLS_FRAME / 2
        if (pixels.digital or pixels.clean) and fills_frame(glance.corners_px, frame.size, within):
            return self._as_screenshot(frame) or self._miss(frame, None)
        sighting = self.finder.search(frame, glance, thorough and not pixels.neutral)
        sighting = sighting and self.finder.finished(frame, sighting, glance)
        if pixels.digital and not self._is_a_monitor(frame, sighting, pixels.neutral):
            found = self._as_screenshot(frame) if pixels.neutral or glance.presence_logit > 0 else None
            if found:
                return found
        return (sighting and self._as_photo(frame, sighting)) or self._miss(frame, sighting)

    def _is_a_monitor(self, frame: Frame, sighting: Sighting | None, neutral: bool) -> bool:
        """Whether a frame with digital-looking pixels has a photographed display in it after all."""
        if sighting is None or sighting.presence_logit < 0 or fills_frame(sighting.corners_px, frame.size):
            return False
        share = area(sighting.corners_px) / area(outline(frame.size))
        return share < 0.3 or (
            not is_level(sighting.corners_px) and (share < 0.6 or not neutral) and sighting.clear_sides >= 2
        )

    def _as_screenshot(self, frame: Frame) -> Observation | None:
        look = self.looker.close(frame, frame.bounds)
        survey, reading = self._study(frame, native_screen(frame, 1.0), look)
        logit = joint_logit(look.presence_logit, frame.bounds, survey, reading) + NATIVE_CREDIT
        if not self.looker.accepts(logit):
            return None
        return self._with_ruler(frame, native_screen(frame, sigmoid(logit)), survey, reading)

    def _as_photo(self, frame: Frame, sighting: Sighting) -> Observation | None:
        corners_px = sighting.corners_px
        if not self.looker.accepts(sighting.presence_logit) or area(corners_px) * frame.scale**2 < LEAST_SCREEN_PX**2:
            return None
        screen = photographed_screen(
            frame, corners_px, 1.0, 0.0 if sighting.clear_sides == 4 else sighting.error, sighting.doubtful
        )
        survey, reading = self._study(frame, screen, sighting.look)
        # Looks at a real screen settle; looks at something that only resembles one wander.
        wandering = np.clip(100 * sighting.error - 1.2, 0, 2)
        logit = joint_logit(sighting.presence_logit, corners_px, survey, reading) - float(wandering)
        if not self.looker.accepts(logit):
            return None
        return self._with_ruler(frame, replace(screen, confidence=sigmoid(logit)), survey, reading)

    def _study(self, frame: Frame, screen: Screen, look: Look) -> tuple[Survey, Reading]:
        survey = survey_of(frame, screen.corners_px, Maps.of(look, screen.corners_px), screen.native)
        return survey, self.reader.read(frame, screen.corners_px, survey)

    def _with_ruler(self, frame: Frame, screen: Screen, survey: Survey, reading: Reading) -> Observation:
        ruler = read_ruler(frame, screen.corners_px, screen.aspect, survey.scan_area, reading)
        return Observation(frame, screen, survey, reading, ruler)

    def _miss(self, frame: Frame, candidate: Sighting | None) -> Miss:
        hints = {Hint.NO_SCREEN}
        size = (512, max(8, min(1024, round(512 * frame.size[1] / frame.size[0]))))
        if frame.size[0] >= size[0] and blur_px(frame.warp_grey(resizing(frame.size, size), size)) > BLURRED_FRAME_PX:
            hints.add(Hint.BLURRED)
        if candidate and candidate.presence_logit > 0 and area(candidate.corners_px) < (LEAST_SIDE_PX / 3) ** 2:
            hints.add(Hint.TOO_SMALL)
        return Miss(hints, hopeless=candidate is None or candidate.presence_logit < 0)
