"""Who may talk to the server: Host, Origin and token, checked before any route sees a request."""

import secrets
from urllib.parse import unquote, urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from sonolens.errors import InputError
from sonolens.service.responses import refusal
from sonolens.service.settings import LOOPBACK_NAMES, Settings

COOKIE = "__Host-sonolens"
OPEN_PATHS = (
    "/",
    "/watch",
    "/headset",
    "/healthz",
    "/authority.crt",
    "/v1/pair",
    "/v1/watch",
)  # none gives an image for free
SAFETY_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' blob:; media-src 'self' blob:; "
    "frame-ancestors 'none'; base-uri 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",  # images are patient data
}


def is_token(offered: str, settings: Settings) -> bool:
    token = settings.token.get_secret_value() if settings.token else ""
    return bool(token) and secrets.compare_digest(offered.encode(errors="replace"), token.encode())


def _check(request: HTTPConnection, settings: Settings) -> None:
    host, origin = request.headers.get("host", ""), request.headers.get("origin")
    try:
        host_name, origin_host = urlsplit(f"//{host}").hostname, origin and urlsplit(origin).netloc
    except ValueError:
        raise InputError("forbidden", "The Host or Origin header is malformed.") from None
    # A page whose own name resolves to this computer is same-origin; only the Host gives it away.
    if not settings.networked and host_name not in LOOPBACK_NAMES:
        raise InputError(
            "forbidden", "This server answers to localhost only. Use `sonolens serve --lan` for other devices."
        )
    if origin is not None and origin_host != host and origin != (settings.public_url or "").rstrip("/"):
        raise InputError("forbidden", "Pages of other sites may not use this server.")
    path = request.scope["path"]
    if not (settings.networked or settings.token) or path in OPEN_PATHS or path.startswith("/app/"):
        return
    scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
    if not is_token(bearer if scheme.lower() == "bearer" else unquote(request.cookies.get(COOKIE, "")), settings):
        raise InputError(
            "unauthorized", "This needs the server's token. Scan its QR code, or send it as a Bearer header."
        )


class Guard:
    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app, self._settings = app, settings

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_safely(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(SAFETY_HEADERS)
            await send(message)

        app = self._app
        if scope["type"] != "lifespan":
            try:
                _check(HTTPConnection(scope), self._settings)
            except InputError as error:
                app = refusal(error)
        await app(scope, receive, send_safely if scope["type"] == "http" else send)
