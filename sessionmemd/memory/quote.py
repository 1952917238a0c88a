"""A line that a brief can show, with the entry that it is from."""

from msgspec import Struct

from sessionmem.protocol.replies import MemoryKind
from sessionmemd.extract.subjects import Subject


class Quote(Struct, frozen=True, array_like=True, gc=False):
    """`clock` is its place in its session.

    One that `is_sure` is always in the project's list. Any other has `odds` of being worth it.
    """

    text: str
    source: str
    time: float | None
    clock: int
    kind: MemoryKind = "open"
    is_sure: bool = True
    odds: float = 0.0
    is_users: bool = False
    subject: Subject = Subject()
