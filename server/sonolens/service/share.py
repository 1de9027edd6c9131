"""The sender's end of a shared link.

The sender keeps a secret; the link holds its hash. So a viewer cannot send, and a sender that
reconnects, to any replica, takes the same link up again.
"""

import contextlib
import hashlib
import secrets
import time
from collections.abc import Callable
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from sonolens.errors import InputError
from sonolens.options import Options
from sonolens.protocol import pack, unpack
from sonolens.service.bus import Bus
from sonolens.service.peer import Notice

LEASE_S = 60  # how long a link waits for a sender whose connection broke
RENEW_S = 1.0
VIEWER_SILENCE_S = 2.5
BANNER = (0, 0, 1, 0.12)
FeedState = Literal["live", "no_screen", "frozen"]


class Link:
    """Names on the bus. They are hashed again, so that reading Valkey's keys reveals no link."""

    def __init__(self, key: str) -> None:
        name = hashlib.sha256(key.encode()).hexdigest()[:32]
        self.lease, self.to_viewers, self.to_sender = (f"sonolens:{name}:{part}" for part in ("lease", "down", "up"))


class ShareRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    type: Literal["share"]
    secret: str = Field(default_factory=lambda: secrets.token_urlsafe(24), pattern=r"^[A-Za-z0-9_-]{32,64}$")
    region: Literal["scan", "screen"] = "scan"
    blackout: list[object] | None = None

    def options(self) -> Options:
        blackout = BANNER if self.blackout is None and self.region == "screen" else self.blackout
        return Options.checked({"region": self.region, "blackout": blackout or None})


class Share:
    def __init__(
        self, bus: Bus, secret: str, options: Options, max_viewers: int, notify: Callable[[Notice], None]
    ) -> None:
        self.secret, self.options, self.revoked = secret, options, False
        self.key = hashlib.sha256(secret.encode()).hexdigest()[:32]
        self._bus, self._link, self._max_viewers, self._notify = bus, Link(self.key), max_viewers, notify
        self._viewers: dict[str, float] = {}  # when each was last heard
        self._announced, self._renewed_s = 0, 0.0
        self._state: FeedState | None = None
        bus.subscribe(self._link.to_sender, self._on_message)

    @property
    def watched(self) -> bool:
        return bool(self._viewers) and not self.revoked

    def send(self, state: FeedState, frame: bytes) -> None:
        """The sender is told too when the state changes: its own picture goes on while the viewers' is withheld."""
        notice = {"type": "feed", "state": state}
        self._bus.publish(self._link.to_viewers, pack(notice, frame))
        if state != self._state:
            self._state = state
            self._notify(notice)

    async def renew(self) -> None:
        self._renewed_s = now_s = time.monotonic()
        self._viewers = {
            viewer: heard_s for viewer, heard_s in self._viewers.items() if now_s - heard_s < VIEWER_SILENCE_S
        }
        self._announce()
        with contextlib.suppress(InputError):  # Valkey is away; the next renewal restores the link
            await self._bus.put(self._link.lease, "1", LEASE_S)

    async def tick(self) -> None:
        if not self.revoked and time.monotonic() - self._renewed_s > RENEW_S:
            await self.renew()

    async def close(self, revoke: bool) -> None:
        self._bus.unsubscribe(self._link.to_sender, self._on_message)
        if revoke:
            self.revoked = True
            for channel in (
                self._link.to_viewers,
                self._link.to_sender,
            ):  # the second reaches a half-dead earlier connection
                self._bus.publish(channel, pack({"type": "ended"}))
            with contextlib.suppress(InputError):
                await self._bus.delete(self._link.lease)

    def _on_message(self, message: bytes) -> None:
        notice, _ = unpack(message)
        kind, viewer = notice["type"], notice.get("viewer", "")
        if kind == "ended":
            self.revoked = True
        elif kind == "left":
            self._viewers.pop(viewer, None)
        elif kind != "here":
            self._notify(notice)
        elif viewer in self._viewers or len(self._viewers) < self._max_viewers:
            self._viewers[viewer] = time.monotonic()
        else:
            self._bus.publish(self._link.to_viewers, pack({"type": "full", "viewer": viewer}))
        self._announce()

    def _announce(self) -> None:
        if len(self._viewers) != self._announced:
            self._announced = len(self._viewers)
            self._notify({"type": "viewers", "count": self._announced})
