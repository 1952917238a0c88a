"""Which memories fit a query. They are few and short, so they need no index."""

import math
from collections.abc import Sequence

from msgspec.structs import replace

from sessionmem.protocol.replies import FoundMemory
from sessionmemd.masking import scrub
from sessionmemd.search.query import Query, Spelling, Word, parse_query
from sessionmemd.search.terms import fold, index_terms, spell_signs

_MOST_MEMORIES = 3
# A line must have this share of the query's words.
_SHARE_OF_KEYWORDS = 2 / 3
_SHARE_OF_A_QUESTION = 0.4


def find_memories(
    typed: str, memories: Sequence[FoundMemory]
) -> tuple[list[FoundMemory], set[str]]:
    """Return the best, masked, and the query's words that they have. It runs in a worker."""
    query = parse_query(typed)
    starts = [start for word in query.words for start in _starts_of(word)]
    lines: list[tuple[FoundMemory, set[str]]] = []
    for memory in memories:
        folded = fold(spell_signs(memory.text)).casefold()
        if any(start in folded for start in starts):
            masked = replace(memory, text=scrub(memory.text))
            lines.append((masked, _words_in(masked.text, query)))
    counts = {word.text: sum(word.text in words for _, words in lines) for word in query.words}
    share = _SHARE_OF_A_QUESTION if query.is_question else _SHARE_OF_KEYWORDS

    def rank(line: tuple[FoundMemory, set[str]]) -> tuple[float, float]:
        return sum(math.log(1 + len(memories) / counts[word]) for word in line[1]), line[0].time

    fitting = [line for line in lines if len(line[1]) >= share * len(query.words)]
    best = sorted(fitting, key=rank, reverse=True)[:_MOST_MEMORIES]
    return [memory for memory, _ in best], {word for _, words in best for word in words}


def _starts_of(word: Word) -> list[str]:
    """A text that has the word has one of these."""
    first_terms = [spelling.terms.partition(" ")[0] for spelling in word.spellings]
    return first_terms + (word.forms.prefixes if word.forms else [])


def _words_in(text: str, query: Query) -> set[str]:
    terms = index_terms(text).decode().split()
    row = f" {' '.join(terms)} "

    def has(spelling: Spelling) -> bool:
        return f" {spelling.terms}{'' if spelling.goes_on else ' '}" in row

    if not all(map(has, query.quoted.values())):
        return set()
    return {
        word.text
        for word in query.words
        if any(map(has, word.spellings)) or (word.forms and any(map(word.forms.weigh, terms)))
    }
