"""The `sonolens-bench` command."""

import click
import cv2

from sonolens.allocator import keep_freed_buffers
from sonolens_training.benchmark import files, links, stack, streams

SECTIONS = {
    "headline": streams.headline,
    "streams": streams.variants,
    "photos": files.photos,
    "batches": files.batches,
    "soak": streams.soak,
    "recovery": stack.recovery,
    "links": links.links,
}


@click.command()
@click.argument("sections", nargs=-1, type=click.Choice(list(SECTIONS)))
def main(sections: tuple[str, ...]) -> None:
    """Time Sonolens. With no SECTIONS it runs them all, which takes a quarter of an hour.

    `links` needs Chromium; `recovery` needs Caddy, Valkey and the repository's docker folder.
    """
    cv2.setNumThreads(1)
    keep_freed_buffers()  # as the server does, or page faults would double the floor
    for section in sections or SECTIONS:
        click.echo(f"# {section}")
        for name, figure in SECTIONS[section]():
            click.echo(f"{name}: {figure}")
