"""Start the service under uvicorn, and tell the user how to reach it."""

import asyncio
import functools
from pathlib import Path
from urllib.parse import quote

import click
import uvicorn
from pydantic import SecretStr
from uvicorn.supervisors import Multiprocess

from sonolens.errors import InputError
from sonolens.service.app import create_app
from sonolens.service.context import Context
from sonolens.service.pairing import new_code
from sonolens.service.settings import Settings

SHUTDOWN_S = 5
PING_S = 10


def with_token(settings: Settings) -> Settings:
    """The settings of a networked server, with its token and address filled in."""
    from sonolens.service import credentials  # slow to import, and loopback needs none

    token = settings.token or SecretStr(credentials.kept_token(settings.state_dir))
    advertise = settings.advertise or next(iter(credentials.lan_addresses()), None)
    if settings.lan and advertise is None:
        raise InputError("no_network", "This computer has no network address. Connect it, or give --advertise.")
    return settings.model_copy(update={"token": token, "advertise": advertise})


def _certificate(settings: Settings) -> Path:
    from sonolens.service import credentials

    try:
        certificate = settings.cert or credentials.kept_certificate(settings.state_dir, str(settings.advertise))
        click.echo(f"Certificate fingerprint (SHA-256): {credentials.fingerprint(certificate)}")
    except ValueError as error:
        raise InputError("bad_option", f"The certificate cannot be made or read: {error}") from None
    return certificate


def show_pairing(settings: Settings) -> None:
    import segno

    link = f"{settings.address}/#token={quote(settings.token.get_secret_value() if settings.token else '', '')}"
    click.echo(f"Scan this with the phone, or open {link}")
    segno.make(link, error="l").terminal(compact=True, border=2)


def serve(settings: Settings, show_token: bool) -> None:
    settings = with_token(settings) if settings.networked else settings
    certificate = _certificate(settings) if settings.lan else None
    app = create_app(settings) if settings.workers == 1 else None
    if app is None:
        Context(settings)  # so that a model that does not fit is refused here, and not by each worker
    if not settings.can_share:
        click.echo("Sharing and pairing codes are off: with several workers they need --valkey-url.")
    elif settings.public_url and not settings.valkey_url:
        click.echo("Sharing works within this process. Replicas of it need --valkey-url to share with each other.")
    click.echo(f"Sonolens is at {settings.address or f'http://localhost:{settings.port}'}")
    if settings.networked and show_token:
        show_pairing(settings)
        if app and not settings.valkey_url:  # otherwise the app gives codes
            code = asyncio.run(new_code(app.state.context)).code
            click.echo(f"On a headset, open {settings.address}/headset and type {code} within five minutes.")
    elif settings.networked:
        click.echo(
            "This is a log, so the token is not shown. `sonolens pair`, with the same settings, shows the QR code."
        )

    config = uvicorn.Config(
        app or functools.partial(create_app, settings),
        factory=app is None,
        host=settings.host or ("0.0.0.0" if settings.networked else "127.0.0.1"),
        port=settings.port,
        workers=settings.workers,
        ssl_certfile=certificate,
        ssl_keyfile=settings.key,
        ws="websockets-sansio",
        ws_max_size=settings.max_frame_bytes,
        ws_per_message_deflate=False,  # JPEG does not shrink, and trying costs as much as the whole frame
        ws_ping_interval=PING_S,
        ws_ping_timeout=settings.idle_s,
        timeout_graceful_shutdown=SHUTDOWN_S,
        access_log=False,
        log_level="warning",
        server_header=False,
    )
    if settings.workers > 1:
        Multiprocess(config, sockets=[config.bind_socket()]).run()
    else:
        uvicorn.Server(config).run()
