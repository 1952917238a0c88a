"""The threads that syncs wait in. Each append takes this hop, so it is as short as it can be.

Through anyio's general pool, the hop cost about as much as the sync itself.
"""

import asyncio
import threading
from collections.abc import Callable
from queue import SimpleQueue

import anyio

_MOST_THREADS = 32


class _Job:
    def __init__(self, call: Callable[[int], None], descriptor: int) -> None:
        self.call = call
        self.descriptor = descriptor
        self.loop = asyncio.get_running_loop()
        self.done = asyncio.Event()
        self.error: OSError | None = None


class SyncThreads:
    def __init__(self) -> None:
        self._jobs: SimpleQueue[_Job] = SimpleQueue()
        self._threads = 0
        self._unfinished = 0

    async def run(self, call: Callable[[int], None], descriptor: int) -> None:
        """A cancellation waits for the sync: a failure that nobody heard is never told again."""
        if self._unfinished == self._threads < _MOST_THREADS:
            threading.Thread(target=self._work, name="sync", daemon=True).start()
            self._threads += 1
        job = _Job(call, descriptor)
        self._unfinished += 1
        self._jobs.put(job)
        try:
            await job.done.wait()
        finally:
            if not job.done.is_set():
                with anyio.CancelScope(shield=True):
                    await job.done.wait()
            self._unfinished -= 1
            if job.error:
                raise job.error

    def _work(self) -> None:
        while True:
            job = self._jobs.get()
            try:
                job.call(job.descriptor)
            except OSError as error:
                job.error = error
            job.loop.call_soon_threadsafe(job.done.set)
