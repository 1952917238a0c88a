"""Changing the value of a JSON text, while all that stays the same keeps its exact spelling."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

_DECODER = json.JSONDecoder()
_SPACE = " \t\r\n"
_BETWEEN = re.compile(r"[ \t\r\n,:]*")


class _Style(NamedTuple):
    newline: str
    indent: str


class _Member(NamedTuple):
    """`lead` is the space before it, and `label` its key with the colon, in an object."""

    lead: str
    label: str
    key: str | None
    text: str
    value: Any


def rewrite(text: str, value: Any) -> str:
    """Return `text`, which must be valid, so changed that it stands for `value`."""
    indent = re.search(r"\n([ \t]+)\S", text)
    style = _Style("\r\n" if "\r\n" in text else "\n", indent[1] if indent else "  ")
    core = text.strip(_SPACE)
    return text.replace(core, _rewrite(core, json.loads(core), value, style, 0), 1)


def _rewrite(text: str, old: Any, new: Any, style: _Style, depth: int) -> str:
    if old == new:
        return text
    if not (old and new and type(old) is type(new) and isinstance(new, dict | list)):
        return _spell(new, style, depth)
    members = list(_split(text))
    lead = style.newline + style.indent * (depth + 1)
    parts = []
    for member, key, value in _pair(members, new):
        if member:
            spelt = _rewrite(member.text, member.value, value, style, depth + 1)
            parts.append(member.lead + member.label + spelt)
        else:
            label = "" if key is None else f"{json.dumps(key)}: "
            parts.append(lead + label + _spell(value, style, depth + 1))
    ending = text[len(text[:-1].rstrip(_SPACE)) :]
    return text[0] + ",".join(parts) + ending


def _pair(members: list[_Member], new: Any) -> Iterator[tuple[_Member | None, str | None, Any]]:
    """Each key and value of `new`, with the member that it goes back to, if any."""
    if isinstance(new, dict):
        by_key = {member.key: member for member in members}
        yield from ((by_key.get(key), key, value) for key, value in new.items())
    elif len(members) == len(new):
        yield from ((member, None, value) for member, value in zip(members, new, strict=True))
    else:
        for value in new:
            yield next((member for member in members if member.value == value), None), None, value


def _split(text: str) -> Iterator[_Member]:
    """The members of an object or an array."""
    end = 1
    while (start := _skip(text, end)) < len(text) - 1:
        key, begins = None, start
        if text[0] == "{":
            key, after_key = _DECODER.raw_decode(text, start)
            begins = _skip(text, after_key)
        lead = text[end:start].rpartition(",")[2]
        value, end = _DECODER.raw_decode(text, begins)
        yield _Member(lead, text[start:begins], key, text[begins:end], value)


def _skip(text: str, start: int) -> int:
    between = _BETWEEN.match(text, start)
    return between.end() if between else start


def _spell(value: Any, style: _Style, depth: int) -> str:
    lines = json.dumps(value, indent=style.indent)
    return lines.replace("\n", style.newline + style.indent * depth)
