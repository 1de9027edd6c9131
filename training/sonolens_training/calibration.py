"""Cross-validate the reader: to calibrate it, and to see how it fares on sources and anatomy that it never saw."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from sonolens.vision.geometry import Array
from sonolens.vision.layout import reader_input
from sonolens_training.checkpoint import Checkpoint
from sonolens_training.data import Background, Scan
from sonolens_training.loop import Schedule, train
from sonolens_training.photographer import Photographer
from sonolens_training.synthesis.crops import augmented_input
from sonolens_training.synthesis.draw import to_bytes
from sonolens_training.synthesis.tissue import stored_outline
from sonolens_training.tasks.reader import INPUT_PX, NO_LABEL, OTHER, ReaderTask, is_labelled, label_of, small_grey

MOST_WRONG = 0.015  # of the labels given, with every class weighing the same; a margin below the 2% allowed
THRESHOLDS = np.arange(0.5, 0.951, 0.01)
TEMPERATURES = np.geomspace(0.3, 4, 60)
MOST_SCORED_PER_VIEW = 70  # in each fold


@dataclass(frozen=True)
class HeldOut:
    scans: list[Scan]
    view_logits: Array
    rqz_logits: Array


@dataclass(frozen=True)
class Trainer:
    """Trains a reader without some scans, and reads those with it."""

    scans: Sequence[Scan]
    backgrounds: Sequence[Background]
    labels: Sequence[str]
    photographer: Photographer | None
    schedule: Schedule
    workers: int

    def without(self, held_out: Callable[[Scan], bool], out: Path) -> HeldOut:
        kept = [scan for scan in self.scans if not held_out(scan)]
        network = train(ReaderTask(kept, self.backgrounds, self.labels), self.schedule, out, self.workers).network()
        rng, scored = np.random.default_rng(self.schedule.seed), []
        for view in sorted({scan.view for scan in self.scans}):
            scans = [
                scan for scan in self.scans if scan.view == view and held_out(scan) and is_labelled(scan, self.labels)
            ]
            scored += [scans[index] for index in rng.permutation(len(scans))[:MOST_SCORED_PER_VIEW]]
        with torch.no_grad():
            outputs = [network(torch.from_numpy(self._input(rng, scan))[None]) for scan in scored]
        return HeldOut(scored, *(np.array([output[head][0].numpy() for output in outputs]) for head in (0, 1)))

    def _input(self, rng: np.random.Generator, scan: Scan) -> Array:
        if self.photographer:
            crop = self.photographer.scan(rng, scan, hostile_share=0)
            return reader_input(crop.grey, crop.outline)
        room = to_bytes(rng.random((6, 6, 3)))
        return augmented_input(
            rng, small_grey(scan.path), stored_outline(scan.path), room, INPUT_PX, 0.2, mirror=False
        )[0]


def fold_of(scan: Scan, labels: Sequence[str], folds: int) -> int:
    """By patient; but all of one unknown anatomy shares a fold, so that it is scored by a reader that never saw it."""
    group = scan.group if scan.view in labels else scan.view
    return int.from_bytes(hashlib.sha256(group.encode()).digest()[:4]) % folds


def _probabilities(logits: Array, temperature: float) -> Array:
    return torch.from_numpy(logits / temperature).softmax(1).numpy()


def _temperature(logits: Array, truth: Array, weights: Array) -> float:
    rows = np.arange(len(truth))
    losses = [-weights @ np.log(_probabilities(logits, each)[rows, truth] + 1e-9) for each in TEMPERATURES]
    return round(float(TEMPERATURES[np.argmin(losses)]), 3)


def _calibration_error(probabilities: Array, truth: Array, weights: Array) -> float:
    """The gap between confidence and accuracy, over ten bins."""
    confidence = probabilities.max(1)
    gaps = np.bincount((confidence * 9.99).astype(int), weights * (confidence - (probabilities.argmax(1) == truth)))
    return round(float(np.abs(gaps).sum() / weights.sum()), 3)


def calibrate(trainer: Trainer, checkpoint_path: Path, folds: int, out: Path) -> dict[str, Any]:
    """Write temperatures and the label threshold into the checkpoint. Returns the out-of-fold figures."""
    labels = list(trainer.labels)
    parts = [
        trainer.without(lambda scan, fold=fold: fold_of(scan, labels, folds) == fold, out / f"fold-{fold}")  # type: ignore[misc]
        for fold in range(folds)
    ]
    scans = [scan for part in parts for scan in part.scans]
    view_logits, rqz_logits = (
        np.concatenate([vars(part)[head] for part in parts if part.scans]) for head in ("view_logits", "rqz_logits")
    )
    truth = np.array([labels.index(label_of(scan, labels)) for scan in scans])
    weights, known = 1 / np.bincount(truth)[truth], np.array(labels)[truth] != OTHER

    settings = {"view_temperature": _temperature(view_logits, truth, weights)}
    scores = _probabilities(view_logits, settings["view_temperature"])
    said, confidence = scores.argmax(1), scores.max(1)

    def named(threshold: float) -> Array:
        return np.asarray((confidence >= threshold) & (np.array(labels)[said] != OTHER))

    def wrong_share(threshold: float) -> float:
        return float(
            (weights * known * (said != truth)) @ named(threshold) / max((weights * known) @ named(threshold), 1e-9)
        )

    threshold = settings["label_threshold"] = round(
        float(next((each for each in THRESHOLDS if wrong_share(each) <= MOST_WRONG), THRESHOLDS[-1])), 2
    )
    figures: dict[str, Any] = {
        "recall": {
            label: round(float((said[truth == index] == index).mean()), 3)
            for index, label in enumerate(labels)
            if index in truth
        },
        "known views labelled": round(float(np.average(named(threshold), weights=weights * known)), 3),
        "wrong among those": round(wrong_share(threshold), 3),
        "view calibration error": _calibration_error(scores, truth, weights),
    }
    if not known.all():
        figures["unseen anatomy given a named view"] = f"{named(threshold)[~known].sum()} of {(~known).sum()}"
    levels = np.array([NO_LABEL if scan.rqz is None else scan.rqz for scan in scans])
    if (has_level := levels != NO_LABEL).any():
        logits, levels, ones = rqz_logits[has_level], levels[has_level], np.ones(has_level.sum())
        settings["rqz_temperature"] = _temperature(logits, levels, ones)
        figures["RQZ calibration error"] = _calibration_error(
            _probabilities(logits, settings["rqz_temperature"]), levels, ones
        )

    checkpoint = Checkpoint.load(checkpoint_path)
    checkpoint.settings |= settings
    checkpoint.save(checkpoint_path)
    return settings | figures


def leave_sources_out(trainer: Trainer, sources: Sequence[str], out: Path) -> dict[str, Any]:
    """For each source, the balanced accuracy on it of a reader trained on all the others."""
    figures = {}
    for number, source in enumerate(sources):
        part = trainer.without(lambda scan, source=source: scan.source.startswith(source), out / f"source-{number}")  # type: ignore[misc]
        if not part.scans:
            raise ValueError(f"no scan comes from {source}")
        truth = np.array([label_of(scan, trainer.labels) for scan in part.scans])
        right = np.array(trainer.labels)[part.view_logits.argmax(1)] == truth
        recalls = {str(label): round(float(right[truth == label].mean()), 3) for label in sorted(set(truth))}
        figures[source] = {
            "frames": len(truth),
            "balanced accuracy": round(float(np.mean(list(recalls.values()))), 3),
            "recall": recalls,
        }
    return figures
