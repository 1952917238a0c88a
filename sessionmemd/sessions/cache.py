"""Sessions that nobody is using, bounded in bytes, least recently used out first.

An idle session has no lock, lease or waiter, so all that eviction loses is its index.

A session that a client asks for again soon after its eviction does not fit beside the others, or
not at all, and would be loaded anew for every turn. A few such *steady* sessions are kept outside
the bound until their clients go quiet. Each request would hold that index in memory anyway.

An import or housekeeping may go through the whole store. The sessions that no client has otherwise
asked for are only *passing*, and just the latest few hundred of them are kept.
"""

import time
from collections import OrderedDict
from collections.abc import Iterable, Iterator

from sessionmemd.sessions.session import Session

STEADY_SESSIONS = 8
STEADY_SECONDS = 300.0
# An import's sessions should still be here when the indexer comes to them.
PASSING_SESSIONS = 768
# What a Session takes besides its index and its name.
_SESSION_BYTES = 2_500


class Cache:
    def __init__(self, max_bytes: int) -> None:
        self.max_bytes = max_bytes
        self.bytes = 0
        self.evictions = 0
        self._entries: OrderedDict[str, tuple[Session, int]] = OrderedDict()
        # When each of the latest evictions was, and when each steady session was last asked for.
        self._evicted: OrderedDict[str, float] = OrderedDict()
        self._steady_uses: dict[str, float] = {}
        self._steady: dict[str, Session] = {}
        self._asked_for: set[str] = set()
        self._passing: OrderedDict[str, None] = OrderedDict()

    def __len__(self) -> int:
        return len(self._entries) + len(self._steady)

    def __iter__(self) -> Iterator[Session]:
        yield from (session for session, _ in self._entries.values())
        yield from self._steady.values()

    @property
    def has_steady(self) -> bool:
        return bool(self._steady_uses)

    @property
    def steady_bytes(self) -> int:
        return sum(session.index_bytes or 0 for session in self._steady.values())

    def note_use(self, name: str) -> None:
        """A client has asked for the session. Housekeeping does not count."""
        self._asked_for.add(name)
        if name in self._steady_uses:
            self._steady_uses[name] = time.monotonic()
        elif name in self._evicted and self.max_bytes:
            now = time.monotonic()
            came_back = now - self._evicted.pop(name) < STEADY_SECONDS
            if came_back and len(self._steady_uses) < STEADY_SESSIONS:
                self._steady_uses[name] = now

    def note_passing(self, name: str) -> None:
        """The session's last use is no sign that it will be asked for again."""
        self._asked_for.discard(name)
        if name in self._entries and (session := self.take(name)):
            self.put(session)

    def take(self, name: str) -> Session | None:
        """What is in use is not here, and so cannot be evicted."""
        session, weight = self._entries.pop(name, (None, 0))
        self.bytes -= weight
        self._passing.pop(name, None)
        return session or self._steady.pop(name, None)

    def put(self, session: Session) -> None:
        index_bytes = session.index_bytes
        if index_bytes is None:
            self._steady_uses.pop(session.name, None)
            self._asked_for.discard(session.name)
            return
        weight = _SESSION_BYTES + len(session.name) + index_bytes
        if session.name in self._steady_uses:
            self._steady[session.name] = session
        elif weight > self.max_bytes:
            self._evict(session)
        else:
            self._entries[session.name] = (session, weight)
            self.bytes += weight
            if session.name not in self._asked_for:
                self._passing[session.name] = None
        if len(self._passing) > PASSING_SESSIONS:
            self._evict_oldest(self._passing)
        while self.bytes > self.max_bytes:
            self._evict_oldest(self._entries)

    def expire_steady(self) -> None:
        """Put the steady sessions that have gone quiet back under the bound."""
        for name, used in list(self._steady_uses.items()):
            if time.monotonic() - used >= STEADY_SECONDS:
                del self._steady_uses[name]
                if session := self._steady.pop(name, None):
                    self.put(session)

    def _evict_oldest(self, names: Iterable[str]) -> None:
        if oldest := self.take(next(iter(names))):
            self._evict(oldest)

    def _evict(self, session: Session) -> None:
        session.evict()
        self._asked_for.discard(session.name)
        self.evictions += 1
        self._evicted.pop(session.name, None)
        self._evicted[session.name] = time.monotonic()
        if len(self._evicted) > STEADY_SESSIONS:
            self._evicted.popitem(last=False)
