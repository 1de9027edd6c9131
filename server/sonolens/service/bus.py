"""What carries shared sessions: messages on channels, and keys that expire. Nothing on it is stored for good."""

import asyncio
import contextlib
import logging
import time
from collections import deque
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from sonolens.errors import InputError

if TYPE_CHECKING:
    from valkey.asyncio.client import PubSub

Listener = Callable[[bytes], None]
RETRY_S = 0.25
TIMEOUT_S = 1.5
MOST_UNSENT = 64

log = logging.getLogger("uvicorn.error")


class Bus:
    """Within one process."""

    def __init__(self) -> None:
        self._listeners: dict[str, list[Listener]] = {}
        self._keys: dict[str, tuple[str, float]] = {}

    async def run(self) -> None:
        """Carry messages until cancelled."""

    def subscribe(self, channel: str, listener: Listener) -> None:
        self._listeners.setdefault(channel, []).append(listener)

    def unsubscribe(self, channel: str, listener: Listener) -> None:
        self._listeners[channel].remove(listener)
        if not self._listeners[channel]:
            del self._listeners[channel]

    def publish(self, channel: str, message: bytes) -> None:
        """Never waits: a sender's stream must not depend on who listens."""
        self._deliver(channel, message)

    def _deliver(self, channel: str, message: bytes) -> None:
        for listener in list(self._listeners.get(channel, ())):
            listener(message)

    async def put(self, key: str, value: str, life_s: float) -> None:
        now_s = time.monotonic()
        self._keys = {name: kept for name, kept in self._keys.items() if kept[1] > now_s} | {
            key: (value, now_s + life_s)
        }

    async def get(self, key: str) -> str | None:
        value, expiry_s = self._keys.get(key, (None, 0.0))
        return value if expiry_s > time.monotonic() else None

    async def delete(self, key: str) -> bool:
        return self._keys.pop(key, None) is not None

    async def count(self, key: str, life_s: float) -> int:
        """Add one. The count is forgotten `life_s` after it began."""
        if (value := await self.get(key)) is None:
            await self.put(key, "1", life_s)
            return 1
        self._keys[key] = str(int(value) + 1), self._keys[key][1]
        return int(value) + 1


class ValkeyBus(Bus):
    """Across workers and replicas. While Valkey is away, messages are dropped and keys raise `sharing_unavailable`."""

    def __init__(self, url: str) -> None:
        import valkey.asyncio  # slow to import, and one process does without

        super().__init__()
        self._failures = (valkey.ValkeyError, OSError)
        self._client: Any = valkey.asyncio.from_url(url, socket_timeout=TIMEOUT_S, socket_connect_timeout=TIMEOUT_S)  # type: ignore[no-untyped-call]
        self._unsent: deque[tuple[str, bytes]] = deque(maxlen=MOST_UNSENT)
        self._has_unsent = asyncio.Event()

    async def run(self) -> None:
        try:
            await asyncio.gather(self._send_forever(), self._listen_forever())
        finally:
            await self._client.aclose()

    def publish(self, channel: str, message: bytes) -> None:
        self._unsent.append((channel, message))
        self._has_unsent.set()

    async def _send_forever(self) -> None:
        while await self._has_unsent.wait():
            self._has_unsent.clear()
            try:
                while self._unsent:
                    await self._client.publish(*self._unsent.popleft())
            except self._failures:
                self._unsent.clear()  # a late frame would pass for a live one
                await asyncio.sleep(RETRY_S)

    async def _listen_forever(self) -> None:
        reachable = True
        while True:
            try:
                async with self._client.pubsub(ignore_subscribe_messages=True) as subscription:
                    await subscription.subscribe("sonolens")  # with none, there would be no connection to watch
                    reachable = True
                    await self._listen(subscription)
            except self._failures:
                if reachable:
                    log.warning("Valkey cannot be reached. Streams go on; sharing waits for it.")
                reachable = False
                await asyncio.sleep(RETRY_S)

    async def _listen(self, subscription: "PubSub") -> None:
        subscribed: set[str] = set()
        while True:
            wanted = set(self._listeners)
            if wanted - subscribed:
                await subscription.subscribe(*wanted - subscribed)
            if subscribed - wanted:
                await subscription.unsubscribe(*subscribed - wanted)
            subscribed = wanted
            if message := await subscription.get_message(timeout=0.05):
                self._deliver(message["channel"].decode(), message["data"])

    @contextlib.contextmanager
    def _reachable(self) -> Iterator[None]:
        try:
            yield
        except self._failures as error:
            raise InputError("sharing_unavailable", "The server cannot reach Valkey just now.") from error

    async def put(self, key: str, value: str, life_s: float) -> None:
        with self._reachable():
            await self._client.set(key, value, px=int(life_s * 1000))

    async def get(self, key: str) -> str | None:
        with self._reachable():
            value: bytes | None = await self._client.get(key)
        return None if value is None else value.decode()

    async def delete(self, key: str) -> bool:
        with self._reachable():
            return bool(await self._client.delete(key))

    async def count(self, key: str, life_s: float) -> int:
        with self._reachable():
            _, count = await self._client.pipeline().set(key, 0, px=int(life_s * 1000), nx=True).incr(key).execute()
        return int(count)
