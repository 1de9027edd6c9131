"""Photos, folders and video, through Python, REST and the command line."""

import contextlib
import io
import itertools
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import httpx
import numpy as np
import psutil
from PIL import Image

from sonolens import Pipeline
from sonolens.limits import MAX_PIXELS
from sonolens.media.photo import decode_photo
from sonolens.media.video import VideoWriter
from sonolens_training import samples
from sonolens_training.benchmark.harness import COMMAND, serving
from sonolens_training.benchmark.references import decode, seconds


def command(*arguments: object) -> tuple[float, float]:
    """Its seconds, and its peak memory in MB."""
    start_s, peak = time.perf_counter(), 0
    with psutil.Popen([COMMAND, *map(str, arguments)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with contextlib.suppress(psutil.NoSuchProcess):
                peak = max(peak, process.memory_info().rss)
            time.sleep(0.01)
        if process.returncode:
            raise RuntimeError(f"sonolens {arguments[0]} failed")
    return time.perf_counter() - start_s, peak / 1e6


def photos() -> Iterator[tuple[str, object]]:
    screen, pipeline = samples.scanner_screen(samples.heart()), Pipeline()
    sizes = {"1 MP JPEG": (1152, 864), "12 MP JPEG": (4032, 3024), "50 MP JPEG": (8160, 6120)}
    files = {name: samples.photo_of(screen, size, 14).encoded for name, size in sizes.items()}
    Image.open(io.BytesIO(files["12 MP JPEG"])).save(heic := io.BytesIO(), "HEIF", enc_params={"preset": "ultrafast"})
    files["12 MP HEIC"] = heic.getvalue()
    with serving() as server, httpx.Client(trust_env=False) as http, tempfile.TemporaryDirectory() as folder:
        for name, encoded in files.items():
            bare = decode if "JPEG" in name else lambda encoded: decode_photo(encoded, MAX_PIXELS)
            steps = (
                bare,
                pipeline.process,
                lambda body: http.post(f"{server.url}/v1/extract", content=body).raise_for_status(),
            )
            decode_s, python_s, rest_s = np.median(
                [[seconds(step, encoded) for step in steps] for _ in range(7)], axis=0
            )
            Path(folder, name).write_bytes(encoded)
            command_s, peak_mb = command("extract", Path(folder, name), "-o", Path(folder, "out"))
            yield (
                name,
                f"Python {1e3 * python_s:.0f} ms = {python_s / decode_s:.2f} decodes; "
                f"REST {1e3 * rest_s:.0f} ms; command {command_s:.2f} s, {peak_mb:.0f} MB",
            )
    yield "sonolens --help", f"{min(command('--help')[0] for _ in range(3)):.2f} s"


def batches() -> Iterator[tuple[str, object]]:
    video = samples.heart_video(60, seed=15)
    with tempfile.TemporaryDirectory() as name:
        folder, runs = Path(name), {}
        for count in (100, 1000):
            (folder / f"{count} photos").mkdir()
            with VideoWriter(folder / f"{count} frames.mp4", (1280, 720), lossless=False) as writer:
                for number, photo in zip(range(count), itertools.cycle(video)):
                    (folder / f"{count} photos" / f"{number}.jpg").write_bytes(photo.encoded)
                    writer.write(decode_photo(photo.encoded, MAX_PIXELS), number / 30)
        for kind in ("photos", "frames.mp4"):
            (few_s, few_mb), (many_s, many_mb) = (
                command("extract", folder / f"{count} {kind}", "-o", folder / f"out {count} {kind}")
                for count in (100, 1000)
            )
            runs[kind] = many_s
            yield (
                f"1000 720p {kind.removesuffix('.mp4')} against 100",
                f"{many_s:.1f} s, {many_s / few_s:.1f} times the time; {many_mb:.0f} MB against {few_mb:.0f} MB",
            )
        two_s, _ = command("extract", folder / "1000 photos", "-o", folder / "two", "--workers", 2)
        yield "two workers against one, on 1000 photos", f"{runs['photos'] / two_s:.2f} times the rate"
        for flags in (("extract", "--clips"), ("extract", "--format", "dicom", "--size", "640x480"), ("timeline",)):
            took_s, peak_mb = command(*flags, folder / "1000 frames.mp4", "-o", folder / " ".join(flags))
            yield f"{' '.join(flags)}, 1000 frames", f"{took_s:.1f} s, {peak_mb:.0f} MB"
