"""Hands out the one Session for each name, counting its users.

What cannot be rebuilt (a lock, a lease, a failed sync) lives here, never in the cache: evicting a
session cannot give it a second owner.
"""

import contextlib
from collections import Counter
from collections.abc import Iterator
from typing import Protocol

from sessionmem.protocol.replies import CacheFigures
from sessionmemd.sessions.cache import Cache
from sessionmemd.sessions.commits import Commit, FollowUp, Publisher
from sessionmemd.sessions.erasures import Erasure, Erasures
from sessionmemd.sessions.forgotten import Forgotten
from sessionmemd.sessions.redactions import Redactions
from sessionmemd.sessions.session import Session
from sessionmemd.sessions.wakeup import Wakeup
from sessionmemd.storage.disk import Disk
from sessionmemd.storage.open_files import OpenFiles
from sessionmemd.workers.pool import Workers


class DerivedStore(Protocol):
    """Whatever keeps something that it took from transcripts. It cannot leave out erasing."""

    def on_commit(self, commit: Commit) -> FollowUp | None:
        """See `Subscriber` in commits.py."""

    async def erase(self, erasure: Erasure) -> None:
        """See `Eraser` in erasures.py."""


class Registry:
    def __init__(self, disk: Disk, workers: Workers, cache_bytes: int) -> None:
        self.disk = disk
        self.workers = workers
        self.released = Wakeup()
        self.erasures = Erasures(disk)
        self.forgotten = Forgotten(disk)
        self.redactions = Redactions(disk)
        self._cache = Cache(cache_bytes)
        self._files = OpenFiles(disk)
        self._publisher = Publisher()
        self._sessions: dict[str, Session] = {}
        self._references: dict[str, int] = {}
        self._visitors: Counter[str] = Counter()
        self._hits = 0
        self._misses = 0

    def subscribe(self, store: DerivedStore) -> None:
        """Have `store` told of every session's commits, and of every erasure."""
        self._publisher.subscribe(store.on_commit)
        self.erasures.subscribe(store.erase)

    @contextlib.contextmanager
    def use(self, name: str) -> Iterator[Session]:
        """Hold the session of this name, whether or not it exists on disk."""
        session = self.acquire(name)
        try:
            yield session
        finally:
            self.release(session)

    @contextlib.contextmanager
    def visit(self, name: str) -> Iterator[Session]:
        """Hold a session for housekeeping, which does not make it count as in use."""
        session = self._hold(name)
        self._visitors[name] += 1
        try:
            yield session
        finally:
            self._visitors -= Counter([name])
            self.release(session)

    def acquire(self, name: str) -> Session:
        session = self._hold(name)
        self._cache.note_use(name)
        return session

    def release(self, session: Session) -> None:
        name = session.name
        self._references[name] -= 1
        if self._references[name] > 0:
            return
        del self._references[name]
        if not session.is_tainted:
            del self._sessions[name]
            self._cache.put(session)
        self.released.fire()

    def note_passing(self, name: str) -> None:
        """See `Cache.note_passing`."""
        self._cache.note_passing(name)

    def is_in_use(self, name: str) -> bool:
        return self._references.get(name, 0) > self._visitors[name]

    def is_any_in_use(self) -> bool:
        return any(map(self.is_in_use, self._references))

    def drop_idle(self) -> bool:
        """Give up what was kept for sessions that have gone quiet. Return whether any is left."""
        self._files.drop_unused()
        self._cache.expire_steady()
        return bool(self._files) or self._cache.has_steady

    async def finish_writes(self) -> None:
        """Wait for the writes that are under way, in every session."""
        for name in list(self._references):
            with self.visit(name) as session:
                async with session.exclusive():
                    pass

    async def finish_commits(self) -> None:
        """Wait until the subscribers have done all that the commits so far ask of them."""
        await self._publisher.drain()

    def close(self) -> None:
        """At a clean stop, spare the next daemon from scanning or even checksumming."""
        for session in self._cache:
            session.save_index()
        self._files.drop_all()

    def figures(self) -> CacheFigures:
        return CacheFigures(
            sessions=len(self._cache),
            bytes=self._cache.bytes,
            max_bytes=self._cache.max_bytes,
            hits=self._hits,
            misses=self._misses,
            evictions=self._cache.evictions,
            steady_bytes=self._cache.steady_bytes,
        )

    def _hold(self, name: str) -> Session:
        session = self._sessions.get(name) or self._cache.take(name)
        if session is None:
            session = Session(
                name,
                self.disk,
                self.workers,
                self._files,
                self._publisher,
                self.forgotten,
                self.redactions,
                self.visit,
            )
        self._sessions[name] = session
        self._references[name] = self._references.get(name, 0) + 1
        if session.is_loaded:
            self._hits += 1
        else:
            self._misses += 1
        return session
