"""The paper's data set and loss, for its UNet."""

from typing import Any

import cv2
import numpy as np
from torch import Tensor
from torch.nn import functional

from sonolens.vision.geometry import Array, size_of
from sonolens_training.data import small_picture
from sonolens_training.loop import Batch, weighted_mean
from sonolens_training.networks.paper import PaperOutputs
from sonolens_training.synthesis import paper
from sonolens_training.synthesis.draw import Rng, pick
from sonolens_training.synthesis.library import Library

FULL_SET = 47_582


def paper_sample(library: Library, seed: int, number: int, side_px: int) -> tuple[Array, Array | None]:
    """Sample `number` of a fixed set, and its corners.

    Each four are one screen on two backgrounds, then those backgrounds bare, so half have a screen. The
    library's split keeps room categories and patients apart.
    """
    group, within = divmod(number, 4)
    size = (side_px, side_px)
    background_rng, screen_rng = (
        np.random.default_rng([seed, group, within // 2]),
        np.random.default_rng([seed, group, 2]),
    )
    background = library.room(background_rng, size, 0.9)
    if within % 2:
        return background, None
    screen = small_picture(pick(screen_rng, library.scans).path)
    shown = paper.reflect(screen, library.room(screen_rng, size_of(screen)), screen_rng.random())
    corners_px = paper.random_quad(background_rng, size)
    return paper.insert(background, shown, corners_px), corners_px


class PaperTask:
    kind = "paper"

    def __init__(self, library: Library, seed: int, samples: int = FULL_SET, input_px: int = 256) -> None:
        self.arguments: dict[str, Any] = {}
        self.settings: dict[str, Any] = {"input_px": input_px, "samples": samples}
        self._library, self._seed, self._samples, self._input_px = library, seed, samples, input_px

    def draw(self, rng: Rng, count: int) -> list[dict[str, Any]]:
        side_px = self._input_px
        return [
            {
                "input": cv2.resize(image, (side_px, side_px), interpolation=cv2.INTER_AREA).transpose(2, 0, 1),
                "corners": np.zeros((4, 2)) if corners_px is None else (corners_px + 0.5) / side_px - 1,
                "present": int(corners_px is not None),
            }
            for number in rng.integers(self._samples, size=count)
            for image, corners_px in [paper_sample(self._library, self._seed, int(number), 2 * side_px)]
        ]

    def losses(self, outputs: PaperOutputs, batch: Batch) -> dict[str, Tensor]:
        corner_sigma, presence_sigma = outputs.sigmas[0]
        corner = weighted_mean((outputs.corners - batch["corners"]).norm(dim=2).mean(1), batch["present"])
        return {
            "corner": corner / corner_sigma**2,
            "presence": functional.cross_entropy(outputs.presence, batch["present"]) / presence_sigma**2,
            "sigmas": outputs.sigmas.log1p().sum(),
        }
