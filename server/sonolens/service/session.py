"""One camera's stream: frames in, extracted images out, for the sender and for its viewers."""

import asyncio
import logging
import time
from functools import partial
from typing import Annotated, Any, Self

from pydantic import BaseModel, Field, model_validator

from sonolens.errors import InputError
from sonolens.media.photo import JPEG_QUALITY, encode_jpeg
from sonolens.media.sources import read_photo
from sonolens.options import Options
from sonolens.pipeline import Recipient
from sonolens.protocol import pack, unpack
from sonolens.service import metrics
from sonolens.service.context import Context
from sonolens.service.peer import Notice, Peer
from sonolens.service.share import FeedState, Share, ShareRequest
from sonolens.validation import validated
from sonolens.vision.frame import Window

FROZEN_S = 0.5  # a camera's noise never repeats, so identical bytes for this long are a stuck one
Pixels = Annotated[int, Field(ge=0, le=16384)]
Feed = tuple[FeedState, bytes]  # with the frame, if live
log = logging.getLogger("uvicorn.error")


class FrameHeader(BaseModel):
    frame: int | Annotated[float, Field(allow_inf_nan=False)]
    time_s: float | None = Field(None, ge=-1e12, le=1e12)
    quality: int = Field(JPEG_QUALITY, ge=10, le=100)
    window: tuple[Pixels, Pixels, Pixels, Pixels, Pixels, Pixels] | None = None

    @model_validator(mode="after")
    def _window_is_inside(self) -> Self:
        left, top, width, height, camera_width, camera_height = self.window or (0, 0, 32, 32, 32, 32)
        if min(width, height) < 32 or left + width > camera_width or top + height > camera_height:
            raise ValueError("window is left, top, width and height within the camera's width and height")
        return self

    @property
    def camera_window(self) -> Window | None:
        return self.window and Window(*self.window[:4], self.window[4:])


HEADER_FIELDS = frozenset(FrameHeader.model_fields)


class Session(Peer):
    def __init__(self, context: Context) -> None:
        context.admit_session()
        super().__init__()
        self._context, self._stream = context, context.pipeline.stream()
        self._viewers = Recipient()
        self._share: Share | None = None
        self._waiting: bytes | None = None
        self._working: asyncio.Task[None] | None = None
        self._dropped, self._arrived_s = 0, 0.0
        self._last_image, self._changed_s = b"", 0.0
        context.sessions += 1
        metrics.SESSIONS.inc()

    async def on_frame(self, message: bytes) -> None:
        if self._waiting is not None:
            self._dropped += 1
            metrics.DROPS.inc()
        self._waiting, self._arrived_s = message, time.monotonic()
        if self._working is None:
            self._working = asyncio.create_task(self._work_off())

    async def _work_off(self) -> None:
        while (message := self._waiting) is not None:
            self._waiting, share, arrived_s = None, self._share, self._arrived_s
            shared = share.options if share and share.watched else None
            answer, for_viewers = await self._context.frames.run(partial(self._answer, message, arrived_s, shared))
            self.offer_frame(answer)
            # What the sender has just revoked or blacked out must not go out once more.
            if for_viewers and share and share is self._share and share.options is shared:
                share.send(*for_viewers)
        self._working = None

    def _answer(self, message: bytes, arrived_s: float, shared: Options | None) -> tuple[bytes, Feed | None]:
        """Runs on a worker thread."""
        number = None
        try:
            fields, image = unpack(message)
            number = fields.get("frame")
            header = validated(FrameHeader, fields)
            options = Options.checked({name: value for name, value in fields.items() if name not in HEADER_FIELDS})
            with metrics.DECODE.time():
                # A search gets exact pixels, so that it finds what every other interface finds.
                shot = read_photo(image, self._context.settings.max_frame_pixels, self._stream.shows_only_a_screen)
            with metrics.OBSERVE.time():
                self._stream.observe(shot, header.time_s, options, header.camera_window)
            result, jpeg = self._rendered(header, options, None)
            (metrics.IMAGES if jpeg else metrics.MISSES).inc()
            answer = pack(
                result | {"dropped": self._dropped, "server_ms": round(1000 * (time.monotonic() - arrived_s), 1)}, jpeg
            )
            if shared is None:
                return answer, None
            same = options.model_copy(update={"corners": None}) == shared
            return answer, self._for_viewers(
                image, *((result, jpeg) if same else self._rendered(header, shared, self._viewers))
            )
        except InputError as error:
            refusal = error
        except Exception:
            log.exception("A frame failed")
            self._stream = self._context.pipeline.stream()
            refusal = InputError("internal", "The server failed on this frame.")
        metrics.ERRORS.inc()
        return pack({"frame": number, "error": refusal.as_json()}), None

    def _rendered(
        self, header: FrameHeader, options: Options, recipient: Recipient | None
    ) -> tuple[dict[str, Any], bytes]:
        with metrics.RENDER.time():
            result = self._stream.result(options, recipient)
        with metrics.ENCODE.time():
            jpeg = b"" if result.image is None else encode_jpeg(result.image, header.quality)
        return {"frame": header.frame} | result.model_dump(), jpeg

    def _for_viewers(self, image: bytes, result: dict[str, Any], jpeg: bytes) -> Feed:
        now_s = time.monotonic()
        if image != self._last_image:
            self._last_image, self._changed_s = image, now_s
        if not (jpeg and self._stream.shows_only_a_screen):
            return "no_screen", b""
        if now_s - self._changed_s > FROZEN_S:
            return "frozen", b""
        return "live", pack(result, jpeg)

    async def on_notice(self, notice: Notice) -> None:
        kind = notice.get("type")
        if kind == "share":
            await self._start_sharing(validated(ShareRequest, notice))
        elif kind == "revoke":
            await self._stop_sharing(revoke=True)
            self.notify({"type": "revoked"})
        elif kind == "ping":
            self.notify({"type": "pong"})
        else:
            raise InputError("bad_message", "A sender's messages have the type share, revoke or ping.")

    async def _start_sharing(self, request: ShareRequest) -> None:
        self._context.require_sharing()
        options, share = request.options(), self._share
        if share is None or share.secret != request.secret:
            await self._stop_sharing(revoke=True)
            share = self._share = Share(
                self._context.bus, request.secret, options, self._context.settings.max_viewers, self.notify
            )
        share.options = options
        await share.renew()
        self.notify(
            {
                "type": "shared",
                "secret": share.secret,
                "key": share.key,
                "region": options.region,
                "blackout": options.blackout,
            }
        )

    async def _stop_sharing(self, revoke: bool) -> None:
        share, self._share = self._share, None
        if share:
            await share.close(revoke)

    async def tick(self) -> None:
        if self._share:
            await self._share.tick()

    async def close(self, for_good: bool) -> None:
        self._waiting = None
        self._context.sessions -= 1
        metrics.SESSIONS.dec()
        await self._stop_sharing(revoke=for_good)
