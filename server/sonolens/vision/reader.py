"""Read the view, and estimate the zoom, from the tissue alone."""

from dataclasses import dataclass

import cv2
import numpy as np

from sonolens.vision.frame import Frame, halved
from sonolens.vision.geometry import UNIT_QUAD, Array, intersection
from sonolens.vision.layout import reader_input, reader_matrix
from sonolens.vision.model import Model
from sonolens.vision.plane import TO_GRID, to_plane
from sonolens.vision.survey import Survey

MIDDLE = np.array([[0.12, 0.14], [0.88, 0.14], [0.88, 0.9], [0.12, 0.9]])  # read when the scan area is unknown
HEADS = ("view", "rqz", "depth", "ultrasound")  # in the order of the model's outputs
DEFAULT_LABEL_THRESHOLD = 0.8
KEPT_LABEL_THRESHOLD = 0.5  # on a stream, a label outlasts the phases of a heartbeat in which it is less plain
NEW_READING_WEIGHT = 0.55
MOST_RQZ = 4
DEPTH_ERRORS = np.exp([-0.2, -0.08, 0, 0.08, 0.2])  # equally likely ratios of the true depth to the estimate
RULER_STARTS = np.array([1, 1, 1, 1, 0.125, 0.375, 0.625, 0.875])  # in 5 cm steps past the mark above the scan
SURE_SCORE = 0.95  # below it a photo is read again, trimmed, so that the label depends less on the traced outline
TRIMS = np.array([[0.08, 0.05], [0.08, 0.1]])  # left and top, then right and bottom


def softmax(logits: Array) -> Array:
    powers = np.exp(logits.astype(float) - logits.max())
    return np.asarray(powers / powers.sum())


def rqz_from_depth(depth_cm: float) -> Array:
    """The chance of each RQZ on an unknown scanner, whose ruler starts at zero or, when zoomed, anywhere."""
    counts = np.floor(depth_cm * DEPTH_ERRORS[:, None] / 5 + RULER_STARTS).clip(0, MOST_RQZ).astype(int)
    return np.asarray(np.bincount(counts.ravel(), minlength=MOST_RQZ + 1) / counts.size)


@dataclass(frozen=True, eq=False)
class Reading:
    label: str | None
    scores: dict[str, float]
    rqz_scores: Array
    depth_cm: float  # of the main part of the scan area
    ultrasound_logit: float


def _trimmed(part: Array) -> Array:
    low, extent = part.min(0), np.ptp(part, axis=0)
    return intersection(part, low + extent * (TRIMS[0] + UNIT_QUAD * (1 - TRIMS.sum(0))))


def scan_crop(frame: Frame, corners_px: Array, survey: Survey, side_px: int, trim: bool = False) -> tuple[Array, Array]:
    """The scan area in grey with its veil removed, as the reader is to see it, and its outline on the plane."""
    part = survey.scan_area.main_part if survey.scan_area else MIDDLE
    part = _trimmed(part) if trim else part
    doubled = reader_matrix(part, 2 * side_px) @ to_plane(corners_px)
    crop = halved(frame.warp_grey(doubled, (2 * side_px, 2 * side_px)))
    if survey.light is None:
        return crop, part
    from_grid = (reader_matrix(part, side_px) @ np.linalg.inv(TO_GRID))[:2]
    veil = cv2.warpAffine(
        cv2.cvtColor(survey.light.veil, cv2.COLOR_RGB2GRAY),
        from_grid,
        (side_px, side_px),
        borderMode=cv2.BORDER_REPLICATE,
    )
    return np.clip((crop - veil) * (255 / (255 - veil)) + 0.5, 0, 255).astype(np.uint8), part


class Reader:
    def __init__(self, *models: Model) -> None:
        """Each head comes from the first model that was taught it: one trained on views alone knows no depth."""
        self._models = [
            next(model for model in models if head not in model.settings.get("untaught_heads", ())) for head in HEADS
        ]
        view, rqz = (model.settings for model in self._models[:2])
        self._rqz_is_shipped = self._models[1] is models[-1]
        self.labels: list[str] = view["labels"]
        self._view_temperature: float = view.get("view_temperature", 1.0)
        self._rqz_temperature: float = rqz.get("rqz_temperature", 1.0)
        self._threshold: float = view.get("label_threshold", DEFAULT_LABEL_THRESHOLD)

    def read(self, frame: Frame, corners_px: Array, survey: Survey, earlier: Reading | None = None) -> Reading:
        """With `earlier`, the answer is averaged over time."""

        def run(model: Model, trim: bool = False) -> list[Array]:
            return model.run(reader_input(*scan_crop(frame, corners_px, survey, model.settings["input_px"], trim)))

        outputs = {model: run(model) for model in set(self._models)}
        view, rqz, log_depth_cm, ultrasound = (outputs[model][head] for head, model in enumerate(self._models))
        if earlier is None and softmax(view / self._view_temperature).max() < SURE_SCORE:
            view = (view + run(self._models[0], trim=True)[0]) / 2
        scores, rqz_scores = softmax(view / self._view_temperature), softmax(rqz / self._rqz_temperature)
        depth_cm, threshold = float(np.exp(log_depth_cm)), self._threshold
        if self._rqz_is_shipped:  # it learned one make's habits, where a user's own knows the scanner in use
            rqz_scores = (rqz_scores + rqz_from_depth(depth_cm)) / 2
        if earlier:
            kept = 1 - NEW_READING_WEIGHT
            scores = scores + kept * (np.array(list(earlier.scores.values())) - scores)
            rqz_scores = rqz_scores + kept * (earlier.rqz_scores - rqz_scores)
            depth_cm += kept * (earlier.depth_cm - depth_cm)
        best = self.labels[scores.argmax()]
        if earlier and earlier.label == best:
            threshold = min(threshold, KEPT_LABEL_THRESHOLD)
        return Reading(
            label=best if scores.max() >= threshold and survey.scan_area else None,
            scores=dict(zip(self.labels, scores.tolist(), strict=True)),
            rqz_scores=rqz_scores,
            depth_cm=depth_cm,
            ultrasound_logit=float(ultrasound),
        )
