"""Read a request's body into memory, never onto disk, and no further than the limit."""

from collections.abc import AsyncGenerator

from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import ClientDisconnect, Request

from sonolens.errors import InputError


async def _chunks(request: Request, max_bytes: int) -> AsyncGenerator[bytes, None]:
    too_large = InputError("too_large", f"The upload is larger than the limit of {max_bytes:,} bytes.")
    if int(request.headers.get("content-length", 0)) > max_bytes:
        raise too_large
    received = 0
    try:
        async for chunk in request.stream():
            received += len(chunk)
            if received > max_bytes:
                raise too_large
            yield chunk
    except ClientDisconnect:
        raise InputError("damaged", "The upload was cut short.") from None


async def read_body(request: Request, max_bytes: int) -> bytes:
    return b"".join([chunk async for chunk in _chunks(request, max_bytes)])


async def read_upload(request: Request, max_bytes: int) -> tuple[bytes, dict[str, str]]:
    """The body, or the `file` of a multipart form with its other fields."""
    if not request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        return await read_body(request, max_bytes), {}
    parser = MultiPartParser(request.headers, _chunks(request, max_bytes), max_files=1, max_fields=16)
    parser.spool_max_size = max_bytes + 1  # past this, Starlette would move the image to a temporary file
    try:
        form = await parser.parse()
    except InputError:
        raise
    except (MultiPartException, ValueError) as error:
        raise InputError(
            "bad_message", f"The multipart form cannot be read: {getattr(error, 'message', error)}"
        ) from None
    try:
        if not isinstance(file := form.get("file"), UploadFile):
            raise InputError("bad_message", "The multipart form needs the photo as a file named `file`.")
        return await file.read(), {name: value for name, value in form.items() if isinstance(value, str)}
    finally:
        await form.close()
