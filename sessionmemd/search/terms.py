"""Text as the index sees it. Entries and queries are folded alike, so that they meet.

A *term* is a run of letters and digits, in lower case and without accents. The index gets a text's
terms in their order, which phrases and paths need, and after them its other readings.
"""

import functools
import operator
import re
import unicodedata
from itertools import filterfalse

from sessionmem.protocol.jsontext import without_surrogates

# Thai and Lao, Myanmar, Khmer, kana, Han and Hangul, whose particles cling to their words.
UNSPACED = re.compile(
    "([\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005-\u3007\u3040-\u30ff\u3400-\u9fff"
    "\uac00-\ud7af\U00020000-\U0003ffff]+)"
)

_NOT_ASCII = re.compile(r"[^\x00-\x7f]+")
# Marks that writers may leave out: accents, Hebrew and Arabic vowel points, Arabic's stretching
# line and variation selectors. Other marks, such as the vowels of Hindi, tell words apart.
_OPTIONAL_MARKS = re.compile(
    "[\u0300-\u036f\u0483-\u0489\u0591-\u05bd\u05bf\u05c1\u05c2\u05c4\u05c5\u05c7\u0610-\u061a"
    "\u0640\u064b-\u065f\u0670\u06d6-\u06ed\u0730-\u074a\u08d3-\u08ff\u1ab0-\u1aff\u1dc0-\u1dff"
    "\u20d0-\u20ff\ufe00-\ufe0f\ufe20-\ufe2f\U000e0100-\U000e01ef]"
)
_CYRILLIC_SHORT_I = "\u0419\u0439"  # A letter of its own, though Unicode takes it apart.
_ZERO_WIDTH_SPACE = "\u200b"
_HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
# C++ and F#. Starting with the sign makes the search many times faster.
_PLUSSES = re.compile(r"\+\+(?<=\b[A-Za-z]\+\+)")
_SHARP = re.compile(r"#(?<=\b[A-Za-z]#)(?!\w)")
# JSON's escapes, also in JSON that was encoded again, and colour codes, raw or escaped.
_ESCAPE = re.compile(r"\\{1,8}(?:u([0-9a-fA-F]{4})|[nrtbf])")
_TERMINAL_CODE = re.compile(r"(?:\x1b|\\u001[bB])\[[0-9;?]{0,30}[A-Za-z]")

_ASCII = bytes(range(128))
_KEEP_ASCII = _ASCII.ljust(256)
_IN_A_WORD = bytes(byte > 127 or chr(byte).isalnum() for byte in range(256))
_KEEP_WORDS = bytes(byte if _IN_A_WORD[byte] else 32 for byte in range(256))
_MARK_BASE64 = bytes(byte < 128 and (_IN_A_WORD[byte] or chr(byte) in "+/") for byte in range(256))
_BLOB_CHARS = 400
_BLOB = re.compile(rb"(?<![A-Za-z0-9+/])[A-Za-z0-9+/]{%d,}" % _BLOB_CHARS)
_LONGEST_NAME = 100
# No query has this term, so no phrase is found across it.
_GAP = " \u00a6 ".encode()


class Vocabulary:
    """`index_terms` notes each text's words here, which spares splitting its terms again."""

    def __init__(self) -> None:
        self.as_written: set[bytes] = set()

    def words(self) -> bytes:
        """Return the terms that are no numbers, with spaces between them."""
        terms = self.as_written
        words = [*filter(bytes.isalpha, terms), *filterfalse(bytes.isascii, terms)]
        return _lowered(b" ".join(words))


def index_terms(piece: str, vocabulary: Vocabulary | None = None) -> bytes:
    """Return the terms under which a text is found, with spaces between them."""
    text = spell_signs(without_colours(piece))
    if "\\" in text:
        # `a\new` may be a path or JSON, so it is read both ways.
        escaped = [unescape(line) for line in text.split("\n") if _ESCAPE.search(line)]
        text = "\n".join([text, *escaped])
    encoded = text.encode(errors="replace")
    # The pattern is many times slower than this look, at every eighth byte, for a reason to run it.
    if b"\1" * (_BLOB_CHARS // 8) in encoded[::8].translate(_MARK_BASE64):
        encoded = _BLOB.sub(b" ", encoded)
    if not encoded.isascii():
        encoded = _folded_for_index(encoded)
    spaced = encoded.translate(_KEEP_WORDS)
    distinct = set(spaced.split())
    parts = sorted(filter(None, map(_parts_of, filterfalse(bytes.islower, distinct))))
    if vocabulary:
        vocabulary.as_written.update(distinct, b" ".join(parts).split())
    terms = _GAP.join([spaced, *parts])
    return terms.lower() if spaced.isascii() else _lowered(terms)


def query_terms(folded: str) -> list[str]:
    """Return the terms as they stand in a row in the index."""
    return split_words(UNSPACED.sub(_spell_in_pairs, folded).casefold())


def spell_signs(text: str) -> str:
    """Make one word of a name such as C++, whose signs would otherwise be punctuation."""
    if "++" in text:
        text = _PLUSSES.sub("plusplus", text)
    return _SHARP.sub("sharp", text) if "#" in text else text


def unescape(text: str) -> str:
    if "\\" not in text:
        return text
    spelt = _ESCAPE.sub(lambda escape: chr(int(escape[1], 16)) if escape[1] else " ", text)
    return without_surrogates(spelt)


def without_colours(text: str) -> str:
    return _TERMINAL_CODE.sub("", text) if "\x1b" in text or "\\u001" in text else text


def fold(text: str) -> str:
    """Drop optional marks, and make all that is not ASCII a letter or a space. Case is kept."""
    return text if text.isascii() else _NOT_ASCII.sub(_fold_run, text)


def blank_punctuation(folded: str) -> str:
    return folded.encode().translate(_KEEP_WORDS).decode()


def split_words(folded: str) -> list[str]:
    return blank_punctuation(folded).split()


def split_humps(text: str) -> str:
    return _HUMP.sub(" ", text)


def bigrams(run: str) -> list[str]:
    return list(map(operator.add, run, run[1:]))


@functools.lru_cache(maxsize=16384)
def _parts_of(name: bytes) -> bytes:
    """Return the parts of a camelCase name, and nothing for any other word."""
    parted = split_humps(name.decode()).encode() if len(name) <= _LONGEST_NAME else name
    return parted if parted != name else b""


def _lowered(words: bytes) -> bytes:
    return words.decode().casefold().encode()


def _folded_for_index(encoded: bytes) -> bytes:
    """Most texts have nothing beyond ASCII but dashes, arrows and the lines of tables."""
    beyond = set(encoded.translate(None, _ASCII).decode())
    if all(map(str.isspace, map(_fold_sign, beyond))):
        return encoded.translate(_KEEP_ASCII)
    return _NOT_ASCII.sub(_fold_for_index, encoded.decode()).encode()


def _fold_for_index(run: re.Match[str]) -> str:
    return _fold_sign(run[0]) if len(run[0]) == 1 else UNSPACED.sub(_spell_in_pairs, _fold_run(run))


@functools.lru_cache(maxsize=8192)
def _fold_sign(character: str) -> str:
    return UNSPACED.sub(_spell_in_pairs, fold(character))


def _fold_run(run: re.Match[str]) -> str:
    return "".join(map(_fold_character, unicodedata.normalize("NFKC", run[0])))


@functools.lru_cache(maxsize=8192)
def _fold_character(character: str) -> str:
    category = unicodedata.category(character)
    if category == "Cf" and character != _ZERO_WIDTH_SPACE:
        return ""  # Soft hyphens and joiners stand inside words.
    if category[0] not in "LMN":
        return character if character.isascii() else " "
    if character in _CYRILLIC_SHORT_I:
        return character
    bare = _OPTIONAL_MARKS.sub("", unicodedata.normalize("NFD", character))
    return unicodedata.normalize("NFC", bare)


def _spell_in_pairs(run: re.Match[str]) -> str:
    """With the last one on its own, every character starts a term, and so can be found alone."""
    return f" {' '.join(bigrams(run[0]))} {run[0][-1]} "
