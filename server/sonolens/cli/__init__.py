"""The `sonolens` command. Each subcommand is a module, which imports the heavy parts only when it runs."""

import os
from typing import Any

import click

from sonolens.cli.extract import extract
from sonolens.cli.label import label
from sonolens.cli.pair import pair
from sonolens.cli.send import send
from sonolens.cli.serve import serve
from sonolens.cli.timeline import timeline
from sonolens.errors import InputError


class Commands(click.Group):
    def invoke(self, context: click.Context) -> Any:
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its pool follows the host's cores, for 3x3 matrices
        os.environ.setdefault("UV_THREADPOOL_SIZE", "1")  # uvloop's pool only looks up host names
        try:
            return super().invoke(context)
        except (InputError, OSError) as error:
            raise click.ClickException(str(error)) from error


@click.group(cls=Commands, commands=[extract, serve, pair, timeline, label, send])
@click.version_option(package_name="sonolens")
def main() -> None:
    """Get the clean image, its view and its zoom from a photo or video of an ultrasound monitor."""
