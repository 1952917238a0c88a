"""The index: a fixed number of shards, and the sessions that each holds.

A session's name decides its shard. To take words out, their shard is removed, and its other
sessions are indexed again. So the number of shards bounds what an erasure costs.
"""

import contextlib
import os
import zlib
from collections import defaultdict
from collections.abc import AsyncIterator, Collection
from pathlib import Path

import anyio
import anyio.to_thread
import structlog
from msgspec import Struct

from sessionmemd import system
from sessionmemd.search.batches import Rows
from sessionmemd.search.locks import ReadWriteLock
from sessionmemd.search.shard import Indexed, Shard, Spoilt

log = structlog.get_logger()

INDEX_FOLDER = "search"
SHARDS = 16
_LAST_HOUR = 2**22
# A search of the whole store holds some megabytes of matches.
_MOST_READERS_OF_ALL = 4


def shard_of(name: str) -> int:
    return zlib.crc32(name.encode()) % SHARDS


class Extent(Struct, frozen=True):
    """Some sessions of one shard: their keys in rising order, and how many pieces they have."""

    keys: list[int]
    pieces: int

    @classmethod
    def of(cls, sessions: Collection[Indexed]) -> "Extent":
        pieces = sum(each.counts.spoken + each.counts.output for each in sessions)
        return cls(sorted(each.key for each in sessions), pieces)


class Index:
    """Shards are read on the event loop and written in a thread, so each has a lock.

    `sessions` has each shard's sessions by name. A key, modulo SHARDS, is its shard's number.
    """

    def __init__(self, folder: Path, syncs: bool) -> None:
        self.shards = [Shard(folder / f"shard-{number:02}.db", syncs) for number in range(SHARDS)]
        self.sessions: list[dict[str, Indexed]] = [{} for _ in range(SHARDS)]
        self.by_key: dict[int, Indexed] = {}
        self._extents: dict[int, Extent] = {}
        self._folder = folder
        self._syncs = syncs
        self._unopened = set(range(SHARDS))
        self._adding: set[int] = set()
        self._readers_of_all = anyio.Semaphore(_MOST_READERS_OF_ALL, fast_acquire=True)
        self.locks = [ReadWriteLock() for _ in range(SHARDS)]

    def open(self) -> None:
        """Open the shards that are not open yet, and learn their sessions."""
        for number in sorted(self._unopened):
            try:
                for session in self.shards[number].load():
                    self._enter(session)
            except Spoilt:
                log.warning("search index discarded", shards=[number])
                self.shards[number].remove()
            self._unopened.remove(number)

    @contextlib.asynccontextmanager
    async def reading(self, name: str | None) -> AsyncIterator[None]:
        """Keep writers from one session's shard, or from all."""
        self.open()
        async with contextlib.AsyncExitStack() as held:
            if name is None:
                await held.enter_async_context(self._readers_of_all)
            for lock in self.locks if name is None else [self.locks[shard_of(name)]]:
                await held.enter_async_context(lock.reading())
            yield

    def find_touched(self) -> list[int]:
        """Return the shards that another program has changed. An `add` checks its own."""
        self.open()
        resting = (number for number in range(SHARDS) if number not in self._adding)
        return [number for number in resting if not self.shards[number].is_untouched()]

    def get(self, name: str) -> Indexed | None:
        return self.sessions[shard_of(name)].get(name)

    def extents(self, sessions: Collection[Indexed] | None) -> dict[Shard, Extent]:
        """Return the shards that hold any of these sessions. None stands for all."""
        if sessions is None:
            for number, held in enumerate(self.sessions):
                if held and number not in self._extents:
                    self._extents[number] = Extent.of(held.values())
            return {self.shards[number]: extent for number, extent in self._extents.items()}
        by_shard = defaultdict(list)
        for session in sessions:
            by_shard[self.shards[session.key % SHARDS]].append(session)
        return {shard: Extent.of(chosen) for shard, chosen in by_shard.items()}

    def new_key(self, name: str, started: float, taken: Collection[int]) -> int:
        """Keys rise with time, so that the newest matches of a common word are read first."""
        key = min(max(int(started // 3600), 0), _LAST_HOUR) * SHARDS + shard_of(name)
        while key in self.by_key or key in taken:
            key += SHARDS
        return key

    async def add(self, number: int, sessions: list[Indexed], batches: list[Rows]) -> None:
        """Hold the shard's lock for writing. It runs to its end even if the task is cancelled."""
        self._adding.add(number)
        try:
            with anyio.CancelScope(shield=True):
                await anyio.to_thread.run_sync(self.shards[number].add, sessions, batches)
        finally:
            self._adding.remove(number)
        for session in sessions:
            self._enter(session)

    def remove(self, number: int) -> None:
        """Hold the shard's lock for writing. It need not be open."""
        for session in self.sessions[number].values():
            del self.by_key[session.key]
        self.sessions[number] = {}
        self._extents.pop(number, None)
        self._unopened.discard(number)
        self.shards[number].remove()

    async def sync_removals(self) -> None:
        if self._syncs:
            await anyio.to_thread.run_sync(self._sync_folder)

    def close(self) -> None:
        for shard in self.shards:
            shard.close()

    def _enter(self, session: Indexed) -> None:
        self.sessions[session.key % SHARDS][session.name] = self.by_key[session.key] = session
        self._extents.pop(session.key % SHARDS, None)

    def _sync_folder(self) -> None:
        with contextlib.suppress(FileNotFoundError):
            descriptor = os.open(self._folder, os.O_RDONLY)
            try:
                system.sync_all(descriptor)
            finally:
                os.close(descriptor)
