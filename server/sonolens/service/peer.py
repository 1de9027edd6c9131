"""One client of the stream protocol, with no socket in sight."""

import asyncio
import time
from collections import deque
from typing import Any

from sonolens.errors import InputError

Notice = dict[str, Any]
MOST_NOTICES = 64
TICK_S = 0.2


def error_notice(error: InputError) -> Notice:
    return {"type": "error", "error": error.as_json()}


class Peer:
    """What waits for a client is bounded: the newest frame, and the last few notices."""

    def __init__(self) -> None:
        self.heard_s = time.monotonic()
        self.finished = False  # the last notice has been queued
        self.has_mail = asyncio.Event()
        self._frame: bytes | None = None
        self._notices: deque[Notice] = deque(maxlen=MOST_NOTICES)

    def notify(self, notice: Notice) -> None:
        self._notices.append(notice)
        self.has_mail.set()

    def finish(self, notice: Notice) -> None:
        self.finished, self._frame = True, None
        self.notify(notice)

    def offer_frame(self, message: bytes) -> None:
        self._frame = message
        self.has_mail.set()

    def take_notices(self) -> list[Notice]:
        self.has_mail.clear()
        notices, self._notices = list(self._notices), deque(maxlen=MOST_NOTICES)
        return notices

    def take_frame(self) -> bytes | None:
        frame, self._frame = self._frame, None
        return frame

    async def on_frame(self, message: bytes) -> None:
        raise InputError("bad_message", "This connection only watches.")

    async def on_notice(self, notice: Notice) -> None:
        raise NotImplementedError

    async def tick(self) -> None:
        """Called every TICK_S."""

    async def close(self, for_good: bool) -> None:
        """`for_good` is false when the connection broke, and the client may be back."""
