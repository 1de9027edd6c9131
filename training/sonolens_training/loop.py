"""The one training loop: seeded, resumable, the same on CPU and GPU, alone or under torchrun."""

import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Protocol

import cv2
import numpy as np
import torch
from torch import Tensor, distributed, nn
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn
from torch.utils.data import DataLoader, Dataset
from tqdm import tqdm

from sonolens.allocator import keep_freed_buffers
from sonolens.vision.geometry import Array
from sonolens_training.checkpoint import NETWORKS, Checkpoint, save_atomically, warm_start
from sonolens_training.synthesis.draw import Rng

Batch = dict[str, Tensor]
SAVE_EVERY_STEPS = 100


class Task(Protocol):
    kind: str
    arguments: dict[str, Any]
    settings: dict[str, Any]

    def draw(self, rng: Rng, count: int) -> Sequence[dict[str, Any]]:
        """Examples of one shape, each with an `input`."""

    def losses(self, outputs: Any, batch: Batch) -> dict[str, Tensor]: ...


@dataclass(frozen=True)
class Schedule:
    steps: int
    batch_size: int  # for each process
    learning_rate: float
    seed: int = 0
    start: str = "imagenet"  # or "random", or a checkpoint's path
    freeze_early: bool = False
    freeze_statistics: bool = False  # small batches would spoil a trained network's batch norms

    def rate_at(self, step: int) -> float:
        warm_up = (step + 1) / min(100, self.steps / 10 + 1)
        return self.learning_rate * min(warm_up, 1, (1 - step / self.steps) / 0.7 + 0.01)


class Batches(Dataset[Batch]):
    """A batch depends on the seed, the step and the process alone, so a resumed run sees the same data."""

    def __init__(self, task: Task, schedule: Schedule, rank: int) -> None:
        self._task, self._schedule, self._rank = task, schedule, rank

    def __getitem__(self, step: int) -> Batch:
        rng = np.random.default_rng([self._schedule.seed, step, self._rank])
        examples = self._task.draw(rng, self._schedule.batch_size)
        return {key: _tensor(np.stack([example[key] for example in examples])) for key in examples[0]}


def _tensor(values: Array) -> Tensor:
    return torch.from_numpy(values.astype(np.float32) if values.dtype == np.float64 else values)


def weighted_mean(values: Tensor, weights: Tensor) -> Tensor:
    return (values * weights).sum() / weights.sum().clamp(min=1)


def _freeze(network: Any, schedule: Schedule) -> None:
    network.train()
    for layer in network.early_layers() if schedule.freeze_early else []:
        layer.requires_grad_(False).eval()
    for layer in network.modules() if schedule.freeze_statistics else []:
        if isinstance(layer, nn.BatchNorm2d):
            layer.eval()


def train(task: Task, schedule: Schedule, out: Path, workers: int = 0) -> Checkpoint:
    """Train into `out/model.pt`. Calling it again with the same schedule resumes from `out/state.pt`."""
    cv2.setNumThreads(1)
    keep_freed_buffers()
    torch.set_flush_denormal(True)  # a CPU crawls on the gradients of cells that get no vote
    rank, processes = int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))
    device = torch.device(f"cuda:{os.environ.get('LOCAL_RANK', 0)}" if torch.cuda.is_available() else "cpu")
    out.mkdir(parents=True, exist_ok=True)
    state_path, run = out / "state.pt", asdict(schedule) | {"start": Path(schedule.start).name, "processes": processes}

    torch.manual_seed(schedule.seed)
    network = NETWORKS[task.kind](**task.arguments, imagenet=schedule.start == "imagenet")
    history = [] if schedule.start in ("imagenet", "random") else warm_start(network, Path(schedule.start))
    network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    _freeze(network, schedule)
    learned = [parameter for parameter in network.parameters() if parameter.requires_grad]
    optimiser = torch.optim.AdamW(learned, betas=(0.9, 0.98), weight_decay=0.03, fused=True)
    decay = 1 - 1 / max(1, schedule.steps / 25)
    average = AveragedModel(network, multi_avg_fn=get_ema_multi_avg_fn(decay), use_buffers=True)
    parts: dict[str, Any] = {"network": network, "optimiser": optimiser, "average": average}

    first_step = 0
    if state_path.exists():
        state = torch.load(state_path, map_location=device)
        if state["run"] != run:
            raise ValueError(f"{out} holds a run with other settings ({state['run']}); choose another folder")
        first_step = state["step"]
        for name, part in parts.items():
            part.load_state_dict(state[name])

    def checkpoint(steps_done: int) -> Checkpoint:
        history_now = [*history, run | {"steps_done": steps_done}]
        return Checkpoint(task.kind, task.arguments, average.module.state_dict(), task.settings, history_now)

    forward: Any = network
    if processes > 1:
        distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
        forward = nn.parallel.DistributedDataParallel(network)
    steps = range(first_step, schedule.steps)
    loader = DataLoader(Batches(task, schedule, rank), batch_size=None, sampler=steps, num_workers=workers)
    progress = tqdm(loader, task.kind, schedule.steps, initial=first_step, disable=rank > 0, mininterval=2)
    recent: dict[str, float] = {}
    for step, batch in enumerate(progress, first_step):
        torch.manual_seed(schedule.seed * 1_000_003 + step)  # dropout
        optimiser.param_groups[0]["lr"] = schedule.rate_at(step)
        batch = {key: values.to(device) for key, values in batch.items()}
        losses = task.losses(forward(batch["input"].float().contiguous(memory_format=torch.channels_last)), batch)
        optimiser.zero_grad()
        torch.stack(list(losses.values())).sum().backward()
        nn.utils.clip_grad_norm_(learned, 5.0, error_if_nonfinite=True)
        optimiser.step()
        average.update_parameters(network)
        recent = {name: 0.98 * recent.get(name, loss.item()) + 0.02 * loss.item() for name, loss in losses.items()}
        progress.set_postfix(recent, refresh=False)
        if rank == 0 and ((step + 1) % SAVE_EVERY_STEPS == 0 or step + 1 == schedule.steps):
            checkpoint(step + 1).save(out / "model.pt")
            save_atomically(
                {name: part.state_dict() for name, part in parts.items()} | {"run": run, "step": step + 1}, state_path
            )
    if processes > 1:
        distributed.destroy_process_group()
    return checkpoint(schedule.steps)
