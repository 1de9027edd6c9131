import base64
import subprocess
import sys
from pathlib import Path

import httpx
import numpy as np
import pytest
from websockets.exceptions import InvalidStatus

from helpers import EMPTY_ROOM, exchange, pixels
from sonolens_training import samples
from sonolens_training.benchmark.harness import serving


def post(server, body=None, **more):
    return httpx.post(f"{server.url}/v1/extract", content=body, timeout=120, **more)


def test_a_body_and_a_form_give_what_python_gives(server, pipeline, photo):
    expected = pipeline.process(photo.encoded, region="scan")
    for response in (
        post(server, photo.encoded, params={"region": "scan"}),
        post(server, files={"file": photo.encoded}, data={"region": "scan"}),
    ):
        fields = response.json()
        assert np.array_equal(pixels(base64.b64decode(fields.pop("image"))), expected.image)
        assert fields == expected.model_dump(mode="json")
        assert response.headers["cache-control"] == "no-store"


@pytest.mark.parametrize("kind", ["image/png", "image/jpeg"])
def test_the_bare_image(server, photo, kind):
    response = post(server, photo.encoded, headers={"Accept": kind}, params={"size": "64x48"})
    assert response.headers["content-type"] == kind and pixels(response.content).shape == (48, 64, 3)
    assert post(server, EMPTY_ROOM, headers={"Accept": kind}).status_code == 422
    assert post(server, EMPTY_ROOM).json()["screen"] is None


@pytest.mark.parametrize(
    ("request_", "status", "code"),
    [
        ({"body": b""}, 400, "empty"),
        ({"body": b"words"}, 415, "not_an_image"),
        ({"body": EMPTY_ROOM[:4000]}, 400, "damaged"),
        ({"body": EMPTY_ROOM, "params": {"size": "big"}}, 400, "bad_option"),
        ({"files": {"other": b"x"}}, 400, "bad_message"),
        ({"body": EMPTY_ROOM, "headers": {"Origin": "http://elsewhere.invalid"}}, 403, "forbidden"),
        ({"body": EMPTY_ROOM, "headers": {"Origin": "null"}}, 403, "forbidden"),
        ({"body": EMPTY_ROOM, "headers": {"Host": "elsewhere.invalid"}}, 403, "forbidden"),
    ],
)
def test_refusals_name_their_cause(server, request_, status, code):
    response = post(server, **request_)
    assert (response.status_code, response.json()["error"]["code"]) == (status, code)


def test_another_sites_socket_is_refused(server):
    with pytest.raises(InvalidStatus, match="403"), server.connect(origin="http://elsewhere.invalid"):
        pass


def test_limits_follow_the_settings(photo, monkeypatch):
    monkeypatch.setenv("SONOLENS_MAX_PIXELS", "500000")
    with serving("--max-bytes", "400000") as server:
        assert post(server, photo.encoded).json()["error"]["code"] == "too_many_pixels"
        for body in (bytes(400_001), iter([bytes(200_001)] * 2)):
            assert post(server, body).status_code == 413


def test_the_limits_are_above_real_use(server, screen):
    assert post(server, samples.photo_of(screen, (8160, 6120)).encoded).json()["width"] == 1920
    with server.connect() as stream:
        assert exchange(stream, samples.photo_of(screen, (3840, 2160)).encoded)[0]["view"]["label"] == "a4c"


def test_schemathesis_finds_no_server_error(server, tmp_path):
    command = [
        Path(sys.executable).with_name("schemathesis"),
        "run",
        f"{server.url}/openapi.json",
        "--checks",
        "not_a_server_error",
    ]
    done = subprocess.run(
        [*command, "--max-examples", "20", "--seed", "1", "--phases", "coverage,fuzzing"],
        capture_output=True,
        text=True,
        cwd=tmp_path,
    )
    assert done.returncode == 0, done.stdout
