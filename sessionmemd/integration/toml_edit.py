"""Adding, changing and removing one table of a TOML text, while every other line stays as it is.

The edits go by lines. Each is checked against the parser, and raises ValueError unless it has just
the effect that was meant. tomlkit would drop the comments that follow a table along with it.
A table at the top has the `parent` "".
"""

import json
import re
import tomllib
from collections.abc import Iterator
from typing import Any


def add_table(text: str, parent: str, name: str, values: dict[str, Any]) -> str:
    newline = "\r\n" if "\r\n" in text else "\n"
    header = f"[{parent}.{name}]" if parent else f"[{name}]"
    lines = [header, *(f"{key} = {_spell(value)}" for key, value in values.items())]
    gap = [""] if text else []
    return _checked(text, text + newline.join([*gap, *lines, ""]), parent, name, values)


def set_value(text: str, parent: str, name: str, key: str, value: str) -> str:
    lines = [
        re.sub(rf"^(\s*{key}\s*=\s*)[^\r\n]*", lambda old: old[1] + _spell(value), line)
        if is_inside
        else line
        for line, is_inside in _mark_lines(text, parent, name)
    ]
    values = tomllib.loads(text)[parent][name] | {key: value}
    return _checked(text, "".join(lines), parent, name, values)


def remove_table(text: str, parent: str, name: str) -> str:
    kept: list[str] = []
    for line, is_inside in _mark_lines(text, parent, name):
        if not is_inside or line.strip()[:1] in ("", "#"):
            kept.append(line)
        elif line.lstrip().startswith("[") and kept and not kept[-1].strip():
            kept.pop()  # The gap that came with it.
    return _checked(text, "".join(kept), parent, name, None)


def _mark_lines(text: str, parent: str, name: str) -> Iterator[tuple[str, bool]]:
    """Each line, and whether it belongs to the table or to one inside that."""
    prefix = rf"{parent}\s*\.\s*" if parent else ""
    header = re.compile(rf"""\s*\[\s*{prefix}["']?{name}["']?\s*[].]""")
    is_inside = False
    for line in re.findall(r".*\n|.+", text):
        if line.lstrip().startswith("["):
            is_inside = bool(header.match(line))
        yield line, is_inside


def _checked(old: str, new: str, parent: str, name: str, values: dict[str, Any] | None) -> str:
    before, after = tomllib.loads(old), tomllib.loads(new)
    tables = [each.setdefault(parent, {}) if parent else each for each in (before, after)]
    tables[0].pop(name, None)
    if tables[1].pop(name, None) != values or before != after:
        raise ValueError("the edit would have another effect")
    return new


def _spell(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_spell(k)} = {_spell(v)}" for k, v in value.items()) + "}"
    # For a string or a list of them, JSON is TOML, but for its escapes of surrogate pairs.
    return json.dumps(value, ensure_ascii=False)
