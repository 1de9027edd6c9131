"""The web clients, and the small routes around them."""

from importlib.resources import files
from pathlib import Path
from typing import Annotated

import fastapi
from fastapi import APIRouter, Request, Response
from fastapi.responses import FileResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import BaseModel

from sonolens.errors import InputError
from sonolens.service.context import context_of
from sonolens.service.demo import FRAMES, demo_frame

WEB = Path(str(files("sonolens_web"))) / "static"
PAGES = {"/": "index.html", "/watch": "watch.html", "/headset": "headset.html"}
router = APIRouter()


class Abilities(BaseModel):
    address: str | None  # where other devices reach this server
    pairing: bool
    sharing: bool
    pacs: bool


async def page(request: Request) -> FileResponse:
    return FileResponse(WEB / PAGES[request.scope["path"]])


for path in PAGES:
    router.add_api_route(path, page, include_in_schema=False)


@router.get("/healthz")
async def health() -> dict[str, str]:
    """The port opens only once the models are warm."""
    return {"status": "ok"}


@router.get("/metrics", response_class=Response)
async def metrics() -> Response:
    return Response(generate_latest(), media_type=CONTENT_TYPE_LATEST)


@router.get("/v1/server")
async def abilities(request: Request) -> Abilities:
    settings = context_of(request).settings
    return Abilities(
        address=settings.address,
        pairing=settings.token is not None,
        sharing=settings.can_share,
        pacs=bool(settings.pacs),
    )


@router.get("/authority.crt", response_class=Response)
async def authority(request: Request) -> Response:
    """The certificate that a phone may choose to trust."""
    settings = context_of(request).settings
    if not settings.lan or settings.cert:
        raise InputError("not_found", "This server has no authority of its own.")
    return FileResponse(settings.state_dir / "authority.crt", media_type="application/x-x509-ca-cert")


@router.get("/v1/demo/{number}.jpg", response_class=Response)
async def demo(request: Request, number: Annotated[int, fastapi.Path(ge=0, lt=FRAMES)]) -> Response:
    return Response(await context_of(request).photos.run(lambda: demo_frame(number)), media_type="image/jpeg")
