"""Hands out the one Session for each name, counting its users.

What cannot be rebuilt (a lock, a lease, a failed sync) lives here, never in the cache: evicting a
session cannot give it a second owner.
"""

import contextlib
from collections import Counter
from collections.abc import Iterator

from sessionmem.protocol.replies import CacheFigures
from sessionmemd.sessions.cache import Cache
from sessionmemd.sessions.session import Session
from sessionmemd.storage.disk import Disk


class Registry:
    def __init__(self, disk: Disk, cache_bytes: int) -> None:
        self.disk = disk
        self._cache = Cache(cache_bytes)
        self._sessions: dict[str, Session] = {}
        self._references: dict[str, int] = {}
        self._visitors: Counter[str] = Counter()
        self._hits = 0
        self._misses = 0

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
        with self.use(name) as session:
            self._visitors[name] += 1
            try:
                yield session
            finally:
                self._visitors -= Counter([name])

    def acquire(self, name: str) -> Session:
        session = self._sessions.get(name)
        if session is None:
            session = self._sessions[name] = self._cache.take(name) or Session(self.disk, name)
        self._references[name] = self._references.get(name, 0) + 1
        if session.loaded is None:
            self._misses += 1
        else:
            self._hits += 1
        return session

    def release(self, session: Session) -> None:
        name = session.name
        self._references[name] -= 1
        if self._references[name] > 0:
            return
        del self._references[name]
        if not session.tainted:
            del self._sessions[name]
            self._cache.put(session)

    def is_in_use(self, name: str) -> bool:
        return self._references.get(name, 0) > self._visitors[name]

    def is_any_in_use(self) -> bool:
        return any(map(self.is_in_use, self._references))

    def save_indexes(self) -> None:
        """At a clean stop, spare the next daemon from scanning or even checksumming."""
        for session in self._cache:
            if session.loaded is not None:
                session.save_index(session.loaded)

    def figures(self) -> CacheFigures:
        return CacheFigures(
            sessions=len(self._cache),
            bytes=self._cache.bytes,
            max_bytes=self._cache.max_bytes,
            hits=self._hits,
            misses=self._misses,
            evictions=self._cache.evictions,
        )
