import asyncio
import itertools
import threading

import numpy as np
import pytest

from helpers import exchange, notice, pixels, say, write_video
from sonolens_client import AsyncClient, Client, ServerError
from sonolens_training.benchmark.harness import serving


def test_extract(server, pipeline, photo):
    expected = pipeline.process(photo.encoded, corners=photo.corners_px)
    for given in (photo.encoded, pixels(photo.encoded)):
        result = Client(server.url).extract(given, corners=photo.corners_px)
        assert np.array_equal(result.image, expected.image) and result.model_dump() == expected.model_dump()
    with pytest.raises(ServerError, match="not an image"):
        Client(server.url).extract(b"words")


def test_streaming_a_video_asynchronously(server, video, tmp_path):
    path = write_video(tmp_path / "v.mp4", [each.encoded for each in video[:3]], [0, 0.1, 0.15])

    async def collect():
        return [
            (result.time_s, result.image.shape) async for result in AsyncClient(server.url).stream(path, size="64x48")
        ]

    assert asyncio.run(collect()) == [(time_s, (48, 64, 3)) for time_s in (0, 0.1, 0.15)]


def test_a_stream_outlives_a_restart(video):
    with serving() as first:
        results = Client(first.url).stream(each.encoded for each in video[:2])
        assert next(results).view.label == "a4c"
        first.process.kill()
    with serving(port=first.port):
        assert [result.view.label for result in results] == ["a4c"]


def test_watching_until_the_link_ends(server, video):
    done, states = threading.Event(), []
    with server.connect() as sender:
        say(sender, "share")
        link = f"{server.url}/watch#{notice(sender, 'shared')['key']}"

        def send():
            for each in itertools.takewhile(lambda _: not done.is_set(), video * 50):
                exchange(sender, each.encoded)
            say(sender, "revoke")

        thread = threading.Thread(target=send)
        thread.start()
        for count, result in enumerate(Client().watch(link, states.append)):
            assert result.image.shape == (result.height, result.width, 3)
            if count == 5:
                done.set()
        thread.join()
    assert done.is_set() and "live" in states
    with pytest.raises(ServerError, match="ended"):
        next(Client().watch(link))
