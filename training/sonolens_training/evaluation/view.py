"""The screen paper's view evaluation: the label from a photo against that from the original, and against the truth."""

from pathlib import Path
from typing import Any

import numpy as np

from sonolens import Pipeline, Result
from sonolens.media.sources import Photo
from sonolens.vision.geometry import Array
from sonolens_training.data import read_scans
from sonolens_training.evaluation.cases import cases_of
from sonolens_training.evaluation.figures import balanced_accuracy, confusion, count_of, spread_over
from sonolens_training.synthesis.library import Library
from sonolens_training.tasks.reader import OTHER, is_labelled, label_of

NONE = "none"


def _columns(results: list[Result]) -> tuple[Array, Array, Array]:
    """The top class, its score, and the label given."""
    views = [result.view for result in results]
    return (
        np.array([max(view.scores, key=view.scores.__getitem__) if view else NONE for view in views]),
        np.array([view.confidence if view else 0 for view in views]),
        np.array([(view and view.label) or NONE for view in views]),
    )


def run(pipeline: Pipeline, data: Path, per_class: int) -> dict[str, Any]:
    library, labels = Library(data, "test"), pipeline.observer.reader.labels
    labelled = [scan for scan in library.scans if is_labelled(scan, labels)]
    scans = [
        scan
        for label in labels
        for scan in spread_over(
            [each for each in labelled if label_of(each, labels) == label], per_class * (3 if label == OTHER else 1)
        )
    ]
    results: list[list[Result]] = [[], [], []]
    for case in cases_of(library, scans):
        images: list[Photo] = [case.display.image, case.by_phone().encoded, case.by_paper().encoded]
        for kept, image in zip(results, images, strict=True):
            kept.append(pipeline.process(image).model_copy(update={"image": None}))
    truth, original = np.array([label_of(scan, labels) for scan in scans]), _columns(results[0])[0]
    known, taught = truth != OTHER, read_scans(data, "train", "val")
    figures: dict[str, Any] = {
        "columns": " ".join([*labels, NONE]),
        "originals, against the truth": balanced_accuracy(truth[known], original[known]),
    }
    for name, photos in (("simulated phone photos", results[1]), ("the paper's recipe", results[2])):
        said, confidence, label = _columns(photos)
        surest, named = (
            np.flatnonzero(known)[np.argsort(-confidence[known], kind="stable")],
            ~np.isin(label, (OTHER, NONE)),
        )
        figures[name] = {
            f"{dropped:.0%} dropped": {
                "against the original": balanced_accuracy(original[kept], said[kept], least_cases=5),
                "against the truth": balanced_accuracy(truth[kept], said[kept]),
                "confusion with the original": confusion(original[kept], said[kept], [*labels, NONE]),
                "confusion with the truth": confusion(truth[kept], said[kept], [*labels, NONE]),
            }
            for dropped in (0, 0.2, 0.4)
            for kept in [surest[: round(len(surest) * (1 - dropped))]]
        } | {
            "known views labelled": count_of(named[known]),
            "wrong among those": count_of((label != truth)[known & named]),
            "other anatomy given a named view": count_of(named[~known]),
            "right; patients in training; in test": {
                each: f"{count_of(said[truth == each] == each)}; "
                + "; ".join(
                    str(len({scan.group for scan in part if label_of(scan, labels) == each}))
                    for part in (taught, scans)
                )
                for each in labels
            },
        }
    return figures
