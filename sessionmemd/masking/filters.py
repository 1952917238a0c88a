"""Filters that stored text passes through. Filter first, then cut: half a key has no shape."""

import functools
import re
from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import accumulate

from ahocorasick_rs import AhoCorasick, MatchKind

from sessionmemd.masking.private import find_private, may_have_tag
from sessionmemd.masking.secrets import encodable, find_secrets, merged

MASK = "[masked]"
PRIVATE = "[private]"
SECRET_FIELD = re.compile(
    r"passw|passphrase|secret|token|(?:api|access|private)[_-]?key|authorization|cookie",
    re.IGNORECASE,
)

_ABOUT_A_SECRET = re.compile(r"(?i)\?|tokeniz|(?:max|num)\w*tokens|(?:file|path|name|type|count)$")
# Under such a name, a value is secret only if it looks it.
_DOUBTFUL_FIELD = re.compile(r"(?i)(?:key|key-data|auth|_pass|_pw|pwd|credentials?|pin)$")
_SHORTEST_UNIQUE = 8
_ESCAPE_CODE = re.compile(r"\x1b\[[0-9;?]{0,30}[A-Za-z]")
_UNSEEN = re.compile("[\x00-\x08\x0e-\x1b\x7f-\x84\x86-\x9f\u202a-\u202e\u2066-\u2069\ufeff]")
_UNSEEN_ASCII = bytes(byte for byte in range(128) if _UNSEEN.match(chr(byte)))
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
        return _replace(text, find_private(text), PRIVATE) if may_have_tag(text) else text

    def value(self, value: object) -> object:
        return self._walk(value, 0)

    def member(self, name: str, value: object, depth: int) -> object:
        return self._walk(value, depth)

    def _items(self, items: list[object], depth: int) -> list[object]:
        return [item and self._walk(item, depth) for item in items]

    def _walk(self, value: object, depth: int) -> object:
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, dict | list) and depth == _DEEPEST_VALUE:
            return "…"
        if isinstance(value, dict):
            return {self.text(key): self.member(key, value[key], depth + 1) for key in value}
        if isinstance(value, list):
            return self._items(value, depth + 1)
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
        return merged([*find_secrets(text), *self.find_echoes(text)])

    def find_echoes(self, text: str) -> list[tuple[int, int]]:
        if not self.known:
            return []
        echoes = self._echo_finder.find_matches_as_indexes(encodable(text))
        return [(start, end) for _, start, end in echoes if _is_whole(text, start, end)]

    @functools.cached_property
    def _echo_finder(self) -> AhoCorasick:
        """It goes with the masker. A shared cache would hold secrets after they were erased."""
        return AhoCorasick(list(self.known), matchkind=MatchKind.LeftmostLongest)

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "_echo_finder"}

    def member(self, name: str, value: object, depth: int) -> object:
        return MASK if is_secret_member(name, value) else self._walk(value, depth)

    def _items(self, items: list[object], depth: int) -> list[object]:
        """In the words of a command, a flag is what gives the next word away."""
        shown = super()._items(items, depth)
        words = [item for item in shown if isinstance(item, str)]
        if len(words) < len(shown) or not any(word.startswith("-") for word in words):
            return shown
        starts = [0, *accumulate(len(word) + 1 for word in words)]
        for start, _ in reversed(find_secrets(" ".join(words))):
            index = bisect_right(starts, start) - 1
            shown[index] = words[index][: start - starts[index]] + MASK
        return shown


EXACT = Filter()
WITHOUT_PRIVATE = WithoutPrivate()


def scrub(text: str) -> str:
    """Mask a text that belongs to no conversation."""
    return Masker().text(text)


def visible(text: str) -> str:
    """Return `text` without terminal escape codes and invisible control characters."""
    # Methods of bytes are many times faster than a pattern.
    if text.isascii() and len(text.encode().translate(None, _UNSEEN_ASCII)) == len(text):
        return text
    if not _UNSEEN.search(text):
        return text
    return _UNSEEN.sub("", _ESCAPE_CODE.sub("", text))


def is_secret_member(name: str, value: object) -> bool:
    """Tell whether a member of a tool's arguments is secret by its name, whatever its shape."""
    if not value or _ABOUT_A_SECRET.search(name):
        return False
    if SECRET_FIELD.search(name):
        is_password = "pass" in name.lower() and value is not True
        return is_password or isinstance(value, str | list | dict)
    if isinstance(value, str) and _DOUBTFUL_FIELD.search(name):
        return bool(find_secrets(f"{name}={value}"))
    return False


def _is_whole(text: str, start: int, end: int) -> bool:
    """A short secret may by chance be a part of another word."""
    if end - start >= _SHORTEST_UNIQUE:
        return True
    return not (text[start - 1 : start].isalnum() or text[end : end + 1].isalnum())


def _replace(text: str, spans: Iterable[tuple[int, int]], mark: str) -> str:
    pieces, shown_from = [], 0
    for start, end in spans:
        pieces.append(text[shown_from:start])
        shown_from = end
    return mark.join([*pieces, text[shown_from:]])
