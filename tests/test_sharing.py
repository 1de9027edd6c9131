import contextlib

import pytest

from helpers import EMPTY_ROOM, eventually, exchange, notice, pixels, say
from sonolens.protocol import pack
from sonolens_training.benchmark.harness import next_frame, serving


@pytest.fixture
def sender(server):
    with server.connect() as connection:
        say(connection, "share")
        connection.share = notice(connection, "shared")
        yield connection


@contextlib.contextmanager
def watching(server, sender, count=1):
    with server.connect("/v1/watch", max_queue=None) as viewer:
        say(viewer, "watch", key=sender.share["key"])
        notice(sender, "viewers", count=count)
        yield viewer


def seen(viewer):
    header, image = next_frame(viewer)
    say(viewer, "ack")
    return header, pixels(image)


def test_a_viewer_gets_the_scan_alone_until_the_sender_shares_more(server, sender, video):
    with watching(server, sender) as viewer:
        own, _ = exchange(sender, video[0].encoded)
        header, _ = seen(viewer)
        assert header["width"] < 0.85 * own["width"] and header["view"] == own["view"]
        say(sender, "share", secret=sender.share["secret"], region="screen")
        assert notice(sender, "shared")["key"] == sender.share["key"]
        exchange(sender, video[1].encoded)
        header, image = seen(viewer)
        assert header["width"] == own["width"] and image[: len(image) // 12].max() < 8


def test_a_viewer_never_gets_the_room(server, sender):
    say(sender, "share", secret=sender.share["secret"], region="screen")
    with watching(server, sender) as viewer:
        sender.send(pack({"frame": 0, "corners": [0, 0, 1279, 0, 1279, 719, 0, 719]}, EMPTY_ROOM))
        assert notice(sender, "feed")["state"] == "no_screen" and next_frame(sender)[1]
        notice(viewer, "status", state="no_screen")
        say(sender, "revoke")
        assert all(isinstance(message, str) for message in viewer)


def test_a_viewer_cannot_send_but_can_point_and_freeze(server, sender, photo):
    with watching(server, sender) as viewer:
        viewer.send(pack({"frame": 0}, photo.encoded))
        assert "only watches" in notice(viewer, "error")["error"]["message"]
        say(viewer, "point", x=0.25, y=0.5)
        say(viewer, "freeze", frame=3)
        assert notice(sender, "point")["x"] == 0.25 and notice(sender, "freeze")["frame"] == 3
    assert notice(sender, "viewers", count=0)


@pytest.mark.parametrize("how", ["revoke", "close"])
def test_a_link_ends(server, sender, how):
    with watching(server, sender) as viewer:
        say(sender, "revoke") if how == "revoke" else sender.close()
        notice(viewer, "ended")
    with server.connect("/v1/watch") as late:
        say(late, "watch", key=sender.share["key"])
        assert notice(late, "error")["error"]["code"] == "link_ended"


def test_a_link_survives_the_senders_reconnect(server, sender, photo):
    with watching(server, sender) as viewer:
        sender.close(4000)
        with server.connect() as again:
            say(again, "share", secret=sender.share["secret"])
            notice(again, "viewers", count=1)
            exchange(again, photo.encoded, 9)
            assert seen(viewer)[0]["frame"] == 9


def test_viewers_are_told_when_the_feed_is_not_live(server, sender, video):
    def state_after(image):
        exchange(sender, image)
        states = []
        with contextlib.suppress(TimeoutError):
            while True:
                states.append(notice(viewer, "status", timeout_s=0.05)["state"])
        return states

    with watching(server, sender) as viewer:
        eventually(lambda: "live" in state_after(video[0].encoded))
        eventually(lambda: "no_screen" in state_after(EMPTY_ROOM))
        eventually(lambda: "frozen" in state_after(video[1].encoded))
        assert notice(viewer, "status", state="stalled")


def test_a_viewer_that_stops_reading_slows_no_one_and_holds_one_frame(server, sender, video):
    with watching(server, sender) as quick, watching(server, sender, 2) as slow:
        for number, each in enumerate(video):
            exchange(sender, each.encoded, number)
            assert seen(quick)[0]["frame"] == number
        assert [seen(slow)[0]["frame"] for _ in range(3)] == [0, 1, len(video) - 1]


def test_the_viewer_limit():
    with serving("--max-viewers", "1") as server, server.connect() as sender:
        say(sender, "share")
        sender.share = notice(sender, "shared")
        with watching(server, sender), server.connect("/v1/watch") as extra:
            say(extra, "watch", key=sender.share["key"])
            assert notice(extra, "error")["error"]["code"] == "server_full"


def test_several_workers_stream_but_need_valkey_to_share(photo, tmp_path):
    with (
        (tmp_path / "log").open("w") as log,
        serving("--workers", "2", stdout=log) as server,
        server.connect(open_timeout=60) as sender,
    ):
        assert exchange(sender, photo.encoded)[1]
        say(sender, "share")
        assert "--valkey-url" in notice(sender, "error")["error"]["message"]
    assert "--valkey-url" in (tmp_path / "log").read_text()
