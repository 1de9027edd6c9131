import io
from fractions import Fraction

import av
import numpy as np
import pydicom
import pytest
from PIL import Image
from pydicom import examples

from helpers import error_px, pixels, write_video
from sonolens import InputError, Pipeline
from sonolens.media.photo import encode_png
from sonolens.media.sources import open_source, read_photo

LIMIT = 10**8
STORED_AS = {
    2: "FLIP_LEFT_RIGHT",
    3: "ROTATE_180",
    4: "FLIP_TOP_BOTTOM",
    5: "TRANSPOSE",
    6: "ROTATE_90",
    7: "TRANSVERSE",
    8: "ROTATE_270",
}


def saved(image, kind, **options):
    image.save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


@pytest.fixture(scope="module")
def small(photo):
    return Image.fromarray(pixels(photo.encoded)).resize((320, 180))


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "AVIF", "HEIF", "TIFF"])
@pytest.mark.parametrize("orientation", range(9))
def test_every_orientation_decodes_upright(small, kind, orientation):
    stored = small.transpose(Image.Transpose[STORED_AS[orientation]]) if orientation in STORED_AS else small
    exif = Image.Exif()
    exif[0x0112] = orientation
    encoded = saved(stored, kind, exif=exif.tobytes(), **({} if kind == "TIFF" else {"quality": 92}))
    assert np.abs(read_photo(encoded, LIMIT).image - np.asarray(small, float)).mean() < 3


@pytest.mark.filterwarnings("ignore:.*EXIF")
@pytest.mark.parametrize("quirk", ["stray bytes", "broken EXIF", "a video appended", "progressive", "grey"])
def test_the_jpegs_that_phones_really_write(small, quirk):
    clean = saved(small, "JPEG", quality=95)
    encoded = {
        "stray bytes": clean.replace(b"\xff\xda", b"\0\0\0\xff\xda", 1),
        "broken EXIF": saved(small, "JPEG", quality=95, exif=b"Exif\0\0not a TIFF header"),
        "a video appended": clean + b"\0\0\0\x18ftypmp42" + bytes(range(256)) * 9,
        "progressive": saved(small, "JPEG", quality=95, progressive=True),
        "grey": saved(small.convert("L"), "JPEG", quality=95),
    }[quirk]
    assert np.abs(read_photo(encoded, LIMIT).image[..., 1] - pixels(clean)[..., 1].astype(int)).mean() < 4


def test_a_photo_stored_sideways_gives_the_same_corners(pipeline, photo):
    exif = Image.Exif()
    exif[0x0112] = 6
    sideways = saved(
        Image.fromarray(pixels(photo.encoded)).transpose(Image.Transpose.ROTATE_90), "JPEG", exif=exif, quality=95
    )
    assert error_px(pipeline.process(sideways), np.array(pipeline.process(photo.encoded).screen.corners)) < 0.5


@pytest.mark.parametrize(
    ("mode", "kind"), [("CMYK", "JPEG"), ("P", "PNG"), ("RGBA", "PNG"), ("RGB", "BMP"), ("P", "GIF")]
)
def test_colour_modes(small, mode, kind):
    stored = small.quantize() if mode == "P" else small.convert(mode)
    assert np.abs(read_photo(saved(stored, kind), LIMIT).image - np.asarray(small, float)).mean() < 4


@pytest.mark.parametrize("kind", ["PNG", "TIFF"])
def test_sixteen_bits_are_scaled_not_clipped(kind):
    levels = np.arange(256, dtype=np.uint16).reshape(16, 16)
    assert np.array_equal(read_photo(saved(Image.fromarray(levels * 257), kind), LIMIT).image[..., 1], levels)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "HEIF", "AVIF", "TIFF", "BMP"])
@pytest.mark.parametrize("kept", [0.02, 0.7])
def test_a_truncated_photo_is_an_error(pipeline, small, kind, kept):
    encoded = saved(small, kind)
    with pytest.raises(InputError, match="truncated"):
        pipeline.process(encoded[: int(len(encoded) * kept)])


@pytest.mark.parametrize(
    ("given", "code"),
    [(b"", "empty"), (b"just words", "not_an_image"), ("no/such.jpg", "unreadable"), (np.zeros((9, 9)), "bad_array")],
)
def test_what_is_no_photo_is_named(pipeline, given, code):
    with pytest.raises(InputError) as caught:
        pipeline.process(given)
    assert caught.value.code == code


@pytest.mark.parametrize("shape", [(1, 1), (1, 3000), (3000, 33), (40, 40)])
def test_odd_shapes_are_misses(pipeline, shape):
    assert "no_screen" in pipeline.process(np.full((*shape, 3), 90, np.uint8)).hints


def test_the_pixel_limit_is_read_from_the_header():
    header_only = encode_png(np.zeros((2000, 2000, 3), np.uint8))[:100]
    with pytest.raises(InputError, match="2000x2000"):
        Pipeline(max_pixels=10**6).process(header_only)


@pytest.mark.parametrize("name", ["ybr_color", "palette_color", "rgb_color", "jpeg2k"])
def test_ultrasound_dicom_comes_back_pixel_for_pixel(pipeline, name):
    dataset = pydicom.dcmread(examples.get_path(name))
    dataset.pixel_array_options(decoding_plugin="pillow" if name == "ybr_color" else "")
    stored = dataset.pixel_array
    if name == "palette_color":
        stored = pydicom.pixels.apply_color_lut(stored, dataset) >> 8
    results = list(pipeline.process_file(examples.get_path(name)))
    assert np.array_equal(np.squeeze([result.image for result in results]), stored)
    if name == "ybr_color":
        assert results[3].time_s == pytest.approx(3 * dataset.FrameTime / 1000)


def test_other_dicom_is_refused(pipeline):
    with pytest.raises(InputError, match="CT, not ultrasound"):
        pipeline.process(examples.get_path("ct"))
    with pytest.raises(InputError, match="truncated"):
        pipeline.process(examples.get_path("rgb_color").read_bytes()[:50_000])


@pytest.mark.parametrize("codec", ["libx264", "libx265"])
def test_rotated_video_is_upright_and_starts_at_zero(tmp_path, small, codec):
    with av.open(tmp_path / "turned.mp4", "w") as container:
        stream = container.add_stream(codec, 30, {"x265-params": "log-level=none"}, width=180, height=320)
        stream.set_display_rotation(-90)
        for number in range(3):
            frame = av.VideoFrame.from_image(small.transpose(Image.Transpose.ROTATE_90))
            frame.pts, frame.time_base = 60 + number, Fraction(1, 30)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    shots = list(open_source(tmp_path / "turned.mp4", LIMIT))
    assert [shot.time_s for shot in shots] == pytest.approx([0, 1 / 30, 2 / 30], abs=1e-4)
    assert np.abs(shots[0].image - np.asarray(small, float)).mean() < 5


def test_an_animation_keeps_its_timing(tmp_path, small):
    small.save(
        tmp_path / "a.gif", save_all=True, append_images=[small.rotate(5), small.rotate(9)], duration=[50, 200, 70]
    )
    assert [shot.time_s for shot in open_source(tmp_path / "a.gif", LIMIT)] == [0, 0.05, 0.25]


def test_a_truncated_video_is_an_error(tmp_path, video):
    whole = write_video(tmp_path / "whole.mp4", [each.encoded for each in video[:5]]).read_bytes()
    (tmp_path / "cut.mp4").write_bytes(whole[: len(whole) // 2])
    with pytest.raises(InputError, match="truncated"):
        list(open_source(tmp_path / "cut.mp4", LIMIT))


def test_a_playlist_does_not_open_other_files(tmp_path, video):
    write_video(tmp_path / "other.mp4", [video[0].encoded])
    (tmp_path / "list.mp4").write_text("ffconcat version 1.0\nfile other.mp4\n")
    with pytest.raises(InputError, match="not an image"):
        list(open_source(tmp_path / "list.mp4", LIMIT))
