"""The Python interface. A frame's way: decode, find or track the screen, read it, render for a recipient."""

import math
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import cv2

from sonolens.errors import InputError
from sonolens.limits import MAX_PIXELS
from sonolens.media.sources import Photo, Shot, open_source, read_photo
from sonolens.options import Options
from sonolens.report import miss_result, result_of
from sonolens.result import Result
from sonolens.user_models import ModelFeed, ModelSource, load_models
from sonolens.vision.follower import Follower
from sonolens.vision.frame import Frame, Window
from sonolens.vision.looks import Looker
from sonolens.vision.model import SHIPPED, Model, Runtime
from sonolens.vision.observation import Miss, Observation
from sonolens.vision.observer import Observer
from sonolens.vision.reader import Reader
from sonolens.vision.render import Renderer

DEFAULT_FRAME_S = 1 / 30


class Recipient:
    """Someone who is sent results. It keeps what makes their next picture cheap."""

    def __init__(self) -> None:
        self._renderer = Renderer()

    def result(self, seen: Observation | Miss, options: Options, time_s: float | None, feed: ModelFeed) -> Result:
        if isinstance(seen, Miss):
            return miss_result(seen, time_s)
        picture = self._renderer.render(seen, options.size_px, options.region, options.restore, options.blackout_quads)
        return result_of(seen, picture, options, feed.outputs(picture), time_s)


class Pipeline:
    """Holds the models. One Pipeline may serve many threads; a Stream belongs to one at a time."""

    def __init__(
        self,
        *,
        reader: str | Path | None = None,
        screen_model: str | Path | None = None,
        models: Mapping[str, ModelSource] | None = None,
        provider: str = Runtime.provider,
        threads: int = 1,
        max_pixels: int = MAX_PIXELS,
    ) -> None:
        cv2.setNumThreads(threads)
        runtime = Runtime(provider, threads)
        self.max_pixels = max_pixels
        self.observer = Observer(
            Looker(Model(Path(screen_model or SHIPPED / "screen.onnx"), "screen", runtime)),
            Reader(*(Model(Path(path), "reader", runtime) for path in (reader, SHIPPED / "reader.onnx") if path)),
        )
        self.models = load_models(models or {}, runtime, self.observer.reader.labels)

    def process(self, photo: Photo, **options: Any) -> Result:
        """Extract from one photo: a path, encoded bytes, or an RGB uint8 array."""
        chosen = Options.checked(options)
        return self._still(read_photo(photo, self.max_pixels), chosen)

    def process_file(self, path: str | Path, **options: Any) -> Iterator[Result]:
        """One Result for a photo; one for each frame of a video, an animation or a DICOM clip."""
        stream = self.stream(wait_for_models=True, **options)
        for shot in open_source(Path(path), self.max_pixels):
            yield self._still(shot, stream.options) if shot.time_s is None else stream.process(shot, time_s=shot.time_s)

    def stream(self, *, wait_for_models: bool = False, **options: Any) -> "Stream":
        """Follow one camera. Your models run beside the stream, unless `wait_for_models` gives each frame its own."""
        return Stream(self, Options.checked(options), wait_for_models)

    def _still(self, shot: Shot, options: Options) -> Result:
        seen = self.observer.observe(Frame(shot.image), options.corners_px, shot.native)
        feed = ModelFeed(self.models, wait=True)
        feed.offer(seen, None)
        return Recipient().result(seen, options, None, feed)


class Stream:
    def __init__(self, pipeline: Pipeline, options: Options, wait_for_models: bool) -> None:
        self.options = options
        self._max_pixels = pipeline.max_pixels
        self._follower, self._recipient = Follower(pipeline.observer), Recipient()
        self._feed = ModelFeed(pipeline.models, wait_for_models)
        self._seen: Observation | Miss = Miss(set())
        self._time_s = -DEFAULT_FRAME_S

    def process(self, frame: Photo | Shot, time_s: float | None = None, **options: Any) -> Result:
        """The next frame. Options given here replace the stream's, for this frame alone."""
        chosen = Options.checked(self.options.model_dump() | options) if options else self.options
        self.observe(frame if isinstance(frame, Shot) else read_photo(frame, self._max_pixels), time_s, chosen)
        return self.result(chosen)

    @property
    def shows_only_a_screen(self) -> bool:
        """False if the last image may show the room: its corners are in doubt, or hold no ultrasound."""
        seen = self._seen
        return isinstance(seen, Observation) and seen.screen.recognised and not seen.screen.doubtful

    def observe(self, shot: Shot, time_s: float | None, options: Options, window: Window | None = None) -> None:
        """Take in a frame, without rendering it."""
        if time_s is not None and not math.isfinite(time_s):
            raise InputError("bad_option", "time_s: it must be a finite number of seconds.")
        self._time_s = self._time_s + DEFAULT_FRAME_S if time_s is None else time_s
        self._seen = self._follower.observe(Frame(shot.image, window), self._time_s, options.corners_px, shot.native)
        self._feed.offer(self._seen, self._time_s)

    def result(self, options: Options, recipient: Recipient | None = None) -> Result:
        """The last frame, rendered for the stream's owner or for another recipient."""
        return (recipient or self._recipient).result(self._seen, options, round(self._time_s, 6), self._feed)
