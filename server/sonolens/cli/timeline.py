"""sonolens timeline"""

import sys
from pathlib import Path
from typing import Any

import click

from sonolens.cli.flags import given, inputs_and_output, picture_options


@click.command()
@inputs_and_output
@picture_options
def timeline(inputs: tuple[Path, ...], out: Path, reader: Path | None, **flags: Any) -> None:
    """Plot how the zoom changes over clips, and keep each view's most zoomed-in sharp frame."""
    from sonolens.batch.timeline import write_timelines
    from sonolens.options import Options
    from sonolens.pipeline import Pipeline

    sys.exit(1 if write_timelines(Pipeline(reader=reader), inputs, out, Options.checked(given(flags))) else 0)
