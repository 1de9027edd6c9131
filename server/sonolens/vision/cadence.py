"""How often a stream repeats a piece of work: soon after a change, and less and less while all is calm."""

import math

SLOWING = 1.6
MOST_FRAMES_PER_S = 120  # bounds each wait in frames too, should a client's clock stand still
GRACE_S = 0.08  # how long work may wait for a frame that has nothing else to do


class Cadence:
    def __init__(self, quickest_s: float, slowest_s: float | None = None, done_s: float = -math.inf) -> None:
        self._quickest_s, self._slowest_s = quickest_s, slowest_s or quickest_s
        self._period_s, self._done_s, self._frames = quickest_s, done_s, 0

    def due(self, time_s: float) -> bool:
        """Ask once for each frame."""
        self._frames += 1
        return abs(time_s - self._done_s) >= self._period_s or self._frames > self._period_s * MOST_FRAMES_PER_S

    def overdue(self, time_s: float) -> bool:
        return abs(time_s - self._done_s) >= self._period_s + GRACE_S

    def done(self, time_s: float) -> None:
        self._done_s, self._frames = time_s, 0
        self._period_s = min(SLOWING * self._period_s, self._slowest_s)

    def hurry(self) -> None:
        self._period_s = self._quickest_s
