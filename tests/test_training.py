import csv
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from click.testing import CliRunner

from helpers import ROOT
from sonolens import InputError, Pipeline
from sonolens.media.photo import encode_png
from sonolens.vision.model import SHIPPED, Model
from sonolens_export import export
from sonolens_training import cli, loop, samples
from sonolens_training.checkpoint import Checkpoint
from sonolens_training.evaluation import cli as evaluation
from sonolens_training.synthesis import paper
from sonolens_training.synthesis.crops import augmented_input
from sonolens_training.synthesis.library import Library
from sonolens_training.synthesis.looks import Looks
from sonolens_training.synthesis.phantom import LAYOUTS, phantom
from sonolens_training.tasks.paper import PaperTask, paper_sample

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::DeprecationWarning", "ignore:.*axis name")
CHECKPOINTS = ROOT / "training/checkpoints"
SHORT = ["--steps", 2, "--batch-size", 4]


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder, tables = tmp_path_factory.mktemp("data"), {"scans": [], "backgrounds": []}

    def add(table, image, **row):
        path = f"{len(tables[table])}-{table}.png"
        (folder / path).write_bytes(encode_png(image))
        tables[table].append({"path": path} | row)

    for number, split in enumerate(["train"] * 4 + ["val"] * 2 + ["test"] * 2):
        scan = {
            "split": split,
            "group": f"patient {number}",
            "view": "a4c",
            "source": f"source {number % 2}",
            "mm_per_px": 0.3,
        }
        add("scans", samples.heart(number), **scan, native_screen=0, depth_cm=18, rqz="")
        add("scans", samples.scanner_screen(samples.heart(number)), **scan, native_screen=1, depth_cm=23, rqz=4)
        for kind in ("room", "other_screen"):
            add("backgrounds", samples.room((320, 240), number), split=split, kind=kind, category=split)
    for name, rows in tables.items():
        with (folder / f"{name}.csv").open("w", newline="") as file:
            table = csv.DictWriter(file, rows[0])
            table.writeheader()
            table.writerows(rows)
    return folder


def command(main, *arguments):
    done = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return json.loads(done.stdout or "null")


def test_equation_one():
    screen, reflection = np.full((2, 2, 3), 102, np.uint8), np.full((2, 2, 3), 51, np.uint8)
    assert paper.reflect(screen, reflection, 0.25)[0, 0, 0] == pytest.approx(
        255 * ((1 - 0.6 * 0.8) * 0.75 + 0.4 * 0.25), abs=1
    )


def test_the_papers_set_has_each_screen_on_two_backgrounds_and_those_bare(data):
    images, corners = zip(*(paper_sample(Library(data, "train"), 0, number, 128) for number in range(4)), strict=True)
    assert [each is not None for each in corners] == [True, False, True, False]
    assert 0.3 < (images[0] == images[1]).all(2).mean() < 0.97 and not np.array_equal(images[1], images[3])


def test_synthetic_corners_agree_with_the_shipped_network(data):
    looks, network = Looks(Library(data, "train"), 0), Model(SHIPPED / "screen.onnx", "screen")
    examples = [each for seed in range(60) if (each := looks.example(np.random.default_rng(seed), 256)).ultrasound]
    assert np.median([np.abs(network.run(each.image)[0] - each.corners_px).mean() for each in examples]) < 2


@pytest.mark.parametrize("view", LAYOUTS)
def test_drawn_hearts_agree_with_the_shipped_reader(view):
    network, said, depth_ratios = Model(SHIPPED / "reader.onnx", "reader"), [], []
    for seed in range(12):
        rng = np.random.default_rng(seed)
        grey, area, depth_cm = phantom(rng, view)
        picture, rows = augmented_input(rng, grey, area, samples.room((64, 64)), 160, 0.2, mirror=False)
        scores, _, log_depth_cm, _ = network.run(picture)
        said.append(network.settings["labels"][scores.argmax()])
        depth_ratios.append(np.exp(log_depth_cm) / (depth_cm * rows / len(grey)))
    assert said.count("other" if view == "subcostal" else view) >= 9
    assert np.median(depth_ratios) == pytest.approx(1, abs=0.12)


def test_a_resumed_run_ends_where_an_unbroken_one_does(data, tmp_path, monkeypatch):
    class Interrupted(PaperTask):
        def losses(self, outputs, batch):
            self.steps = getattr(self, "steps", 0) + 1
            if self.steps == 4:
                raise KeyboardInterrupt
            return super().losses(outputs, batch)

    monkeypatch.setattr(loop, "SAVE_EVERY_STEPS", 2)
    arguments, schedule = (Library(data, "train"), 0, 16, 32), loop.Schedule(5, 4, 1e-3, start="random")
    unbroken = loop.train(PaperTask(*arguments), schedule, tmp_path / "a")
    with pytest.raises(KeyboardInterrupt):
        loop.train(Interrupted(*arguments), schedule, tmp_path / "b")
    resumed = loop.train(Interrupted(*arguments), schedule, tmp_path / "b")  # with three steps left, it is not stopped
    assert all(torch.equal(unbroken.weights[name], value) for name, value in resumed.weights.items())
    with pytest.raises(ValueError, match="other settings"):
        loop.train(PaperTask(*arguments), loop.Schedule(9, 4, 1e-3, start="random"), tmp_path / "b")


def test_the_screen_network_trains_under_torchrun_and_exports(data, tmp_path, photo):
    scripts = Path(sys.executable).parent
    launch = [
        scripts / "torchrun",
        "--nproc-per-node",
        2,
        "--rdzv-backend",
        "c10d",
        "--rdzv-endpoint",
        "127.0.0.1:0",
        "--local-addr",
        "127.0.0.1",
    ]
    flags = [*SHORT, "--start", CHECKPOINTS / "screen.pt", "--learning-rate", 1e-5, "--freeze-statistics"]
    done = subprocess.run(
        list(
            map(str, [*launch, "--no-python", "--", scripts / "sonolens-train", "screen", data, "-o", tmp_path, *flags])
        ),
        text=True,
        capture_output=True,
        env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"},
    )
    assert done.returncode == 0, done.stderr
    assert export.export(tmp_path / "model.pt", tmp_path / "screen.onnx") < 1e-4
    assert Model(tmp_path / "screen.onnx", "screen").settings["provenance"]["training"][-1]["processes"] == 2
    assert str(ROOT).encode() not in (tmp_path / "screen.onnx").read_bytes()
    assert Pipeline(screen_model=tmp_path / "screen.onnx").process(photo.encoded).view.label == "a4c"


def test_class_folders_to_a_served_reader(tmp_path, pipeline, screen):
    for label, scan in (("apex up", samples.heart), ("apex down", lambda number: samples.heart(number)[::-1])):
        for number in range(4):
            (tmp_path / f"classes/{label}/{number}").mkdir(parents=True)
            (tmp_path / f"classes/{label}/{number}/a.png").write_bytes(encode_png(scan(number)))
    flags = [
        "--steps",
        40,
        "--batch-size",
        12,
        "--start",
        CHECKPOINTS / "reader.pt",
        "--freeze-early",
        "--freeze-statistics",
    ]
    command(cli.main, "reader", tmp_path / "classes", "-o", tmp_path / "run", *flags, "--learning-rate", 3e-4)
    export.export(tmp_path / "run/model.pt", tmp_path / "reader.onnx")
    own = Pipeline(reader=tmp_path / "reader.onnx")
    for label, image in (("apex up", screen), ("apex down", samples.scanner_screen(samples.heart()[::-1]))):
        scores = own.process(image).view.scores
        assert list(scores) == ["apex down", "apex up", "other"] and max(scores, key=scores.get) == label
    bare = samples.scanner_screen(samples.heart(), None)
    assert own.process(bare).zoom == pipeline.process(bare).zoom  # it was taught no zoom
    with pytest.raises(InputError, match="not a reader"):
        Pipeline(reader=SHIPPED / "screen.onnx")


def test_an_export_that_differs_from_torch_is_refused(tmp_path, monkeypatch):
    real_save = export.onnx.save

    def save_with_a_wrong_weight(model, path):
        bias = next(each for each in model.graph.initializer if each.name.endswith("classifier.bias"))
        bias.raw_data = (np.frombuffer(bias.raw_data, np.float32) + 1).tobytes()
        real_save(model, path)

    monkeypatch.setattr(export.onnx, "save", save_with_a_wrong_weight)
    with pytest.raises(export.ExportRefused):
        export.export(CHECKPOINTS / "reader.pt", tmp_path / "reader.onnx")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("kind", ["screen", "reader"])
def test_the_shipped_models_are_the_committed_checkpoints(kind):
    checkpoint, model = Checkpoint.load(CHECKPOINTS / f"{kind}.pt"), Model(SHIPPED / f"{kind}.onnx", kind)
    assert model.settings.items() >= checkpoint.settings.items()
    assert (
        export.largest_difference(export.graph_of(kind, checkpoint.network(), model.settings["input_px"]), model) < 1e-3
    )


def test_calibration_writes_its_settings_into_the_checkpoint(data, tmp_path):
    flags = [*SHORT, "--start", CHECKPOINTS / "reader.pt", "--freeze-statistics", "--learning-rate", 1e-6]
    command(cli.main, "reader", data, "-o", tmp_path / "run", *flags)
    figures = command(
        cli.main, "calibrate", data, tmp_path / "run/model.pt", "-o", tmp_path / "folds", "--folds", 2, *flags
    )
    assert figures["recall"]["a4c"] > 0.7
    assert Checkpoint.load(tmp_path / "run/model.pt").settings["view_temperature"] == figures["view_temperature"]
    assert command(cli.main, "sources", data, "source 1", "-o", tmp_path / "sources", *flags)["source 1"]["frames"] == 6


def test_the_papers_experiments(data, tmp_path):
    table = command(
        cli.main, "ablation", data, "-o", tmp_path, *SHORT, "--samples", 8, "--input-px", 32, "--test-samples", 8
    )
    assert np.sum(json.loads(table["8"]["synthetic"]["confusion"]), axis=1).tolist() == [4, 4]
    assert (
        command(evaluation.main, "screen", data, "--model", tmp_path / "8/model.pt", "--samples", 8)["real"]
        == table["8"]["real"]
    )
    zoom = command(
        cli.main,
        "zoom-experiments",
        data,
        "-o",
        tmp_path,
        "--steps",
        1,
        "--efficientnet-steps",
        1,
        "--batch-size",
        2,
        "--start",
        "random",
    )
    assert [
        (each["majority class"], each["EfficientNet-B0"]["precision recall F1 support"]["4"][-1])
        for each in zoom.values()
    ] == [(1, "4")] * 4


def test_the_evaluations(data):
    assert command(evaluation.main, "screen", data, "--samples", 8)["real"]["specificity"].startswith("1.000")
    assert command(evaluation.main, "view", data)["simulated phone photos"]["0% dropped"]["against the truth"] >= 0.75
    assert command(evaluation.main, "zoom", data, "--synthetic", 11)["Voluson screenshots"]["RQZ right"] == "2 of 2"
    assert command(evaluation.main, "picture", data, "--scans", 2)["simulated phone photos"]["found"] == "2 of 2"


def test_users_can_score_their_own_photos(tmp_path, photo, screen):
    for name, content in (("photos/a.jpg", photo.encoded), ("originals/a.png", encode_png(screen))):
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_bytes(content)
    figures = command(evaluation.main, "picture", tmp_path)["your photos"]
    assert float(figures["full"]["SSIM"].split()[0]) > 0.85 > float(figures["none"]["SSIM"].split()[0])
