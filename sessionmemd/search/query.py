"""What a query asks for. It is plain text, in which only quotation marks mean something."""

import re
from collections.abc import Iterator, Sequence

from msgspec import Struct

from sessionmemd.search.stemming import Forms, Language
from sessionmemd.search.terms import (
    UNSPACED,
    bigrams,
    fold,
    query_terms,
    spell_signs,
    split_humps,
    split_words,
    unescape,
)

_MOST_CHARS = 4096
_MOST_WORDS = 32
# German takes "porter" for a form of "port", so it counts for less where the language is a guess.
_GUESSED_LANGUAGE = 0.6
# What a camelCase name counts in a text that has only its parts.
_IN_PARTS = 0.6
_OTHER_NOTATION = 0.9
_SHORT_HASH_CHARS = range(7, 13)
_SHORTEST_WORD_WITH_ENDINGS = 3

_QUOTED = re.compile('(?<![^\\s(])["\u201c\u201e]([^"\u201c\u201d]+)["\u201c\u201d](?!\\w)')
_VERSION = re.compile(r"v?(\d+(?:\.\d+)+(?:-[\w.]+)?)", re.IGNORECASE)
_HASH = re.compile(r"(?=.*[a-f])(?=.*\d)[0-9a-f]{7,64}|\d{7,12}")
_FILE_IN_A_PATH = re.compile(r"[/\\]([\w.-]+\.[A-Za-z]\w*)(?::\d+)*$")
_CHUNK = re.compile(r"[\w./\\:@\x80-\U0010ffff-]+")
_JOINED_AS_A_NAME = re.compile(r"[^\W_][_./\\:@]+[^\W_]")
_BRAND = re.compile(r"[A-Z][a-z]+[A-Z][A-Za-z]?[a-z]*")
_CLITIC = re.compile("(?<=\\w)['\u2019](?:s|d|ll|re|ve|m)\\b|\\b\\w+n['\u2019]t\\b", re.IGNORECASE)
_QUESTION = re.compile(
    r"^\W*(?:what|which|who|whose|when|where|why|how|did|does|do|is|are|was|were|has|have|can"
    r"|should|remind me|tell me|wer|wann|wo|warum|wieso|wie|welche[mnrs]?)\b"
    "|[?\uff1f\u061f\u5417\u304b]\\W{0,8}$|什么|怎么|哪",
    re.IGNORECASE,
)
_ENGLISH_FILLER = re.compile(
    "a|about|again|an|and|any|are|as|at|be|been|being|but|by|can|could|did|do|does|for|from|had|has"
    "|have|he|her|him|his|how|i|if|in|into|is|it|its|me|my|of|on|or|our|remind|she|should|so|tell"
    "|than|that|the|their|them|then|there|these|they|this|those|to|us|was|we|were|what|when|where"
    "|which|who|whom|whose|why|will|with|would|you|your"
)
# These are filler only in a query that has no English filler of its own: "die" and "war" are words.
_GERMAN_FILLER = re.compile(
    "am|auf|aus|bei|das|dem|den|der|des|die|du|eine?[mnrs]?|es|fur|habe|haben|hat|ich|im|ist"
    "|meine?[mnrs]?|mit|oder|sich|sie|sind|und|unsere?[mnrs]?|von|wann|war|waren|warum"
    "|welche[mnrs]?|wer|werden|wie|wieso|wir|wird|wo|wurden?|zu|zum|zur"
)
_IN_BOTH_LANGUAGES = frozenset(("an", "in", "so", "was", "will"))
_CHINESE_FILLER = re.compile(
    "[为為是]?什[么麼]|怎[么麼]样?|如何|在?哪[里裡儿个]?|是?多少|是否|[我你]们?的|[吗嗎呢]"
)


class Spelling(Struct, frozen=True):
    """Terms in a row, with a space between them. If it `goes_on`, the last is only a start."""

    terms: str
    weight: float = 1.0
    goes_on: bool = False


class Word(Struct, frozen=True):
    """One word of a query. A text has it if it has one of its `spellings`, the best first.

    `forms` tells which words of the index are further spellings. A symbol (it has digits or several
    parts) has no paraphrase, and a name is a symbol that decides which hits come first.
    """

    typed: str
    spellings: list[Spelling]
    forms: Forms | None = None
    is_symbol: bool = False
    is_name: bool = False

    @property
    def text(self) -> str:
        return self.spellings[0].terms


class Query(Struct, frozen=True):
    """`phrase` is all the words in order, filler too. `quoted` is what a hit must have."""

    words: list[Word]
    languages: list[Language]
    phrase: Spelling | None
    quoted: dict[str, Spelling]
    is_question: bool


def parse_query(text: str) -> Query:
    """Of a long text, only the start counts."""
    text = spell_signs(text.lstrip()[:_MOST_CHARS])
    if "\\u" in text:
        text = unescape(text)
    is_question = _QUESTION.search(text) is not None
    telling, languages = _drop_filler(_split_chunks(text, is_question))
    words: dict[str, Word] = {}
    for chunk in telling:
        if len(words) >= _MOST_WORDS:
            break
        words |= {word.text: word for word in read_words(chunk, languages)}
    terms = query_terms(fold(text))[: 2 * _MOST_WORDS]
    phrase = None
    if len(terms) > 1 and not (len(words) == 1 and " ".join(terms) in words):
        goes_on = terms[-1].isalpha() and len(terms[-1]) >= _SHORTEST_WORD_WITH_ENDINGS
        phrase = _in_a_row(terms, goes_on)
    return Query(list(words.values())[:_MOST_WORDS], languages, phrase, _quoted(text), is_question)


def read_words(chunk: str, languages: Sequence[Language]) -> Iterator[Word]:
    """`chunk` is folded, and has no space in it."""
    if not UNSPACED.match(chunk):
        yield _spaced_word(chunk, languages)
    elif len(chunk) == 1:
        yield Word(chunk, [Spelling(chunk, goes_on=True)])
    else:
        yield from (Word(pair, [Spelling(pair)]) for pair in bigrams(chunk))


def file_name_in(word: Word) -> str | None:
    """Return the last part of a path to a file, by which the file is known on other machines."""
    found = _FILE_IN_A_PATH.search(word.typed)
    return found[1] if found and split_words(found[1]) else None


def _quoted(text: str) -> dict[str, Spelling]:
    """In pasted JSON, quotation marks ask for nothing."""
    parts = [] if '":' in text else _QUOTED.findall(text)[:_MOST_WORDS]
    rows = {part: query_terms(fold(part))[: 2 * _MOST_WORDS] for part in parts}
    return {part: _in_a_row(terms, goes_on=False) for part, terms in rows.items() if terms}


def _in_a_row(terms: list[str], goes_on: bool) -> Spelling:
    """In a script without spaces, a last character is the start of the next pair."""
    return Spelling(" ".join(terms), goes_on=goes_on or UNSPACED.match(terms[-1]) is not None)


def _split_chunks(text: str, is_question: bool) -> list[str]:
    """A question's hyphens mostly join plain words, which its answer may have apart."""
    bare = _CLITIC.sub("", text)
    if is_question:
        bare = _CHINESE_FILLER.sub(" ", bare)
    folded = fold(bare) if split_words(fold(bare)) else fold(text)
    chunks: list[str] = []
    for chunk in _CHUNK.findall(UNSPACED.sub(r" \1 ", folded)):
        is_prose = is_question and not _JOINED_AS_A_NAME.search(chunk) and not _has_digit(chunk)
        chunks += chunk.split("-") if is_prose else [chunk]
    return [chunk.strip("./\\:@-_") for chunk in chunks if split_words(chunk)]


def _drop_filler(chunks: list[str]) -> tuple[list[str], list[Language]]:
    """Also return the languages that the filler points to."""
    lowered = {chunk.lower() for chunk in chunks}
    filler = set(filter(_ENGLISH_FILLER.fullmatch, lowered))
    languages = [Language("english"), Language("russian")]
    if filler <= _IN_BOTH_LANGUAGES:
        german = set(filter(_GERMAN_FILLER.fullmatch, lowered))
        languages.append(Language("german") if german else Language("german", _GUESSED_LANGUAGE))
        filler |= german
    telling = [chunk for chunk in chunks if chunk.lower() not in filler] or chunks[:]
    if chunks and chunks[-1].lower() == "a":
        telling.append("a")  # As in "plan A", where it is no article.
    return telling, languages


def _spaced_word(chunk: str, languages: Sequence[Language]) -> Word:
    """A path or a snake_case name is its terms in a row. A camelCase one is whole or in parts."""
    whole = " ".join(split_words(chunk)[:_MOST_WORDS])
    text = whole.casefold()
    parted = " ".join(split_humps(whole).split()[: 2 * _MOST_WORDS]).casefold()
    spellings = [Spelling(text), *_other_notations(chunk, text)]
    if " " not in parted:
        is_symbol = _has_digit(text) or len(spellings) > 1
        forms = Forms(text, languages) if len(text) > 1 and not is_symbol else None
        return Word(chunk, spellings, forms, is_symbol)
    if parted != text:
        spellings.append(Spelling(parted, _IN_PARTS))
    # "GitHub" and "e.g." have the shape of names, and are words like any other.
    is_name = not _BRAND.fullmatch(chunk) and len(text.replace(" ", "")) > 2
    return Word(chunk, spellings, is_symbol=True, is_name=is_name)


def _other_notations(chunk: str, text: str) -> list[Spelling]:
    """A version may have a "v" before it, and a commit's hash may be short or long."""
    if _VERSION.fullmatch(chunk):
        return [Spelling(text[1:] if text[0] == "v" else f"v{text}", _OTHER_NOTATION)]
    if not _HASH.fullmatch(text):
        return []
    if text.isdigit():
        return [Spelling(text, _IN_PARTS, goes_on=True)]
    shorter = [text[:length] for length in _SHORT_HASH_CHARS if length < len(text)]
    longer = Spelling(text, _OTHER_NOTATION, goes_on=True)
    return [longer, *(Spelling(start, _OTHER_NOTATION) for start in shorter)]


def _has_digit(text: str) -> bool:
    return any(map(str.isdigit, text))
