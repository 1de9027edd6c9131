"""A viewer's end of a shared link."""

import contextlib
import secrets
import time
from typing import Literal

from pydantic import BaseModel, Field

from sonolens.errors import InputError
from sonolens.protocol import pack, unpack
from sonolens.service import metrics
from sonolens.service.context import Context
from sonolens.service.peer import Notice, Peer, error_notice
from sonolens.service.share import Link
from sonolens.validation import validated

STALLED_S = 0.7
GREET_S = 0.6
LEASE_MISSING_S = 3.0  # long enough for a sender to renew it after Valkey restarts
MOST_UNACKNOWLEDGED = 2  # more would queue in the network's buffers, and arrive late
GESTURES_PER_TICK = 8
ENDED = InputError("link_ended", "This link has ended, or never existed. Ask the sender for a new one.")


class Greeting(BaseModel):
    type: Literal["watch"]
    key: str = Field(max_length=64, pattern=r"^[0-9A-Za-z_-]*$")


class Gesture(BaseModel):
    type: Literal["point", "freeze"]
    x: float | None = Field(None, ge=0, le=1)  # shares of the image; a point with neither is lifted
    y: float | None = Field(None, ge=0, le=1)
    frame: int | None = Field(None, ge=0, lt=2**53)  # the frame frozen on; None to resume


class Viewer(Peer):
    def __init__(self, context: Context) -> None:
        context.admit_viewer()
        super().__init__()
        self._context, self._bus, self._name = context, context.bus, secrets.token_hex(6)
        self._link: Link | None = None
        self._state = ""
        self._unacknowledged = self._gestures = 0
        self._fed_s = self._greeted_s = self._leased_s = time.monotonic()
        context.viewers += 1
        metrics.VIEWERS.inc()

    async def on_notice(self, notice: Notice) -> None:
        if self._link is None:
            await self._join(Link(validated(Greeting, notice).key))
        elif notice.get("type") == "ack":
            self._unacknowledged = max(0, self._unacknowledged - 1)
            self.has_mail.set()
        elif notice.get("type") not in ("ping", "watch") and self._gestures < GESTURES_PER_TICK:
            self._gestures += 1
            self._tell_sender(validated(Gesture, notice).model_dump())

    async def _join(self, link: Link) -> None:
        try:
            self._context.require_sharing()
            if await self._bus.get(link.lease) is None:
                raise ENDED
        except InputError as error:
            self.finish(error_notice(error))
            return
        self._link = link
        self._bus.subscribe(link.to_viewers, self._on_message)
        self._tell_sender({"type": "here"})

    def take_frame(self) -> bytes | None:
        frame = super().take_frame() if self._unacknowledged < MOST_UNACKNOWLEDGED else None
        self._unacknowledged += frame is not None
        return frame

    async def tick(self) -> None:
        now_s, self._gestures = time.monotonic(), 0
        if self._link is None:
            if now_s - self._greeted_s > LEASE_MISSING_S and not self.finished:  # anyone may connect, but not linger
                self.finish(error_notice(InputError("bad_message", "A viewer starts with a `watch` message.")))
            return
        if now_s - self._fed_s > STALLED_S:
            self._set_state("stalled")
        if now_s - self._greeted_s > GREET_S:
            self._greeted_s = now_s
            self._tell_sender({"type": "here"})
            self.notify({"type": "status", "state": self._state or "stalled"})  # also shows that the server is there
            leased = True
            with contextlib.suppress(InputError):
                leased = self._state != "stalled" or await self._bus.get(self._link.lease) is not None
            if leased:
                self._leased_s = now_s
            elif now_s - self._leased_s > LEASE_MISSING_S:
                self.finish({"type": "ended"})

    async def close(self, for_good: bool) -> None:
        self._context.viewers -= 1
        metrics.VIEWERS.dec()
        if self._link:
            self._bus.unsubscribe(self._link.to_viewers, self._on_message)
            self._tell_sender({"type": "left"})

    def _tell_sender(self, notice: Notice) -> None:
        if self._link:
            self._bus.publish(self._link.to_sender, pack(notice | {"viewer": self._name}))

    def _set_state(self, state: str) -> None:
        if state != self._state:
            self._state = state
            self.notify({"type": "status", "state": state})
        if state != "live":
            super().take_frame()  # what still waits is no longer live

    def _on_message(self, message: bytes) -> None:
        header, frame = unpack(message)
        if self.finished:
            return
        if header["type"] == "feed":
            self._fed_s = time.monotonic()
            self._set_state(header["state"])
            if frame:
                self.offer_frame(frame)
        elif header["type"] == "ended":
            self.finish(header)
        elif header["viewer"] == self._name:
            self.finish(error_notice(InputError("server_full", "This link has all the viewers it can take.")))
