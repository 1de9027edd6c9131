"""Feed one stream's scans to the user's models, without ever waiting for them unless told to."""

import threading
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from sonolens.user_models.loading import UserModel
from sonolens.user_models.outputs import Regions, plain
from sonolens.vision.geometry import Array, size_of, unit_to_image
from sonolens.vision.observation import Miss, Observation
from sonolens.vision.render import Picture, Renderer

LONGEST_GAP_S = 0.5  # a clip does not bridge a longer silence


@dataclass(frozen=True)
class Answer:
    value: Any
    time_s: float | None
    to_plane: Array  # from shares of the scan that the model saw
    scan_mm2: float | None

    def as_json(self, picture: Picture | None) -> dict[str, Any]:
        if isinstance(self.value, Regions):
            to_image = picture.from_plane @ self.to_plane if picture else None
            return {"regions": self.value.as_json(to_image, self.scan_mm2), "time_s": self.time_s}
        return (self.value if isinstance(self.value, dict) else {"value": self.value}) | {"time_s": self.time_s}


class Lane:
    """One model on one stream. An answer outlives neither the view nor the layout that it was made from."""

    def __init__(self, model: UserModel, wait: bool) -> None:
        self._model, self._wait = model, wait
        self._renderer = Renderer()
        self._recent: deque[tuple[float, Array]] = deque(maxlen=4096)
        self._episode: object = None
        self._last_s: float | None = None
        self._slot: list[Answer] = []  # replaced on a reset, so that a late answer lands in the old one
        self._worker: threading.Thread | None = None

    @property
    def answer(self) -> Answer | None:
        return self._slot[-1] if self._slot else None

    def offer(self, seen: Observation | Miss, time_s: float | None) -> None:
        model = self._model
        usable = isinstance(seen, Observation) and model.view in (None, seen.reading.label)
        episode = (seen.reading.label, seen.survey.scan_area) if isinstance(seen, Observation) else None
        gap = time_s is None or self._last_s is None or not 0 <= time_s - self._last_s <= LONGEST_GAP_S
        if episode != self._episode or (gap and model.frames):
            self._recent.clear()
            self._slot = []
        self._episode, self._last_s = episode, time_s
        busy = self._worker is not None and self._worker.is_alive()
        if isinstance(seen, Miss) or not usable or (busy and not model.frames):
            return
        picture = self._renderer.render(seen, model.size, "scan", "full")
        scans = picture and (self._clip(picture.image, time_s) if model.frames else picture.image)
        if picture is None or scans is None or busy:
            return

        to_plane = np.linalg.inv(picture.from_plane) @ unit_to_image(size_of(picture.image))
        scan_mm2 = float(np.prod(seen.size_mm) * np.linalg.det(to_plane)) if seen.size_mm else None
        slot = self._slot

        def run() -> None:
            try:
                value = model.function(np.asarray(scans))
                value = value if isinstance(value, Regions) else plain(value)
            except Exception as error:  # the user's code may raise anything, and must not end the stream
                value = {"error": {"code": "model_failed", "message": f"{type(error).__name__}: {error}"}}
            slot[:] = [Answer(value, time_s, to_plane, scan_mm2)]

        if self._wait:
            run()
        else:
            self._worker = threading.Thread(target=run, daemon=True)
            self._worker.start()

    def _clip(self, scan: Array, time_s: float | None) -> list[Array] | None:
        """The frames nearest in capture time to an even beat that ends now, once enough time has passed."""
        frames, fps = self._model.frames, self._model.fps
        if time_s is None or not (frames and fps):
            return None
        wanted_s = time_s - np.arange(frames)[::-1] / fps
        self._recent.append((time_s, scan))
        while len(self._recent) > 1 and self._recent[1][0] <= wanted_s[0]:
            self._recent.popleft()
        if self._recent[0][0] > wanted_s[0] + 1e-6:
            return None
        times_s = np.array([at_s for at_s, _ in self._recent])
        return [self._recent[index][1] for index in np.abs(times_s - wanted_s[:, None]).argmin(1)]


class ModelFeed:
    def __init__(self, models: Mapping[str, UserModel], wait: bool) -> None:
        self._lanes = {name: Lane(model, wait) for name, model in models.items()}

    def offer(self, seen: Observation | Miss, time_s: float | None) -> None:
        for lane in self._lanes.values():
            lane.offer(seen, time_s)

    def outputs(self, picture: Picture | None) -> dict[str, Any] | None:
        """Each model's newest answer, or None for one that has none yet."""
        return {name: (answer := lane.answer) and answer.as_json(picture) for name, lane in self._lanes.items()} or None
