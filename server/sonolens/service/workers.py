"""The threads that work on images, off the event loop, and how busy they are."""

import asyncio
import math
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
LOAD_MEMORY_S = 2.0


class Workers:
    def __init__(self, threads: int, name: str) -> None:
        self._pool, self._threads = ThreadPoolExecutor(threads, name), threads
        self._load, self._load_at_s = 0.0, time.monotonic()

    @property
    def load(self) -> float:
        """The share of the last seconds that the threads spent working, or that work spent waiting for them."""
        return self._load * math.exp((self._load_at_s - time.monotonic()) / LOAD_MEMORY_S)

    async def run(self, work: Callable[[], T]) -> T:
        start_s = time.monotonic()
        try:
            return await asyncio.get_running_loop().run_in_executor(self._pool, work)
        finally:
            now_s = time.monotonic()
            self._load, self._load_at_s = self.load + (now_s - start_s) / LOAD_MEMORY_S / self._threads, now_s

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)
