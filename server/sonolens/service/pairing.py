"""Give a device the token's cookie, for the token itself or for a short code."""

import secrets
from urllib.parse import quote

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, Field

from sonolens.errors import InputError
from sonolens.protocol import parse_object
from sonolens.service.context import Context, context_of
from sonolens.service.guard import COOKIE, is_token
from sonolens.service.uploads import read_body
from sonolens.validation import validated

router = APIRouter()
CODE_LIFE_S = 300
TRIES_PER_CODE_LIFE = 10  # from everyone together: one chance in 100,000 of guessing a code
COOKIE_LIFE_S = 365 * 86_400
TRIES = "sonolens:pairing:tries"


class Proof(BaseModel):
    token: str = ""
    code: str = Field("", pattern=r"^([0-9]{6})?$")


class CodeRequest(BaseModel):
    key: str = Field("", pattern=r"^[0-9a-f]{0,32}$")  # a shared link for the device to watch


class Code(BaseModel):
    code: str
    expires_s: int = CODE_LIFE_S


def _json_body(model: type[BaseModel]) -> dict[str, object]:
    return {"requestBody": {"content": {"application/json": {"schema": model.model_json_schema()}}}}


async def new_code(context: Context, key: str = "") -> Code:
    context.require_sharing()
    code = f"{secrets.randbelow(10**6):06}"
    await context.bus.put(f"sonolens:pairing:{code}", key, CODE_LIFE_S)
    await context.bus.delete(TRIES)  # only a paired device gets here, so guessers cannot lock its owner out for long
    return Code(code=code)


async def _redeem(context: Context, code: str) -> str:
    if await context.bus.count(TRIES, CODE_LIFE_S) > TRIES_PER_CODE_LIFE:
        raise InputError("too_many_tries", "Too many wrong codes. Get a new one from a paired device.")
    key = await context.bus.get(f"sonolens:pairing:{code}")
    if key is None or not await context.bus.delete(f"sonolens:pairing:{code}"):
        raise InputError("unauthorized", "That code is wrong, used or expired.")
    return key


@router.post("/v1/pair", openapi_extra=_json_body(Proof))
async def pair(request: Request, response: Response) -> CodeRequest:
    """Sets the cookie. Answers the key of the link that a code was made for, if any."""
    context = context_of(request)
    proof, token = validated(Proof, parse_object(await read_body(request, 1024))), context.settings.token
    key = await _redeem(context, proof.code) if proof.code else ""
    if token and not (proof.code or is_token(proof.token, context.settings)):
        raise InputError("unauthorized", "That is not this server's token. Scan its QR code again.")
    if token:
        response.set_cookie(
            COOKIE, quote(token.get_secret_value(), ""), COOKIE_LIFE_S, secure=True, httponly=True, samesite="strict"
        )
    return CodeRequest(key=key)


@router.post("/v1/pair/code", openapi_extra=_json_body(CodeRequest))
async def make_code(request: Request) -> Code:
    """A six-digit code, good once, for a device that cannot scan the QR code."""
    wanted = validated(CodeRequest, parse_object(await read_body(request, 1024)))
    return await new_code(context_of(request), wanted.key)
