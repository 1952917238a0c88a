"""Filters that stored text passes through. Filter first, then cut: half a key has no shape."""

import functools
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from ahocorasick_rs import AhoCorasick, MatchKind

from sessionmemd.masking.private import find_private, without_tags
from sessionmemd.masking.secrets import find_secrets

MASK = "[masked]"
PRIVATE = "[private]"
# The names of a tool's arguments whose values are secret, whatever their shape.
SECRET_FIELD = re.compile(r"passw|secret|token|api[_-]?key|authorization|cookie", re.IGNORECASE)

# Such a value is no common word, so it is masked wherever else it stands.
_TELLING_VALUE = re.compile(r"(?=.*[^a-zA-Z_.-])\S{8,200}")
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
            spans += _echo_finder(self.known).find_matches_as_indexes(_encodable(text))
        return _merged(span[-2:] for span in spans)

    def _member(self, name: str, value: object, depth: int) -> object:
        return MASK if _is_secret_member(name, value) else self._walk(value, depth)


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


def secrets_in(value: object) -> set[str]:
    """Return what a text, or decoded JSON, adds to the secrets that its conversation knows."""
    found: set[str] = set()
    stack = [value]
    while stack:
        top = stack.pop()
        if isinstance(top, str):
            found.update(_hidden_in(visible(top)))
        elif isinstance(top, list):
            stack += top
        elif isinstance(top, dict):
            stack += top.values()
            named = (top[key] for key in top if _is_secret_member(key, top[key]))
            found.update(each for each in named if isinstance(each, str))
    return {_encodable(each) for each in found if _TELLING_VALUE.fullmatch(each)}


def _hidden_in(text: str) -> Iterator[str]:
    for start, end in find_secrets(text):
        yield text[start:end]
    for start, end in find_private(text):
        yield without_tags(text[start:end]).strip()


def _is_secret_member(name: str, value: object) -> bool:
    return bool(value and isinstance(value, str | list | dict) and SECRET_FIELD.search(name))


@functools.lru_cache(maxsize=64)
def _echo_finder(known: frozenset[str]) -> AhoCorasick:
    return AhoCorasick(list(known), matchkind=MatchKind.LeftmostLongest)


def _encodable(text: str) -> str:
    """A lone surrogate becomes one "?", so that all else keeps its place."""
    return text if text.isascii() else text.encode(errors="replace").decode()


def _merged(spans: Iterable[tuple[int, int]]) -> list[tuple[int, int]]:
    merged: list[tuple[int, int]] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            merged[-1] = (merged[-1][0], max(merged[-1][1], end))
        else:
            merged.append((start, end))
    return merged


def _replace(text: str, spans: Iterable[tuple[int, int]], mark: str) -> str:
    pieces, shown_from = [], 0
    for start, end in spans:
        pieces.append(text[shown_from:start])
        shown_from = end
    return mark.join([*pieces, text[shown_from:]])
