"""How likely it is that a rectified look shows an ultrasound screen."""

import numpy as np

from sonolens.vision.geometry import Array, area
from sonolens.vision.reader import Reading
from sonolens.vision.survey import Survey

LEGIBLE_SIDE_PX = 200  # the square root of the display's area
VETO_FROM, MOST_VETO = -3.5, 5.0


def joint_logit(presence_logit: float, corners_px: Array, survey: Survey, reading: Reading) -> float:
    """The reader sees the tissue larger, so where it sees it well it may veto an X-ray in a scanner-like interface."""
    if survey.scan_area is None or survey.covered is not None or area(corners_px) < LEGIBLE_SIDE_PX**2:
        return presence_logit
    return presence_logit + float(np.clip(2 * (reading.ultrasound_logit - VETO_FROM), -MOST_VETO, 0))
