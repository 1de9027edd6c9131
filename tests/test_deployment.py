import contextlib
import itertools
import json
import os
import re
import shutil
import subprocess
import sys
import threading

import httpx
import pytest

from helpers import ROOT, TOKEN, eventually, exchange, lines_of, notice, require, say
from sonolens_training.benchmark.harness import Server, free_port, listening
from sonolens_training.benchmark.stack import deployed


def compose(*flags):
    command = [require("docker-compose"), "-f", ROOT / "docker/compose.yaml", *flags, "config", "--format", "json"]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)


def test_each_compose_profile_has_its_services_and_valkey_is_not_exposed():
    plain, public, scale = compose(), compose("--profile", "public"), compose("--profile", "scale")
    assert [set(each["services"]) for each in (plain, public, scale)] == [
        {"sonolens"},
        {"public", "proxy"},
        {"replica", "proxy", "valkey"},
    ]
    assert [name for name, service in scale["services"].items() if "ports" in service] == ["proxy"]
    assert list(scale["services"]["valkey"]["networks"]) == ["bus"] and scale["networks"]["bus"]["internal"]


def test_the_dockerfile_and_the_caddyfile_are_valid():
    linter = require(
        "dockerfile-utils", shutil.which("dockerfile-utils", path=ROOT / "clients/web/node_modules/.bin") or ""
    )
    assert subprocess.run([linter, "lint", ROOT / "docker/Dockerfile"], capture_output=True, check=True).stdout == b""
    adapted = subprocess.run(
        [require("caddy"), "adapt", "--config", ROOT / "docker/Caddyfile"],
        capture_output=True,
        check=True,
        env={"SONOLENS_DOMAIN": "scan.example"},
    )
    assert b'"name":"backend"' in adapted.stdout


def test_the_images_install_steps_give_a_working_server_without_torch(tmp_path, photo):
    """The Dockerfile's own RUN line, on the files that .dockerignore lets through."""
    source, prefix = tmp_path / "src", tmp_path / "sonolens"
    source.mkdir()
    for name in re.findall(r"^!(.+)$", (ROOT / ".dockerignore").read_text(), re.MULTILINE):
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, source / name)
    install = re.search(r"^RUN (python -m venv.*)$", (ROOT / "docker/Dockerfile").read_text(), re.MULTILINE)[1]
    install = install.replace("/opt/sonolens", str(prefix)).replace("python -m", f"{sys.executable} -m")
    subprocess.run(install, shell=True, cwd=source, check=True, capture_output=True)
    shutil.rmtree(source)
    assert not list(prefix.glob("lib/*/site-packages/torch"))

    (tmp_path / "a.jpg").write_bytes(photo.encoded)
    subprocess.run([prefix / "bin/sonolens", "extract", "a.jpg", "-o", "out"], cwd=tmp_path, check=True)
    assert lines_of(tmp_path / "out")[0]["view"]["label"] == "a4c"
    port = free_port()
    environment = os.environ | {"SONOLENS_PORT": str(port)}
    health = [prefix / "bin/python", "-m", "sonolens.service.health"]
    with (
        listening([prefix / "bin/sonolens", "serve"], port, env=environment) as process,
        Server(port, process).connect() as stream,
    ):
        assert exchange(stream, photo.encoded)[1]
        assert "javascript" in httpx.get(f"http://127.0.0.1:{port}/app/app.js").headers["content-type"]
        assert subprocess.run(health, env=environment).returncode == 0
    assert subprocess.run(health, env=environment, capture_output=True).returncode == 1


@pytest.fixture
def stack(tmp_path):
    require("caddy"), require("valkey-server")
    with deployed(ROOT / "docker", tmp_path, TOKEN) as running:
        yield running


def test_a_viewer_on_one_replica_sees_a_phone_on_another_even_after_valkey_is_killed(stack, video, tmp_path):
    frames, done = itertools.cycle(video), threading.Event()
    bearer = {"Authorization": f"Bearer {TOKEN}"}
    with (
        stack.replicas[0].connect(additional_headers=bearer) as sender,
        stack.replicas[1].connect("/v1/watch", max_queue=None) as viewer,
    ):
        say(sender, "share")
        say(viewer, "watch", key=notice(sender, "shared")["key"])
        answered = []

        def send():
            while not done.wait(0.05):
                answered.append(bool(exchange(sender, next(frames).encoded)[1]))

        thread = threading.Thread(target=send)
        thread.start()
        with contextlib.ExitStack() as stopping:
            stopping.callback(thread.join)
            stopping.callback(done.set)
            notice(viewer, "status", state="live")
            stack.valkey.kill()
            notice(viewer, "status", state="stalled")
            count = len(answered)
            eventually(lambda: len(answered) > count + 3)
            stack.start_valkey()
            notice(viewer, "status", state="live")
    assert all(answered) and not list((tmp_path / "valkey").iterdir())


def test_through_the_proxy_a_stream_outlives_its_replica(stack, video):
    assert httpx.post(f"{stack.url}/v1/extract", verify=stack.tls).status_code == 401
    with contextlib.closing(stack.client().stream(each.encoded for each in video)) as results:
        assert next(results).view.label == "a4c"
        stack.busy_replica().process.kill()
        assert [result.view.label for result in itertools.islice(results, 3)] == ["a4c"] * 3
