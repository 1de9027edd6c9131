"""The client. `blocking.Client` is a thin wrapper around it."""

import asyncio
import base64
import contextlib
import json
import os
import ssl
import time
from collections.abc import AsyncGenerator, Callable
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import httpx
import numpy as np
from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import ConnectionClosed, InvalidMessage, InvalidStatus

from sonolens.result import Result
from sonolens.vision.geometry import Array
from sonolens_client.cameras import Source, frames_of
from sonolens_client.messages import ServerError, checked, encoded, frame_message, read_message, result_with

RETRY_S = 0.3
SILENCE_S = 15.0
RETRIED_CODES = ("sharing_unavailable", "idle")


class _Patience:
    """Bridges a lost connection for a while, once there has been one."""

    def __init__(self, patience_s: float) -> None:
        self._patience_s = patience_s
        self._heard_s: float | None = None

    def heard(self) -> None:
        self._heard_s = time.monotonic()

    async def wait_or_raise(self, error: Exception) -> None:
        if self._heard_s is None or time.monotonic() - self._heard_s > self._patience_s:
            raise error
        await asyncio.sleep(RETRY_S)


async def _exchange(socket: ClientConnection, frame: bytes) -> Result:
    with contextlib.suppress(ConnectionClosed):  # a refusal may wait to be read
        await socket.send(frame)
    while not isinstance(answer := read_message(await asyncio.wait_for(socket.recv(), SILENCE_S)), Result):
        pass
    return answer


class AsyncClient:
    def __init__(
        self,
        url: str = "http://localhost:8000",
        token: str | None = None,
        authority: str | os.PathLike[str] | None = None,
        reconnect_s: float = 30,
    ) -> None:
        """`authority` is the `authority.crt` of a server that runs with --lan."""
        self._url, self._reconnect_s = url.rstrip("/"), reconnect_s
        self._headers = {"Authorization": f"Bearer {token}"} if token else {}
        self._tls = ssl.create_default_context(cafile=authority)

    async def extract(self, photo: str | os.PathLike[str] | bytes | Array, **options: Any) -> Result:
        """`photo` is a path, encoded bytes or an RGB array; the options are those of `Pipeline.process`."""
        body = Path(photo).read_bytes() if isinstance(photo, str | os.PathLike) else encoded(photo, ".png")
        query = {name: ",".join(map(str, np.ravel(value))) for name, value in options.items() if value is not None}
        async with httpx.AsyncClient(verify=self._tls, headers=self._headers, timeout=60, trust_env=False) as http:
            response = await http.post(f"{self._url}/v1/extract", params=query, content=body)
        if response.headers.get("content-type") != "application/json":
            response.raise_for_status()
        fields = response.json()
        return result_with(fields, base64.b64decode(fields.get("image") or ""))

    async def stream(self, source: Source, **options: Any) -> AsyncGenerator[Result, None]:
        """A Result for every frame of a webcam (its number), a video file, or RGB arrays or encoded images."""
        patience, socket, number = _Patience(self._reconnect_s), None, 0
        with contextlib.closing(frames_of(source)) as frames:
            try:
                while frame := await asyncio.to_thread(next, frames, None):
                    message, answer = frame_message(number, frame[1], options, frame[0]), None
                    while answer is None:
                        try:
                            socket = socket or await self._connect(self._url, "/v1/stream", self._headers)
                            answer = await _exchange(socket, message)
                        except (OSError, ConnectionClosed, ServerError) as error:
                            if isinstance(error, ServerError) and error.code not in RETRIED_CODES:
                                raise
                            if socket:
                                socket.transport.abort()
                            socket = None
                            await patience.wait_or_raise(error)
                    yield answer
                    patience.heard()
                    number += 1
            finally:
                if socket:
                    await socket.close()

    async def watch(self, link: str, on_status: Callable[[str], None] | None = None) -> AsyncGenerator[Result, None]:
        """The newest live Result of a shared link, each with its image, until the link ends.

        `on_status` hears of each change among `live`, `no_screen`, `frozen` and `stalled`.
        """
        parts, patience = urlsplit(link), _Patience(self._reconnect_s)
        newest: asyncio.Queue[Result | None] = asyncio.Queue(1)

        async def listen() -> None:
            state = None
            async with await self._connect(f"{parts.scheme}://{parts.netloc}", "/v1/watch", {}) as socket:
                await socket.send(json.dumps({"type": "watch", "key": parts.fragment}))
                while True:
                    message = read_message(await asyncio.wait_for(socket.recv(), SILENCE_S))
                    patience.heard()
                    is_frame = isinstance(message, Result)
                    if not isinstance(message, Result) and message["type"] == "ended":
                        return
                    if newest.full() and (is_frame or message.get("state") != "live"):  # type: ignore[union-attr]
                        newest.get_nowait()
                    if isinstance(message, Result):
                        newest.put_nowait(message)
                    elif message["type"] == "status" and message["state"] != state:
                        state = message["state"]
                        if on_status:
                            on_status(state)
                    with contextlib.suppress(ConnectionClosed):  # its last words may wait to be read
                        await socket.send('{"type":"ack"}' if is_frame else '{"type":"ping"}')

        async def keep_listening() -> None:
            try:
                while True:
                    try:
                        return await listen()
                    except (OSError, ConnectionClosed, ServerError) as error:
                        code = error.code if isinstance(error, ServerError) else None
                        if code not in (None, "link_ended", *RETRIED_CODES):
                            raise
                        await patience.wait_or_raise(error)  # after a restart, the link returns with its sender
            finally:
                if newest.full():
                    newest.get_nowait()
                newest.put_nowait(None)

        listener = asyncio.create_task(keep_listening())
        try:
            while result := await newest.get():
                yield result
        finally:
            listener.cancel()
            with contextlib.suppress(asyncio.CancelledError):
                await listener

    async def _connect(self, url: str, path: str, headers: dict[str, str]) -> ClientConnection:
        tls = self._tls if url.startswith("https") else None
        try:
            return await connect(
                f"ws{url[4:]}{path}", additional_headers=headers, ssl=tls, compression=None, max_size=None, proxy=None
            )
        except InvalidMessage as error:
            raise ConnectionError("The server closed the connection.") from error
        except InvalidStatus as error:
            if error.response.status_code < 500 and error.response.headers.get("content-type") == "application/json":
                checked(json.loads(error.response.body))
            raise ConnectionError(str(error)) from error
