"""Text as the index sees it. Entries and queries are folded alike, so that they meet.

SQLite's tokenizer splits at punctuation, lowers case and stems English. This adds what it lacks:
accents in every script, the parts of camelCase names, and scripts that put no space between words.
Each function runs on the event loop, so each is given one short piece at a time.
"""

import math
import operator
import re
import string
import unicodedata
from itertools import filterfalse

# Thai and Lao, Myanmar, Khmer, kana, Han and Hangul, whose particles cling to their words.
UNSPACED = re.compile(
    "([\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005-\u3007\u3040-\u30ff\u3400-\u9fff"
    "\uac00-\ud7af\U00020000-\U0003ffff]+)"
)

_PIECE_CHARS = 4096
_OVERLAP_CHARS = 256
_ALPHANUMERIC = string.ascii_letters + string.digits
_TERMINAL_CODE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_ACCENTS = re.compile("[\u0300-\u036f]")
_FOREIGN_PUNCTUATION = re.compile(r"[^\x00-\x7f\w]")
_HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_BLANK_PUNCTUATION = bytes(b if b > 127 or chr(b).isalnum() else 32 for b in range(256))
_MARK_BASE64 = bytes(chr(b) in _ALPHANUMERIC + "+/" for b in range(256))
_BLOB_CHARS = 400
_BLOB = re.compile(rb"(?<![A-Za-z0-9+/])[A-Za-z0-9+/]{%d,}" % _BLOB_CHARS)


def count_pieces(text: str) -> int:
    return math.ceil(len(text) / _PIECE_CHARS)


def piece_of(text: str, number: int) -> str:
    """Return one piece. Pieces overlap, so a word that is cut off one is whole in the next."""
    start = number * _PIECE_CHARS
    stop = start + _PIECE_CHARS + _OVERLAP_CHARS
    piece = _TERMINAL_CODE.sub("", text[start:stop])
    if start > 0:
        piece = piece.lstrip(_ALPHANUMERIC)
    return piece.rstrip(_ALPHANUMERIC) if stop < len(text) else piece


def index_terms(piece: str) -> str:
    """Return the piece's words in order, and then the parts of each camelCase name in it."""
    if not piece.isascii():
        piece = UNSPACED.sub(_spell_out, fold(piece))
    encoded = piece.encode()
    # The pattern is many times slower than this look for a reason to run it.
    if b"\1" * _BLOB_CHARS in encoded.translate(_MARK_BASE64):
        encoded = _BLOB.sub(b" ", encoded)
    words = encoded.translate(_BLANK_PUNCTUATION).decode()
    ascii_words = dict.fromkeys(filter(str.isascii, words.split()))
    names = filter(_has_humps, filterfalse(str.islower, ascii_words))
    return f"{words} {split_humps(' '.join(names))}"


def fold(text: str) -> str:
    """Drop accents, and make all that is not ASCII a plain letter or a space. Case is kept."""
    bare = _ACCENTS.sub("", unicodedata.normalize("NFKD", text)).replace("\u00df", "ss")
    return _FOREIGN_PUNCTUATION.sub(" ", unicodedata.normalize("NFC", bare))


def split_humps(text: str) -> str:
    return _HUMP.sub(" ", text)


def bigrams(run: str) -> list[str]:
    return list(map(operator.add, run, run[1:]))


def _has_humps(word: str) -> bool:
    return not word.isupper() and word[1:] != word[1:].lower()


def _spell_out(run: re.Match[str]) -> str:
    """With the last one on its own, every character starts a term, and so can be found alone."""
    return f" {' '.join(bigrams(run[0]))} {run[0][-1]} "
