import csv
import itertools

import numpy as np
import pytest

from helpers import pixels, run, write_video
from sonolens.media.photo import encode_png
from sonolens.vision.pixel_rule import PixelRule
from sonolens_training import samples
from sonolens_training.data import read_scans


@pytest.mark.parametrize(("mm_per_px", "rqz"), [(0.2, 3), (0.24, 3), (0.3, 4)])
def test_a_ruler_gives_rqz_and_scale(pipeline, mm_per_px, rqz):
    screen = samples.scanner_screen(samples.heart(), mm_per_px)
    for image in (screen, samples.photo_of(screen, (1920, 1080)).encoded):
        result = pipeline.process(image, size="512x192")
        assert (result.zoom.source, result.zoom.rqz) == ("ruler", rqz)
        assert result.zoom.mm_per_px == pytest.approx((2 * mm_per_px, 4 * mm_per_px), rel=0.01)
        assert result.zoom.depth_cm == pytest.approx(60 * mm_per_px, rel=0.15)


def test_a_ruler_along_the_sectors_edge(pipeline):
    screen = samples.scanner_screen(samples.heart(), None)
    for centimetre in range(16):
        x, y = np.rint((535, 95) + np.array([0.68, 0.733]) * centimetre * 10 / 0.28).astype(int)
        side = 3 if centimetre % 5 else 6
        screen[y - side // 2 : y + side - side // 2, x - side // 2 : x + side - side // 2] = 240
    zoom = pipeline.process(screen).zoom
    assert (zoom.rqz, zoom.mm_per_px[1]) == (4, pytest.approx(0.28, rel=0.01))


def with_three_sizes_of_mark(screen, mm_per_px, first_mm=0):
    """As a Voluson draws them: a dot each 5 mm, a tick each centimetre, a dash each five."""
    for depth_mm in range(first_mm, first_mm + int(590 * mm_per_px), 5):
        y, width = round(105 + (depth_mm - first_mm) / mm_per_px), 2 if depth_mm % 10 else 4 if depth_mm % 50 else 11
        screen[y : y + 2, 940 : 940 + width] = 235
    return screen


@pytest.mark.parametrize("mm_per_px", [0.11, 0.16, 0.3])
def test_three_sizes_of_mark_fix_the_unit_whatever_the_tissue_suggests(pipeline, mm_per_px):
    screen = with_three_sizes_of_mark(samples.scanner_screen(samples.heart(), None), mm_per_px)
    assert pipeline.process(screen).zoom.mm_per_px == pytest.approx((mm_per_px, mm_per_px), rel=0.01)


def test_a_mark_that_bright_tissue_hides_is_counted(pipeline):
    screen = with_three_sizes_of_mark(samples.scanner_screen(samples.heart(), None), 0.2, first_mm=15)
    assert pipeline.process(screen).zoom.rqz == 2  # at rows 280 and 530
    screen[490:700, 930:965] = 240
    zoom = pipeline.process(screen).zoom
    assert (zoom.source, zoom.rqz) == ("ruler", 2)


def test_with_no_ruler_there_is_no_scale(pipeline):
    screen = samples.scanner_screen(samples.heart(), None)
    for image in (screen, samples.photo_of(screen).encoded):
        zoom = pipeline.process(image).zoom
        assert (zoom.source, zoom.mm_per_px) == ("content", None) and 8 < zoom.depth_cm < 25


def test_the_pixel_rule_counts_each_thick_dash_once():
    image = np.zeros((300, 100, 3), np.uint8)
    for row, length, ink in ((20, 33, 230), (80, 33, 230), (140, 12, 230), (200, 60, 230), (260, 33, 90)):
        image[row : row + 3, 10 : 10 + length] = ink
    assert PixelRule((0, 0, 100, 300), (32, 34), (200, 200, 200), (255, 255, 255)).rqz(image) == 2


@pytest.mark.parametrize("flags", [[], ["--by", "pixels", "--box", 940, 60, 980, 720, "--run", 10, 12]])
def test_labelling_writes_a_data_folder(tmp_path, screen, flags):
    (tmp_path / "shot.png").write_bytes(encode_png(screen))
    assert run("label", tmp_path / "shot.png", "-o", tmp_path / "data", *flags).returncode == 0
    (scan,) = read_scans(tmp_path / "data", "train", "val", "test")
    assert (scan.rqz, scan.view) == (4, "a4c") and np.array_equal(pixels(scan.path.read_bytes()), screen)


def test_timeline(tmp_path):
    deep, shallow = (samples.scanner_screen(samples.heart(), scale) for scale in (0.3, 0.22))
    frames = [next(samples.video_of([each])).encoded for each in (deep, shallow)]
    for name, switch in (("=a", 12), ("b", 12), ("c", 15)):
        write_video(
            tmp_path / f"{name}.mp4",
            [frames[number >= switch] for number in range(18)],
            [number / 3 for number in range(18)],
        )
    assert run("timeline", "=a.mp4", "b.mp4", "c.mp4", "-o", "out", cwd=tmp_path).returncode == 0
    rows = list(csv.DictReader((tmp_path / "out/timelines.csv").read_text().splitlines()))
    assert [(rqz, len(list(run))) for rqz, run in itertools.groupby(row["rqz"] for row in rows)] == [
        ("4", 12),
        ("3", 6),
    ]
    assert [row["interesting"] for row in rows if row["interesting"]] == ["start", "hold", "transition", "end"]
    assert "a4c at RQZ 3" in (tmp_path / "out/a4c-best.txt").read_text()
    assert pixels((tmp_path / "out/a4c-timeline.png").read_bytes()).std() > 10
    assert "\n'=a.mp4" in (tmp_path / "out/samples.csv").read_text()
    assert "not empty" in run("timeline", "b.mp4", "-o", "out", cwd=tmp_path).stderr
