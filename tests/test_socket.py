import contextlib
import json
import signal

import httpx
import numpy as np
import psutil
import pytest
from websockets.exceptions import ConnectionClosed

from helpers import EMPTY_ROOM, eventually, exchange, metric, notice, pixels, say
from sonolens.protocol import pack, unpack
from sonolens_training.benchmark.harness import next_frame, serving
from sonolens_training.synthesis.draw import jpeg


def test_frames_in_images_out(server, video):
    with server.connect() as stream:
        header, image = exchange(stream, video[0].encoded, 41, time_s=2.5, size="320x240")
        assert (header["frame"], header["time_s"], header["view"]["label"]) == (41, 2.5, "a4c")
        assert pixels(image).shape == (240, 320, 3)
        assert exchange(stream, video[1].encoded)[0]["width"] > 320  # options hold for one frame
        header, image = exchange(stream, EMPTY_ROOM)
        assert (header["screen"], image) == (None, b"")


def test_a_window_answers_in_the_cameras_pixels(server, video):
    with server.connect() as stream:
        for each, (left, top, step) in zip(video, [(0, 0, 1), (160, 20, 1), (160, 20, 2), (0, 0, 2)], strict=False):
            part = pixels(each.encoded)[top:700, left:1200].reshape((700 - top) // step, step, -1, step, 3).mean((1, 3))
            header, _ = exchange(
                stream, jpeg(part.astype(np.uint8), 90), window=[left, top, 1200 - left, 700 - top, 1280, 720]
            )
            assert np.abs(header["screen"]["corners"] - each.corners_px).max() < 2.5


def test_a_bad_frame_gets_an_error_and_the_stream_goes_on(server, photo):
    with server.connect() as stream:
        for image, options, code in (
            (b"words", {}, "not_an_image"),
            (photo.encoded[:5000], {}, "damaged"),
            (photo.encoded, {"corners": [0, 0, 90, 0, 0, 90, 90, 90]}, "bad_option"),
            (photo.encoded, {"time_s": "now"}, "bad_message"),
        ):
            header, _ = exchange(stream, image, 5, **options)
            assert (header["frame"], header["error"]["code"]) == (5, code)
        stream.send("not JSON")
        assert notice(stream, "error")["error"]["code"] == "bad_message"
        assert exchange(stream, photo.encoded)[1]


def test_only_the_newest_waiting_frame_is_processed_and_drops_are_counted(server, photo):
    before = metric(server, "sonolens_dropped_frames_total")
    with server.connect() as stream:
        for number in range(60):
            stream.send(pack({"frame": number, "size": "3000x3000"}, photo.encoded))
        answers = [next_frame(stream)[0]]
        while answers[-1]["frame"] < 59:
            answers.append(next_frame(stream)[0])
    assert len(answers) < 20
    assert answers[-1]["dropped"] == 60 - len(answers) == metric(server, "sonolens_dropped_frames_total") - before


def test_compression_is_declined(server):
    with server.connect(compression="deflate") as stream:
        assert "Sec-WebSocket-Extensions" not in stream.response.headers


def test_the_same_protocol_over_post(server, video):
    with httpx.Client(headers={"Sonolens-Peer": "p" * 22}) as http:
        for number in range(2):
            body = pack({"messages": [{"type": "ping"}]}, pack({"frame": number}, video[number].encoded))
            header, answer = unpack(http.post(f"{server.url}/v1/stream", content=body).content)
            assert header == {"messages": [{"type": "pong"}], "fresh": number == 0}
            assert unpack(answer)[0]["frame"] == number and unpack(answer)[1]


def test_random_traffic_never_ends_another_stream(server, video):
    rng = np.random.default_rng(0)
    values = [
        None,
        True,
        -1,
        1e300,
        2**70,
        "",
        "scan",
        "2x2",
        [],
        [[1]],
        {},
        [0, 0, 1, 1],
        [0] * 8,
        [0, 0, 40, 40, 99, 99],
    ]
    values += [
        [-9e4, -9e4, 9e4, -9e4, 9e4, 9e4, -9e4, 9e4],
        [5e4, 5e4, 6e4, 5e4, 6e4, 6e4, 5e4, 6e4],
        [0, 0, 9e4, 0, 9e4, 5, 0, 5],
    ]
    names = [
        "frame",
        "time_s",
        "size",
        "region",
        "corners",
        "window",
        "blackout",
        "quality",
        "secret",
        "key",
        "x",
        "intrinsics",
    ]
    with server.connect() as good:
        for number in range(12):
            with (
                server.connect(rng.choice(["/v1/stream", "/v1/stream", "/v1/watch"])) as rogue,
                contextlib.suppress(ConnectionClosed),
            ):
                for _ in range(12):
                    fields = {str(rng.choice(names)): values[rng.integers(len(values))]}
                    damaged = bytearray(video[0].encoded)
                    damaged[rng.integers(700)] = rng.integers(256)
                    kind = str(rng.choice(["share", "watch", "point", "ack", "revoke", "?"]))
                    messages = [
                        rng.bytes(9),
                        json.dumps({"type": kind} | fields),
                        pack({"frame": 0} | fields, bytes(damaged)),
                    ]
                    rogue.send(messages[rng.integers(3)])
            assert exchange(good, video[number].encoded)[1]
        for corners in values[-3:]:
            assert "error" not in exchange(good, video[0].encoded, corners=corners)[0]


def test_a_full_server_tells_new_streams_and_idle_ones_are_closed(photo):
    with serving("--max-sessions", "1", "--idle-s", "2") as server, server.connect() as first:
        with server.connect() as second:
            assert notice(second, "error")["error"]["code"] == "server_full"
        assert exchange(first, photo.encoded)[1]
        assert notice(first, "error")["error"]["code"] == "idle"
        eventually(lambda: metric(server, "sonolens_sessions") == 0)


def test_a_busy_server_turns_a_new_stream_away_and_serves_those_it_has(photo):
    def is_refused():
        with server.connect() as newcomer:
            with contextlib.suppress(ConnectionClosed):
                say(newcomer, "ping")
            return json.loads(newcomer.recv(30))["type"] == "error"

    def is_refused_while_busy():
        for stream in streams:
            stream.send(pack({"frame": 0, "size": "4096x4096", "quality": 10}, photo.encoded))
        refused = is_refused()
        assert all(next_frame(stream)[1] for stream in streams)
        return refused

    with serving("--threads", "1") as server, contextlib.ExitStack() as stack:
        streams = [stack.enter_context(server.connect()) for _ in range(3)]
        eventually(is_refused_while_busy)
        eventually(lambda: not is_refused())


def test_threads_follow_the_setting_and_no_session_is_left(video):
    with serving("--threads", "1") as server:
        idle_threads = psutil.Process(server.process.pid).num_threads()
        with contextlib.ExitStack() as stack:
            streams = [stack.enter_context(server.connect()) for _ in range(4)]
            for each in video[:5]:
                for stream in streams:
                    stream.send(pack({"frame": 0}, each.encoded))
                assert all(next_frame(stream)[1] for stream in streams)
            assert (
                psutil.Process(server.process.pid).num_threads() == idle_threads + 1 == 3
            )  # with the loop and its name lookups
        for _ in range(200):
            with server.connect():
                pass
        eventually(lambda: metric(server, "sonolens_sessions") == 0)


def test_shutdown_tells_clients_to_come_back(photo):
    with serving() as server, server.connect() as stream:
        exchange(stream, photo.encoded)
        server.process.send_signal(signal.SIGTERM)
        with pytest.raises(ConnectionClosed, match="1012"):
            stream.recv(10)
        assert server.process.wait(10) in (0, -signal.SIGTERM)
