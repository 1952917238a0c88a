"""Imports run side by side, except that one waits for those before it that it builds on.

A fork leaves out its copies of its parent's messages only if the parent is stored. So a client
that sends parents first gets the same store whether or not it waits for each reply.
"""

import contextlib
from collections.abc import Iterator

from sessionmemd.formats.agent import Identity
from sessionmemd.sessions.wakeup import Wakeup


class Arrival:
    """One import. `id` is None until its source has been opened."""

    def __init__(self, earlier: list["Arrival"], progress: Wakeup) -> None:
        self.id: str | None = None
        self.has_ended = False
        self._earlier = earlier
        self._progress = progress

    async def wait_for_turn(self, identity: Identity) -> None:
        """Return once no earlier import may be of this session or of one of its ancestors."""
        self.id = identity.id
        self._progress.fire()
        related = {None, identity.id, *identity.parents}
        while any(not each.has_ended and each.id in related for each in self._earlier):
            await self._progress.wait()

    def end(self) -> None:
        self.has_ended, self._earlier = True, []
        self._progress.fire()


class Arrivals:
    def __init__(self) -> None:
        self._under_way: list[Arrival] = []
        self._progress = Wakeup()

    @contextlib.contextmanager
    def arrive(self) -> Iterator[Arrival]:
        arrival = Arrival(self._under_way.copy(), self._progress)
        self._under_way.append(arrival)
        try:
            yield arrival
        finally:
            self._under_way.remove(arrival)
            arrival.end()
