"""Errors as HTTP responses: one shape everywhere."""

from pydantic import BaseModel
from starlette.responses import JSONResponse

from sonolens.errors import InputError

STATUSES = {
    "unauthorized": 401,
    "forbidden": 403,
    "not_found": 404,
    "link_ended": 404,
    "not_configured": 409,
    "too_large": 413,
    "too_many_pixels": 413,
    "not_an_image": 415,
    "no_image": 422,
    "too_many_tries": 429,
    "pacs_failed": 502,
    "server_full": 503,
    "sharing_unavailable": 503,
}


class Error(BaseModel):
    code: str
    message: str


class Refusal(BaseModel):
    error: Error


def refusal(error: InputError, status: int | None = None) -> JSONResponse:
    headers = {"unauthorized": {"WWW-Authenticate": "Bearer"}, "server_full": {"Retry-After": "2"}}.get(error.code)
    return JSONResponse({"error": error.as_json()}, status or STATUSES.get(error.code, 400), headers)
