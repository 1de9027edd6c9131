import os
import re
import subprocess

import httpx
import psutil

from helpers import exchange, notice, require, say
from sonolens.protocol import pack
from sonolens_training.benchmark.harness import COMMAND, Server, free_port, listening, next_frame

TRACED = "connect,sendto,sendmsg,sendmmsg,open,openat,openat2,creat,mkdir,mkdirat"


def test_the_server_opens_no_connection_and_writes_no_file(tmp_path, photo):
    """strace sees what native libraries do as well, such as ONNX Runtime's telemetry."""
    port, trace = free_port(), tmp_path / "trace"
    command = [
        require("strace"),
        "-f",
        "--seccomp-bpf",
        "-s",
        "0",
        "-e",
        f"trace={TRACED}",
        "-o",
        trace,
        COMMAND,
        "serve",
        "--port",
        str(port),
    ]
    environment = {name: value for name, value in os.environ.items() if name != "ORT_DISABLE_TELEMETRY"}
    with listening(
        command, port, env=environment | {"PYTHONDONTWRITEBYTECODE": "1"}, stderr=subprocess.DEVNULL
    ) as process:
        server = Server(port, process)
        try:
            beyond_spooling = photo.encoded + bytes(3 << 20)
            assert httpx.post(f"{server.url}/v1/extract", files={"file": beyond_spooling}, timeout=60).json()["image"]
            assert httpx.get(f"{server.url}/v1/demo/0.jpg", timeout=60).status_code == 200
            for kind in ("mp4", "dicom"):
                body = pack({"format": kind, "frames": [{"bytes": len(photo.encoded)}]}, photo.encoded)
                assert httpx.post(f"{server.url}/v1/file", content=body, timeout=60).status_code == 200
            with server.connect() as sender, server.connect("/v1/watch") as viewer:
                say(sender, "share")
                say(viewer, "watch", key=notice(sender, "shared")["key"])
                notice(sender, "viewers")
                assert exchange(sender, photo.encoded)[1] and next_frame(viewer)[1]
        finally:
            psutil.Process(process.pid).children()[0].terminate()
            process.wait(30)
    calls = trace.read_text().splitlines()
    assert any("screen.onnx" in call for call in calls)
    assert [call for call in calls if "AF_INET" in call] == []
    assert [
        call
        for call in calls
        if re.search(r"O_WRONLY|O_RDWR|O_CREAT|O_TMPFILE|mkdir|creat\(", call) and "/dev/null" not in call
    ] == []
