"""Token counts: tiktoken's o200k_base when its vocabulary is on disk, else an estimate.

Only `fetch_vocabulary` may use the network. Loading reads the file itself, because tiktoken's
loader deletes a corrupt copy and downloads another.
"""

import base64
import hashlib
import io
import math
import os
import re
import string
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import compress
from operator import not_
from pathlib import Path

import tiktoken
from tiktoken.load import read_file_cached

VOCABULARY_URL = "https://openaipublic.blob.core.windows.net/encodings/o200k_base.tiktoken"
_SHA256 = "446a9538cb6c348e3516120d7c08b09f57c36495e2acfffe59a5bf8b0cfb1a2d"
_FETCHED_NAME = "o200k_base.tiktoken"
# tiktoken panics on a million spaces, and is slow well before that.
_PIECE = 16 * 1024
# No token reaches across the start of a run of white space that begins with a space.
_BETWEEN_TOKENS = re.compile(r" (?<=\S )")
_REMEMBERED_WORDS, _WORDWISE_CHARS = 20_000, 100_000
# The tokens of a word with a space before it, by its hash, so that no erased word is held.
_word_counts: dict[int, int] = {}

# How o200k_base splits text into words. tiktoken hands this out only along with a download.
_LEAD = r"[^\r\n\p{L}\p{N}]?"
_UPPER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]"
_LOWER = r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_CLITIC = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)?"
_WORDS = (
    rf"{_LEAD}{_UPPER}*{_LOWER}+{_CLITIC}|{_LEAD}{_UPPER}+{_LOWER}*{_CLITIC}"
    r"|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
_DIGITS = b"0123456789"
_BASE64 = (string.ascii_letters + string.digits + "+/").encode()
# Each byte as "x" if base64 has it. MIME and PEM break their lines at 76 and 64 characters.
_MARK_BASE64 = bytes(ord("x" if byte in _BASE64 else " ") for byte in range(256))
_BASE64_RUN = re.compile(b"x" * 60 + b"+")
# What random base64 costs in o200k_base, 0.68 tokens a character, beyond the usual estimate.
_BASE64_SURCHARGE = 0.36


@dataclass(frozen=True, slots=True)
class TokenCounter:
    """A named way to count the tokens of a text. It can be passed to a worker."""

    name: str
    count: Callable[[str], int] = field(compare=False)


def _estimate(text: str) -> int:
    """Four bytes of UTF-8 make a token, in CJK too. Digits and base64 cost more."""
    data = text.encode(errors="replace")
    digits = len(data) - len(data.translate(None, _DIGITS))
    return math.ceil((len(data) + 2 * digits) / 4 + _BASE64_SURCHARGE * _count_base64(data))


def _count_base64(data: bytes) -> int:
    """Count the bytes in long runs that have both cases, unlike hex or one repeated letter."""
    runs = _BASE64_RUN.finditer(data.translate(_MARK_BASE64))
    texts = (data[run.start() : run.end()] for run in runs)
    return sum(len(text) for text in texts if text.lower() != text != text.upper())


ESTIMATE = TokenCounter("estimate", _estimate)


def load_counter(vocabulary: Path | None, data_dir: Path) -> TokenCounter:
    """Return the best counter that the disk allows. Blocks for about half a second.

    Raises ValueError if `vocabulary` is given and is not o200k_base.
    """
    if vocabulary is not None:
        return _exact_counter(vocabulary)
    copies = [data_dir / _FETCHED_NAME]
    if cache := os.environ.get("TIKTOKEN_CACHE_DIR"):
        key = hashlib.sha1(VOCABULARY_URL.encode(), usedforsecurity=False).hexdigest()
        copies.insert(0, Path(cache, key))
    for copy in copies:
        try:
            return _exact_counter(copy)
        except ValueError:
            continue
    return ESTIMATE


def fetch_vocabulary(data_dir: Path) -> Path:
    """Put the vocabulary where `load_counter` finds it, and return that file.

    Raises OSError if it can't be downloaded or saved, and ValueError if it arrives damaged.
    """
    data = read_file_cached(VOCABULARY_URL, _SHA256)
    data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=data_dir, prefix=_FETCHED_NAME, delete=False) as file:
        file.write(data)
    return Path(file.name).replace(data_dir / _FETCHED_NAME)


def _exact_counter(file: Path) -> TokenCounter:
    return TokenCounter(_load_encoding(file).name, partial(_count_exactly, file))


@cache  # Workers inherit it, so a counter carries only the file's name.
def _load_encoding(file: Path) -> tiktoken.Encoding:
    remedy = 'run "sessionmemd fetch-tokenizer" and remove the setting, or name a good copy'
    try:
        data = file.read_bytes()
    except OSError as error:
        raise ValueError(f"can't read the vocabulary {file}: {error.strerror}; {remedy}") from error
    if hashlib.sha256(data).hexdigest() != _SHA256:
        raise ValueError(f"{file} is not the o200k_base vocabulary (wrong SHA-256); {remedy}")
    rows = map(bytes.split, io.BytesIO(data))
    ranks = {base64.b64decode(token): int(rank) for token, rank in rows}
    encoding = tiktoken.Encoding(
        "o200k_base", pat_str=_WORDS, mergeable_ranks=ranks, special_tokens={}
    )
    ranks.clear()  # The encoder has its own copy. tiktoken keeps these 25 MB only to be pickled.
    return encoding


def _count_exactly(file: Path, text: str) -> int:
    """Count word by word, as looking a word up is faster than encoding it."""
    encoding = _load_encoding(file)
    if len(text) > _WORDWISE_CHARS:
        return _count_whole(encoding, text)
    first, *words = _BETWEEN_TOKENS.split(text)
    counts = list(map(_word_counts.get, map(hash, words)))
    total = _count_whole(encoding, first) + sum(filter(None, counts))
    if len(_word_counts) > _REMEMBERED_WORDS:
        _word_counts.clear()
    for word in compress(words, map(not_, counts)):
        count = _word_counts.get(hash(word)) or _count_whole(encoding, f" {word}")
        _word_counts[hash(word)] = count
        total += count
    return total


def _count_whole(encoding: tiktoken.Encoding, text: str) -> int:
    total = 0
    for start in range(0, len(text), _PIECE):
        total += len(encoding.encode_ordinary(text[start : start + _PIECE]))
    return total
