"""Find the most prominent ultrasound screen in a frame: a wide look, rectified looks, then the edges."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import cv2
import numpy as np

from sonolens.vision.edges import snap_to_edges
from sonolens.vision.frame import Frame
from sonolens.vision.geometry import Array, area, corner_distance, diagonal, overlap, project
from sonolens.vision.looks import Look, Looker, could_be_a_display

SETTLED = 0.008  # of the diagonal: two looks that agree this well end the search
MOST_LOOKS = 4
HOPELESS_LOGIT = -3.0  # a rectified look this sure of no screen is not repeated
SURE_LOGIT = 3.5
UPRIGHT_BIAS = np.array([1.5, 0, 0, 0])  # most cameras know which way is up
PLAINLY_UPRIGHT = 3.0
DOUBTFUL_ERROR = 0.017  # of the diagonal, expected or between looks
HIDDEN_CORNER_RATIO = 2.5  # of one corner's expected error to the others'
LEAST_BLOB_CELLS = 6
SCREEN_SPAN_IN_SCANS = 3.6  # a wide look this many scan areas across holds the screen around one
TILE_SHARE = 0.58  # of the frame's long side
MOST_OF_A_FRAME = 0.8
CLEARLY_LARGER = 1.1


@dataclass(frozen=True)
class Sighting:
    corners_px: Array  # from the content's top-left
    look: Look  # rectified and upright
    presence_logit: float
    error: float  # of the diagonal: the larger of what the network expects and what its looks disagree by
    hugs_frame: bool  # if so, it may be a room with a monitor in it, taken for a desktop with a window
    clear_sides: int = 0

    @property
    def doubtful(self) -> bool:
        return self.hugs_frame or (self.error > DOUBTFUL_ERROR and self.clear_sides < 4)

    @property
    def quality(self) -> float:
        return min(self.presence_logit, 4.5) - 100 * self.error - 3 * self.hugs_frame


class Finder:
    def __init__(self, looker: Looker) -> None:
        self._looker = looker

    def glance(self, frame: Frame) -> Look:
        return self._looker.wide(frame, frame.bounds.mean(0), np.ptp(frame.bounds, axis=0).max())

    def search(self, frame: Frame, glance: Look, thorough: bool = True) -> Sighting | None:
        """The best candidate, however unlikely."""
        seen: list[Sighting] = []
        self._try(frame, glance, seen, thorough)
        for centre_px, span_px in _scan_blobs(glance):
            if not any(self.is_sure(each) and _holds(each.corners_px, centre_px) for each in seen):
                self._try(frame, self._looker.wide(frame, centre_px, span_px), seen, thorough)
        for centre_px, span_px in _tiles(frame) if thorough else ():
            if not any(map(self.is_sure, seen)):
                self._try(frame, self._looker.wide(frame, centre_px, span_px), seen, False)
        return self._most_prominent(frame, seen) if seen else None

    def refine(self, frame: Frame, guess_px: Array) -> Sighting | None:
        """Look at a guess, rectified, until the answer stops moving."""
        logits: list[float] = []
        turned = False
        for count in range(1, MOST_LOOKS + 2):
            if not could_be_a_display(guess_px):
                return None
            look = self._looker.close(frame, guess_px)
            moved = corner_distance(look.corners_px, guess_px) / diagonal(guess_px)
            guess_px, logits = look.corners_px, [*logits[-1:], look.presence_logit]
            turns = int((look.turn_logits + UPRIGHT_BIAS).argmax())
            if turns and not turned and count <= MOST_LOOKS and look.presence_logit > HOPELESS_LOGIT:
                guess_px, logits, turned = np.roll(guess_px, -turns, 0), [], True
            elif (
                moved < SETTLED
                or count >= MOST_LOOKS + turned
                or (max(logits) < HOPELESS_LOGIT and (count > 1 or moved < 0.05))
            ):
                break
        if not could_be_a_display(guess_px):
            return None
        error = max(moved, float(look.errors.mean()))
        return Sighting(guess_px, look, float(np.mean(logits)), error, _hugs(guess_px, frame.bounds))

    def finished(self, frame: Frame, sighting: Sighting, glance: Look | None = None) -> Sighting:
        """Upright, and on the display's edges."""
        sighting = self._upright(frame, sighting, glance)
        error = float(sighting.look.errors.mean())
        snapped = (snap_to_edges(frame, guess_px, error) for guess_px in _guesses(sighting))
        corners_px, clear_sides = max(snapped, key=lambda each: each[1])
        if not could_be_a_display(corners_px):
            return sighting
        return replace(sighting, corners_px=corners_px, clear_sides=clear_sides)

    def _upright(self, frame: Frame, sighting: Sighting, glance: Look | None) -> Sighting:
        """Unless the camera and the network plainly agree on which way is up, look all four ways and vote."""
        sides = np.roll(sighting.corners_px, -1, 0) - sighting.corners_px
        level = np.eye(4)[np.argmax(sides[:, 0] / np.hypot(*sides.T))]  # the side that is on top in the frame
        logits = sighting.look.turn_logits
        if sighting.presence_logit < 0 or (level[0] and logits[0] - logits[1:].max() > PLAINLY_UPRIGHT):
            return sighting
        looks = [
            sighting.look,
            *(self._looker.close(frame, np.roll(sighting.corners_px, -turns, 0)) for turns in (1, 2, 3)),
        ]
        votes = np.mean([np.roll(look.turn_logits, turns) for turns, look in enumerate(looks)], axis=0)
        if glance:  # it saw the room too
            votes += np.roll(glance.turn_logits, level.argmax())
        turns = int((votes + UPRIGHT_BIAS[0] * level).argmax())
        if not could_be_a_display(looks[turns].corners_px):
            return sighting
        return replace(sighting, corners_px=looks[turns].corners_px, look=looks[turns])

    def _try(self, frame: Frame, wide: Look, seen: list[Sighting], even_if_unlikely: bool) -> None:
        if wide.presence_logit < (-4.5 if even_if_unlikely else -2.0):
            return
        if any(self.is_sure(each) and overlap(wide.corners_px, each.corners_px) > 0.8 for each in seen):
            return
        if sighting := self.refine(frame, wide.corners_px):
            seen.append(sighting)

    def is_sure(self, sighting: Sighting) -> bool:
        return sighting.presence_logit > SURE_LOGIT and not sighting.doubtful

    def _most_prominent(self, frame: Frame, seen: list[Sighting]) -> Sighting:
        """The best sighting, unless a separate and larger screen is sure too."""

        def visible_area(sighting: Sighting) -> float:
            return area(sighting.corners_px) * overlap(sighting.corners_px, frame.bounds)

        best = max(seen, key=lambda each: (self._looker.accepts(each.presence_logit), each.quality))
        for other in filter(self.is_sure, seen):
            if overlap(best.corners_px, other.corners_px) < 0.2 and visible_area(other) > CLEARLY_LARGER * visible_area(
                best
            ):
                best = other
        return best


def _guesses(sighting: Sighting) -> Iterator[Array]:
    """A hand over one corner pulls it inwards, so that corner is also tried where the other three would put it."""
    corners_px, errors = sighting.corners_px, sighting.look.errors
    yield corners_px
    worst = int(errors.argmax())
    if errors[worst] > max(DOUBTFUL_ERROR, HIDDEN_CORNER_RATIO * np.median(errors)):
        completed_px = corners_px.copy()
        completed_px[worst] = corners_px[worst - 1] + corners_px[worst - 3] - corners_px[worst - 2]
        yield completed_px


def _hugs(quad: Array, bounds: Array) -> bool:
    """Whether a quad takes most of the frame and reaches its edge."""
    enlarged = quad + 0.04 * (quad - quad.mean(0))
    return overlap(bounds, quad) > MOST_OF_A_FRAME and overlap(enlarged, bounds) < 0.995


def _holds(quad: Array, point: Array) -> bool:
    return cv2.pointPolygonTest(quad.astype(np.float32), point.tolist(), False) > 0


def _scan_blobs(wide: Look) -> Iterator[tuple[Array, float]]:
    """Squares around what looks like tissue. The corners' votes blur two screens into one; this map does not."""
    _, _, boxes, centres = cv2.connectedComponentsWithStats((wide.scan > 0.5).astype(np.uint8))
    to_frame = np.linalg.inv(wide.to_maps)
    for blob in 1 + np.argsort(-boxes[1:, cv2.CC_STAT_AREA])[:3]:
        if boxes[blob, cv2.CC_STAT_AREA] >= LEAST_BLOB_CELLS:
            span_cells = min(SCREEN_SPAN_IN_SCANS * (boxes[blob, cv2.CC_STAT_AREA] ** 0.5 + 1), 0.8 * len(wide.scan))
            yield project(to_frame, centres[blob]), span_cells * to_frame[0, 0]


def _tiles(frame: Frame) -> Iterator[tuple[Array, float]]:
    """Overlapping squares, in which a small screen looks larger."""
    extent_px = np.ptp(frame.bounds, axis=0)
    span_px = TILE_SHARE * extent_px.max()
    xs, ys = ({side / 2} if side < 1.05 * span_px else {span_px / 2, side - span_px / 2} for side in extent_px)
    for y in sorted(ys):
        for x in sorted(xs):
            yield frame.bounds[0] + (x, y), span_px
