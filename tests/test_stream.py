import itertools

import cv2
import numpy as np
import pytest

from helpers import EMPTY_ROOM, doppler_screen, error_px, laid_back, pixels
from sonolens.vision.geometry import UNIT_QUAD, diagonal, fill
from sonolens_training import samples
from sonolens_training.synthesis.draw import write
from sonolens_training.synthesis.photos import handheld, staged


def switching(first, second, frames=15, size=(1280, 720)):
    """Hand-held video whose screen changes after `frames`."""
    (before, after), corners_px = samples.scenes_of([first, second], size, 1)
    return list(
        itertools.islice(handheld(np.random.default_rng(0), [before] * frames + [after] * 20, corners_px), frames + 20)
    )


def test_the_image_stands_still_while_the_hand_shakes(pipeline, video):
    stream = pipeline.stream()
    results = [stream.process(each.encoded) for each in video * 3]
    offsets_px = np.array(
        [result.screen.corners - each.corners_px for result, each in zip(results, video * 3, strict=True)]
    )
    assert np.sqrt(np.square(np.diff(offsets_px, axis=0)).sum(2).mean()) < 0.15
    assert np.abs(offsets_px[-1] - offsets_px[0]).max() < 0.4
    assert len({(result.width, result.height, result.view.label, result.zoom.rqz) for result in results}) == 1
    banner = [result.image[4:20, 300:500].mean() for result in results]
    assert np.abs(np.diff(banner)).max() < 1.5
    assert results[30].time_s == pytest.approx(1)


def test_moving_tissue_is_never_averaged(pipeline, screen):
    flash = cv2.circle(screen.copy(), (520, 420), 8, (255, 255, 255), -1)
    stream, frames = pipeline.stream(), switching(flash, screen, frames=5)[:6]
    lit, dark = [laid_back(stream.process(each.encoded), screen, each.corners_px)[420, 520, 1] for each in frames][-2:]
    assert lit > 235 and dark < screen[420, 520, 1] + 20


def test_looking_away_gives_no_old_image_and_looking_back_locks_at_once(pipeline, video):
    stream = pipeline.stream()
    assert stream.process(video[0].encoded).image is not None
    assert [stream.process(EMPTY_ROOM).image for _ in range(4)] == [None] * 4
    assert error_px(stream.process(video[9].encoded), video[9].corners_px) < 1.5


def test_a_covered_corner_holds(pipeline, video):
    stream = pipeline.stream()
    first = stream.process(video[0].encoded)
    for each in video[1:16]:
        hand = cv2.circle(pixels(each.encoded), each.corners_px[2].astype(int).tolist(), 130, (200, 150, 125), -1)
        result = stream.process(hand)
        drift_px = (result.screen.corners - each.corners_px) - (first.screen.corners - video[0].corners_px)
        assert np.abs(drift_px).max() < 1 and "covered" in result.hints and result.width == first.width


def test_a_lens_switch_keeps_the_zoom(pipeline, screen):
    stream, near = pipeline.stream(), samples.photo_of(screen, (1920, 1080))
    far = cv2.copyMakeBorder(
        cv2.resize(pixels(near.encoded), (960, 540), interpolation=cv2.INTER_AREA),
        270,
        270,
        480,
        480,
        cv2.BORDER_REPLICATE,
    )
    before, after = stream.process(far), stream.process(near.encoded)
    assert error_px(after, near.corners_px) < 2
    assert before.zoom.rqz == after.zoom.rqz == 4


def test_it_stays_on_its_screen_when_a_larger_one_comes_into_view(pipeline, screen):
    small, large = UNIT_QUAD * (400, 300) + (60, 200), UNIT_QUAD * (560, 420) + (650, 130)
    alone = staged(1, screen, samples.room((1280, 720)), small)
    stream = pipeline.stream()
    for each in itertools.islice(
        handheld(np.random.default_rng(0), [alone] + [staged(2, screen, alone, large)] * 44, small), 45
    ):
        assert error_px(stream.process(each.encoded), each.corners_px) < 0.01 * diagonal(small)


def test_no_scan_crop_shows_a_name_that_replaces_a_wide_fan(pipeline):
    tissue = cv2.resize(samples.heart()[60:150, 80:170] // 2 + 40, (800, 600))
    fans = [np.array([[400, 0], [400 + reach, 420], [400, 599], [400 - reach, 420]]) for reach in (399, 150)]
    wide, narrow = (samples.scanner_screen(cv2.copyTo(tissue, fill(fan, (800, 600)))) for fan in fans)
    write(narrow, "SURNAME", 170, 520, 18, (255, 255, 255))
    stream, frames = pipeline.stream(region="scan"), switching(wide, narrow)
    results = [stream.process(each.encoded) for each in frames]
    assert results[14].image is not None and results[-1].width < results[14].width
    for result, each in zip(results[15:], frames[15:], strict=True):
        assert result.image is None or not laid_back(result, narrow, each.corners_px)[500:524, 170:300].any()


def test_a_change_of_view_or_depth_is_followed_within_half_a_second(pipeline, screen):
    for other, changed in (
        (doppler_screen(), lambda result: result.view.label != "a4c"),
        (samples.scanner_screen(samples.heart(), 0.24), lambda result: result.zoom.rqz == 3),
    ):
        stream = pipeline.stream()
        results = [stream.process(each.encoded) for each in switching(screen, other)]
        assert not any(map(changed, results[:15])) and all(map(changed, results[30:]))


def test_a_view_that_was_shown_before_is_followed_too(pipeline, screen):
    (heart, other), corners_px = samples.scenes_of([screen, doppler_screen()], (1280, 720), 1)
    frames = itertools.islice(handheld(np.random.default_rng(0), [heart] * 30 + [other] * 30, corners_px), 120)
    stream = pipeline.stream()
    hearts = np.reshape([stream.process(each.encoded).view.label == "a4c" for each in frames], (4, 30))
    assert hearts[::2, 15:].all() and not hearts[1::2, 15:].any()


def test_while_the_zoom_is_turned_there_is_no_stale_scale(pipeline):
    scales = [0.3] * 9 + list(np.linspace(0.29, 0.2, 24)) + [0.2] * 18
    stream = pipeline.stream()
    zooms = [stream.process(samples.scanner_screen(samples.heart(), scale)).zoom for scale in scales]
    for zoom, scale in list(zip(zooms, scales, strict=True))[21:33]:
        assert zoom.mm_per_px is None or zoom.mm_per_px[1] == pytest.approx(scale, rel=0.1)
    assert [zoom.mm_per_px[1] for zoom in zooms[47:]] == pytest.approx([0.2] * 4, rel=0.01)


def test_a_screen_that_comes_on_in_a_still_room_is_found_within_a_second(pipeline, screen):
    corners_px = UNIT_QUAD * (280, 210) + (500, 250)
    off, on = (staged(1, each, samples.room((1280, 720)), corners_px) for each in (screen * 0, screen))
    frames = itertools.islice(
        handheld(
            np.random.default_rng(0),
            [off] * 60 + [on] * 32,
            corners_px,
        ),
        92,
    )
    stream = pipeline.stream()
    found = [stream.process(each.encoded).screen is not None for each in frames]
    assert not any(found[:60]) and found[-1]


def test_corners_hold_for_one_frame_and_can_be_cleared(pipeline, video):
    stream, corners = pipeline.stream(), [(10.0, 10.0), (300.0, 10.0), (300.0, 200.0), (10.0, 200.0)]
    assert stream.process(video[0].encoded, corners=corners).screen.corners == corners
    assert not stream.shows_only_a_screen
    assert error_px(stream.process(video[1].encoded), video[1].corners_px) < 1.5
    assert stream.shows_only_a_screen
