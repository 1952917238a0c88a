"""What a query asks for, and how much of it a hit must have.

A query is plain text. Only its letters and digits reach SQLite, and those inside quotes.
"""

import re
from collections.abc import Iterator

from msgspec import Struct

from sessionmemd.search.terms import UNSPACED, bigrams, fold, piece_of, split_humps

_MOST_WORDS = 32
_CHUNK = re.compile(r"[\w./\\:@'-]+")
_TOKEN = re.compile(r"[^\W_]+")
_CLITIC = re.compile("(?<=\\w)['\u2019](?:s|d|ll|re|ve|m)\\b", re.IGNORECASE)
_SYMBOL = re.compile(r"\d|[a-z][A-Z]|[^\W_][_./\\:]+[^\W_]")
_QUESTION = re.compile(
    r"^\W*(?:what|which|who|when|where|why|how|did|does|do we|is there|remind me|tell me)\b"
    "|[?\uff1f\u061f\u5417\u304b]\\W{0,8}$|\u4ec0\u4e48|\u600e\u4e48",
    re.IGNORECASE,
)
_FILLER = re.compile(
    "a|about|again|an|and|any|are|as|at|be|been|but|by|can|could|did|do|does|for|from|had|has|have"
    "|how|i|if|in|into|is|it|its|me|my|of|on|or|our|remind|should|so|tell|that|the|their|them|then"
    "|there|these|they|this|those|to|us|was|we|were|what|when|where|which|who|why|will|with|would"
    "|you|your"
)
_ENOUGH_FOR_A_QUESTION = 3


class Word(Struct, frozen=True):
    """`matches` are its spellings for FTS5. A symbol (a name, path or number) has no paraphrase."""

    text: str
    matches: list[str]
    is_symbol: bool = False


class Query(Struct, frozen=True):
    """`phrase` matches all the words in their order, which makes a hit better."""

    words: list[Word]
    phrase: str | None
    is_question: bool


def parse_query(text: str) -> Query:
    """Of a long text, only the start counts."""
    text = piece_of(text.lstrip(), 0)
    is_question = _QUESTION.search(text) is not None
    words = list(_read_words(fold(_CLITIC.sub("", text))))
    telling = [word for word in words if not _FILLER.fullmatch(word.text)] or words[:]
    if words and words[-1].text == "a":
        telling.append(words[-1])  # As in "plan A", where it is no article.
    distinct = list({word.text: word for word in telling}.values())[:_MOST_WORDS]
    phrase = _quote(" ".join(word.text for word in words))
    return Query(distinct, phrase if 1 < len(words) <= _MOST_WORDS else None, is_question)


def words_needed(query: Query, occurring: list[bool]) -> int | None:
    """Return how many words make a near hit, or None if there can be no hit of any kind.

    `occurring` tells for each word whether any searched entry has it. A question is seldom in its
    answer's words, so some may occur nowhere. Other text with such a word was never said.
    """
    absent = [word for word, occurs in zip(query.words, occurring, strict=True) if not occurs]
    if not any(occurring) or any(word.is_symbol for word in absent):
        return None
    if query.is_question:
        return min((len(query.words) + 1) // 2, _ENOUGH_FOR_A_QUESTION)
    return None if absent else len(query.words) // 2 + 1


def symbols_needed(query: Query) -> int:
    """Return how many of the query's symbols a near hit has."""
    symbols = sum(word.is_symbol for word in query.words)
    return min(symbols, 1) if query.is_question else symbols


def _read_words(folded: str) -> Iterator[Word]:
    for chunk in _CHUNK.findall(UNSPACED.sub(r" \1 ", folded)):
        if not UNSPACED.match(chunk):
            if _TOKEN.search(chunk):
                yield _spaced_word(chunk)
        elif len(chunk) == 1:
            yield Word(chunk, [_quote(chunk) + "*"])
        else:
            yield from (Word(pair, [_quote(pair)]) for pair in bigrams(chunk))


def _spaced_word(chunk: str) -> Word:
    """A path or a snake_case name is its tokens in a row. A camelCase one is whole or in parts."""
    whole = " ".join(_TOKEN.findall(chunk)[:_MOST_WORDS])
    spellings = dict.fromkeys([_quote(whole), _quote(split_humps(whole))])
    return Word(whole.lower(), list(spellings), _SYMBOL.search(chunk) is not None)


def _quote(tokens: str) -> str:
    return f'"{tokens}"'
