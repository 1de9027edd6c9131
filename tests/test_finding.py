import cv2
import numpy as np
import pytest

from helpers import EMPTY_ROOM, error_px, laid_back, pixels
from sonolens.vision.geometry import UNIT_QUAD, diagonal, fill, outline
from sonolens_training import samples
from sonolens_training.synthesis import paper
from sonolens_training.synthesis.photos import random_viewpoint, recorded, staged

HD = (1280, 720)


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_a_photo_gives_the_screen_its_view_and_its_zoom(pipeline, screen, seed):
    photo = samples.photo_of(screen, seed=seed)
    result = pipeline.process(photo.encoded)
    assert error_px(result, photo.corners_px) < 0.003 * diagonal(photo.corners_px)
    assert result.image.shape == (result.height, result.width, 3)
    assert (result.view.label, result.zoom.rqz, result.time_s) == ("a4c", 4, None)
    assert sum(result.view.scores.values()) == pytest.approx(1, abs=0.01)


def test_no_screen_is_a_result(pipeline):
    result = pipeline.process(EMPTY_ROOM)
    assert result.hints[0] == "no_screen" and result.image is None
    assert {name for name, value in result.model_dump().items() if value is not None} == {"hints"}


@pytest.mark.parametrize("turns", [1, 2, 3])
def test_a_turned_phone_gives_an_upright_unmirrored_image(pipeline, photo, turns):
    upright, turned = (pipeline.process(np.rot90(pixels(photo.encoded), count), size="320x240") for count in (0, turns))
    assert np.abs(turned.image - upright.image.astype(float)).mean() < 3
    assert turned.view.label == upright.view.label


@pytest.mark.parametrize("larger_on_the_left", [True, False])
def test_of_two_screens_the_larger_is_taken(pipeline, screen, larger_on_the_left):
    large = UNIT_QUAD * (560, 420) + (60 if larger_on_the_left else 660, 130)
    small = UNIT_QUAD * (400, 300) + (790 if larger_on_the_left else 90, 200)
    scene = staged(1, screen, staged(2, screen, samples.room(HD), small), large)
    assert error_px(pipeline.process(recorded(np.random.default_rng(0), scene)), large) < 0.01 * diagonal(large)


@pytest.mark.parametrize("lost", ["corner", "side"])
def test_a_cut_off_screen_gives_what_is_visible_and_stripes_the_rest(pipeline, screen, lost):
    quad = np.array([[-70.0, 110], [640, 80], [660, 600], [30 if lost == "corner" else -70, 620]])
    result = pipeline.process(recorded(np.random.default_rng(0), staged(1, screen, samples.room(HD), quad)))
    back = laid_back(result, screen, quad).astype(int)
    assert "cut_off" in result.hints and result.view.label == "a4c"
    assert np.abs(back[samples.SCAN_BOX] - screen[samples.SCAN_BOX]).mean() < 12
    unseen = result.image[: result.height // 8, :4].astype(int)
    assert (unseen[..., 2] - unseen[..., 1]).min() > 30


def test_a_dim_display_in_a_dark_room_is_neither_a_screenshot_nor_its_fan(pipeline, screen):
    quad = random_viewpoint(np.random.default_rng(4), 4 / 3, HD, fill=0.6).corners_px
    lit = screen.copy()
    lit[:52][lit[:52].max(2) < 150], lit[-40:][lit[-40:].max(2) < 150] = 0, 0
    scene = np.full((720, 1280, 3), 20, np.uint8)
    scene[fill((quad - quad.mean(0)) * 1.1 + quad.mean(0), HD) > 0] = 16
    result = pipeline.process(recorded(np.random.default_rng(0), paper.insert(scene, np.maximum(lit, 10), quad)))
    assert result.screen is None or error_px(result, quad) < 0.04 * diagonal(quad)


def test_a_highlight_on_the_top_edge_moves_no_corner(pipeline, photo):
    scene, (left, right) = pixels(photo.encoded), photo.corners_px[:2]
    centre, reach_px = (0.35 * left + 0.65 * right).astype(int).tolist(), int(np.linalg.norm(right - left) / 8)
    lamp = cv2.GaussianBlur(
        cv2.ellipse(np.zeros_like(scene), centre, (reach_px, 45), 0, 0, 360, (255, 255, 255), -1), (0, 0), 6
    )
    result = pipeline.process(cv2.add(scene, lamp))
    assert error_px(result, photo.corners_px) < 2
    assert "glare" in result.hints


def test_given_corners_are_used_exactly(pipeline):
    corners = [(100.0, 90.0), (700.0, 100.0), (690.0, 560.0), (110.0, 540.0)]
    assert pipeline.process(EMPTY_ROOM, corners=corners).screen.corners == corners


def test_a_screenshot_is_its_own_screen(pipeline, screen):
    result = pipeline.process(screen)
    assert result.screen.native and np.array_equal(result.image, screen) and result.hints == []
    assert error_px(result, outline(samples.DISPLAY)) == 0
    assert pipeline.process(screen, size="640x480").image.shape == (480, 640, 3)


def test_pose_from_a_photo(pipeline, screen):
    view = random_viewpoint(np.random.default_rng(1), 4 / 3, HD, fill=0.72)
    photo = samples.photo_of(screen, seed=1)
    pose = pipeline.process(
        photo.encoded, intrinsics=(view.focal_px, view.focal_px, 639.5, 359.5), screen_width_mm=400
    ).pose
    angle = np.linalg.norm(view.rotation)
    alike = np.dot(pose.rotation_xyzw, [*(view.rotation / angle * np.sin(angle / 2)), np.cos(angle / 2)])
    assert np.degrees(2 * np.arccos(min(alike, 1))) < 2
    assert np.linalg.norm(pose.position_m - view.position * 0.4) < 0.02 * view.position[2] * 0.4
