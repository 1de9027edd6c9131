"""sonolens send"""

import sys
from pathlib import Path

import click

from sonolens.cli.flags import EXISTING_FILE
from sonolens.errors import InputError


@click.command()
@click.argument("files", nargs=-1, required=True, type=EXISTING_FILE)
@click.option("--pacs", required=True, metavar="TITLE@HOST:PORT", envvar="SONOLENS_PACS")
def send(files: tuple[Path, ...], pacs: str) -> None:
    """Send DICOM files that Sonolens wrote to a PACS, such as those of a send that failed."""
    from sonolens.media.pacs import Pacs

    target, failed = Pacs.parse(pacs), False
    for path in files:
        try:
            with path.open("rb") as file:
                target.send(file)
        except InputError as error:
            failed = True
            click.echo(f"{path}: {error}", err=True)
    sys.exit(1 if failed else 0)
