"""The few lines of an entry that show why it is a hit: its own text, with no markup."""

import re
import string
from collections.abc import Iterator
from itertools import islice

from sessionmemd.search.query import Word
from sessionmemd.search.terms import UNSPACED, fold

_SNIPPET_CHARS = 300
_LEAD_CHARS = 80
_PLACES = 16
_SHORTEST_STEM = 3
_LONGEST_SUFFIX = 7
_LONGEST_CUT_WORD = 20
_FOREIGN_CHARACTER = re.compile(r"[^\x00-\x7f]")
_BLANK_PUNCTUATION = str.maketrans(string.punctuation, " " * len(string.punctuation))


def cut_snippet(piece: str, words: list[Word]) -> str:
    """Return the stretch of `piece` that has the most of `words`, on one line."""
    text = " ".join(piece.split())
    match = _best_place(f" {_fold_in_place(text)} ", words)
    start = max(0, min(match - _LEAD_CHARS, len(text) - _SNIPPET_CHARS))
    stop = start + _SNIPPET_CHARS
    if start > 0:
        start = text.find(" ", start - 1, start + _LONGEST_CUT_WORD) + 1 or start
    if stop < len(text) and (space := text.rfind(" ", stop - _LONGEST_CUT_WORD, stop + 1)) > 0:
        stop = space
    return text[start:stop]


def _fold_in_place(text: str) -> str:
    """Fold one character for one, so that an offset in the result is one in `text`."""
    foreign = set(_FOREIGN_CHARACTER.findall(UNSPACED.sub("", text)))
    folded = text.translate({ord(character): (fold(character) or " ")[0] for character in foreign})
    return folded.translate(_BLANK_PUNCTUATION).lower()


def _best_place(plain: str, words: list[Word]) -> int:
    """Return the place of the scarcest word that has the most of the others around it."""
    spellings = [spelling for word in words if (spelling := _spelling_in(plain, word.text))]
    if not spellings:
        return 0

    def company(place: int) -> int:
        start = max(0, place - _LEAD_CHARS)
        return sum(spelling in plain[start : start + _SNIPPET_CHARS] for spelling in spellings)

    return max(islice(_places(min(spellings, key=plain.count), plain), _PLACES), key=company)


def _spelling_in(plain: str, word: str) -> str | None:
    """Return the word as the text has it: whole, or as a part, or with another ending."""
    shortest = max(_SHORTEST_STEM, len(word) - _LONGEST_SUFFIX)
    stems = [f" {word[:length]}" for length in range(len(word) - 1, shortest - 1, -1)]
    spellings = (f" {word} ", word, word.replace(" ", ""), *stems, *word.split())
    return next((spelling for spelling in spellings if spelling in plain), None)


def _places(spelling: str, plain: str) -> Iterator[int]:
    place = plain.find(spelling)
    while place >= 0:
        yield place
        place = plain.find(spelling, place + 1)
