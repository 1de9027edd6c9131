"""One pass of the screen network over part of a frame."""

from dataclasses import dataclass

import numpy as np

from sonolens.vision.frame import Frame
from sonolens.vision.geometry import (
    Array,
    area,
    box_to_image,
    corner_sines,
    diagonal,
    homography,
    project,
    resizing,
    side_lengths,
    size_of,
)
from sonolens.vision.layout import UNSEEN_GREY, close_look_quad
from sonolens.vision.model import Model

LEAST_CORNER_SINE = 0.4  # a rectangle seen so askew shows nothing legible
LEAST_AREA_PX = 200


def sigmoid(logit: float) -> float:
    return float(0.5 + 0.5 * np.tanh(logit / 2))


def could_be_a_display(quad: Array) -> bool:
    sides = side_lengths(quad)
    return bool(
        corner_sines(quad).min() > LEAST_CORNER_SINE and area(quad) > LEAST_AREA_PX and sides.max() < 6 * sides.min()
    )


@dataclass(frozen=True)
class Look:
    corners_px: Array  # in the frame, from the input's own top-left
    errors: Array  # expected for each corner, as shares of the diagonal
    presence_logit: float
    turn_logits: Array
    picture: Array  # what the network saw
    to_maps: Array  # from the frame to the three maps below
    veil: Array  # RGB in 0..1
    scan: Array  # probabilities
    covered: Array  # probabilities


class Looker:
    def __init__(self, model: Model) -> None:
        self._model = model
        self.input_px: int = model.settings["input_px"]
        self._input_size = (self.input_px, self.input_px)
        self._presence_threshold: float = model.settings["presence_threshold"]

    def accepts(self, logit: float) -> bool:
        return sigmoid(logit) >= self._presence_threshold

    def _through(self, frame: Frame, to_input: Array) -> Look:
        picture = frame.warp(to_input, self._input_size, UNSEEN_GREY)
        corners, errors_px, presence, turns, veil, scan, covered = self._model.run(picture)
        return Look(
            corners_px=project(np.linalg.inv(to_input), corners),
            errors=errors_px / max(diagonal(corners), 1),
            presence_logit=float(presence),
            turn_logits=turns,
            picture=picture,
            to_maps=resizing(size_of(picture), size_of(scan)) @ to_input,
            veil=veil,
            scan=scan,
            covered=covered,
        )

    def wide(self, frame: Frame, centre_px: Array, span_px: float) -> Look:
        """Look at a square of the frame, wherever in it a screen may be."""
        return self._through(frame, box_to_image(centre_px - span_px / 2, centre_px + span_px / 2, self._input_size))

    def close(self, frame: Frame, corners_px: Array) -> Look:
        """Look at a guess, rectified."""
        return self._through(frame, homography(corners_px, close_look_quad(self.input_px)))
