from dataclasses import dataclass


@dataclass
class Ruler:
    rqz: int
    confidence: float
    height_mm: float
    range_mm: float


def read_ruler():
    return None
