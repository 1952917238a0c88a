"""The index: a fixed number of shards, and the sessions that each holds.

A session's name decides its shard. To take words out, their shard is removed, and its other
sessions are indexed again. So the number of shards bounds what an erasure costs.
"""

import contextlib
import os
import zlib
from collections.abc import AsyncIterator, Collection
from pathlib import Path

import anyio
import anyio.to_thread
import structlog

from sessionmemd import system
from sessionmemd.search.batches import Rows
from sessionmemd.search.shard import Indexed, Shard, Spoilt

log = structlog.get_logger()

INDEX_FOLDER = "search"
SHARDS = 16
_LAST_HOUR = 2**22


def shard_of(name: str) -> int:
    return zlib.crc32(name.encode()) % SHARDS


class Index:
    """Shards are read on the event loop and written in a thread, so `lock` is held for both.

    `sessions` has each shard's sessions by name. A key, modulo SHARDS, is its shard's number.
    """

    def __init__(self, folder: Path, syncs: bool) -> None:
        self.shards = [Shard(folder / f"shard-{number:02}.db", syncs) for number in range(SHARDS)]
        self.sessions: list[dict[str, Indexed]] = [{} for _ in range(SHARDS)]
        self.by_key: dict[int, Indexed] = {}
        self._folder = folder
        self._syncs = syncs
        self._unopened = set(range(SHARDS))
        self.lock = anyio.Lock(fast_acquire=True)

    @contextlib.asynccontextmanager
    async def locked(self) -> AsyncIterator[None]:
        """Hold the lock, with every shard open."""
        async with self.lock:
            for number in sorted(self._unopened):
                try:
                    for session in self.shards[number].load():
                        self._enter(session)
                except Spoilt:
                    log.warning("search index discarded", shards=[number])
                    self.shards[number].remove()
                self._unopened.remove(number)
            yield

    def get(self, name: str) -> Indexed | None:
        return self.sessions[shard_of(name)].get(name)

    def new_key(self, name: str, started: float, taken: Collection[int]) -> int:
        """Keys rise with time, so that the newest matches of a common word are read first."""
        key = min(max(int(started // 3600), 0), _LAST_HOUR) * SHARDS + shard_of(name)
        while key in self.by_key or key in taken:
            key += SHARDS
        return key

    async def add(self, number: int, batches: list[tuple[Indexed, Rows]]) -> None:
        """Call it with the lock held. It runs to its end even if the task is cancelled."""
        with anyio.CancelScope(shield=True):
            await anyio.to_thread.run_sync(self.shards[number].add, batches)
        for session, _ in batches:
            self._enter(session)

    def remove(self, number: int) -> None:
        """Call it with the lock held. The shard need not be open."""
        for session in self.sessions[number].values():
            del self.by_key[session.key]
        self.sessions[number] = {}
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

    def _sync_folder(self) -> None:
        with contextlib.suppress(FileNotFoundError):
            descriptor = os.open(self._folder, os.O_RDONLY)
            try:
                system.sync_all(descriptor)
            finally:
                os.close(descriptor)
