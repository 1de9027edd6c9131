import csv
import io
import os

import av
import numpy as np
import pytest
from PIL import Image
from pydicom import examples

from helpers import EMPTY_ROOM, lines_of, pixels, run, write_video
from sonolens.media.sources import open_source
from sonolens_training import samples


@pytest.mark.parametrize("workers", [1, 2])
def test_one_bad_file_costs_that_file_alone(tmp_path, photo, workers):
    files = {
        "a/x.jpg": photo.encoded,
        "b/X.jpeg": photo.encoded,
        "room.jpg": EMPTY_ROOM,
        "notes.txt": b"n",
        "._x.jpg": b"junk",
    }
    bad = {"empty.jpg": b"", "cut.jpg": photo.encoded[:9000], "words.png": b"words"}
    for name, content in (files | bad).items():
        (tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "in" / name).write_bytes(content)
    done = run("extract", "in", "gone.jpg", "-o", "out", "--workers", workers, cwd=tmp_path)
    outcomes = {
        line["source"]: line["error"]["code"] if "error" in line else line["output"]
        for line in lines_of(tmp_path / "out")
    }
    assert done.returncode == 1 and "notes.txt" in done.stderr
    assert outcomes == {
        "in/a/x.jpg": "x.png",
        "in/b/X.jpeg": "X-2.png",
        "in/room.jpg": None,
        "in/empty.jpg": "empty",
        "in/cut.jpg": "damaged",
        "in/words.png": "not_an_image",
        "gone.jpg": "unreadable",
    }


def test_nothing_is_overwritten_and_no_metadata_is_carried(tmp_path, pipeline, photo):
    exif = Image.Exif()
    exif[0x010F], exif.get_ifd(0x8825)[1] = "PhoneMaker", "N"
    Image.open(io.BytesIO(photo.encoded)).save(source := tmp_path / "x.png", exif=exif)
    before = source.read_bytes()
    assert [run("extract", source, "-o", tmp_path).returncode for _ in range(2)] == [0, 0]
    assert source.read_bytes() == before
    assert [line["output"] for line in lines_of(tmp_path)] == ["x-2.png", "x-3.png"]
    with Image.open(tmp_path / "x-2.png") as output:
        assert output.info == {} and np.array_equal(output, pipeline.process(source).image)


def test_odd_names_stay_text(tmp_path, photo):
    (tmp_path / "in").mkdir()
    for name in ("-é $(x) %d.jpg".encode(), b"\xff\n.jpg"):
        (tmp_path / "in" / os.fsdecode(name)).write_bytes(photo.encoded)
    assert run("extract", tmp_path / "in", "-o", tmp_path / "out").returncode == 0
    assert all((tmp_path / "out" / line["output"]).exists() for line in lines_of(tmp_path / "out"))


def test_a_video_keeps_its_timing_across_misses(tmp_path, video):
    times_s = [0, 0.03, 0.1, 0.12, 0.5, 0.54, 0.9]
    frames = [EMPTY_ROOM, *(each.encoded for each in video[:3]), EMPTY_ROOM, video[5].encoded, video[6].encoded]
    assert run("extract", write_video(tmp_path / "v.mp4", frames, times_s), "-o", tmp_path / "out").returncode == 0
    assert [line["time_s"] for line in lines_of(tmp_path / "out")] == pytest.approx(times_s)
    shots = list(open_source(tmp_path / "out/v.mp4", 10**8))
    assert [shot.time_s for shot in shots] == pytest.approx(times_s)
    assert [shot.image.max() > 50 for shot in shots] == [False, True, True, True, False, True, True]


def test_sound_and_location_are_left_behind(tmp_path, photo):
    with av.open(tmp_path / "v.mov", "w") as container:
        container.metadata["location"] = "+10.0000+020.0000/"
        picture, sound = (
            container.add_stream("libx264", 30, width=1280, height=720),
            container.add_stream("aac", 8000, layout="mono"),
        )
        silence = av.AudioFrame.from_ndarray(np.zeros((1, 2048), np.float32), "fltp", "mono")
        silence.sample_rate = 8000
        container.mux(
            [
                *picture.encode(av.VideoFrame.from_ndarray(pixels(photo.encoded))),
                *picture.encode(),
                *sound.encode(silence),
                *sound.encode(),
            ]
        )
    run("extract", tmp_path / "v.mov", "-o", tmp_path / "out")
    with av.open(tmp_path / "out/v.mp4") as output:
        assert [stream.type for stream in output.streams] == ["video"] and "location" not in output.metadata


def test_a_dicom_clip_is_written_losslessly(tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/IM0001").write_bytes(examples.get_path("ybr_color").read_bytes())
    run("extract", tmp_path / "in", "-o", tmp_path / "out")
    assert np.array_equal(
        [shot.image for shot in open_source(tmp_path / "out/IM0001.mp4", 10**8)], samples.example_frames("ybr_color")
    )


def test_clips_are_cut_at_a_loss_and_a_change_of_depth_and_resume(tmp_path, pipeline):
    deep, shallow = (
        next(samples.video_of([samples.scanner_screen(samples.heart(), scale)])).encoded for scale in (0.3, 0.22)
    )
    frames = [deep] * 8 + [EMPTY_ROOM] * 2 + [deep] * 14 + [shallow] * 12
    first = write_video(tmp_path / "first.mp4", frames, [number / 10 for number in range(len(frames))])
    second = write_video(tmp_path / "second.mp4", [deep] * 8, [number / 10 for number in range(8)])
    out = tmp_path / "out"
    assert run("extract", first, "--clips", "-o", out).returncode == 0
    written_ns = (out / "first/clip-001.mp4").stat().st_mtime_ns
    (out / ".second.partial").mkdir()  # as a run that was stopped leaves it
    assert "1 file(s) are already done" in run("extract", first, second, "--clips", "-o", out).stderr

    rows = list(csv.DictReader((out / "manifest.csv").read_text().splitlines()))
    assert [(row["clip"][2:-4], row["view"], row["rqz"]) for row in rows] == [
        ("first/clip-001", "a4c", "4"),
        ("first/clip-002", "a4c", "4"),
        ("first/clip-003", "a4c", "3"),
        ("second/clip-001", "a4c", "4"),
    ]
    assert float(rows[1]["end_s"]) < 2.4 <= float(rows[2]["start_s"])
    assert (out / "first/clip-001.mp4").stat().st_mtime_ns == written_ns
    shots = list(open_source(out / rows[3]["clip"], 10**8))
    assert np.array_equal([shot.image for shot in shots], [result.image for result in pipeline.process_file(second)])
    assert shots[-1].time_s == pytest.approx(0.7)
    assert pixels((out / "contact-sheet-1.jpg").read_bytes()).shape == (220, 4 * 244, 3)
