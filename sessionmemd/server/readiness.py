"""Waiting for a socket to have data.

anyio's `wait_readable` registers the socket with the loop anew for each wait, which costs more than
a small request does. This stays registered until data comes that nobody waits for.
"""

import asyncio
from collections.abc import Awaitable


class Readiness:
    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._loop = asyncio.get_running_loop()
        self._waiter: asyncio.Future[None] | None = None

    def wait(self) -> Awaitable[None]:
        if self._waiter is None:
            self._loop.add_reader(self._descriptor, self._wake)
        self._waiter = self._loop.create_future()
        return self._waiter

    def unregister(self) -> None:
        """Call this before closing the socket."""
        if self._waiter is not None:
            self._loop.remove_reader(self._descriptor)
            self._waiter = None

    def _wake(self) -> None:
        if self._waiter is None or self._waiter.done():
            self.unregister()
        else:
            self._waiter.set_result(None)
