"""Shares a room of any size among streams of items, for the notes and for the brief."""

from itertools import accumulate

from sessionmemd.extract.item import Item
from sessionmemd.extract.sentences import size_of

_BYTES_PER_TOKEN = 4


def turns(sizes: list[int], share: float) -> list[float]:
    """Return for each size in bytes how many tokens the whole text has when its turn comes.

    Taken in the order of their turns, the items of a stream fill about `share` of the room.
    """
    scale = 1 / _BYTES_PER_TOKEN / share
    totals = accumulate(sizes)
    return [(total - size / 2) * scale for size, total in zip(sizes, totals, strict=True)]


def rank_by_share(items: list[Item], share: float) -> dict[Item, float]:
    """Return the turn of each of `items`, which are given best first."""
    sizes = [size_of(item.text) + (16 if item.source else 4) for item in items]
    return dict(zip(items, turns(sizes, share), strict=True))
