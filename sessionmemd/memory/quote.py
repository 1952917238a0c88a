"""A line that a brief can show, with the entries that it is from."""

from msgspec import Struct

from sessionmemd.extract.item import Item


class Quote(Struct, frozen=True, array_like=True, gc=False):
    """`clock` is its place in its session."""

    text: str
    sources: tuple[str, ...]
    time: float | None
    clock: int

    @classmethod
    def of(cls, item: Item, text: str) -> "Quote":
        return cls(text, (item.source,), item.time, item.clock)
