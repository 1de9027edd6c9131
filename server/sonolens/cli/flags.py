"""Flags that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

Command = Callable[..., Any]
EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


def together(*decorators: Callable[[Command], Command]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def given(flags: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in flags.items() if value not in (None, ())}


inputs_and_output = together(
    click.argument("inputs", nargs=-1, required=True, type=click.Path(path_type=Path)),
    click.option(
        "-o", "--out", required=True, type=click.Path(file_okay=False, path_type=Path), help="Folder to write to."
    ),
    click.option("--reader", type=EXISTING_FILE, help="Your own reader, from sonolens-export."),
)

picture_options = together(
    click.option("--size", metavar="auto|WxH", help="auto (default) keeps true proportions."),
    click.option(
        "--region", type=click.Choice(["screen", "scan"]), help="scan leaves out the banner with the patient's name."
    ),
    click.option(
        "--restore", type=click.Choice(["full", "paper", "none"]), help="full (default) removes glare and colour cast."
    ),
    click.option(
        "--corners", metavar="X,Y,...", help="Eight numbers that replace detection, clockwise from the top-left."
    ),
    click.option("--blackout", metavar="L,T,R,B,...", help="Boxes to black out, in shares of the screen."),
)
