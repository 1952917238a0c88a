"""The few lines of an entry that show why it is a hit: its own text, with no markup."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from itertools import islice

from sessionmemd.search.query import Word
from sessionmemd.search.terms import fold

SNIPPET_CHARS = 300

_LEAD_CHARS = 80
_PLACES_PER_WORD = 8
_SHORTEST_STEM = 3
_LONGEST_SUFFIX = 7
_LONGEST_CUT_WORD = 20
_FOREIGN_CHARACTER = re.compile(r"[^\x00-\x7f]")
_PUNCTUATION = re.compile(r"[\W_]")


def cut_snippet(piece: str, words: list[Word]) -> str:
    """Return the stretch of `piece` that has the most of `words`, on one line."""
    text = " ".join(piece.split())
    plain = _fold_in_place(text)
    places = sorted((at, word.text) for word in words for at in _find(word.text, plain))
    starts = [at for at, _ in places]

    def variety(first: int) -> int:
        last = bisect_right(starts, starts[first] + SNIPPET_CHARS - 2 * _LEAD_CHARS)
        return len({word for _, word in places[first:last]})

    match = starts[max(range(len(starts)), key=variety)] if starts else 0
    start = max(0, min(match - _LEAD_CHARS, len(text) - SNIPPET_CHARS))
    stop = start + SNIPPET_CHARS
    if start > 0:
        start = text.find(" ", start - 1, start + _LONGEST_CUT_WORD) + 1 or start
    if stop < len(text) and (space := text.rfind(" ", stop - _LONGEST_CUT_WORD, stop + 1)) > 0:
        stop = space
    return text[start:stop]


def _fold_in_place(text: str) -> str:
    """Fold one character for one, so that an offset in the result is one in `text`."""
    foreign = set(_FOREIGN_CHARACTER.findall(text))
    folded = text.translate({ord(character): (fold(character) or " ")[0] for character in foreign})
    return _PUNCTUATION.sub(" ", folded).lower()


def _find(word: str, plain: str) -> list[int]:
    """Return where the word is: whole, or else as a part, or else with another ending."""
    shortest = max(_SHORTEST_STEM, len(word) - _LONGEST_SUFFIX)
    stems = [f" {word[:length]}" for length in range(len(word) - 1, shortest - 1, -1)]
    padded = f" {plain} "
    for spelling in (f" {word} ", word, word.replace(" ", ""), *stems, *word.split()):
        if places := list(islice(_occurrences(spelling, padded), _PLACES_PER_WORD)):
            return places
    return []


def _occurrences(needle: str, text: str) -> Iterator[int]:
    at = text.find(needle)
    while at >= 0:
        yield at
        at = text.find(needle, at + 1)
