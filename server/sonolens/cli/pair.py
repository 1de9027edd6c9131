"""sonolens pair"""

from typing import Any

from sonolens.cli.flags import given
from sonolens.cli.serve import settings_command


@settings_command
def pair(**flags: Any) -> None:
    """Show the pairing QR code of a server that runs with these settings."""
    from sonolens.service import server
    from sonolens.service.settings import Settings

    settings = Settings.checked(given(flags))
    server.show_pairing(
        server.with_token(settings if settings.networked else settings.model_copy(update={"lan": True}))
    )
