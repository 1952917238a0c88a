"""The words of the index that are spelt most like one that occurs nowhere."""

import difflib
import string
from collections.abc import Iterable

from sessionmemd.search.shard import Shard
from sessionmemd.search.terms import UNSPACED
from sessionmemd.storage.pacing import Pacer

# One slip turns a shorter word into too many others.
_LENGTHS = range(5, 41)
_LENGTH_FOR_TWO_SLIPS = 8
_SURE_START = 3
_LEAST_LIKENESS = 0.82
_MOST_SPELLINGS = 3


def may_be_misspelt(word: str) -> bool:
    return word.isalpha() and len(word) in _LENGTHS and not UNSPACED.search(word)


async def nearest_spellings(word: str, shards: Iterable[Shard], pacer: Pacer) -> list[str]:
    """Return words that are one slip away. If there is none, a long word may have more slips."""
    slips = _one_slip_from(word)
    near: set[str] = set()
    alike: set[str] = set()
    for shard in shards:
        near.update(shard.words_among(slips))
        if not near and len(word) >= _LENGTH_FOR_TWO_SLIPS:
            alike.update(shard.words_starting([word[:_SURE_START]], len(word) + 2))
        await pacer.yield_if_due()
    if near:
        return difflib.get_close_matches(word, near, _MOST_SPELLINGS, cutoff=0)
    return difflib.get_close_matches(word, alike, 1, _LEAST_LIKENESS)


def _one_slip_from(word: str) -> set[str]:
    """A letter is left out, added or changed, or two change places."""
    letters = set(string.ascii_lowercase + word)
    slips = set()
    for place in range(len(word) + 1):
        start, end = word[:place], word[place:]
        slips |= {start + end[1:], start + end[1:2] + end[:1] + end[2:]}
        slips |= {start + letter + rest for letter in letters for rest in (end, end[1:])}
    return slips - {word}
