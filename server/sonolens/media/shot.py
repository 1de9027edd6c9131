"""One decoded picture."""

from dataclasses import dataclass

from sonolens.vision.geometry import Array


@dataclass(frozen=True, eq=False)
class Shot:
    image: Array  # upright RGB
    time_s: float | None = None  # None for a still
    native: bool = False  # known to come from the scanner itself
