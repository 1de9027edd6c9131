"""A frame on the wire, the same both ways: a 4-byte big-endian length, that much JSON, then the image."""

from typing import Any

import pydantic_core

from sonolens.errors import InputError

MAX_HEADER_BYTES = 4 << 20


def pack(header: dict[str, Any], image: bytes = b"") -> bytes:
    text = pydantic_core.to_json(header)
    return b"".join((len(text).to_bytes(4, "big"), text, image))


def parse_object(text: str | bytes) -> dict[str, Any]:
    try:
        parsed = pydantic_core.from_json(text, allow_inf_nan=False)
    except ValueError as error:
        raise InputError("bad_message", f"The JSON cannot be read: {error}.") from None
    if not isinstance(parsed, dict):
        raise InputError("bad_message", "The JSON must be an object.")
    return parsed


def unpack(message: bytes) -> tuple[dict[str, Any], bytes]:
    end = 4 + int.from_bytes(message[:4], "big")
    if end > min(len(message), MAX_HEADER_BYTES):
        raise InputError("bad_message", "A frame starts with the length of its JSON header: 4 bytes, big-endian.")
    return parse_object(message[4:end]), message[end:]
