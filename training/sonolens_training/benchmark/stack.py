"""The `scale` profile as real processes on loopback, from the same configuration files; and how soon it recovers."""

import contextlib
import itertools
import json
import os
import secrets
import ssl
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import httpx

from sonolens.protocol import pack
from sonolens_client import Client
from sonolens_training import samples
from sonolens_training.benchmark.harness import Server, free_port, listening, next_frame, serving


class Stack:
    def __init__(self, running: contextlib.ExitStack, configuration: Path, folder: Path, token: str) -> None:
        self._running, self._configuration, self._folder, self._token = running, configuration.resolve(), folder, token
        self._valkey_port, port = free_port(), free_port()
        self.url, self.bearer = f"https://localhost:{port}", {"Authorization": f"Bearer {token}"}
        self.start_valkey()
        flags = ("--public-url", self.url, "--token", token, "--valkey-url", f"valkey://127.0.0.1:{self._valkey_port}")
        self.replicas = [running.enter_context(serving(*flags)) for _ in range(2)]
        environment = os.environ | {
            "SONOLENS_DOMAIN": f"localhost:{port}",  # for which Caddy is its own authority
            "SONOLENS_UPSTREAMS": "to " + " ".join(f"127.0.0.1:{each.port}" for each in self.replicas),
            "CADDY_OPTIONS": "auto_https disable_redirects\ndefault_bind 127.0.0.1",
            "XDG_DATA_HOME": str(folder),
            "XDG_CONFIG_HOME": str(folder),
        }
        command = ["caddy", "run", "--config", str(self._configuration / "Caddyfile")]
        running.enter_context(listening(command, port, env=environment, stderr=subprocess.DEVNULL))
        self._authority = folder / "caddy/pki/authorities/local/root.crt"
        self.tls = ssl.create_default_context(cafile=self._authority)
        for _ in range(100):  # until it has issued its certificate
            with contextlib.suppress(httpx.ConnectError):
                httpx.get(f"{self.url}/healthz", verify=self.tls)
                break
            time.sleep(0.1)

    def start_valkey(self) -> None:
        (self._folder / "valkey").mkdir(exist_ok=True)
        command = [
            "valkey-server",
            str(self._configuration / "valkey.conf"),
            "--bind",
            "127.0.0.1",
            "--port",
            str(self._valkey_port),
        ]
        self.valkey = self._running.enter_context(listening(command, self._valkey_port, cwd=self._folder / "valkey"))

    def client(self) -> Client:
        return Client(self.url, self._token, self._authority)

    def busy_replica(self) -> Server:
        return next(
            each
            for each in self.replicas
            if "sonolens_sessions 1" in httpx.get(f"{each.url}/metrics", headers=self.bearer).text
        )


@contextlib.contextmanager
def deployed(configuration: Path, folder: Path, token: str) -> Iterator[Stack]:
    with contextlib.ExitStack() as running:
        yield Stack(running, configuration, folder, token)


def recovery() -> Iterator[tuple[str, object]]:
    frames = itertools.cycle(photo.encoded for photo in samples.heart_video(30, seed=17))
    with (
        tempfile.TemporaryDirectory() as folder,
        deployed(Path("docker"), Path(folder), secrets.token_hex(16)) as stack,
    ):
        with (
            stack.replicas[0].connect(additional_headers=stack.bearer) as sender,
            stack.replicas[1].connect("/v1/watch") as viewer,
        ):
            sender.send('{"type": "share"}')
            viewer.send(json.dumps({"type": "watch", "key": json.loads(sender.recv())["key"]}))

            def seconds_until(state: str) -> float:
                start_s = time.monotonic()
                while time.monotonic() - start_s < 30:
                    sender.send(pack({"frame": 0}, next(frames)))
                    next_frame(sender)
                    with contextlib.suppress(TimeoutError):
                        if isinstance(message := viewer.recv(0.03), str) and json.loads(message).get("state") == state:
                            return time.monotonic() - start_s
                raise TimeoutError(f"the viewer was never told {state}")

            seconds_until("live")
            stack.valkey.kill()
            yield "Valkey killed: a viewer is told", f"after {seconds_until('stalled'):.1f} s"
            time.sleep(5)
            stack.start_valkey()
            yield "Valkey back: the viewer is live", f"after {seconds_until('live'):.1f} s"
        time.sleep(0.5)
        with contextlib.closing(stack.client().stream(frames)) as results:
            next(results)
            stack.busy_replica().process.kill()
            start_s = time.monotonic()
            next(results)
            yield "a replica killed: its stream is live on the other", f"after {time.monotonic() - start_s:.1f} s"
