"""Where a text has a query's words, and the few lines of it that show them best."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from sessionmemd.search.query import Query, Spelling, Word
from sessionmemd.search.terms import (
    UNSPACED,
    blank_punctuation,
    fold,
    spell_signs,
    unescape,
    without_colours,
)

SNIPPET_CHARS = 300
# BM25's k1: a word that is said over and over counts at most 1.5 times.
_SATURATION = 0.5
# What a word counts that the text has only as a part of another.
_AS_A_PART = 0.6
_MOST_PLACES = 24
_LEAD_CHARS = 80
_LONGEST_LEAD_CHARS = 150
_LONGEST_CUT_WORD = 20
# An answer mostly follows the words of its question, and a message often opens with its point. So
# these count on top of a snippet's share of the query's words.
_EARLY_CHARS, _EARLY_BONUS = 100, 1.0
_OPENING_BONUS = 0.15
# For the share of a further snippet that has been shown already.
_COST_OF_REPEAT, _MOST_REPEATED = 3.0, 0.8
# These fold to another length, so their places are kept.
_REFOLDED = re.compile(r"[^\x00-\x7f]{1,16}|\\u[0-9a-fA-F]{4}|\+\+(?<=\w..)|#(?<=\w.)")
_SENTENCE_END = re.compile(r"\n|[.!?] |[\u3002\uff01\uff1f]")


class Sought(Struct, frozen=True):
    """What a snippet should show. A phrase is worth as much as all the words together."""

    words: Sequence[Word] = ()
    worths: Sequence[float] = ()
    phrases: Sequence[Spelling] = ()

    @classmethod
    def of(cls, query: Query, worths: Sequence[float]) -> "Sought":
        words = [replace(word, forms=None) for word in query.words]  # A stemmer cannot be pickled.
        return cls(words, worths, [*query.quoted.values()] or [*filter(None, [query.phrase])])


class _Rating(NamedTuple):
    """`share` is that of the words in a stretch, and `merit` has the bonuses too."""

    share: float
    merit: float


class Text:
    """A passage as it is shown: on one line, and without colour codes.

    If it `is_opening`, its message starts with it.
    """

    def __init__(self, passage: str, is_opening: bool = False) -> None:
        lines = (" ".join(line.split()) for line in without_colours(passage).split("\n"))
        self._text = "\n".join(filter(None, lines))
        # Places in the folded text, each with the place in the text that it stands for.
        self._folded_places, self._places = [0], [0]
        folded = _REFOLDED.sub(self._fold, self._text)
        self._plain = f" {blank_punctuation(folded).lower()} "
        self._is_opening = is_opening
        self._shown: set[int] = set()
        self._found: dict[str, tuple[float, list[int]]] = {}

    def strength_of(self, word: Word) -> float:
        """Return 1 for a word that stands here once, as it was typed."""
        weight, places = self._find(word)
        if word.is_symbol and word.typed.casefold() not in self._text.casefold():
            weight = min(weight, _AS_A_PART if word.is_name else 0.9)
        times = len(places) or 1
        return weight * (1 + _SATURATION) * times / (times + _SATURATION)

    def snippet(self, sought: Sought) -> str:
        """Return the stretch that shows the words best, from a sentence's start if it can.

        Of those that have as many of them, it is one that has not been shown, if there is one.
        """
        starts = self._rate_starts(sought)
        best = max(starts, key=lambda start: (starts[start].share > 0, starts[start].merit))
        as_good = [start for start in starts if starts[start].share >= starts[best].share]
        return self._show_freshest({start: starts[start] for start in as_good})

    def next_snippet(self, sought: Sought) -> str | None:
        """Return the best stretch that adds to those so far, or None if little is left."""
        starts = self._rate_starts(sought).items()
        fresh = {start: each for start, each in starts if self._repeats(start) <= _MOST_REPEATED}
        return self._show_freshest(fresh) if fresh else None

    def _show_freshest(self, starts: dict[int, _Rating]) -> str:
        start = max(starts, key=lambda at: starts[at].merit - _COST_OF_REPEAT * self._repeats(at))
        self._shown.add(start)
        return self._cut(start)

    def _rate_starts(self, sought: Sought) -> dict[int, _Rating]:
        """Return where a snippet may start, in order."""
        if len(self._text) <= SNIPPET_CHARS:
            return {0: _Rating(1, 1)}
        whole = sum(sought.worths) or 1
        places = [self._find(word)[1] for word in sought.words]
        places += (sorted(map(self._unfold, self._places_of(each))) for each in sought.phrases)
        worths = [*sought.worths, *[whole] * len(sought.phrases)]

        def share(start: int, chars: int) -> float:
            return sum(
                worth / whole
                for worth, found in zip(worths, places, strict=True)
                if bisect_left(found, start) < bisect_left(found, start + chars)
            )

        sentences = [0, *(end.end() for end in _SENTENCE_END.finditer(self._text))]

        def start_for(place: int) -> int:
            sentence = sentences[bisect_right(sentences, place) - 1]
            return sentence if place - sentence <= _LONGEST_LEAD_CHARS else place - _LEAD_CHARS

        last = len(self._text) - SNIPPET_CHARS
        ending = next((each for each in sentences if each >= last), last)
        sequels = (start + SNIPPET_CHARS for start in self._shown)
        rated: dict[int, _Rating] = {}
        for start in sorted({0, *map(start_for, chain(sequels, *places))}):
            worth = share(start, SNIPPET_CHARS - _LONGEST_CUT_WORD)
            merit = worth + _EARLY_BONUS * share(start, _EARLY_CHARS)
            merit += _OPENING_BONUS * (start == 0 and self._is_opening)
            if start > last:  # There is room for more of what comes before.
                start = ending if ending <= start else last
            rated[start] = max(rated.get(start, _Rating(0, 0)), _Rating(worth, merit))
        return rated

    def _repeats(self, start: int) -> float:
        """Return the share of the stretch from `start` that has been shown."""
        stop = min(start + SNIPPET_CHARS, len(self._text))
        overlaps = (min(stop, each + SNIPPET_CHARS) - max(start, each) for each in self._shown)
        return sum(max(overlap, 0) for overlap in overlaps) / max(stop - start, 1)

    def _cut(self, start: int) -> str:
        text, stop = self._text.replace("\n", " "), start + SNIPPET_CHARS
        if start > 0:
            start = text.find(" ", start - 1, start + _LONGEST_CUT_WORD) + 1 or start
        if stop < len(text) and (space := text.rfind(" ", stop - _LONGEST_CUT_WORD, stop + 1)) > 0:
            stop = space
        return text[start:stop]

    def _find(self, word: Word) -> tuple[float, list[int]]:
        """Return the weight of the best spelling that stands here, and the places of all."""
        if word.text not in self._found:
            weight, places = 0.0, set[int]()
            for spelling in word.spellings:
                if found := self._places_of(spelling):
                    weight = max(weight, spelling.weight)
                    places.update(found)
            if not places:
                parts = (each.terms.replace(" ", "") for each in word.spellings)
                longest = max(word.text.split(), key=len)
                part = next((each for each in parts if each in self._plain), longest)
                places.update(islice(self._scan(part), _MOST_PLACES))
            self._found[word.text] = weight or _AS_A_PART, sorted(map(self._unfold, places))
        return self._found[word.text]

    def _places_of(self, spelling: Spelling) -> list[int]:
        terms = spelling.terms
        if UNSPACED.match(terms):
            return self._first_and_last(terms)
        if " " not in terms:
            return self._first_and_last(f" {terms}" if spelling.goes_on else f" {terms} ")
        row = re.compile(f" {' +'.join(map(re.escape, terms.split()))}(?= )")
        return [found.start() for found in islice(row.finditer(self._plain), _MOST_PLACES)]

    def _first_and_last(self, needle: str) -> list[int]:
        places = list(self._scan(needle))
        return places[: _MOST_PLACES // 2] + places[_MOST_PLACES // 2 :][-_MOST_PLACES // 2 :]

    def _scan(self, needle: str) -> Iterator[int]:
        place = self._plain.find(needle)
        while place >= 0:
            yield place
            place = self._plain.find(needle, place + 1)

    def _fold(self, part: re.Match[str]) -> str:
        if part[0][0] in "+#":
            start = max(part.start() - 2, 0)
            spelt = spell_signs(self._text[start : part.end() + 1])
            folded = next((sign for sign in ("plusplus", "sharp") if sign in spelt), part[0])
        else:
            folded = fold(unescape(part[0])).casefold()
        shift = self._folded_places[-1] - self._places[-1]
        self._folded_places.append(part.start() + shift + len(folded))
        self._places.append(part.end())
        return folded

    def _unfold(self, place: int) -> int:
        index = bisect_right(self._folded_places, place) - 1
        return min(self._places[index] + place - self._folded_places[index], len(self._text))
