"""POST /v1/extract: one photo in, its Result out."""

import base64
from collections.abc import Callable

from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse

from sonolens.errors import InputError
from sonolens.media.photo import encode_jpeg, encode_png
from sonolens.options import Options
from sonolens.result import Result
from sonolens.service import metrics
from sonolens.service.context import context_of
from sonolens.service.uploads import read_upload
from sonolens.vision.geometry import Array

router = APIRouter()
ENCODERS: dict[str, Callable[[Array], bytes]] = {
    "image/png": encode_png,
    "image/jpeg": lambda image: encode_jpeg(image, 95),
}
_FILE = {"type": "string", "format": "binary"}
_DESCRIPTION = {
    "parameters": [
        {"name": name, "in": "query", "description": field.description or "", "schema": {"type": "string"}}
        for name, field in Options.model_fields.items()
    ],
    "requestBody": {
        "content": {
            "application/octet-stream": {"schema": _FILE},
            "multipart/form-data": {"schema": {"type": "object", "properties": {"file": _FILE}, "required": ["file"]}},
        }
    },
}


def _wanted_type(accept: str) -> str | None:
    """The first type named that can be given; None for JSON."""
    named = (part.partition(";")[0].strip().lower() for part in accept.split(","))
    first = next((each for each in named if each in ("application/json", *ENCODERS)), None)
    return first if first in ENCODERS else None


@router.post("/v1/extract", response_model=Result, openapi_extra=_DESCRIPTION)
async def extract(request: Request) -> Response:
    """Answers the Result with `image` as base64 PNG, or the bare image for `Accept: image/png` or `image/jpeg`."""
    context, image_type = context_of(request), _wanted_type(request.headers.get("accept", ""))
    query = {name: ",".join(request.query_params.getlist(name)) for name in request.query_params}

    def answer(photo: bytes, options: Options) -> Response:
        result = context.pipeline.process(photo, **options.model_dump())
        (metrics.MISSES if result.image is None else metrics.IMAGES).inc()
        if image_type is None:
            encoded = None if result.image is None else base64.b64encode(encode_png(result.image)).decode()
            return JSONResponse(result.model_dump() | {"image": encoded})
        if result.image is None:
            raise InputError("no_image", f"There is no image to return: {', '.join(result.hints)}.")
        return Response(ENCODERS[image_type](result.image), media_type=image_type)

    with context.upload_slot():
        photo, fields = await read_upload(request, context.settings.max_bytes)
        options = Options.checked(query | fields)
        return await context.photos.run(lambda: answer(photo, options))
