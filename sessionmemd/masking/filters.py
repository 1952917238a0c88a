"""Filters that stored text passes through. Filter first, then cut: half a key has no shape."""

import functools
import re
from collections.abc import Iterable
from dataclasses import dataclass

from ahocorasick_rs import AhoCorasick, MatchKind

from sessionmemd.masking.private import find_private
from sessionmemd.masking.secrets import encodable, find_secrets, merged

MASK = "[masked]"
PRIVATE = "[private]"
SECRET_FIELD = re.compile(
    r"passw|passphrase|secret|token|(?:api|access|private)[_-]?key|authorization|cookie",
    re.IGNORECASE,
)

_ABOUT_A_SECRET = re.compile(r"(?i)\?|tokeniz|(?:max|num)\w*tokens|(?:file|path|name|type|count)$")
_SHORTEST_UNIQUE = 8
_ESCAPE_CODE = re.compile(r"\x1b\[[0-9;?]{0,30}[A-Za-z]")
_UNSEEN = re.compile("[\x00-\x08\x0e-\x1b\x7f-\x84\x86-\x9f\u202a-\u202e\u2066-\u2069\ufeff]")
_DEEPEST_VALUE = 64


class Filter:
    """Leaves everything as it is. Filters can be pickled, and used by several threads."""

    def text(self, text: str) -> str:
        return text

    def value(self, value: object) -> object:
        """Filter decoded JSON, such as a tool's arguments."""
        return value


class WithoutPrivate(Filter):
    """Puts "[private]" for private text, and leaves secrets."""

    def text(self, text: str) -> str:
        return _replace(text, find_private(text), PRIVATE)

    def value(self, value: object) -> object:
        return self._walk(value, 0)

    def _member(self, name: str, value: object, depth: int) -> object:
        return self._walk(value, depth)

    def _walk(self, value: object, depth: int) -> object:
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, dict | list) and depth == _DEEPEST_VALUE:
            return "…"
        if isinstance(value, dict):
            return {self.text(key): self._member(key, value[key], depth + 1) for key in value}
        if isinstance(value, list):
            return [self._walk(member, depth + 1) for member in value]
        return value


@dataclass(frozen=True)
class Masker(WithoutPrivate):
    """Also puts "[masked]" for each secret, and drops terminal codes, which could split one.

    `known` are the secrets of the text's conversation. They go also where nothing labels them.
    """

    known: frozenset[str] = frozenset()

    def text(self, text: str) -> str:
        text = super().text(visible(text))
        return _replace(text, self.find(text), MASK)

    def find(self, text: str) -> list[tuple[int, int]]:
        """Return where the secrets and their echoes are, in order and with no overlap."""
        spans = find_secrets(text)
        if self.known:
            echoes = _echo_finder(self.known).find_matches_as_indexes(encodable(text))
            spans += [(start, end) for _, start, end in echoes if _is_whole(text, start, end)]
        return merged(spans)

    def _member(self, name: str, value: object, depth: int) -> object:
        return MASK if is_secret_member(name, value) else self._walk(value, depth)


EXACT = Filter()
WITHOUT_PRIVATE = WithoutPrivate()


def scrub(text: str) -> str:
    """Mask a text that belongs to no conversation."""
    return Masker().text(text)


def visible(text: str) -> str:
    """Return `text` without terminal escape codes and invisible control characters."""
    if text.isascii() and text.isprintable():
        return text
    return _UNSEEN.sub("", _ESCAPE_CODE.sub("", text))


def is_secret_member(name: str, value: object) -> bool:
    """Tell whether a member of a tool's arguments is secret by its name, whatever its shape."""
    if not value or not SECRET_FIELD.search(name) or _ABOUT_A_SECRET.search(name):
        return False
    return isinstance(value, str | list | dict) or ("pass" in name.lower() and value is not True)


def _is_whole(text: str, start: int, end: int) -> bool:
    """A short secret may by chance be a part of another word."""
    if end - start >= _SHORTEST_UNIQUE:
        return True
    return not (text[start - 1 : start].isalnum() or text[end : end + 1].isalnum())


@functools.lru_cache(maxsize=64)
def _echo_finder(known: frozenset[str]) -> AhoCorasick:
    return AhoCorasick(list(known), matchkind=MatchKind.LeftmostLongest)


def _replace(text: str, spans: Iterable[tuple[int, int]], mark: str) -> str:
    pieces, shown_from = [], 0
    for start, end in spans:
        pieces.append(text[shown_from:start])
        shown_from = end
    return mark.join([*pieces, text[shown_from:]])
