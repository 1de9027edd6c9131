"""sonolens serve"""

import sys
from typing import Any

import click

from sonolens.cli.flags import Command, given


class SettingsCommand(click.Command):
    """Takes its flags from `Settings`, but only once it is run: importing them would slow every other command."""

    def get_params(self, context: click.Context) -> list[click.Parameter]:
        from sonolens.service.settings import Settings

        if not self.params:
            for name, field in Settings.model_fields.items():
                default = "" if field.default in (None, False, []) else f" [default: {field.default}]"
                kind: dict[str, Any] = (
                    {"is_flag": True} if field.annotation is bool else {"multiple": field.default == []}
                )
                self.params.append(
                    click.Option(
                        [f"--{name.replace('_', '-')}"], default=None, help=f"{field.description}{default}", **kind
                    )
                )
        return super().get_params(context)


def settings_command(command: Command) -> click.Command:
    return click.command(cls=SettingsCommand)(command)


@settings_command
def serve(**flags: Any) -> None:
    """Serve the app, REST and the WebSocket: to this computer, or with --lan to the network.

    Every flag is also a variable: --max-bytes is SONOLENS_MAX_BYTES.
    """
    from sonolens.service import server
    from sonolens.service.settings import Settings

    server.serve(Settings.checked(given(flags)), show_token=sys.stdout.isatty())
