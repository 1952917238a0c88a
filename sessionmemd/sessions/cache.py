"""Sessions that nobody is using, bounded in bytes, least recently used out first.

An idle session has no lock, lease or waiter, so all that eviction loses is its index.
"""

from collections import OrderedDict
from collections.abc import Iterator

from sessionmemd.sessions.session import Session

# What a Session takes besides its index and its name.
_SESSION_BYTES = 2_500


class Cache:
    def __init__(self, max_bytes: int) -> None:
        self.max_bytes = max_bytes
        self.bytes = 0
        self.evictions = 0
        self._entries: OrderedDict[str, tuple[Session, int]] = OrderedDict()

    def __len__(self) -> int:
        return len(self._entries)

    def __iter__(self) -> Iterator[Session]:
        return (session for session, _ in self._entries.values())

    def take(self, name: str) -> Session | None:
        """What is in use is not here, and so cannot be evicted."""
        session, weight = self._entries.pop(name, (None, 0))
        self.bytes -= weight
        return session

    def put(self, session: Session) -> None:
        if session.loaded is None:
            return
        weight = _SESSION_BYTES + len(session.name) + session.loaded.index.weight
        if weight > self.max_bytes:
            self.evictions += 1
            return
        self._entries[session.name] = (session, weight)
        self.bytes += weight
        while self.bytes > self.max_bytes:
            self.take(next(iter(self._entries)))
            self.evictions += 1
