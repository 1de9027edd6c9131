"""The multi-task UNet of "Self-Supervised Ultrasound Screen Detection", section 2.3.

The paper gives no size. This is a small one: five levels of 16 to 256 channels, two 3x3 convolutions each.
"""

import itertools
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from sonolens_training.networks.screen import block, cell_centres

CHANNELS = (16, 32, 64, 128, 256)


class PaperOutputs(NamedTuple):
    corners: Tensor  # in -1..1 of the input
    presence: Tensor  # logits of absent and present
    sigmas: Tensor  # the learned uncertainties of the two losses


def _level(channels_in: int, channels_out: int) -> nn.Sequential:
    return nn.Sequential(block(channels_in, channels_out, 3), block(channels_out, channels_out, 3))


class PaperUNet(nn.Module):
    def __init__(self, imagenet: bool = False) -> None:
        super().__init__()
        if imagenet:
            raise ValueError("the paper's UNet has no ImageNet weights; start it from random ones")
        self.down = nn.ModuleList(itertools.starmap(_level, itertools.pairwise((3, *CHANNELS))))
        pairs = list(itertools.pairwise(CHANNELS[::-1]))
        self.enlarge = nn.ModuleList(nn.ConvTranspose2d(wide, narrow, 2, 2) for wide, narrow in pairs)
        self.up = nn.ModuleList(itertools.starmap(_level, pairs))
        self.heatmaps = nn.Conv2d(CHANNELS[0], 4, 1)
        self.classifier = nn.Linear(CHANNELS[-1], 2)
        self.log_sigmas = nn.Parameter(torch.zeros(2))

    def forward(self, image: Tensor) -> PaperOutputs:
        features, skips = image / 127.5 - 1, []
        for depth, level in enumerate(self.down):
            features = level(functional.max_pool2d(features, 2) if depth else features)
            skips.append(features)
        presence = self.classifier(skips.pop().mean((2, 3)))
        for enlarge, level in zip(self.enlarge, self.up, strict=True):
            features = level(torch.cat([enlarge(features), skips.pop()], 1))
        corners = self.heatmaps(features).flatten(2).softmax(2) @ cell_centres(features)  # DSNT
        return PaperOutputs(corners, presence, self.log_sigmas.exp()[None])
