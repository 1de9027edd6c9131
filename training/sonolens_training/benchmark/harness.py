"""Start a real server, or Chromium with a pretend camera, on this computer. The tests use these too."""

import contextlib
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from websockets.sync.client import ClientConnection, connect

from sonolens.protocol import unpack

if TYPE_CHECKING:
    from playwright.sync_api import Browser

COMMAND = str(Path(sys.executable).with_name("sonolens"))
START_S = 60


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


@contextlib.contextmanager
def listening(command: Sequence[str], port: int, **popen: Any) -> Iterator["subprocess.Popen[bytes]"]:
    """Run a program until the block ends, entering it once the program's port is open."""
    popen.setdefault("stdout", subprocess.DEVNULL)
    with subprocess.Popen(command, **popen) as process:
        try:
            deadline_s = time.monotonic() + START_S
            while process.poll() is None and time.monotonic() < deadline_s:
                with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                    break
                time.sleep(0.02)
            else:
                raise RuntimeError(f"{command[0]} did not open port {port}")
            yield process
        finally:
            process.terminate()


@dataclass(frozen=True)
class Server:
    port: int
    process: "subprocess.Popen[bytes]"

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    def connect(self, path: str = "/v1/stream", **options: Any) -> Any:
        return connect(
            f"ws://127.0.0.1:{self.port}{path}", **{"max_size": None, "compression": None, "proxy": None} | options
        )


@contextlib.contextmanager
def serving(*flags: str, port: int | None = None, **popen: Any) -> Iterator[Server]:
    port = port or free_port()
    with listening([COMMAND, "serve", "--host", "127.0.0.1", "--port", str(port), *flags], port, **popen) as process:
        yield Server(port, process)


def next_frame(connection: ClientConnection, timeout_s: float = 30) -> tuple[dict[str, Any], bytes]:
    deadline_s = time.monotonic() + timeout_s
    while isinstance(message := connection.recv(deadline_s - time.monotonic()), str):
        pass
    return unpack(message)


@contextlib.contextmanager
def chromium(camera: Path, *flags: str) -> Iterator["Browser"]:
    """`camera` is a file of JPEGs end to end, named .mjpeg."""
    from playwright.sync_api import sync_playwright

    fake_camera = ["--use-fake-device-for-media-stream", f"--use-file-for-fake-video-capture={camera}"]
    with sync_playwright() as playwright:
        arguments = [*fake_camera, "--disable-quic", "--enable-unsafe-swiftshader", *flags]
        with playwright.chromium.launch(executable_path=shutil.which("chromium"), args=arguments) as browser:
            yield browser
