"""Run a batch, in one process or several."""

import multiprocessing
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import click
from tqdm import tqdm

from sonolens.allocator import keep_freed_buffers
from sonolens.batch.extraction import RESULTS_FILE, Job, Outcome, extract_file, write_line
from sonolens.batch.files import free_stems, list_inputs, printable
from sonolens.errors import InputError
from sonolens.pipeline import Pipeline

_worker: tuple[Pipeline, Job]


def _start_worker(job: Job) -> None:
    global _worker
    keep_freed_buffers()
    _worker = Pipeline(**job.pipeline), job


def _work(source: Path, stem: str) -> Outcome:
    (pipeline, job), outcome = _worker, Outcome(source)
    with (job.out / RESULTS_FILE).open("ab", buffering=0) as results:
        try:
            if job.clips:
                from sonolens.batch.clips import cut_clips

                outcome.images = cut_clips(pipeline, job, source, stem)
            else:
                extract_file(pipeline, job, source, stem, results, outcome)
        except InputError as error:
            outcome.error = error
        except Exception as error:  # a full disk or a fault of ours: the other files still get their turn
            outcome.error = InputError("internal", f"{type(error).__name__}: {error}")
        if outcome.error:
            write_line(results, source, {"error": outcome.error.as_json()})
    return outcome


def _outcomes(sources: Sequence[Path], job: Job, workers: int) -> Iterator[Outcome]:
    stems = free_stems(sources, job.out)
    if workers == 1 or len(sources) < 2:
        yield from map(_work, sources, stems)
        return
    pool = ProcessPoolExecutor(min(workers, len(sources)), multiprocessing.get_context("spawn"), _start_worker, (job,))
    try:
        yield from pool.map(_work, sources, stems)
    finally:
        pool.shutdown(cancel_futures=True)


def run_batch(inputs: Sequence[Path], job: Job, workers: int) -> int:
    """Returns how many files failed."""
    sources = list_inputs(inputs, job.out)
    _start_worker(job)  # a model that does not fit is refused before anything is written
    job.out.mkdir(parents=True, exist_ok=True)
    if job.clips:
        from sonolens.batch import clips

        sources = clips.still_to_do(sources, job)
    elif (job.out / RESULTS_FILE).exists():
        click.echo(f"Adding to {job.out / RESULTS_FILE}.", err=True)

    found = failed = 0
    for outcome in tqdm(_outcomes(sources, job, workers), total=len(sources), unit="file", disable=None):
        found, failed = found + (outcome.images > 0 and not outcome.error), failed + (outcome.error is not None)
        if note := outcome.error or (outcome.renamed and f"written as {outcome.renamed}, because its name was taken."):
            with tqdm.external_write_mode():
                click.echo(f"{printable(outcome.source)}: {note}", err=True)
    if job.clips:
        clips.write_index(job.out)
    click.echo(
        f"{len(sources)} file(s): {found} extracted, {len(sources) - found - failed} with no image, {failed} failed.",
        err=True,
    )
    return failed
