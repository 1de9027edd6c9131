"""Streams: the server's CPU time for a frame, through a real WebSocket, in floors."""

import contextlib
import itertools
import json
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import psutil

from sonolens import Pipeline
from sonolens.protocol import pack
from sonolens_training import samples
from sonolens_training.benchmark.harness import Server, next_frame, serving
from sonolens_training.benchmark.references import floor, papers_pipeline, seconds
from sonolens_training.synthesis.photos import Photo, handheld

WARM_UP_FRAMES = 30
FIXED = {"size": "640x480"}


@dataclass(frozen=True)
class Cost:
    cpu_s: float
    floor_s: float
    slow_trip_s: float
    with_image: float

    def __str__(self) -> str:
        return (
            f"{1e3 * self.cpu_s:.1f} ms = {self.cpu_s / self.floor_s:.2f} floors of {1e3 * self.floor_s:.1f} ms; "
            f"99th-percentile round trip {self.slow_trip_s / self.floor_s:.1f} floors; "
            f"{self.with_image:.0%} with an image"
        )


def cost(
    server: Server,
    video: Sequence[Photo],
    options: dict[str, Any],
    frames: int = 400,
    streams: int = 1,
    viewers: int = 0,
) -> Cost:
    """The floor is timed in turns with the stream, so that both meet the same machine."""
    process, images = psutil.Process(server.process.pid), 0
    floors_s: list[float] = []
    trips_s: list[float] = []
    with contextlib.ExitStack() as stack:
        senders = [stack.enter_context(server.connect()) for _ in range(streams)]
        watchers = [stack.enter_context(server.connect("/v1/watch")) for _ in range(viewers)]
        if watchers:
            senders[0].send('{"type": "share"}')
            greeting = json.dumps({"type": "watch", "key": json.loads(senders[0].recv())["key"]})
            for watcher in watchers:
                watcher.send(greeting)
                watcher.recv()
        for number, photo in zip(range(-WARM_UP_FRAMES, frames), itertools.cycle(video)):
            if number == 0:
                before_s, floors_s, trips_s, images = sum(process.cpu_times()[:2]), [], [], 0
            floors_s.append(seconds(floor, photo))
            start_s = time.perf_counter()
            for sender in senders:
                sender.send(pack({"frame": number, "time_s": number / 30} | options, photo.encoded))
            images += sum(bool(next_frame(sender)[1]) for sender in senders)
            for watcher in watchers:
                next_frame(watcher)
                watcher.send('{"type": "ack"}')
            trips_s.append(time.perf_counter() - start_s)
        cpu_s = (sum(process.cpu_times()[:2]) - before_s) / frames / streams
    return Cost(cpu_s, float(np.median(floors_s)), float(np.quantile(trips_s, 0.99)), images / frames / streams)


@contextlib.contextmanager
def on_one_core() -> Iterator[None]:
    """Processes started inside inherit it."""
    process = psutil.Process()
    cores = process.cpu_affinity()
    process.cpu_affinity(cores[:1])
    try:
        yield
    finally:
        process.cpu_affinity(cores)


def headline() -> Iterator[tuple[str, object]]:
    video, papers = samples.heart_video(120, seed=11), papers_pipeline()
    with on_one_core(), serving() as server:
        ours = cost(server, video, FIXED, 600)
        papers_s = float(np.median([seconds(papers, photo) for photo in video[:30]]))
        yield "the floor", f"{1e3 * ours.floor_s:.1f} ms"
        yield "the papers' pipeline (with a small UNet assumed)", f"{1e3 * papers_s:.0f} ms"
        yield "ours, 720p to 640x480", ours
        yield "ours against the papers'", f"{papers_s / ours.cpu_s:.1f} times as fast"
        yield "size=auto", cost(server, video, {})
        yield "region=scan", cost(server, video, {"region": "scan"})
        four = cost(server, video, FIXED, 200, streams=4)
        yield (
            "four streams against one, CPU for a frame",
            f"{four.cpu_s / four.floor_s / (ours.cpu_s / ours.floor_s):.2f}",
        )


def variants() -> Iterator[tuple[str, object]]:
    video = samples.heart_video(60, seed=12)
    empty = list(
        itertools.islice(handheld(np.random.default_rng(0), [samples.room((1280, 720), 12)], video[0].corners_px), 30)
    )
    with on_one_core(), serving() as server:
        for name, size in (("480p", (640, 480)), ("1080p", (1920, 1080)), ("4K", (3840, 2160))):
            yield f"{name} to 640x480", cost(server, samples.heart_video(24, size, 12), FIXED, 150)
        yield "720p with no screen", cost(server, empty, FIXED, 150)
        yield "720p, region=scan, with four viewers", cost(server, video, {"region": "scan"}, 200, viewers=4)
        stream = Pipeline().stream(size="640x480")
        pairs_s = np.array([(seconds(stream.process, photo.encoded), seconds(floor, photo)) for photo in video * 5])[
            WARM_UP_FRAMES:
        ]
        yield (
            "720p through Pipeline.stream, with no encoding",
            f"{pairs_s[:, 0].mean() / np.median(pairs_s[:, 1]):.2f} floors",
        )


def soak() -> Iterator[tuple[str, object]]:
    video = samples.heart_video(60, seed=13)
    with serving() as server:
        process = psutil.Process(server.process.pid)

        def memory_after(connections: int, frames: int) -> float:
            for _ in range(connections):
                with server.connect() as stream:
                    for number in range(frames):
                        stream.send(pack({"frame": number}, video[number % len(video)].encoded))
                        next_frame(stream)
                    resident_mb = process.memory_info().rss / 1e6
            return resident_mb

        memory_after(20, 3)
        warm_mb = memory_after(1, 1000)
        memory_after(500, 1)
        late_mb = memory_after(1, 30_000)
        yield "a worker with one stream, after warm-up", f"{warm_mb:.0f} MB"
        yield "after 500 connections and 30,000 frames", f"{late_mb:.0f} MB ({late_mb / warm_mb - 1:+.1%})"
