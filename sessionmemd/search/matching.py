"""Which pieces have the words of a query.

A shard gives only the newest matches of a word, so a search costs much the same however large the
store is. An older piece with such a common word is still found together with a rarer word, with all
the words, or by the query's phrase.
"""

import math
from bisect import bisect_left
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from msgspec.structs import replace

from sessionmemd.search.index import Index
from sessionmemd.search.piece import KEY_SHIFT
from sessionmemd.search.query import Query, Spelling, Word, file_name_in, read_words
from sessionmemd.search.shard import Indexed, Only, Shard, Table
from sessionmemd.search.spelling import may_be_misspelt, nearest_spellings
from sessionmemd.storage.pacing import Pacer

# The matches of one word that are read from all shards together.
_MOST_MATCHES: dict[Table, int] = {"speech": 8192, "output": 2048}
_LONGEST_ENDING = 8
_MOST_FORMS = 32
_MOST_CORRECTIONS = 3


@dataclass
class Presence:
    """The pieces that were found to have a word. `count` also reckons those that were not read."""

    word: Word
    pieces: set[int] = field(default_factory=set)
    count: float = 0
    cut_short: set[tuple[Shard, Table]] = field(default_factory=set)


@dataclass
class Matches:
    """`query` has the words that occur, as they occur. `required` is None if nothing was quoted."""

    query: Query
    presences: list[set[int]] = field(default_factory=list)
    rarities: list[float] = field(default_factory=list)
    with_phrase: set[int] = field(default_factory=set)
    required: set[int] | None = None
    corrections: dict[str, str] = field(default_factory=dict)


class Matcher:
    """Call it with the index locked. `sessions` is None to search them all."""

    def __init__(
        self, index: Index, sessions: Collection[Indexed] | None, only: Only, limit: int
    ) -> None:
        self._only = only
        self._pacer = Pacer()
        self._is_narrowed = sessions is not None
        extents = index.extents(sessions)
        self._keys = {shard: extent.keys for shard, extent in extents.items()}
        self._pieces = sum(extent.pieces for extent in extents.values())
        shards = len(self._keys) or 1
        self._most = {table: max(most // shards, limit) for table, most in _MOST_MATCHES.items()}

    async def match(self, query: Query, spelt_right: Collection[str] = ()) -> Matches:
        """`spelt_right` are words that occur outside the index."""
        found: dict[str, Presence] = {}
        corrections: dict[str, str] = {}
        quoted = {term for spelling in query.quoted.values() for term in spelling.terms.split()}
        tries = _MOST_CORRECTIONS
        for word in query.words:
            presence = await self._find(word)
            if not presence.pieces and word.text not in (*quoted, *spelt_right):
                tries -= may_be_misspelt(word.text)
                if other := await self._find_in_its_place(word, query, may_respell=tries >= 0):
                    presence, corrections[word.typed] = other, other.word.typed
            if presence.pieces:
                found.setdefault(presence.word.text, presence)
        presences = list(found.values())
        await self._complete(presences)
        is_whole = len(presences) == len(query.words) and not corrections
        phrase = query.phrase if is_whole else None
        return Matches(
            replace(query, words=[presence.word for presence in presences]),
            [presence.pieces for presence in presences],
            [self._rarity(presence.count) for presence in presences],
            await self._find_everywhere(_expression([phrase])) if phrase else set(),
            await self._find_quoted(query),
            corrections,
        )

    async def _find(self, word: Word) -> Presence:
        presence = Presence(await self._with_forms(word))
        expression = _expression(presence.word.spellings)
        for shard, keys in self._keys.items():
            for table, most in self._most.items():
                ids = self._match(shard, table, expression, Only())
                presence.pieces.update(ids)
                if len(ids) < most:
                    presence.count += len(ids)
                    continue
                oldest = ids[-1] >> KEY_SHIFT
                presence.count += most * len(keys) / (len(keys) - bisect_left(keys, oldest))
                presence.cut_short.add((shard, table))
                if self._only != Only():
                    presence.pieces.update(self._match(shard, table, expression, self._only))
            await self._pacer.yield_if_due()
        return presence

    async def _with_forms(self, word: Word) -> Word:
        if word.forms is None:
            return word
        alike: set[str] = set()
        for shard in self._keys:
            alike.update(
                shard.words_starting(word.forms.prefixes, len(word.text) + _LONGEST_ENDING)
            )
            await self._pacer.yield_if_due()
        forms = [Spelling(term, word.forms.weigh(term)) for term in sorted(alike - {word.text})]
        forms = sorted((form for form in forms if form.weight), key=lambda form: -form.weight)
        return replace(word, spellings=[*word.spellings, *forms[:_MOST_FORMS]])

    async def _find_in_its_place(
        self, word: Word, query: Query, may_respell: bool
    ) -> Presence | None:
        """Try a path's file name, or a word's nearest spellings. The commonest of them wins."""
        others = []
        if file_name := file_name_in(word):
            others = [file_name]
        elif may_respell and may_be_misspelt(word.text):
            others = await nearest_spellings(word.text, self._keys, self._pacer)
        found = [
            await self._find(replace(each, is_name=word.is_name and each.is_name))
            for other in others
            for each in read_words(other, query.languages)
        ]
        return max((each for each in found if each.pieces), key=lambda x: x.count, default=None)

    async def _complete(self, presences: list[Presence]) -> None:
        """Find the common words in the pieces that have a rarer word, or that have them all."""
        if len(presences) < 2:
            return
        expressions = [_expression(presence.word.spellings) for presence in presences]
        for place in {place for presence in presences for place in presence.cut_short}:
            is_common = [place in presence.cut_short for presence in presences]
            rare = " OR ".join(e for e, c in zip(expressions, is_common, strict=True) if not c)
            with_all = [] if rare else self._match(*place, " AND ".join(expressions), self._only)
            for presence, expression in zip(presences, expressions, strict=True):
                presence.pieces.update(with_all)
                if rare and place in presence.cut_short:
                    with_rare = f"{expression} AND ({rare})"
                    presence.pieces.update(self._match(*place, with_rare, self._only))
                await self._pacer.yield_if_due()

    async def _find_quoted(self, query: Query) -> set[int] | None:
        """An error message may quote a path or a value that never occurred. That asks nothing."""
        asked = []
        for typed, spelling in query.quoted.items():
            expression = _expression([spelling])
            if " " in typed.strip() or len(query.words) == 1 or await self._occurs(expression):
                asked.append(expression)
        return await self._find_everywhere(" AND ".join(asked)) if asked else None

    async def _occurs(self, expression: str) -> bool:
        return bool(await self._find_everywhere(expression))

    async def _find_everywhere(self, expression: str) -> set[int]:
        found: set[int] = set()
        for shard in self._keys:
            for table in self._most:
                found.update(self._match(shard, table, expression, self._only))
            await self._pacer.yield_if_due()
        return found

    def _match(self, shard: Shard, table: Table, expression: str, only: Only) -> list[int]:
        keys = self._keys[shard] if self._is_narrowed else None
        return shard.match(table, expression, keys, only, self._most[table])

    def _rarity(self, count: float) -> float:
        """BM25's inverse document frequency."""
        return math.log(1 + (max(self._pieces - count, 0) + 0.5) / (count + 0.5))


def _expression(spellings: Iterable[Spelling]) -> str:
    """Return FTS5's query for any of them. A term has no quotation mark, so it stays text."""
    phrases = (f'"{each.terms}"' + "*" * each.goes_on for each in spellings)
    return f"({' OR '.join(phrases)})"
