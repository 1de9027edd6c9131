"""Read a depth ruler of any make: find small marks, then an evenly spaced row of them, then its unit."""

from sonolens.vision.ruler.reading import Ruler, read_ruler
from sonolens.vision.ruler.watch import RulerWatch

__all__ = ["Ruler", "RulerWatch", "read_ruler"]
