"""Requests that wait. They are limited in number, and end when their client or the daemon does.

A client that has only stopped sending still wants its answer, yet reads as end of file too.
Only POLLHUP tells of a full close, and the event loop does not watch for that alone; this does.
"""

import contextlib
import select
from collections.abc import Iterator

import anyio

from sessionmem.protocol.errors import Busy
from sessionmemd.server.channel import PeerGone


class Waits:
    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._hangups = select.epoll()
        self._scopes: dict[int, anyio.CancelScope] = {}
        self._stopping = False

    async def watch(self) -> None:
        while True:
            await anyio.wait_readable(self._hangups.fileno())
            for descriptor, _ in self._hangups.poll(0):
                self._scopes[descriptor].cancel()

    @contextlib.contextmanager
    def waiting(self, descriptor: int) -> Iterator[None]:
        """Raises PeerGone, or Busy if there is no room for the wait or the daemon stops."""
        if len(self._scopes) >= self._limit:
            raise Busy(
                f"{self._limit} requests are already waiting (limits.waiters); try again shortly",
                {"limit": self._limit},
            )
        self._hangups.register(descriptor, select.EPOLLONESHOT)
        try:
            with anyio.CancelScope() as scope:
                self._scopes[descriptor] = scope
                if self._stopping:
                    scope.cancel()
                yield
        finally:
            self._hangups.unregister(descriptor)
            del self._scopes[descriptor]
        if scope.cancelled_caught and self._stopping:
            raise Busy("the daemon is stopping; try again when it is back")
        if scope.cancelled_caught:
            raise PeerGone

    def stop(self) -> None:
        self._stopping = True
        for scope in self._scopes.values():
            scope.cancel()

    def close(self) -> None:
        self._hangups.close()
