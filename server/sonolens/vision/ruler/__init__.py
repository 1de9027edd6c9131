"""Read a depth ruler of any make: find small marks, then an evenly spaced row of them, then its unit."""

from sonolens.vision.ruler.reading import Ruler, RulerWatch, read_ruler

__all__ = ["Ruler", "RulerWatch", "read_ruler"]
