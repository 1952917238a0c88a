"""A lock that readers share, and a writer has alone."""

import contextlib
from collections.abc import AsyncIterator

import anyio

from sessionmemd.sessions.wakeup import Wakeup


class ReadWriteLock:
    """It is given in the order of asking, so neither readers nor writers starve."""

    def __init__(self) -> None:
        self._turn = anyio.Lock(fast_acquire=True)
        self._readers = 0
        self._reader_left = Wakeup()

    @contextlib.asynccontextmanager
    async def reading(self) -> AsyncIterator[None]:
        async with self._turn:
            self._readers += 1
        try:
            yield
        finally:
            self._readers -= 1
            self._reader_left.fire()

    @contextlib.asynccontextmanager
    async def writing(self) -> AsyncIterator[None]:
        async with self._turn:
            while self._readers:
                await self._reader_left.wait()
            yield
