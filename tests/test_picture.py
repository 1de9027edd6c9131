import cv2
import numpy as np
import pytest
from skimage.metrics import structural_similarity

from helpers import laid_back, pixels
from sonolens.vision.geometry import UNIT_QUAD, homography, outline, project
from sonolens_training import samples
from sonolens_training.synthesis.draw import screen_blend, toned
from sonolens_training.synthesis.photos import recorded, staged

HD = (1280, 720)
FRONTAL = UNIT_QUAD * (720, 540) + (280, 90)


def grey(image):
    return cv2.cvtColor(cv2.resize(image, (640, 480), interpolation=cv2.INTER_AREA), cv2.COLOR_RGB2GRAY)


def careful_photo(screen, quad=FRONTAL, blur_px=0.7):
    veiled = screen_blend(screen, np.full_like(screen, 14))
    return recorded(np.random.default_rng(0), staged(1, veiled, samples.room(HD), quad, harshness=0), blur_px)


def test_full_restoring_beats_the_papers_and_none(pipeline, screen, photo):
    scores = {
        mode: structural_similarity(
            grey(screen), grey(pipeline.process(photo.encoded, size="640x480", restore=mode).image)
        )
        for mode in ("full", "paper", "none")
    }
    assert scores["full"] > max(0.88, scores["paper"], scores["none"] + 0.1)


def test_the_papers_normalisation(pipeline, photo):
    plain, paper = (pipeline.process(photo.encoded, restore=mode).image for mode in ("none", "paper"))
    levels = cv2.cvtColor(plain, cv2.COLOR_RGB2GRAY).astype(float)
    background = np.bincount(levels.astype(int).ravel()).argmax()
    assert np.array_equal(
        paper[..., 0], ((levels - background) * 255 / (levels.max() - background)).clip(0, 255).round()
    )


@pytest.mark.parametrize("levels", [14, -14])
def test_a_faint_lesion_keeps_its_contrast(pipeline, screen, levels):
    tissue = screen.copy()
    tissue[samples.SCAN_BOX][cv2.blur(screen[samples.SCAN_BOX].min(2), (90, 90)) > 2] += 20
    disc = cv2.circle(np.zeros(screen.shape, np.int16), (520, 420), 25, [levels] * 3, -1)
    photos = [samples.photo_of(each) for each in (tissue, (tissue + disc).clip(0, 255).astype(np.uint8))]
    before, after = (
        laid_back(pipeline.process(each.encoded), screen, each.corners_px)[408:432, 508:532].mean() for each in photos
    )
    assert 0.8 < (after - before) / levels < 1.3


def test_doppler_keeps_its_colour_and_side_while_a_cast_leaves_the_tissue(pipeline, screen):
    shown = screen.copy()
    shown[380:440, 430:490], shown[380:440, 560:620] = (220, 40, 30), (30, 70, 220)
    back = laid_back(
        pipeline.process(toned(pixels(careful_photo(shown)), 1, np.array([0.78, 0.92, 1.0]))), screen, FRONTAL
    ).astype(int)
    assert back[410, 460] == pytest.approx((220, 40, 30), abs=32)
    assert back[410, 590] == pytest.approx((30, 70, 220), abs=32)
    tissue = back[480:620, 400:620]
    assert np.ptp(tissue, axis=2).mean() < 1 < tissue.std()


@pytest.mark.parametrize("gamma", [0.8, 1.25])
def test_the_grey_bar_undoes_the_cameras_tone_curve(pipeline, screen, gamma):
    back = laid_back(pipeline.process(careful_photo(toned(screen, gamma, 1))), screen, FRONTAL)
    assert back[375:385, 29:35].mean() == pytest.approx(screen[375:385, 29:35].mean(), abs=8)


def test_a_pixel_grid_does_not_become_moire(pipeline):
    stripes = 128 + 60 * np.sin(2 * np.pi * np.arange(1500) / 2.45)
    scene = np.broadcast_to(stripes.astype(np.uint8)[None, :, None], (1125, 1500, 3))
    image = pipeline.process(scene, corners=outline((1500, 1125)), size="640x480", restore="none").image
    assert image[:, 8:-8].std() < 4


@pytest.mark.parametrize("aspect", [5 / 4, 16 / 9])
def test_true_proportions(pipeline, screen, aspect):
    result = pipeline.process(samples.photo_of(cv2.resize(screen, (round(768 * aspect), 768)), seed=3).encoded)
    assert result.width / result.height == pytest.approx(aspect, rel=0.01)


def test_the_scan_region_has_the_tissue_and_not_the_name(pipeline, screen, photo):
    whole, scan = (pipeline.process(photo.encoded, region=region, restore="none") for region in ("screen", "scan"))
    back = laid_back(scan, screen, photo.corners_px)
    assert not back[samples.NAME_BOX].any()
    assert back[150:680, 250:800][screen[150:680, 250:800].min(2) > 30].all(1).mean() > 0.98
    assert scan.width < whole.width and (scan.view, scan.zoom.rqz) == (whole.view, whole.zoom.rqz)


def test_a_screenshots_scan_region_is_not_resampled(pipeline, screen):
    result = pipeline.process(screen, region="scan")
    left, top = -np.rint(np.array(result.homography)[:2, 2]).astype(int)
    lit = result.image.any(2)
    assert lit.mean() > 0.3
    assert np.array_equal(result.image[lit], screen[top : top + result.height, left : left + result.width][lit])


def test_with_no_scan_area_the_image_is_withheld(pipeline, screen):
    blank = screen.copy()
    blank[samples.SCAN_BOX] = 0
    blank[100:700:40, 200:800] = (200, 200, 60)
    result = pipeline.process(careful_photo(blank), region="scan", corners=FRONTAL)
    assert result.image is None and result.width is None and "scan_area_unknown" in result.hints


def test_blackout(pipeline, screen):
    image = pipeline.process(screen, blackout=[0, 0, 0.5, 0.1]).image
    assert not image[:77, :512].any() and np.array_equal(image[80:], screen[80:])


def with_a_hand(screen):
    scene, to_scene = pixels(careful_photo(screen)), homography(UNIT_QUAD, FRONTAL)
    tip, elbow = project(to_scene, np.array([[0.8, 0.75], [1.4, 1.3]])).astype(int).tolist()
    return cv2.GaussianBlur(cv2.line(scene, tip, elbow, (205, 155, 130), 130), (0, 0), 0.6)


def with_a_lamp(screen):
    ys, xs = np.ogrid[:768, :1024]
    lamp = (150 * np.exp(-((xs - 750) ** 2 + (ys - 250) ** 2) / 180**2)).astype(np.uint8)
    return careful_photo(screen_blend(screen, cv2.merge([lamp] * 3)))


@pytest.mark.parametrize(
    ("hints", "take"),
    [
        ([], careful_photo),
        (["too_small"], lambda screen: careful_photo(screen, UNIT_QUAD * (200, 150) + (500, 250))),
        (
            ["steep_angle"],
            lambda screen: careful_photo(screen, np.array([[480.0, 70], [830, 150], [830, 570], [480, 650]])),
        ),
        (["blurred"], lambda screen: careful_photo(screen, blur_px=4.5)),
        (["glare"], with_a_lamp),
        (["covered"], with_a_hand),
        (
            ["overexposed"],
            lambda screen: toned(pixels(careful_photo(np.where(screen > 24, toned(screen, 1, 5), screen))), 1, 1.3),
        ),
    ],
    ids=lambda value: "".join(value) if isinstance(value, list) else "",
)
def test_each_hint_comes_from_its_cause_alone(pipeline, screen, hints, take):
    assert pipeline.process(take(screen)).hints == hints


def test_a_miss_says_what_would_help(pipeline, screen):
    assert pipeline.process(np.full((720, 1280, 3), 180, np.uint8)).hints == ["no_screen"]
    assert "blurred" in pipeline.process(careful_photo(screen, blur_px=16)).hints
    assert "too_small" in pipeline.process(careful_photo(screen, UNIT_QUAD * (80, 60) + (500, 250))).hints
