import json
import os
import shutil
import subprocess
import time
from pathlib import Path

import cv2
import httpx
import numpy as np
import onnx
import pytest

from sonolens.media.video import VideoWriter
from sonolens.protocol import pack
from sonolens.vision.geometry import corner_distance, homography, outline, size_of
from sonolens_training import samples
from sonolens_training.benchmark.harness import COMMAND, next_frame
from sonolens_training.synthesis.draw import jpeg

ROOT = Path(__file__).parents[1]
TOKEN = "a-token-only-for-tests"
EMPTY_ROOM = jpeg(samples.room((1280, 720)), 85)


def require(name, found=None):
    """A system program's path. Without it the test is skipped, or in CI fails."""
    found = shutil.which(name) if found is None else found
    if not found:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"{name} is not installed")
    return found


def run(*arguments, **options):
    return subprocess.run([COMMAND, *map(str, arguments)], capture_output=True, text=True, timeout=300, **options)


def lines_of(folder):
    return [json.loads(line) for line in (folder / "results.jsonl").read_text().splitlines()]


def pixels(encoded):
    return cv2.imdecode(np.frombuffer(encoded, np.uint8), cv2.IMREAD_COLOR_RGB)


def error_px(result, corners_px):
    return corner_distance(np.array(result.screen.corners), corners_px)


def laid_back(result, screen, corners_px):
    """The returned image, on the original screen's pixels."""
    to_image = np.array(result.homography) @ homography(outline(size_of(screen)), corners_px)
    return cv2.warpPerspective(result.image, to_image, size_of(screen), flags=cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR)


def write_video(path, frames, times_s=None):
    images = [pixels(frame) for frame in frames]
    with VideoWriter(path, size_of(images[0]), lossless=False) as writer:
        for number, image in enumerate(images):
            writer.write(image, times_s[number] if times_s else number / 30)
    return path


def exchange(connection, image, frame=0, **header):
    connection.send(pack({"frame": frame} | header, image))
    return next_frame(connection)


def notice(connection, kind, timeout_s=15, **fields):
    """The next text message of this type and with these fields."""
    deadline_s = time.monotonic() + timeout_s
    while True:
        message = connection.recv(max(0, deadline_s - time.monotonic()))
        if isinstance(message, str) and (parsed := json.loads(message)).items() >= ({"type": kind} | fields).items():
            return parsed


def say(connection, kind, **fields):
    connection.send(json.dumps({"type": kind} | fields))


def eventually(condition, timeout_s=30):
    deadline_s = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline_s, "it never happened"
        time.sleep(0.05)
    return value


def metric(server, name):
    lines = httpx.get(f"{server.url}/metrics").text.splitlines()
    return float(next(line for line in lines if line.startswith(f"{name} ")).split()[1])


def onnx_file(path, text, **metadata):
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 17]> {text}')
    onnx.helper.set_model_props(model, {key: json.dumps(value) for key, value in metadata.items()})
    onnx.save(model, path)
    return path


def brightness_model(path):
    graph = "g (float[1,1,32,48] x) => (float[1,1] y) { m = ReduceMean<axes=[2,3], keepdims=0>(x)\n y = Identity(m) }"
    return onnx_file(path, graph, labels=["mean"])


def doppler_screen():
    return samples.scanner_screen(samples.example_frames("rgb_color")[0][55:165, 40:280])
