"""The client's copy of a path or a context, which delta replies extend."""

import threading
from typing import Any, NamedTuple

from sessionmem.protocol.replies import ContextUpdate, PathUpdate


class Snapshot(NamedTuple):
    """What a cursor stands for: the first `length` items of each list. The lists only grow."""

    cursor: str | None = None
    lists: tuple[list[Any], ...] = ()
    length: int = 0

    def copy(self, number: int) -> list[Any]:
        return self.lists[number][: self.length]


class Replica:
    """Safe for reads that overlap: each is applied to the snapshot that it asked from."""

    def __init__(self) -> None:
        self.latest = Snapshot()
        self._lock = threading.Lock()

    def apply(self, base: Snapshot, update: PathUpdate | ContextUpdate) -> Snapshot:
        lists: tuple[list[Any], ...] = (
            (update.entries,) if isinstance(update, PathUpdate) else (update.messages, update.ids)
        )
        with self._lock:
            if update.delta:
                lists = _extended(base, lists)
            snapshot = self.latest = Snapshot(update.cursor, lists, len(lists[0]))
        return snapshot


def _extended(base: Snapshot, added: tuple[list[Any], ...]) -> tuple[list[Any], ...]:
    lists = base.lists
    if len(lists[0]) != base.length:  # Another read has extended them meanwhile.
        lists = tuple(map(base.copy, range(len(lists))))
    for items, more in zip(lists, added, strict=True):
        items.extend(more)
    return lists
