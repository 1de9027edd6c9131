"""Carry the stream protocol over a WebSocket, or over POSTs where a browser refuses the socket."""

import asyncio
import contextlib
import time
from collections.abc import Callable
from typing import Annotated

from fastapi import APIRouter, Header, Request, Response, WebSocket, WebSocketDisconnect

from sonolens.errors import InputError
from sonolens.protocol import pack, parse_object, unpack
from sonolens.service.context import Context, context_of
from sonolens.service.peer import TICK_S, Notice, Peer, error_notice
from sonolens.service.session import Session
from sonolens.service.uploads import read_body
from sonolens.service.viewer import Viewer

router = APIRouter()
NewPeer = Callable[[Context], Peer]
GOODBYE_CODES = (1000, 1001)  # the client closed, or left the page; any other close may be followed by a reconnect
TRY_LATER_CODE = 1013
MAX_NOTICE_BYTES = 8192
POLL_S, ANSWER_S = 0.6, 10.0
POLLED_IDLE_S = 10.0  # no socket closes to say that a polling client has gone
IDLE = InputError("idle", "The connection was closed because nothing came over it.")
PeerName = Annotated[str, Header(alias="Sonolens-Peer", pattern=r"^[0-9A-Za-z_-]{22,64}$")]
BINARY_BODY = {
    "requestBody": {"content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}}
}


async def _hand_over(peer: Peer, message: bytes | str | Notice) -> None:
    peer.heard_s = time.monotonic()
    try:
        if isinstance(message, bytes):
            await peer.on_frame(message)
        elif isinstance(message, str) and len(message) > MAX_NOTICE_BYTES:
            raise InputError("too_large", f"A text message holds at most {MAX_NOTICE_BYTES} characters.")
        elif not peer.finished:
            await peer.on_notice(message if isinstance(message, dict) else parse_object(message))
    except InputError as error:
        peer.notify(error_notice(error))


async def _read(socket: WebSocket, peer: Peer) -> bool:
    """Read eagerly, so that frames wait here, where they can be dropped, and not in TCP's buffers."""
    while (message := await socket.receive())["type"] == "websocket.receive":
        await _hand_over(peer, message["text"] if message.get("bytes") is None else message["bytes"])
    return message.get("code") in GOODBYE_CODES


async def _write(socket: WebSocket, peer: Peer) -> bool:
    with contextlib.suppress(WebSocketDisconnect, RuntimeError):  # Starlette's two ways of saying that it closed
        while await peer.has_mail.wait():
            finished = peer.finished
            for notice in peer.take_notices():
                await socket.send_json(notice)
            if finished:
                await socket.close()
                return False
            if frame := peer.take_frame():
                await socket.send_bytes(frame)
    await asyncio.sleep(1)  # the reader learns how it closed
    return False


async def _tick(peer: Peer, idle_s: float) -> bool:
    while time.monotonic() - peer.heard_s < idle_s:
        await asyncio.sleep(TICK_S)
        await peer.tick()
    peer.finish(error_notice(IDLE))
    await asyncio.sleep(1)  # for the notice, if the client still reads
    return False


async def _serve_socket(socket: WebSocket, new_peer: NewPeer) -> None:
    context = context_of(socket)
    await socket.accept()
    try:
        peer = new_peer(context)
    except InputError as error:  # told after the handshake, because a page cannot read a refused one
        with contextlib.suppress(WebSocketDisconnect):
            await socket.send_json(error_notice(error))
            await socket.close(TRY_LATER_CODE)
        return
    tasks = [
        asyncio.create_task(each)
        for each in (_read(socket, peer), _write(socket, peer), _tick(peer, context.settings.idle_s))
    ]
    for_good = False
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        for_good = any(task.result() for task in done)
    finally:
        for task in tasks:
            task.cancel()
        await peer.close(for_good)


async def tend_polled_peers(context: Context) -> None:
    while True:
        await asyncio.sleep(TICK_S)
        for name, peer in list(context.polled.items()):
            if time.monotonic() - peer.heard_s > min(POLLED_IDLE_S, context.settings.idle_s):
                await context.polled.pop(name).close(for_good=False)
            else:
                await peer.tick()


async def _serve_post(request: Request, name: str, new_peer: NewPeer, max_bytes: int) -> Response:
    """Both bodies are a frame's envelope: a header that holds `messages`, around a frame or nothing."""
    context = context_of(request)
    header, frame = unpack(await read_body(request, max_bytes))
    messages = header.get("messages", [])
    if not (isinstance(messages, list) and len(messages) <= 64 and all(isinstance(each, dict) for each in messages)):
        raise InputError("bad_message", "`messages` is a list of at most 64 objects.")
    fresh = name not in context.polled
    peer = context.polled[name] = context.polled.get(name) or new_peer(context)
    peer.heard_s = time.monotonic()
    for message in [*messages, *([frame] if frame else [])]:
        await _hand_over(peer, message)
    notices: list[Notice] = []
    answer = None
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(ANSWER_S if frame else POLL_S):
            while not (answer or peer.finished or (notices and not frame)) and await peer.has_mail.wait():
                notices += peer.take_notices()
                answer = peer.take_frame()
    notices += peer.take_notices()
    if peer.finished and name in context.polled:
        del context.polled[name]
        await peer.close(for_good=False)
    return Response(pack({"messages": notices, "fresh": fresh}, answer or b""), media_type="application/octet-stream")


@router.websocket("/v1/stream")
async def stream_socket(socket: WebSocket) -> None:
    await _serve_socket(socket, Session)


@router.websocket("/v1/watch")
async def watch_socket(socket: WebSocket) -> None:
    await _serve_socket(socket, Viewer)


@router.post("/v1/stream", openapi_extra=BINARY_BODY, response_class=Response)
async def stream_by_post(request: Request, name: PeerName) -> Response:
    """The stream protocol, for a browser that refuses the socket."""
    return await _serve_post(request, f"stream {name}", Session, context_of(request).settings.max_frame_bytes)


@router.post("/v1/watch", openapi_extra=BINARY_BODY, response_class=Response)
async def watch_by_post(request: Request, name: PeerName) -> Response:
    """The viewer's protocol, for a browser that refuses the socket."""
    return await _serve_post(request, f"watch {name}", Viewer, MAX_NOTICE_BYTES)
