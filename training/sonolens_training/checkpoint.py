"""A checkpoint: weights, what is needed to rebuild their network, and where they came from."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from torch import nn

from sonolens_training.networks.paper import PaperUNet
from sonolens_training.networks.reader import ReaderNet
from sonolens_training.networks.screen import ScreenNet

NETWORKS: dict[str, type[nn.Module]] = {"screen": ScreenNet, "reader": ReaderNet, "paper": PaperUNet}


@dataclass
class Checkpoint:
    kind: str  # a key of NETWORKS
    arguments: dict[str, Any]  # of the network's constructor
    weights: dict[str, torch.Tensor]
    settings: dict[str, Any] = field(default_factory=dict)  # input size and thresholds, for the ONNX metadata
    history: list[dict[str, Any]] = field(default_factory=list)  # each run that shaped the weights

    @classmethod
    def load(cls, path: Path) -> "Checkpoint":
        return cls(**torch.load(path, map_location="cpu"))

    def save(self, path: Path) -> None:
        """Weights are stored at half precision, which is small enough to commit."""
        halved = {
            name: (value.half() if value.is_floating_point() else value).cpu() for name, value in self.weights.items()
        }
        save_atomically(vars(self) | {"weights": halved}, path)

    def network(self) -> nn.Module:
        network = NETWORKS[self.kind](**self.arguments)
        network.load_state_dict(self.weights)
        return network.eval()


def save_atomically(state: dict[str, Any], path: Path) -> None:
    """A run that is killed while saving keeps its previous file."""
    partial = path.with_suffix(".partial")
    torch.save(state, partial)
    partial.replace(path)


def warm_start(network: nn.Module, path: Path) -> list[dict[str, Any]]:
    """Load the weights that fit, from a checkpoint or a bare state dict, and return their history."""
    stored = torch.load(path, map_location="cpu")
    own = network.state_dict()
    fitting = {
        name: value
        for name, value in stored.get("weights", stored).items()
        if name in own and own[name].shape == value.shape
    }
    if len(fitting) < 0.9 * len(own):
        raise ValueError(f"{path} holds another kind of network")
    network.load_state_dict(fitting, strict=False)
    return list(stored.get("history", [{"weights": path.name}]))
