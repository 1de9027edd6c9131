"""The reader: view, RQZ and depth from the scan area, and whether it is ultrasound at all."""

from typing import NamedTuple

import timm
from torch import Tensor, nn

from sonolens_training.networks.screen import BACKBONE

RQZ_LEVELS = 5
TYPICAL_LOG_DEPTH_CM = 2.2


class ReaderOutputs(NamedTuple):
    view: Tensor  # logits
    rqz: Tensor  # logits
    log_depth_cm: Tensor
    ultrasound: Tensor  # logit


class ReaderNet(nn.Module):
    """Takes `sonolens.vision.layout.reader_input`."""

    def __init__(self, labels: list[str], backbone: str = BACKBONE, imagenet: bool = False) -> None:
        super().__init__()
        self._widths = [len(labels), RQZ_LEVELS, 1, 1]
        self.backbone = timm.create_model(
            backbone, pretrained=imagenet, in_chans=1, num_classes=sum(self._widths), drop_rate=0.2
        )

    def early_layers(self) -> list[nn.Module]:
        return [self.backbone.get_submodule(name) for name in ("conv_stem", "bn1", "blocks.0")]

    def forward(self, scan: Tensor) -> ReaderOutputs:
        view, rqz, depth, ultrasound = self.backbone(scan).split(self._widths, 1)
        return ReaderOutputs(view, rqz, depth[:, 0] * 0.25 + TYPICAL_LOG_DEPTH_CM, ultrasound[:, 0])
