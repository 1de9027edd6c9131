"""The phone app's delay over a minute, in real Chromium, on a slow link and with a slow server."""

import asyncio
import contextlib
import re
import tempfile
import threading
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import psutil
from anyio.from_thread import start_blocking_portal

from sonolens_training import samples
from sonolens_training.benchmark.harness import Server, chromium, serving

SETTLE_S, MEASURE_S, WINDOW_S = 10, 60, 10
PACKET_BYTES = 1400


@contextlib.contextmanager
def slow_link(port: int, bits_per_s: float, round_trip_s: float) -> Iterator[int]:
    """A loopback port that leads to `port`. Like a real link's, its queue is unbounded."""

    async def carry(source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
        loop, free_s = asyncio.get_running_loop(), 0.0
        with contextlib.suppress(ConnectionError):
            while packet := await source.read(PACKET_BYTES):
                free_s = max(free_s, loop.time()) + 8 * len(packet) / bits_per_s
                loop.call_at(free_s + round_trip_s / 2, sink.write, packet)
        await asyncio.sleep(max(0, free_s - loop.time()) + round_trip_s)
        sink.close()

    async def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
        with contextlib.suppress(asyncio.CancelledError):
            await asyncio.gather(carry(reader, far_writer), carry(far_reader, writer))

    with start_blocking_portal() as portal:
        relay = portal.call(lambda: asyncio.start_server(accept, "127.0.0.1", 0))
        yield relay.sockets[0].getsockname()[1]
        portal.call(relay.close)


@contextlib.contextmanager
def slowed(server: Server) -> Iterator[int]:
    """Let the server run for 4 ms in every 100."""
    process, done = psutil.Process(server.process.pid), threading.Event()

    def stutter() -> None:
        while not done.wait(0.004):
            process.suspend()
            time.sleep(0.096)
            process.resume()

    thread = threading.Thread(target=stutter)
    thread.start()
    try:
        yield server.port
    finally:
        done.set()
        thread.join()


def _delays(camera: Path, port: int) -> str:
    """As the app itself shows them: from capture to answer."""
    with chromium(camera, "--use-fake-ui-for-media-stream") as browser:
        page = browser.new_page()
        page.goto(f"http://127.0.0.1:{port}/")
        page.click("#start-camera")
        page.wait_for_selector("[data-main=picture]", timeout=60_000)
        time.sleep(SETTLE_S)
        readings = []
        for _ in range(MEASURE_S + WINDOW_S):
            time.sleep(1)
            rate, delay_ms = map(float, re.findall(r"[\d.]+", page.inner_text("#rate")))
            readings.append((rate * page.is_visible("[data-main=picture]"), delay_ms))
    (_, first_ms), (rate, last_ms) = np.mean(readings[:WINDOW_S], 0), np.mean(readings[-WINDOW_S:], 0)
    return f"delay {first_ms:.0f} ms at the start, {last_ms:.0f} ms after a minute, at {rate:.1f} images a second"


def links() -> Iterator[tuple[str, object]]:
    with tempfile.TemporaryDirectory() as folder, serving() as server:
        camera = Path(folder, "camera.mjpeg")
        camera.write_bytes(b"".join(photo.encoded for photo in samples.heart_video(60, seed=16)))
        with slow_link(server.port, 500_000, 0.3) as port:
            yield "500 kbit/s, 300 ms round trip", _delays(camera, port)
        with slowed(server) as port:
            yield "a server slower than the camera", _delays(camera, port)
