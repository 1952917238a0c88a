"""Long work that runs on the event loop, in slices so short that other clients barely notice.

A thread would be worse: it keeps the GIL for milliseconds after each system call of the loop.
"""

import time

import anyio.lowlevel

_SLICE_SECONDS = 0.0003


class Pacer:
    def __init__(self) -> None:
        self._due = time.perf_counter() + _SLICE_SECONDS

    async def breathe(self) -> None:
        """Let other tasks run if this one has had its slice. Cancellation arrives here."""
        if time.perf_counter() >= self._due:
            await anyio.lowlevel.checkpoint()
            self._due = time.perf_counter() + _SLICE_SECONDS
