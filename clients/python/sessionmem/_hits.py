"""A search's reply as a list that knows whether it is complete."""

from collections.abc import Iterable
from typing import Self

from sessionmem.protocol.replies import FoundMemory, Hit, Hits


class HitList(list[Hit]):
    """The hits, best first, with the other fields of `Hits` as attributes."""

    def __init__(self, hits: Iterable[Hit] = (), complete: bool = True) -> None:
        super().__init__(hits)
        self.complete = complete
        self.corrections: dict[str, str] = {}
        self.memories: list[FoundMemory] = []

    @classmethod
    def from_reply(cls, reply: Hits) -> Self:
        hits = cls(reply.hits, reply.complete)
        hits.corrections, hits.memories = reply.corrections, reply.memories
        return hits

    def __repr__(self) -> str:
        return super().__repr__() + ("" if self.complete else " (incomplete)")
