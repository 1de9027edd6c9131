"""The `sonolens-train` command."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from sonolens.cli.flags import EXISTING_FILE, Command, together
from sonolens_training import calibration
from sonolens_training.checkpoint import Checkpoint
from sonolens_training.data import Background, Scan, read_backgrounds, read_class_folders, read_scans
from sonolens_training.evaluation import ablation, zoom_experiments
from sonolens_training.loop import Schedule, train
from sonolens_training.photographer import Photographer
from sonolens_training.synthesis.library import Library
from sonolens_training.tasks.paper import FULL_SET, PaperTask
from sonolens_training.tasks.reader import INPUT_PX, OTHER, VIEWS, ReaderTask
from sonolens_training.tasks.screen import ScreenTask

FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)


class Commands(click.Group):
    def invoke(self, context: click.Context) -> Any:
        try:
            return super().invoke(context)
        except (ValueError, OSError) as error:
            raise click.ClickException(str(error)) from error


def run_options(
    steps: int, batch_size: int, learning_rate: float, start: str = "imagenet"
) -> Callable[[Command], Command]:
    return together(
        click.argument("data", type=FOLDER),
        click.option(
            "-o", "--out", required=True, type=click.Path(path_type=Path), help="The run's folder; reuse it to resume."
        ),
        click.option("--steps", type=click.IntRange(1), default=steps),
        click.option("--batch-size", type=click.IntRange(2), default=batch_size),
        click.option("--learning-rate", default=learning_rate),
        click.option("--seed", default=0),
        click.option("--start", default=start, help="imagenet, random, or a checkpoint."),
        click.option("--freeze-early", is_flag=True, help="Leave the first layers as they are; a third quicker."),
        click.option("--freeze-statistics", is_flag=True, help="Leave the batch norms' statistics as they are."),
        click.option("--workers", default=0, help="Processes that draw batches; use many with a GPU."),
    )


def show(figures: Any) -> None:
    click.echo(json.dumps(figures, indent=1))


def reader_data(
    data: Path, splits: tuple[str, ...]
) -> tuple[list[Scan], list[Background], list[str], Photographer | None]:
    """From a data folder, or a folder of class folders."""
    if (data / "scans.csv").exists():
        scans, labels = read_scans(data, *splits), VIEWS
    else:
        scans = read_class_folders(data)
        labels = [*sorted({scan.view for scan in scans} - {OTHER}), OTHER]
    if not scans:
        raise ValueError(
            f"{data} has neither rows of {' or '.join(splits)} in scans.csv nor class folders with pictures"
        )
    rooms, others = (read_backgrounds(data, kind, *splits) for kind in ("room", "other_screen"))
    return scans, rooms + others, labels, Photographer(Library(data, *splits), INPUT_PX) if rooms and others else None


@click.group(cls=Commands, context_settings={"show_default": True})
def main() -> None:
    """Train Sonolens's networks, and run the papers' experiments."""


@main.command()
@run_options(steps=30_000, batch_size=128, learning_rate=1.5e-3)
def screen(data: Path, out: Path, workers: int, **schedule: Any) -> None:
    """Our screen network, on our synthesis."""
    train(ScreenTask(Library(data, "train"), schedule["seed"]), Schedule(**schedule), out, workers)


@main.command()
@run_options(steps=300_000, batch_size=32, learning_rate=1e-3, start="random")
@click.option("--samples", type=click.IntRange(4), default=FULL_SET, help="The size of the synthetic set.")
@click.option("--input-px", default=256, help="A multiple of 16.")
def paper(data: Path, out: Path, workers: int, samples: int, input_px: int, **schedule: Any) -> None:
    """The paper's UNet, on its synthesis, with its loss."""
    train(PaperTask(Library(data, "train"), schedule["seed"], samples, input_px), Schedule(**schedule), out, workers)


@main.command()
@run_options(steps=3500, batch_size=48, learning_rate=1.2e-3)
@click.option("--with-val", is_flag=True, help="Train on the val split too.")
@click.option("--photos/--no-photos", default=True, help="Also pass scans through the product's photo path.")
def reader(data: Path, out: Path, workers: int, with_val: bool, photos: bool, **schedule: Any) -> None:
    """The reader, from a data folder or from a folder of class folders."""
    scans, backgrounds, labels, photographer = reader_data(data, ("train", "val") if with_val else ("train",))
    task = ReaderTask(scans, backgrounds, labels, photographer if photos else None, schedule["seed"])
    train(task, Schedule(**schedule), out, workers)


def trainer(data: Path, workers: int, schedule: dict[str, Any]) -> calibration.Trainer:
    return calibration.Trainer(*reader_data(data, ("train", "val")), Schedule(**schedule), workers)


@main.command()
@run_options(steps=900, batch_size=48, learning_rate=1.2e-3)
@click.argument("checkpoint", type=EXISTING_FILE)
@click.option("--folds", type=click.IntRange(2), default=3)
def calibrate(data: Path, checkpoint: Path, out: Path, workers: int, folds: int, **schedule: Any) -> None:
    """Set CHECKPOINT's temperatures and label threshold by patient-grouped cross-validation on train and val."""
    if Checkpoint.load(checkpoint).kind != "reader":
        raise ValueError(f"{checkpoint} is not a reader")
    show(calibration.calibrate(trainer(data, workers, schedule), checkpoint, folds, out))


@main.command()
@run_options(steps=900, batch_size=48, learning_rate=1.2e-3)
@click.argument("names", nargs=-1, required=True)
def sources(data: Path, names: tuple[str, ...], out: Path, workers: int, **schedule: Any) -> None:
    """Leave out each of the sources whose names start with NAMES in turn, and score the reader on it."""
    show(calibration.leave_sources_out(trainer(data, workers, schedule), names, out))


@main.command("ablation")
@run_options(steps=2000, batch_size=16, learning_rate=2e-3, start="random")
@click.option("--samples", multiple=True, default=(100, 1000, 3000, 10_000, FULL_SET))
@click.option("--input-px", default=256, help="A multiple of 16.")
@click.option("--test-samples", default=1000)
def run_ablation(
    data: Path, out: Path, workers: int, samples: tuple[int, ...], input_px: int, test_samples: int, **schedule: Any
) -> None:
    """The screen paper's Table 2: its UNet for each size of training set, with the same number of steps."""
    show(ablation.run(data, out, samples, input_px, test_samples, Schedule(**schedule), workers))


@main.command("zoom-experiments")
@run_options(steps=1000, batch_size=32, learning_rate=1e-3)
@click.option(
    "--efficientnet-steps", type=click.IntRange(1), default=250, help="At 224 px, each costs five of our reader's."
)
def run_zoom_experiments(data: Path, out: Path, workers: int, efficientnet_steps: int, **schedule: Any) -> None:
    """The zoom paper's four experiments, for EfficientNet-B0 and for our reader."""
    show(zoom_experiments.run(data, out, Schedule(**schedule), efficientnet_steps, workers))
