"""Training the screen network on synthetic looks."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from sonolens_training.loop import Batch, weighted_mean
from sonolens_training.networks.screen import ScreenOutputs, cell_centres
from sonolens_training.synthesis.draw import Rng, pick
from sonolens_training.synthesis.library import Library
from sonolens_training.synthesis.looks import Looks

INPUT_PX = 256
TRAINING_SIDES_PX = [256, 256, 192]  # the smaller trains twice as fast
PRESENCE_THRESHOLD = 0.95  # the search tries many places in a room, so each must convince
HEAT_SPREAD = 0.07  # of the input's half-width


class ScreenTask:
    kind = "screen"

    def __init__(self, library: Library, seed: int) -> None:
        self.arguments: dict[str, Any] = {}
        self.settings: dict[str, Any] = {"input_px": INPUT_PX, "presence_threshold": PRESENCE_THRESHOLD}
        self._looks = Looks(library, seed)

    def draw(self, rng: Rng, count: int) -> list[dict[str, Any]]:
        side_px = pick(rng, TRAINING_SIDES_PX)
        return [
            {
                "input": example.image.transpose(2, 0, 1),
                "corners": (example.corners_px + 0.5) / side_px * 2 - 1,
                "corner_weight": example.corner_weight,
                "ultrasound": float(example.ultrasound),
                "turns": example.quarter_turns,
                "veil": example.veil.transpose(2, 0, 1) / 255,
                "scan": (np.zeros_like(example.display_mask) if example.scan_mask is None else example.scan_mask) / 255,
                "scan_known": float(example.scan_mask is not None),
                "display": example.display_mask / 255,
                "covered": example.covered_mask / 255,
            }
            for example in (self._looks.example(rng, side_px) for _ in range(count))
        ]

    def losses(self, outputs: ScreenOutputs, batch: Batch) -> dict[str, Tensor]:
        corners, weight, ultrasound = batch["corners"], batch["corner_weight"], batch["ultrasound"]
        diagonal = (corners[:, 0] - corners[:, 2]).norm(dim=1, keepdim=True).clamp(min=0.5)
        error = (outputs.corners - corners).norm(dim=2)
        cells = cell_centres(outputs.veil[..., ::2, ::2])
        squared = (cells - corners.clamp(-0.97, 0.97)[:, :, None]).square().sum(3)
        heat = (-squared / (2 * HEAT_SPREAD**2)).softmax(2)
        vote_error = (heat * (outputs.votes - corners[:, :, None]).norm(dim=3)).sum(2)
        heat_error = functional.kl_div(outputs.log_heat, heat, reduction="none").sum(2)
        display = batch["display"] * ultrasound[:, None, None]
        scan_weight = (batch["scan_known"] * ultrasound)[:, None, None].expand_as(display)

        def cross_entropy(logits: Tensor, truth: Tensor) -> Tensor:
            return functional.binary_cross_entropy_with_logits(logits, truth, reduction="none")

        return {
            # The logarithm values halving a small error as much as halving a large one.
            "corner": weighted_mean((error / diagonal / 0.004).log1p().mean(1), weight),
            "vote": 6 * weighted_mean((vote_error / diagonal).mean(1), weight),
            "heat": 0.6 * weighted_mean(heat_error.mean(1), weight),
            "error": 0.1 * weighted_mean((outputs.log_error - torch.log(error.detach() + 1e-3)).abs().mean(1), weight),
            "presence": 2 * cross_entropy(outputs.presence, ultrasound * 0.99 + 0.005).mean(),
            "turns": 0.5
            * weighted_mean(functional.cross_entropy(outputs.turns, batch["turns"], reduction="none"), ultrasound),
            "veil": 12 * weighted_mean((outputs.veil - batch["veil"]).abs().mean(1), display * (1 - batch["covered"])),
            "scan": 3 * weighted_mean(cross_entropy(outputs.scan, batch["scan"]), scan_weight),
            "covered": 4 * weighted_mean(cross_entropy(outputs.covered, batch["covered"]), display),
        }
