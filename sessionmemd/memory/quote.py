"""A line that a brief can show, with the entry that it is from."""

from msgspec import Struct

from sessionmem.protocol.replies import MemoryKind
from sessionmemd.extract.subjects import Subject


class Quote(Struct, frozen=True, array_like=True, gc=False):
    """`clock` is its place in its session.

    One that `is_likely` to be worth telling is in the project's list, ranked by its log `odds`.
    """

    text: str
    source: str
    time: float | None
    clock: int
    kind: MemoryKind = "open"
    is_likely: bool = True
    odds: float = 0.0
    is_users: bool = False
    subject: Subject = Subject()
    # If it tells of a command that failed, how the error begins.
    error: str = ""

    @property
    def is_from_tools(self) -> bool:
        return self.kind == "howto" or bool(self.error)
