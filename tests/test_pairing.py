import contextlib
import ipaddress
import ssl

import httpx
import pytest
from cryptography import x509

from helpers import run
from sonolens_client import Client, ServerError
from sonolens_training.benchmark.harness import serving


@contextlib.contextmanager
def on_the_network(state, *flags, authority=None):
    with (
        (state.parent / "log").open("w") as log,
        serving(
            "--lan", "--advertise", "127.0.0.1", "--state-dir", str(state), *flags, stdout=log, stderr=log
        ) as server,
    ):
        tls = ssl.create_default_context(cafile=authority or state / "authority.crt")
        tls.verify_flags |= ssl.VERIFY_X509_STRICT
        with httpx.Client(base_url=f"https://127.0.0.1:{server.port}", verify=tls) as http:
            yield http


@pytest.fixture(scope="module")
def state(tmp_path_factory):
    return tmp_path_factory.mktemp("pairing") / "state"


@pytest.fixture(scope="module")
def running(state):
    with on_the_network(state) as http:
        yield http


@pytest.fixture
def http(running):
    running.cookies.clear()
    return running


@pytest.fixture
def bearer(http, state):
    return {"Authorization": f"Bearer {(state / 'token').read_text()}"}


@pytest.mark.parametrize(
    "route", ["/v1/extract", "/v1/stream", "/v1/file", "/v1/pacs", "/v1/pair/code", "/metrics", "/app/%2e%2e/v1/server"]
)
def test_without_the_token_the_answer_is_no(http, state, route):
    token = (state / "token").read_text()
    for attempt in ({}, {"headers": {"Authorization": "Bearer wrong"}}, {"params": {"token": token}}):
        assert http.post(route, **attempt).status_code == (405 if route.startswith("/app") else 401)


def test_the_token_works_as_a_header_and_buys_a_cookie(http, state, photo):
    token, authority = (state / "token").read_text(), state / "authority.crt"
    assert next(Client(str(http.base_url), token, authority).stream([photo.encoded])).view.label == "a4c"
    with pytest.raises(ServerError, match="token"):
        next(Client(str(http.base_url), None, authority).stream([photo.encoded]))
    assert http.post("/v1/pair", json={"token": "wrong"}).status_code == 401
    cookie = http.post("/v1/pair", json={"token": token}).headers["set-cookie"].lower()
    assert all(flag in cookie for flag in ("secure", "httponly", "samesite=strict"))
    assert http.get("/v1/server").json()["pairing"]
    assert token not in (state.parent / "log").read_text()
    assert token in run("pair", "--state-dir", state, "--advertise", "127.0.0.1").stdout


def test_a_code_works_once_and_guessing_is_stopped(http, bearer):
    code = http.post("/v1/pair/code", json={"key": "abc"}, headers=bearer).json()["code"]
    assert http.post("/v1/pair", json={"code": code}).json() == {"key": "abc"}
    assert http.get("/v1/server").status_code == 200
    assert http.post("/v1/pair", json={"code": code}).status_code == 401
    code = http.post("/v1/pair/code", json={}).json()["code"]
    guesses = [f"{(int(code) + step) % 10**6:06}" for step in range(1, 11)]
    assert [http.post("/v1/pair", json={"code": each}).status_code for each in [*guesses, code]] == [401] * 10 + [429]


def test_the_authority_vouches_for_this_host_alone_and_its_key_is_gone(http, state):
    authority = x509.load_pem_x509_certificate(http.get("/authority.crt").content)
    constraints = authority.extensions.get_extension_for_class(x509.NameConstraints)
    assert constraints.critical
    assert {name.value for name in constraints.value.permitted_subtrees} == {
        ipaddress.ip_network("127.0.0.1/32"),
        "localhost",
    }
    assert sum(path.read_bytes().count(b"BEGIN PRIVATE KEY") for path in state.iterdir()) == 1
    assert {path.stat().st_mode & 0o077 for path in [state, *state.iterdir()]} == {0}


def test_credentials_survive_a_restart_and_a_user_may_bring_a_certificate(http, state, tmp_path):
    before = {path: path.read_bytes() for path in state.iterdir()}
    with on_the_network(state) as again:
        assert again.get("/healthz").status_code == 200
    assert {path: path.read_bytes() for path in state.iterdir()} == before
    own = str(state / "server.pem")
    with on_the_network(tmp_path / "state", "--cert", own, "--key", own, authority=state / "authority.crt") as other:
        assert other.get("/authority.crt").status_code == 404


def test_the_network_is_never_served_without_a_token():
    done = run("serve", "--host", "0.0.0.0")
    assert done.returncode == 1 and "--lan" in done.stderr
