import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sonolens import InputError, Options
from sonolens.vision.frame import Frame, Window
from sonolens.vision.geometry import UNIT_QUAD, box_to_image, homography, project
from sonolens.vision.pose import pose_of
from sonolens.vision.proportions import proportions_of
from sonolens_training.synthesis.photos import random_viewpoint

seeds = st.integers(0, 2**32 - 1)
aspects = st.sampled_from([5 / 4, 4 / 3, 16 / 10, 16 / 9])
HD = (1280, 720)


@given(seeds)
def test_a_homography_takes_corners_to_corners_and_back(seed):
    quad = random_viewpoint(np.random.default_rng(seed), 4 / 3, HD).corners_px
    matrix = homography(UNIT_QUAD, quad)
    assert project(matrix, UNIT_QUAD) == pytest.approx(quad, abs=1e-3)
    assert project(np.linalg.inv(matrix), quad) == pytest.approx(UNIT_QUAD, abs=1e-5)


@given(seeds, aspects)
def test_perspective_gives_the_true_aspect(seed, aspect):
    quad = random_viewpoint(np.random.default_rng(seed), aspect, HD).corners_px
    assert proportions_of(quad, HD).aspect == pytest.approx(aspect, rel=0.02)


def test_an_unusual_aspect_is_not_forced_to_a_usual_one():
    assert proportions_of(UNIT_QUAD * (710, 500) + (285, 110), HD).aspect == pytest.approx(1.42, rel=0.005)


@given(seeds, aspects)
def test_pose_is_that_of_the_camera(seed, aspect):
    view = random_viewpoint(np.random.default_rng(seed), aspect, HD)
    rotation, position_m, height_mm = pose_of(view.corners_px, (view.focal_px, view.focal_px, 639.5, 359.5), 400)
    angle = np.linalg.norm(view.rotation)
    assert rotation == pytest.approx([*(view.rotation / angle * np.sin(angle / 2)), np.cos(angle / 2)], abs=1e-3)
    assert (position_m, height_mm) == (
        pytest.approx(view.position * 0.4, abs=1e-3),
        pytest.approx(400 / aspect, rel=1e-3),
    )


@given(st.floats(0.05, 2), st.floats(300, 500), st.booleans())
def test_a_spot_stays_where_it_is_at_any_scale_and_through_a_window(scale, x, windowed):
    ys, xs = np.mgrid[:600, :800]
    image = cv2.merge([(255 * np.exp(-((xs - x) ** 2 + (ys - 280) ** 2) / 40**2)).astype(np.uint8)] * 3)
    half = cv2.resize(image[100:500, 120:720], (300, 200), interpolation=cv2.INTER_AREA)
    frame = Frame(half, Window(120, 100, 600, 400, (800, 600))) if windowed else Frame(image)
    size = (round(500 * scale), round(300 * scale))
    matrix = box_to_image(np.array([150, 130]), np.array([650, 430]), size)
    for warped in (frame.warp(matrix, size), frame.warp_filtered(matrix, size)):
        moments = cv2.moments(warped[..., 0])
        centre = np.array([moments["m10"], moments["m01"]]) / moments["m00"]
        assert centre == pytest.approx(project(matrix, np.array([x, 280])), abs=0.15)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"corners": [0, 0, 0, 0, 90, 90, 0, 90]}, "coincide"),
        ({"corners": [0, 0, 50, 0, 90, 0, 0, 90]}, "in line"),
        ({"corners": [0, 0, 90, 0, 0, 90, 90, 90]}, "cross"),
        ({"corners": [0, 0, 90, 0, 90, float("nan"), 0, 90]}, "finite"),
        ({"corners": [0, 0, 0, 90, 90, 90, 90, 0]}, "mirror"),
        ({"corners": "1,2,3"}, "eight"),
        ({"size": "9000x10"}, "4096"),
        ({"regoin": "scan"}, "regoin"),
        ({"blackout": [0.5, 0, 0.2, 1]}, "left, top"),
        ({"screen_width_mm": 400}, "intrinsics"),
    ],
)
def test_a_bad_option_is_refused_with_its_cause(options, cause):
    with pytest.raises(InputError, match=cause):
        Options.checked(options)
