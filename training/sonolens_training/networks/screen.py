"""The screen network: corners, presence, orientation, veil, scan area and what covers the display."""

from typing import NamedTuple

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional

BACKBONE = "mobilenetv4_conv_small.e2400_r224_in1k"
VOTE_REACH = 0.1  # input half-widths to one unit of a cell's offset
TYPICAL_LOG_ERROR = -3.0
VEIL_PER_UNIT = 0.25


class ScreenOutputs(NamedTuple):
    """Positions are in -1..1 of the input, and may lie outside it."""

    corners: Tensor
    log_error: Tensor  # expected, for each corner
    presence: Tensor  # logit
    turns: Tensor  # logits of the content's quarter turns, clockwise
    veil: Tensor  # RGB in 0..1
    scan: Tensor  # logits
    covered: Tensor  # logits
    log_heat: Tensor  # for each corner, how much each cell's vote counts
    votes: Tensor


def block(channels_in: int, channels_out: int, kernel: int = 1, groups: int = 1) -> nn.Sequential:
    convolution = nn.Conv2d(channels_in, channels_out, kernel, padding=kernel // 2, groups=groups, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(channels_out), nn.ReLU(inplace=True))


def separable(channels_in: int, channels_out: int, kernel: int = 5) -> nn.Sequential:
    return nn.Sequential(block(channels_in, channels_in, kernel, groups=channels_in), block(channels_in, channels_out))


def cell_centres(like: Tensor) -> Tensor:
    """The x and y of each cell of a feature map, in -1..1, as (cells, 2)."""
    rows, columns = like.shape[2:]
    ys = (torch.arange(rows, device=like.device) * 2 + 1) / rows - 1
    xs = (torch.arange(columns, device=like.device) * 2 + 1) / columns - 1
    return torch.stack(torch.meshgrid(xs, ys, indexing="xy"), 2).flatten(0, 1)


class ScreenNet(nn.Module):
    """Takes RGB in 0..255, with sides that are multiples of 32."""

    def __init__(self, imagenet: bool = False) -> None:
        super().__init__()
        backbone = timm.create_model(BACKBONE, pretrained=imagenet)
        self.stem = nn.Sequential(backbone.get_submodule("conv_stem"), backbone.get_submodule("bn1"))
        self.stages = nn.ModuleList(backbone.get_submodule(f"blocks.{index}") for index in range(4))
        self.context = nn.Sequential(nn.Linear(256, 128), nn.ReLU(inplace=True))
        self.labels = nn.Linear(128, 5)
        self.up32, self.up16 = separable(128, 96), separable(96, 64)
        self.up8 = nn.Sequential(separable(64, 64), separable(64, 64, 3))
        self.votes = nn.Conv2d(64, 16, 1)
        self.maps = nn.Conv2d(64, 16, 1)
        self.cover = nn.Sequential(nn.Conv2d(192, 32, 1), nn.ReLU(inplace=True), nn.Conv2d(32, 4, 3, padding=1))

    def early_layers(self) -> list[nn.Module]:
        """The costliest layers to train, and those that fine-tuning changes least."""
        return [self.stem, self.stages[0]]

    def forward(self, image: Tensor) -> ScreenOutputs:
        stride8 = self.stages[1](self.stages[0](self.stem(image / 58 - 2)))
        stride16 = self.stages[2](stride8)
        stride32 = self.stages[3](stride16)
        context = self.context(torch.cat([stride32.mean((2, 3)), stride32.amax((2, 3))], 1))
        coarse = functional.interpolate(self.up32(stride32 + context[..., None, None]), scale_factor=2.0)
        middle = functional.interpolate(self.up16(coarse + stride16), scale_factor=2.0)
        fine = self.up8(middle + stride8)

        # Each cell votes for where each corner is, so a corner may be hidden or out of frame.
        weight, right, down, log_error = self.votes(fine).flatten(2).chunk(4, 1)
        log_heat = weight.log_softmax(2)
        votes = cell_centres(fine) + VOTE_REACH * torch.stack([right, down], 3)
        labels, maps = self.labels(context), functional.pixel_shuffle(self.maps(fine), 2)
        return ScreenOutputs(
            corners=(log_heat.exp()[..., None] * votes).sum(2),
            log_error=(log_heat.exp().detach() * log_error).sum(2) + TYPICAL_LOG_ERROR,
            presence=labels[:, 0],
            turns=labels[:, 1:],
            veil=maps[:, :3] * VEIL_PER_UNIT,
            scan=maps[:, 3],
            covered=functional.pixel_shuffle(self.cover(torch.cat([stride8, middle, fine], 1)), 2)[:, 0] - 3,
            log_heat=log_heat,
            votes=votes,
        )
