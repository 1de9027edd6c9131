"""Turn extracted images that a client holds into an MP4 or DICOM file, in memory, and send DICOM to the PACS."""

import asyncio
import io
import itertools
from collections.abc import Iterator
from typing import Annotated, Literal

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, ConfigDict, Field

from sonolens.errors import InputError
from sonolens.limits import MAX_OUTPUT_SIDE_PX
from sonolens.media.pacs import Pacs
from sonolens.media.sources import read_photo
from sonolens.media.study import Study
from sonolens.protocol import unpack
from sonolens.service.context import context_of
from sonolens.service.transport import BINARY_BODY
from sonolens.service.uploads import read_body
from sonolens.validation import validated
from sonolens.vision.geometry import Array, size_of

router = APIRouter()
MAX_DICOM_BYTES = 512 << 20
Scale = Annotated[float, Field(gt=1e-4, lt=100)]


class RecordedFrame(BaseModel):
    bytes: int = Field(ge=0)  # of its image; 0 for a miss
    time_s: float = Field(0, ge=0, le=86_400)
    mm_per_px: tuple[Scale, Scale] | None = None


class Recording(BaseModel):
    model_config = ConfigDict(extra="forbid")

    format: Literal["mp4", "dicom"]
    frames: list[RecordedFrame] = Field(min_length=1, max_length=6000)
    study: Study = Field(default_factory=Study)

    def images(self, encoded: bytes) -> Iterator[Array | None]:
        for start, end in itertools.pairwise(itertools.accumulate((frame.bytes for frame in self.frames), initial=0)):
            yield read_photo(encoded[start:end], MAX_OUTPUT_SIDE_PX**2).image if end > start else None


def _file_of(recording: Recording, encoded: bytes) -> Response:
    # Both are slow to import, and many servers never record.
    from sonolens.media.capture import Capture
    from sonolens.media.video import VideoWriter

    if sum(frame.bytes for frame in recording.frames) != len(encoded):
        raise InputError("bad_message", "The frames' `bytes` do not add up to the images sent.")
    first = next((image for image in recording.images(encoded) if image is not None), None)
    if first is None:
        raise InputError("no_image", "No frame has an image.")
    file, frames = io.BytesIO(), zip(recording.frames, recording.images(encoded), strict=True)
    if recording.format == "dicom":
        capture = Capture(recording.study, size_of(first), io.BytesIO(), MAX_DICOM_BYTES)
        for frame, image in frames:
            capture.add(image, frame.time_s, frame.mm_per_px)
        capture.write(file)
        return Response(file.getvalue(), media_type="application/dicom")
    with VideoWriter(file, size_of(first), lossless=False) as video:
        for frame, image in frames:
            video.write(image, frame.time_s - recording.frames[0].time_s)
    return Response(file.getvalue(), media_type="video/mp4")


@router.post("/v1/file", openapi_extra=BINARY_BODY, response_class=Response)
async def make_file(request: Request) -> Response:
    """The body is a frame's envelope: a header that lists the frames, then their images end to end."""
    context = context_of(request)
    with context.upload_slot():
        header, encoded = unpack(await read_body(request, context.settings.max_bytes))
        recording = validated(Recording, header)
        return await context.photos.run(lambda: _file_of(recording, encoded))


@router.post("/v1/pacs", openapi_extra=BINARY_BODY, status_code=204)
async def send_to_pacs(request: Request) -> None:
    """Send a DICOM file from /v1/file to the configured PACS. The client keeps its copy until this succeeds."""
    context = context_of(request)
    if context.settings.pacs is None:
        raise InputError("not_configured", "No PACS is configured. Start the server with --pacs TITLE@HOST:PORT.")
    with context.upload_slot():
        file = io.BytesIO(await read_body(request, MAX_DICOM_BYTES + (1 << 20)))
        await asyncio.to_thread(Pacs.parse(context.settings.pacs).send, file)
