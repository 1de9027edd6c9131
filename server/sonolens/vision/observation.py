"""What is known about one frame, whatever picture is later made of it."""

from dataclasses import dataclass

from sonolens.vision.frame import Frame
from sonolens.vision.geometry import Array, outline, side_lengths
from sonolens.vision.hints import Hint, pose_hints
from sonolens.vision.proportions import proportions_of
from sonolens.vision.reader import Reading
from sonolens.vision.ruler import Ruler
from sonolens.vision.survey import Survey

MOST_SKEW_DEG = 12  # corners further from square than this are not a rectangle's
ORDINARY_ASPECTS = (0.45, 2.4)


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
    def size_mm(self) -> tuple[float, float] | None:
        """The display's width and height in the patient. Wrong corners stretch it unevenly, so in doubt it has none."""
        if self.ruler is None or self.screen.doubtful:
            return None
        return self.ruler.height_mm * self.screen.aspect, self.ruler.height_mm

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
