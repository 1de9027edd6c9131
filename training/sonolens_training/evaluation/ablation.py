"""The screen paper's ablation: the same UNet and the same number of steps, on synthetic sets of growing size."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from sonolens_training.evaluation import screen
from sonolens_training.loop import Schedule, train
from sonolens_training.synthesis.library import Library
from sonolens_training.tasks.paper import PaperTask


def run(
    data: Path, out: Path, sizes: Sequence[int], input_px: int, test_samples: int, schedule: Schedule, workers: int
) -> dict[int, Any]:
    library, figures = Library(data, "train"), {}
    for size in sizes:
        checkpoint = train(PaperTask(library, schedule.seed, size, input_px), schedule, out / str(size), workers)
        figures[size] = screen.run(screen.paper_detector(checkpoint), data, test_samples)
    return figures
