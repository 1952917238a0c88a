"""Requests that wait. They are limited in number, and end with their client or the daemon."""

import contextlib
from collections.abc import Iterator

import anyio

from sessionmem.protocol.errors import Busy
from sessionmemd.server.channel import PeerGone
from sessionmemd.system import Hangups


class Waits:
    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._hangups = Hangups()
        self._scopes: dict[int, anyio.CancelScope] = {}
        self._stopping = False

    async def watch(self) -> None:
        while True:
            for descriptor in await self._hangups.wait():
                self._scopes[descriptor].cancel()

    @contextlib.contextmanager
    def waiting(self, descriptor: int) -> Iterator[None]:
        """Raises PeerGone, or Busy if there is no room for the wait or the daemon stops."""
        if len(self._scopes) >= self._limit:
            raise Busy(
                f"{self._limit} requests are already waiting (limits.waiters); try again shortly",
                {"limit": self._limit},
            )
        self._hangups.add(descriptor)
        try:
            with anyio.CancelScope() as scope:
                self._scopes[descriptor] = scope
                if self._stopping:
                    scope.cancel()
                yield
        finally:
            self._hangups.remove(descriptor)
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
