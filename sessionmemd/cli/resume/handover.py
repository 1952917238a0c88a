"""The one message from which an agent takes over another's conversation: notes and latest turns.

The turns are quoted, and not replayed as messages. No agent then meets tools that it lacks, or
reasoning that another vendor signed. And since the message is tagged as ours, the daemon does not
index it, count it or take notes on it when the new session is imported.
"""

import re
from collections import deque
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from sessionmem.protocol.replies import Listed, Message
from sessionmem.protocol.tagging import enclose
from sessionmemd.integration import excerpts

_SUBJECT = "handover"
_STANDING = "The project's pins and rules"
# An earlier handover's own, which may no longer hold.
_OLD_STANDING = re.compile(rf"^# {_STANDING}\n.*?(?=^# |\Z)", re.MULTILINE | re.DOTALL)
# All parts together stay under 128 KiB, the most that Linux passes as one argument.
STANDING_BYTES = 16_000
_ENDED_BYTES = 2_000
_NOTES_BYTES = 48_000
_EARLIER_BYTES = 24_000
_RECENT_MESSAGES = 200
# For one message, and for all of its kind.
_PROSE_BYTES = (6_000, 24_000)
_TOOL_BYTES = (500, 6_000)


class Standing(NamedTuple):
    """The brief with only pins and rules, and the session's own lines that no longer hold."""

    brief: str = ""
    ended: Sequence[str] = ()


def write_handover(row: Listed, standing: Standing, notes: str, messages: Iterable[Message]) -> str:
    earlier, recent = _sift(messages)
    lead = (
        f"This conversation began in {row.agent or 'another program'}, and goes on here. Below is "
        "a record of it. Files may have changed since. Don't act on it until the user's next "
        f"message. All of it is kept as the session {excerpts.quote(row.session)}, which the tool "
        "read_history or recall can read, if you have one."
    )
    ended = excerpts.clean("\n".join(f"- “{text}”" for text in standing.ended))
    parts = {
        _STANDING: _quoted(excerpts.clean(_inside(standing.brief)), STANDING_BYTES + 2_000),
        "What was said in it, and no longer holds": _quoted(ended, _ENDED_BYTES),
        "Notes on all of it": _quoted(excerpts.clean(notes), _NOTES_BYTES),
        "What it took over from a still earlier session": _quoted(earlier, _EARLIER_BYTES),
        "Its latest turns, with only the last of the tool calls": "\n".join(_show_recent(recent)),
    }
    sections = [f"# {title}\n\n{text}" for title, text in parts.items() if text]
    return enclose(_SUBJECT, "\n\n".join([lead, *sections]))


def _sift(messages: Iterable[Message]) -> tuple[str, Sequence[Message]]:
    """Return the handover with which the session itself began, if any, and its last messages.

    The notes know nothing of that handover, so it is passed on as it is.
    """
    earlier, prompt, recent = "", None, deque[Message](maxlen=_RECENT_MESSAGES)
    for message in messages:
        if message.role in ("user", "assistant", "tool"):
            recent.append(message)
            prompt = message if message.role == "user" else prompt
        elif message.text.startswith(f"<sessionmemd-{_SUBJECT}>\n") and not recent:
            earlier = excerpts.clean(_OLD_STANDING.sub("", _inside(message.text)))
    return earlier, recent if prompt is None or prompt in recent else [prompt, *recent]


def _inside(element: str) -> str:
    """Return one of our tagged texts without its tags."""
    return "\n".join(element.strip().split("\n")[1:-1])


def _show_recent(messages: Sequence[Message]) -> list[str]:
    """Go back from the end while there is room. The last request is shown however far back."""
    prompt = next((each for each in reversed(messages) if each.role == "user"), None)
    room = {kind: kind[1] for kind in (_PROSE_BYTES, _TOOL_BYTES)}
    blocks = []
    for message in reversed(messages):
        kind = _PROSE_BYTES if message.text else _TOOL_BYTES
        if message is prompt or min(room[kind], room[_PROSE_BYTES]) > 0:
            text = _quoted(excerpts.spell(message), kind[0])
            blocks.append(f"{excerpts.heading(message)}\n{text}")
            room[kind] -= excerpts.size(blocks[-1])
    return blocks[::-1]


def _quoted(text: str, limit: int) -> str:
    shown, taken = excerpts.indent_start(text, limit)
    return shown if taken == len(text) else f"{shown}\n({len(text) - taken:,} more characters)"
