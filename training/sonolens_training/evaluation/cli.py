"""The `sonolens-eval` command."""

from pathlib import Path

import click

from sonolens import Pipeline
from sonolens.cli.flags import EXISTING_FILE
from sonolens_training.checkpoint import Checkpoint
from sonolens_training.cli import FOLDER, Commands, show
from sonolens_training.evaluation import picture, screen, view, zoom

data_folder = click.argument("data", type=FOLDER)
own_reader = click.option("--reader", type=EXISTING_FILE, help="An exported reader; by default, the shipped one.")


@click.group(cls=Commands, context_settings={"show_default": True})
def main() -> None:
    """Score Sonolens on the test split of DATA. Figures are printed as JSON."""


@main.command("screen")
@data_folder
@click.option("--model", type=EXISTING_FILE, help="An exported screen network, or a checkpoint of the paper's UNet.")
@click.option("--samples", default=600)
def evaluate_screen(data: Path, model: Path | None, samples: int) -> None:
    """The screen paper's Table 2, on synthetic and real photos."""
    if model and model.suffix == ".pt":
        if (checkpoint := Checkpoint.load(model)).kind != "paper":
            raise ValueError(f"export {model} first: our network is scored inside the pipeline")
        show(screen.run(screen.paper_detector(checkpoint), data, samples))
    else:
        show(screen.run(screen.pipeline_detector(Pipeline(screen_model=model)), data, samples))


@main.command("picture")
@data_folder
@click.option("--scans", default=60)
def evaluate_picture(data: Path, scans: int) -> None:
    """MSE and SSIM for each `restore`. DATA may also hold your own pairs, as photos/NAME and originals/NAME."""
    show(picture.run(Pipeline(), data, scans))


@main.command("view")
@data_folder
@own_reader
@click.option("--per-class", default=24)
def evaluate_view(data: Path, reader: Path | None, per_class: int) -> None:
    """View labels from photos, against the original's and the true ones."""
    show(view.run(Pipeline(reader=reader), data, per_class))


@main.command("zoom")
@data_folder
@own_reader
@click.option("--scans", default=120)
@click.option("--synthetic", default=1100, help="One in eleven has no ruler.")
def evaluate_zoom(data: Path, reader: Path | None, scans: int, synthetic: int) -> None:
    """RQZ and millimetres from rulers, and depth from tissue."""
    show(zoom.run(Pipeline(reader=reader), data, scans, synthetic))
