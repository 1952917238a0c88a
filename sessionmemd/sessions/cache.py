"""The indexes of sessions that nobody is using, bounded in bytes, least recently used out first."""

from collections import OrderedDict
from collections.abc import Iterator

from sessionmemd.sessions.loading import Loaded


class Cache:
    def __init__(self, max_bytes: int) -> None:
        self.max_bytes = max_bytes
        self.bytes = 0
        self.evictions = 0
        self._entries: OrderedDict[str, tuple[Loaded, int]] = OrderedDict()

    def __len__(self) -> int:
        return len(self._entries)

    def items(self) -> Iterator[tuple[str, Loaded]]:
        return ((name, loaded) for name, (loaded, _) in self._entries.items())

    def take(self, name: str) -> Loaded | None:
        """Hand an index to its session. What is in use is not here, and so cannot be evicted."""
        loaded, weight = self._entries.pop(name, (None, 0))
        self.bytes -= weight
        return loaded

    def put(self, name: str, loaded: Loaded) -> None:
        weight = loaded.index.weight
        if weight > self.max_bytes:
            self.evictions += 1
            return
        self._entries[name] = (loaded, weight)
        self.bytes += weight
        while self.bytes > self.max_bytes:
            self.take(next(iter(self._entries)))
            self.evictions += 1
