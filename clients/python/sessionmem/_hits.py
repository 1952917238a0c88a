"""A search's reply as a list that knows whether it is complete."""

from collections.abc import Iterable
from typing import Self

from sessionmem.protocol.replies import Hit, Hits


class HitList(list[Hit]):
    """The hits, best first. `complete` is false if some sessions were still being indexed."""

    def __init__(self, hits: Iterable[Hit] = (), complete: bool = True) -> None:
        super().__init__(hits)
        self.complete = complete

    @classmethod
    def from_reply(cls, reply: Hits) -> Self:
        return cls(reply.hits, reply.complete)

    def __repr__(self) -> str:
        return super().__repr__() + ("" if self.complete else " (incomplete)")
