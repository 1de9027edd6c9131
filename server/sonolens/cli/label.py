"""sonolens label"""

import sys
from pathlib import Path

import click

from sonolens.cli.flags import inputs_and_output


@click.command()
@inputs_and_output
@click.option(
    "--by", type=click.Choice(["ruler", "pixels"]), default="ruler", help="The ruler reader, or the paper's pixel rule."
)
@click.option(
    "--box",
    type=(int, int, int, int),
    default=(325, 90, 407, 945),
    show_default=True,
    help="Pixel rule: left, top, right, bottom.",
)
@click.option(
    "--run", type=(int, int), default=(32, 34), show_default=True, help="Pixel rule: shortest and longest dash."
)
@click.option(
    "--low", type=(int, int, int), default=(150, 150, 100), show_default=True, help="Pixel rule: a dash's lowest RGB."
)
@click.option(
    "--high", type=(int, int, int), default=(255, 255, 255), show_default=True, help="Pixel rule: its highest RGB."
)
def label(
    inputs: tuple[Path, ...],
    out: Path,
    reader: Path | None,
    by: str,
    box: tuple[int, int, int, int],
    run: tuple[int, int],
    low: tuple[int, int, int],
    high: tuple[int, int, int],
) -> None:
    """Label frames with their RQZ, and write a data folder that `sonolens-train reader` takes."""
    from sonolens.batch.labelling import write_labels
    from sonolens.pipeline import Pipeline
    from sonolens.vision.pixel_rule import PixelRule

    rule = PixelRule(box, run, low, high) if by == "pixels" else None
    sys.exit(1 if write_labels(Pipeline(reader=reader), inputs, out, rule) else 0)
