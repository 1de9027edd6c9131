"""The `sonolens-export` command."""

from pathlib import Path

import click

from sonolens_export.export import LICENCE, ExportRefused, export


@click.command()
@click.argument("checkpoint", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.argument("onnx", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--licence", default=LICENCE, show_default=True, help="Stored in the file's metadata.")
def main(checkpoint: Path, onnx: Path, licence: str) -> None:
    """Write CHECKPOINT as the file ONNX, after comparing the two."""
    try:
        difference = export(checkpoint, onnx, licence)
    except ExportRefused as refusal:
        raise click.ClickException(str(refusal)) from refusal
    click.echo(f"Wrote {onnx}; it differs from torch by {difference:.1g}.")
