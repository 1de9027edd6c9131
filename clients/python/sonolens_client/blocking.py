"""The client for scripts and notebooks. A thread of its own keeps its connections alive between calls."""

import contextlib
import os
from collections.abc import AsyncGenerator, Callable, Generator
from typing import Any

from anyio.from_thread import start_blocking_portal

from sonolens.result import Result
from sonolens.vision.geometry import Array
from sonolens_client.asynchronous import AsyncClient
from sonolens_client.cameras import Source


def _blocking(results: AsyncGenerator[Result, None]) -> Generator[Result, None, None]:
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(contextlib.aclosing(results)):
        while result := portal.call(anext, results, None):
            yield result


class Client:
    """See `AsyncClient` for the arguments."""

    def __init__(
        self,
        url: str = "http://localhost:8000",
        token: str | None = None,
        authority: str | os.PathLike[str] | None = None,
        reconnect_s: float = 30,
    ) -> None:
        self._client = AsyncClient(url, token, authority, reconnect_s)

    def extract(self, photo: str | os.PathLike[str] | bytes | Array, **options: Any) -> Result:
        with start_blocking_portal() as portal:
            return portal.call(lambda: self._client.extract(photo, **options))

    def stream(self, source: Source, **options: Any) -> Generator[Result, None, None]:
        return _blocking(self._client.stream(source, **options))

    def watch(self, link: str, on_status: Callable[[str], None] | None = None) -> Generator[Result, None, None]:
        return _blocking(self._client.watch(link, on_status))
