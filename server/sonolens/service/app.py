"""The FastAPI application."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from http import HTTPStatus
from importlib.metadata import version

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from sonolens.errors import InputError
from sonolens.service import archive, extract, pages, pairing, transport
from sonolens.service.context import Context
from sonolens.service.guard import Guard
from sonolens.service.responses import Refusal, refusal
from sonolens.service.settings import Settings


async def _refuse(request: Request, error: Exception) -> Response:
    if isinstance(error, InputError):
        return refusal(error)
    if isinstance(error, HTTPException):
        response = refusal(
            InputError(HTTPStatus(error.status_code).name.lower(), f"{error.detail}."), error.status_code
        )
        response.headers.update(error.headers or {})
        return response
    problems = error.errors() if isinstance(error, RequestValidationError) else []
    return refusal(InputError("bad_message", " ".join(f"{each['loc'][-1]}: {each['msg']}." for each in problems)))


def create_app(settings: Settings) -> FastAPI:
    context = Context(settings)

    @contextlib.asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        chores = asyncio.gather(context.bus.run(), transport.tend_polled_peers(context))
        yield
        chores.cancel()
        with contextlib.suppress(asyncio.CancelledError):
            await chores
        context.frames.close()
        context.photos.close()

    app = FastAPI(
        title="Sonolens",
        version=version("sonolens"),
        lifespan=lifespan,
        docs_url=None,  # both pages load scripts from a CDN
        redoc_url=None,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        responses={"4XX": {"model": Refusal}},
        exception_handlers=dict.fromkeys((InputError, HTTPException, RequestValidationError), _refuse),
    )
    app.state.context = context
    app.add_middleware(Guard, settings=settings)
    for routes in (extract, transport, archive, pairing, pages):
        app.include_router(routes.router)
    app.mount("/app", StaticFiles(directory=pages.WEB))
    return app
