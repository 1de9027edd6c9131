"""Each network as the server calls it: one input, named outputs, probabilities where they are wanted."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn


class ScreenGraph(nn.Module):
    """Takes the bytes of an RGB image as they lie in memory, and answers in its pixels."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, image: Tensor) -> tuple[Tensor, ...]:
        seen = self.network(image.permute(0, 3, 1, 2).float())
        half_px = image.shape[1] / 2
        return (
            (seen.corners + 1) * half_px - 0.5,
            seen.log_error.exp() * half_px,
            seen.presence,
            seen.turns,
            seen.veil.permute(0, 2, 3, 1),
            seen.scan.sigmoid(),
            seen.covered.sigmoid(),
        )


class PlainGraph(nn.Module):
    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, image: Tensor) -> tuple[Tensor, ...]:
        return tuple(self.network(image))


@dataclass(frozen=True)
class Graph:
    module: nn.Module
    outputs: list[str]
    samples: list[Tensor]  # the first is traced; all are compared
    free_axes: dict[int, object] | None = None


def _picture(height: int, width: int, channels: int) -> Tensor:
    """Smooth shapes in 0..1, which excite a network more as a photo does than noise would."""
    return nn.functional.interpolate(torch.rand(1, channels, 12, 12), (height, width), mode="bilinear")


def graph_of(kind: str, network: nn.Module, input_px: int) -> Graph:
    torch.manual_seed(0)
    if kind == "screen":
        side = 32 * torch.export.Dim("cells", min=4, max=32)
        sides_px = (input_px, input_px - 64, input_px + 128)
        samples = [(_picture(px, px, 3) * 255).byte().permute(0, 2, 3, 1).contiguous() for px in sides_px]
        outputs = ["corners_px", "error_px", "presence_logit", "turn_logits", "veil", "scan", "covered"]
        return Graph(ScreenGraph(network), outputs, samples, {1: side, 2: side})
    if kind == "reader":
        samples = [_picture(input_px, input_px, 1) * 4 - 2 for _ in range(3)]
        return Graph(PlainGraph(network), ["view_logits", "rqz_logits", "log_depth_cm", "ultrasound_logit"], samples)
    raise ValueError(f"a {kind} network cannot be exported")
