"""What one server process shares among its connections."""

import contextlib
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
from starlette.requests import HTTPConnection

from sonolens.allocator import keep_freed_buffers
from sonolens.errors import InputError
from sonolens.pipeline import Pipeline
from sonolens.service import metrics
from sonolens.service.bus import Bus, ValkeyBus
from sonolens.service.settings import Settings
from sonolens.service.workers import Workers
from sonolens.user_models import named_files

if TYPE_CHECKING:
    from sonolens.service.peer import Peer

FULL_LOAD = 0.85  # past this, one more stream would slow those that are running
WAITING_UPLOADS_PER_THREAD = 8
SHARED_LINKS_PER_SESSION = 2  # a process may serve viewers of streams on other replicas


class Context:
    def __init__(self, settings: Settings) -> None:
        keep_freed_buffers()
        self.settings = settings
        self.pipeline = Pipeline(
            reader=settings.reader,
            models=named_files(settings.model),
            provider=settings.provider,
            max_pixels=settings.max_pixels,
        )
        self.pipeline.process(np.zeros((64, 64, 3), np.uint8), corners=(0, 0, 63, 0, 63, 63, 0, 63))  # warms the models
        self.bus = ValkeyBus(settings.valkey_url.get_secret_value()) if settings.valkey_url else Bus()
        # A large photo must not hold up a stream's next frame.
        self.frames, self.photos = Workers(settings.threads, "frames"), Workers(settings.threads, "photos")
        self.polled: dict[str, Peer] = {}
        self.sessions = self.viewers = self._uploads = 0

    def admit_session(self) -> None:
        if self.sessions >= self.settings.max_sessions or (self.sessions and self.frames.load > FULL_LOAD):
            metrics.REFUSED.inc()
            raise InputError("server_full", "The server has all the streams it can keep up with. Try again shortly.")

    def admit_viewer(self) -> None:
        if self.viewers >= self.settings.max_viewers * self.settings.max_sessions * SHARED_LINKS_PER_SESSION:
            raise InputError("server_full", "The server has all the viewers it can take.")

    def require_sharing(self) -> None:
        if not self.settings.can_share:
            raise InputError("not_configured", "With several workers, sharing and pairing codes need --valkey-url.")

    @contextlib.contextmanager
    def upload_slot(self) -> Iterator[None]:
        """Held from before a body is read, so that waiting uploads cannot fill the memory."""
        if self._uploads >= WAITING_UPLOADS_PER_THREAD * self.settings.threads:
            raise InputError("server_full", "The server has all the photos it can hold. Try again shortly.")
        self._uploads += 1
        try:
            yield
        finally:
            self._uploads -= 1


def context_of(connection: HTTPConnection) -> Context:
    context: Context = connection.app.state.context
    return context
