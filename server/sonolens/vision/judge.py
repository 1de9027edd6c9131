"""Decide whether a rectified look shows an ultrasound screen."""

import numpy as np

from sonolens.vision.geometry import Array, area
from sonolens.vision.looks import Look, sigmoid
from sonolens.vision.model import Model
from sonolens.vision.reader import Reading
from sonolens.vision.survey import Survey

BEYOND_DOUBT_LOGIT = 4.4
LEGIBLE_SIDE_PX = 200  # the square root of the display's area
VETO_FROM, MOST_VETO = -2.5, 5.0


class Judge:
    """Two networks that were trained on different scenes are seldom fooled by the same television."""

    def __init__(self, threshold: float, second_opinion: Model) -> None:
        self._threshold, self._second_opinion = threshold, second_opinion

    def accepts(self, logit: float) -> bool:
        return sigmoid(logit) >= self._threshold

    def logit(self, look: Look, corners_px: Array, survey: Survey, reading: Reading) -> float:
        logit = look.presence_logit
        if logit < BEYOND_DOUBT_LOGIT:
            logit = (logit + float(self._second_opinion.run(look.picture)[2])) / 2
        # The reader sees the tissue larger, so it may veto an X-ray in a scanner-like interface.
        if survey.scan_area and survey.covered is None and area(corners_px) > LEGIBLE_SIDE_PX**2:
            logit += float(np.clip(2 * (reading.ultrasound_logit - VETO_FROM), -MOST_VETO, 0))
        return logit
