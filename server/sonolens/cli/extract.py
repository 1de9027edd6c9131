"""sonolens extract"""

import sys
from pathlib import Path
from typing import Any

import click

from sonolens.cli.flags import given, inputs_and_output, picture_options


@click.command()
@inputs_and_output
@picture_options
@click.option("--intrinsics", metavar="FX,FY,CX,CY", help="With --screen-width-mm, adds the monitor's pose.")
@click.option("--screen-width-mm", type=float)
@click.option(
    "--model", "models", multiple=True, metavar="NAME=FILE.onnx", help="Run your model on each scan; repeatable."
)
@click.option(
    "--provider", default="CPUExecutionProvider", envvar="SONOLENS_PROVIDER", help="ONNX Runtime execution provider."
)
@click.option("--workers", type=click.IntRange(1), default=1, help="Files to work on at once.")
@click.option("--clips", is_flag=True, help="Cut videos into a data set of lossless clips. Run it again to resume.")
@click.option(
    "--format", "file_format", type=click.Choice(["auto", "dicom"]), default="auto", help="auto writes PNG or MP4."
)
@click.option("--pacs", metavar="TITLE@HOST:PORT", help="Also send each DICOM file to this PACS.")
@click.option("--patient-name", metavar="FAMILY^GIVEN", help="For DICOM, as are the flags below.")
@click.option("--patient-id")
@click.option("--birth-date", metavar="YYYY-MM-DD")
@click.option("--sex", type=click.Choice(["F", "M", "O"]))
@click.option("--accession-number")
@click.option("--description")
@click.option("--study-date", metavar="YYYY-MM-DD")
@click.option("--study-uid", help="By default, one new study for the run.")
def extract(
    inputs: tuple[Path, ...],
    out: Path,
    reader: Path | None,
    models: tuple[str, ...],
    provider: str,
    workers: int,
    clips: bool,
    file_format: str,
    pacs: str | None,
    **flags: Any,
) -> None:
    """Extract the screen from photos, videos, DICOM files and folders of them.

    Writes OUT/<stem>.png or .mp4, and adds a line for each photo or frame to OUT/results.jsonl.
    Nothing is overwritten. Exits 1 if a file could not be read; a file with no screen is not a failure.
    """
    from sonolens.batch.extraction import Job
    from sonolens.batch.run import run_batch
    from sonolens.media.pacs import Pacs
    from sonolens.media.study import Study
    from sonolens.options import Options
    from sonolens.user_models import named_files
    from sonolens.validation import validated

    study = given({name: flags.pop(name) for name in Study.model_fields})
    if file_format != "dicom" and (study or pacs):
        raise click.UsageError("--pacs and the patient and study flags need --format dicom.")
    if file_format == "dicom" and clips:
        raise click.UsageError("--clips writes MP4; it does not go with --format dicom.")
    job = Job(
        out=out,
        options=Options.checked(given(flags)),
        pipeline={"reader": reader, "models": named_files(models), "provider": provider},
        study=validated(Study, study, "bad_option") if file_format == "dicom" else None,
        pacs=Pacs.parse(pacs) if pacs else None,
        clips=clips,
    )
    sys.exit(1 if run_batch(inputs, job, workers) else 0)
