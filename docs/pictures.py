"""Draw the README's pictures from pydicom's example scan: `python docs/pictures.py`. Needs Chromium."""

import tempfile
from pathlib import Path

import cv2
import numpy as np

from sonolens import Pipeline
from sonolens.media.photo import encode_jpeg
from sonolens.media.sources import read_photo
from sonolens_training import samples
from sonolens_training.benchmark.harness import chromium, serving
from sonolens_training.synthesis.draw import screen_blend, write

HEIGHT_PX = 400


def side_by_side(images, captions=None, height_px=HEIGHT_PX):
    tiles = []
    for number, image in enumerate(images):
        tile = cv2.resize(
            image, (round(image.shape[1] * height_px / len(image)), height_px), interpolation=cv2.INTER_AREA
        )
        tiles.append(
            cv2.copyMakeBorder(tile, 6, 36 if captions else 6, 6, 6, cv2.BORDER_CONSTANT, value=(255, 255, 255))
        )
        if captions:
            write(tiles[-1], captions[number], 8, height_px + 32, 15, (20, 20, 20))
    return encode_jpeg(np.hstack(tiles), 88)


def before_and_after():
    ys, xs = np.ogrid[:768, :1024]
    glare = (55 * np.exp(-((xs - 800) ** 2 + (ys - 200) ** 2) / 420**2) + 14)[..., None] * (0.8, 1, 1.3)
    screen = samples.scanner_screen(samples.heart())
    photo = samples.photo_of(screen_blend(screen, glare.astype(np.uint8)), (1440, 1080), seed=2).encoded
    flat, restored = (Pipeline().process(photo, restore=mode).image for mode in ("none", "full"))
    return side_by_side(
        [read_photo(photo, 10**7).image, flat, restored], ["A simulated photo", "Flattened only", "Sonolens"]
    )


def app():
    with tempfile.TemporaryDirectory() as folder, serving() as server:
        camera = Path(folder, "camera.mjpeg")
        camera.write_bytes(b"".join(photo.encoded for photo in samples.heart_video(60)))
        with chromium(camera, "--use-fake-ui-for-media-stream") as browser:
            phone = browser.new_page(viewport={"width": 390, "height": 720}, device_scale_factor=2)
            viewer = browser.new_page(viewport={"width": 1000, "height": 720})
            phone.goto(server.url)
            phone.click("#start-camera")
            phone.wait_for_timeout(4000)
            shots = [phone.screenshot()]
            phone.click("#share")
            phone.wait_for_timeout(1000)
            viewer.goto(phone.input_value("#share-link"))
            viewer.wait_for_selector("[data-live=true]")
            viewer.click("#picture", position={"x": 470, "y": 390})
            shots += [phone.screenshot(), viewer.screenshot()]
    return side_by_side([read_photo(shot, 10**7).image for shot in shots], height_px=640)


if __name__ == "__main__":
    Path(__file__).with_name("before-after.jpg").write_bytes(before_and_after())
    Path(__file__).with_name("app.jpg").write_bytes(app())
