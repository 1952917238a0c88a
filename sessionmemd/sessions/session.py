"""The one owner of a session name. Everything else reads through it, or asks it to write.

Each read compares the file's fingerprint with the index's, so no stale entry is served. Readers
take the write lock only to load. Appends queue up, and those that arrive during a sync share the
next.
"""

import asyncio
import contextlib
from collections.abc import AsyncIterator

import anyio

from sessionmem.protocol.errors import NotFound
from sessionmem.protocol.replies import Appended
from sessionmemd.sessions import folders
from sessionmemd.sessions.commits import Publisher
from sessionmemd.sessions.forgotten import Forgotten
from sessionmemd.sessions.lease import Lease, Peer
from sessionmemd.sessions.loading import Loaded
from sessionmemd.sessions.redactions import Redactions
from sessionmemd.sessions.state import State
from sessionmemd.sessions.view import View, Visit
from sessionmemd.sessions.writer import Write, Writer
from sessionmemd.storage.disk import Disk
from sessionmemd.storage.open_files import OpenFiles
from sessionmemd.storage.uninterrupted import Uninterruptible, run_to_end
from sessionmemd.transcript.stage import Batch
from sessionmemd.workers.pool import Workers


class NoSession(NotFound):
    def __init__(self, name: str) -> None:
        super().__init__(f'there is no session "{name}"; `sessionmemd ls` lists them')


class Session:
    def __init__(
        self,
        name: str,
        disk: Disk,
        workers: Workers,
        files: OpenFiles,
        publisher: Publisher,
        forgotten: Forgotten,
        redactions: Redactions,
        visit: Visit,
    ) -> None:
        self.disk = disk
        self.workers = workers
        self.forgotten = forgotten
        self.redactions = redactions
        self.visit = visit
        self.name = name
        self.folder = f"{folders.SESSIONS}/{folders.folder_name(name)}"
        self.path = f"{self.folder}/{folders.TRANSCRIPT}"
        self.lease = Lease()
        self._state = State(self.lease)
        self._writer = Writer(self, self.lease, self._state, files, publisher)
        self._lock = asyncio.Lock()  # Every append takes it, and anyio's costs more.
        self._queue: list[Write] = []

    @property
    def index_bytes(self) -> int | None:
        """The memory that the index takes, or None if it is not loaded."""
        loaded = self._state.loaded
        return None if loaded is None else loaded.index.weight

    @property
    def is_loaded(self) -> bool:
        return self._state.loaded is not None

    @property
    def is_tainted(self) -> bool:
        return self._state.is_tainted

    def exists(self) -> bool:
        return self.disk.stat(self.path) is not None

    async def read(self) -> View:
        """Return the session as it is on disk now. Raises NoSession or InvalidSession."""
        if view := self._writer.view_if_current():
            return view
        async with self._lock:
            view = await self._writer.load()
        if view is None:
            raise NoSession(self.name)
        return view

    async def wait_for_commit(self) -> None:
        await self._writer.committed.wait()

    async def append(self, peer: Peer, batch: Batch) -> Appended:
        """Store the batch, creating the session if need be, and return once it is on disk.

        A cancellation takes effect only once the batch has been stored whole or refused whole.
        """
        write = Write(peer, batch)
        self._queue.append(write)
        if len(self._queue) == 1:
            await run_to_end(self._commit_queue())
        else:
            write.settled = Uninterruptible()
            await write.settled
        for follow_up in write.follow_ups:
            await asyncio.shield(follow_up)
        return write.result()

    @contextlib.asynccontextmanager
    async def exclusive(self) -> AsyncIterator[Writer]:
        """Hold the write lock for the block, which runs to its end even if the task is cancelled.

        Do not keep the writer past the block, and do not call `read` or `append` inside it.
        """
        with anyio.CancelScope(shield=True):
            follow_ups = []
            try:
                async with self._lock:
                    try:
                        yield self._writer
                    finally:
                        follow_ups = self._writer.take_follow_ups()
            finally:
                for follow_up in follow_ups:
                    await asyncio.shield(follow_up)

    def distrust(self, loaded: Loaded) -> None:
        """Drop an index that the file's bytes have proved wrong."""
        self._writer.distrust(loaded)

    def save_index(self) -> None:
        self._writer.save_index()

    def evict(self) -> None:
        """Free the index of a session that nobody holds."""
        self._writer.evict()

    async def _commit_queue(self) -> None:
        """The first in the queue commits for all who have joined it by the time it has the lock."""
        await self._lock.acquire()
        writes, self._queue = self._queue, []
        try:
            await self._writer.commit(writes)
        finally:
            self._lock.release()
            follow_ups = self._writer.take_follow_ups()
            for write in writes:
                write.settle(follow_ups)
