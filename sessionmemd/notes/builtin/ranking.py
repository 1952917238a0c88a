"""How the sections share the room.

Each kind of item is ordered by its own measure of use and age, and the item in place n gets the
rank share / n. Notes of about 3,000 tokens hold what ranks 1 or more, so a share is roughly the
number of such items there. Larger notes grow every kind in proportion.
"""

from collections.abc import Callable, Sequence
from typing import TypeVar

T = TypeVar("T")

# Ranks above every share, for what must outlast small limits.
FIRST_REQUEST = 9000.0
FIRST_RULE = 8000.0
RULE = 2000.0
NOW = 1000.0

_FADE_MESSAGES = 100


def faded(worth: float, age: int) -> float:
    """Return what is left of `worth` after `age` messages: much, as agents return to old work."""
    return float(worth / (1 + age / _FADE_MESSAGES) ** 0.7)


def ranks(things: Sequence[T], worth: Callable[[T], float], share: float) -> list[float]:
    """Return the rank of each thing. Of two that are worth the same, the later ranks higher."""
    worths = [worth(thing) for thing in things]
    result = [0.0] * len(things)
    order = sorted(range(len(things)), key=worths.__getitem__)
    for place, index in enumerate(reversed(order), start=1):
        result[index] = share / place
    return result


def newest_first(count: int, share: float) -> list[float]:
    """Return the ranks of `count` things that are listed oldest first."""
    return [share / place for place in range(count, 0, -1)]


def prune(table: dict[str, T], limit: int, worth: Callable[[T], float]) -> None:
    """Keep `table` within `limit`. An eighth goes at a time, so that sorting stays rare."""
    if len(table) > limit:
        order = sorted(table, key=lambda key: worth(table[key]))
        for key in order[: len(table) - limit + limit // 8]:
            del table[key]
