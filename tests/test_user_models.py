import json
import threading

import numpy as np
import pytest

from helpers import EMPTY_ROOM, brightness_model, eventually, lines_of, onnx_file, run
from sonolens import InputError, Pipeline, UserModel

CLIP = "g (float[1,3,4,16,16] x) => (float[1,1] y) "
CLIP += "{ m = ReduceMean<axes=[2,3,4], keepdims=0>(x)\n y = ReduceMean<axes=[1]>(m) }"
CLASSIFIER = "g (float[N,24,24,3] x) => (float[N,3] y) { y = ReduceMean<axes=[1,2], keepdims=0>(x) }"


def test_a_regressor_on_the_command_line(tmp_path, pipeline, photo):
    (tmp_path / "a.jpg").write_bytes(photo.encoded)
    run(
        "extract",
        tmp_path / "a.jpg",
        "-o",
        tmp_path / "out",
        "--model",
        f"light={brightness_model(tmp_path / 'm.onnx')}",
    )
    expected = pipeline.process(photo.encoded, region="scan", size="48x32").image.mean() / 255
    assert lines_of(tmp_path / "out")[0]["models"]["light"]["values"]["mean"] == pytest.approx(expected, abs=0.003)


def test_a_classifier_takes_labels_and_normalisation_from_its_side_file(tmp_path, photo):
    path = onnx_file(tmp_path / "m.onnx", CLASSIFIER)
    path.with_suffix(".json").write_text(json.dumps({"labels": ["red", "green", "blue"], "mean": [0, -3, 0]}))
    output = Pipeline(models={"tint": path}).process(photo.encoded).models["tint"]
    assert output["label"] == "green" and output["confidence"] == pytest.approx(0.909, abs=0.01)


def test_a_segmenter_answers_in_the_returned_images_pixels(tmp_path, screen):
    path = onnx_file(
        tmp_path / "m.onnx",
        "g (float[1,1,H,W] x) => (float[1,1,H,W] y) { y = Identity(x) }",
        labels=["bright"],
        mean=0.9,
        size=[256, 256],
    )
    marked = screen.copy()
    marked[400:460, 480:560] = 255
    region = Pipeline(models={"m": path}).process(marked).models["m"]["regions"]["bright"]
    assert [*np.min(region["outlines"][0], 0), *np.max(region["outlines"][0], 0)] == pytest.approx(
        [480, 400, 560, 460], abs=6
    )
    assert region["area_mm2"] == pytest.approx(80 * 60 * 0.3**2, rel=0.15)


@pytest.mark.parametrize(
    ("graph", "metadata", "reason"),
    [
        (CLIP, {}, "fps"),
        (CLASSIFIER, {"labels": ["one", "two"]}, "2 labels for 3"),
        (CLASSIFIER, {"std": [1, 2]}, "std"),
        ("g (float[1,100] x) => (float[1,100] y) { y = Identity(x) }", {}, "not plainly one image"),
        ("g (float[1,3,H,W] x) => (float[1,3,H,W] y) { y = Identity(x) }", {}, "size"),
    ],
)
def test_a_model_that_does_not_fit_is_refused_with_the_reason(tmp_path, graph, metadata, reason):
    with pytest.raises(InputError, match=reason):
        Pipeline(models={"m": onnx_file(tmp_path / "m.onnx", graph, **metadata)})


def test_the_server_refuses_such_a_model_at_start_up(tmp_path):
    done = run("serve", "--model", f"m={onnx_file(tmp_path / 'm.onnx', CLIP)}")
    assert done.returncode == 1 and "fps" in done.stderr and "Traceback" not in done.stderr


def test_a_clip_is_resampled_by_capture_time_and_reset_at_a_gap(screen):
    def stamped(level):
        image = screen.copy()
        image[400:440, 500:540] = level
        return image

    clip_model = UserModel(
        lambda clip: clip[:, :, :, 0].reshape(4, -1)[:, np.ptp(clip[..., 0], axis=0).argmax()],
        size=(96, 96),
        frames=4,
        fps=10,
    )
    stream = Pipeline(models={"clip": clip_model, "fetal": UserModel(np.mean, view="fetal_head")}).stream(
        wait_for_models=True
    )
    outputs = [
        stream.process(stamped(round(400 * time_s)), time_s).models for time_s in (0, 0.04, 0.11, 0.13, 0.19, 0.26, 0.3)
    ]
    assert [each["clip"] for each in outputs[:-1]] == [None] * 6
    assert outputs[-1] == {"clip": {"value": [0, 44, 76, 120], "time_s": 0.3}, "fetal": None}
    assert stream.process(screen, 1.0).models["clip"] is None


def test_a_clip_file(tmp_path, video):
    stream = Pipeline(models={"m": onnx_file(tmp_path / "m.onnx", CLIP, fps=15)}).stream(wait_for_models=True)
    assert 0.02 < [stream.process(each.encoded) for each in video[:8]][-1].models["m"]["values"]["value"] < 0.5


def test_a_stuck_or_failing_model_never_stalls_the_stream(video):
    release = threading.Event()
    stream = Pipeline(models={"stuck": lambda scan: release.wait(60), "broken": lambda scan: 1 / 0}).stream()
    results = [stream.process(each.encoded) for each in video[:10]]
    assert all(result.image is not None and result.models["stuck"] is None for result in results)
    assert (
        "ZeroDivisionError" in eventually(lambda: stream.process(video[9].encoded).models["broken"])["error"]["message"]
    )
    release.set()
    assert eventually(lambda: stream.process(video[9].encoded).models["stuck"])["value"] is True
    assert stream.process(EMPTY_ROOM).models is None
