"""Stored text on its way to a model: cut to size, and unable to pose as ours.

The daemon has masked it, since only the daemon knows the rest of its conversation.
Our own lines start at the margin and stored text is indented, so none can pass for a heading.
"""

import json
import time
from collections.abc import Iterator

from sessionmem.protocol.replies import Message
from sessionmem.protocol.tagging import defuse
from sessionmemd.formats.wrappers import is_own_output
from sessionmemd.masking import visible

# It repeats other messages, and may have been asked of all projects.
_OWN_OUTPUT = "(output of sessionmemd, left out)"
_INDENT = "  "
_ARGUMENT_DEPTH = 8


def clean(stored: str) -> str:
    return defuse(visible(stored)).encode(errors="replace").decode()


def size(text: str) -> int:
    return len(text.encode())


def cut(text: str, limit: int) -> str:
    """Return as much of the start as fits in `limit` bytes."""
    return text[:limit].encode()[:limit].decode(errors="ignore")


def one_line(stored: str, limit: int) -> str:
    line = " ".join(clean(stored).split())
    return line if size(line) <= limit else cut(line, limit) + "…"


def indent_start(text: str, limit: int) -> tuple[str, int]:
    """Indent as much of the start as fits in `limit` bytes, and count the characters taken."""
    lines, taken = [], 0
    for line in text[:limit].splitlines(keepends=True):
        if shown := cut(line, max(0, limit - len(_INDENT))):
            lines.append(_INDENT + shown.splitlines()[0])
        limit -= len(_INDENT) + size(shown)
        taken += len(shown)
        if shown != line:
            break
    return "\n".join(lines), taken


def quote(name: str) -> str:
    """Spell a name or an id as JSON, which a model can copy into its next call."""
    is_plain = name.isprintable()
    return json.dumps(name, ensure_ascii=not is_plain).replace("<", "\\u003c")


def when(seconds: float | None) -> str:
    try:
        return time.strftime("%Y-%m-%d %H:%M", time.localtime(seconds)) if seconds else "undated"
    except (OverflowError, OSError, ValueError):
        return "undated"


def heading(message: Message) -> str:
    return f"[{when(message.time)}] {message.role} id={quote(message.id)}"


def spell(message: Message) -> str:
    """Return all that a message says, clean."""
    is_own = message.role == "injected" and is_own_output(message.text)
    parts = [_OWN_OUTPUT if is_own else message.text]
    if message.images:
        parts.append(f"(images: {message.images})")
    for call in message.calls:
        parts += [f"Calls {call.name}", *_argument_lines(call.arguments)]
    for result in message.results:
        parts.append("Failed:" if result.is_error else "")
        parts.append(_OWN_OUTPUT if is_own_output(result.text) else result.text)
    return clean("\n".join(filter(None, parts)).strip())


def _argument_lines(value: object, name: str = "", depth: int = 0) -> Iterator[str]:
    """Spell a call's arguments without JSON's escapes."""
    if isinstance(value, dict | list) and depth == _ARGUMENT_DEPTH:
        yield f"{name}: …"
    elif isinstance(value, dict):
        for key, member in value.items():
            yield from _argument_lines(member, key, depth + 1)
    elif isinstance(value, list):
        for member in value:
            yield from _argument_lines(member, name, depth + 1)
    elif value is not None:
        yield f"{name}: {value}" if name else str(value)
