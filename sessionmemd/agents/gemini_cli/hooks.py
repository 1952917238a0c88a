"""Gemini CLI's hooks.

Context is given only with a prompt or a tool's result. What a start gives is put in front of the
first prompt, and Gemini CLI then drops that whole message when the session is resumed.
"""

from __future__ import annotations

import os
from binascii import crc32
from pathlib import Path
from types import MappingProxyType

from sessionmem.places import absolute_path
from sessionmemd.integration.dialect import Event, HookDialect, Moment
from sessionmemd.integration.losses import is_first_to_begin, is_new_loss
from sessionmemd.integration.peeking import map_file

TYPE_CHECKING = False
if TYPE_CHECKING:
    from mmap import mmap
    from typing import Any

# No message can spell these, since the quotation marks in its text are escaped.
_COMPRESSION = b'"type":"gemini","content":[{"text":"Got it. Thanks for the additional context!"}]'
_PROMPT = b'"type":"user","content":'
_REPLY = b'"gemini",'
_REWIND = b'{"$rewindTo":"'
_HAND_OVER = b"<sessionmemd-"
_LAST_CALLS = b'"toolCalls":['


def settings_folder() -> Path:
    return absolute_path(os.environ.get("GEMINI_CLI_HOME") or "~") / ".gemini"


class GeminiCliHooks(HookDialect):
    # PreCompress is of no use: it comes before every request, compressed or not.
    events = MappingProxyType(
        {
            "SessionStart": Moment.START,
            "BeforeAgent": Moment.PROMPT,
            "AfterTool": Moment.PROMPT,
            "AfterAgent": Moment.TURN_END,
            "SessionEnd": Moment.END,
        }
    )

    def read(self, name: str, fields: dict[str, Any]) -> Event | None:
        event = super().read(name, fields)
        if event is None:
            return None
        if event.source.parent.name == "chats":
            event.history = event.source.parents[2]
        event.takes_context = event.moment is Moment.PROMPT
        if name == "AfterTool" and fields.get("tool_name") == "invoke_agent":
            return _end_of_subagent(event)
        # A file that is restored has another name, so this stands for it.
        session = event.source.parent / event.session_id
        begins, event.owed = event.owed == "brief", None
        if event.takes_context:
            with map_file(event.source) as text:
                _, mark, owed = max(_last_compression(text), _last_rewind(text))
                is_due = name == "BeforeAgent" or (owed and _is_own_call(text, fields))
                begins = name == "BeforeAgent" and not owed and _is_unused(text)
            if is_due and owed and is_new_loss(session, mark):
                event.owed = owed
        if begins and is_first_to_begin(session):
            event.owed = "brief"
        return None if name == "AfterTool" and not event.owed else event

    def answer(self, event: Event, context: str, notice: str) -> dict[str, object]:
        """It escapes our tags. A tag in stored text, which we have escaped, must still differ."""
        return super().answer(event, context.replace("&lt;", "&amp;lt;"), notice)


def _is_unused(text: mmap | bytes) -> bool:
    return text.find(_REPLY) < 0 and text.find(_HAND_OVER) < 0


def _last_compression(text: mmap | bytes) -> tuple[int, int, str]:
    """Return its position, a mark of its summary, and what it makes due."""
    if (position := text.rfind(_COMPRESSION)) < 0:
        return -1, 0, ""
    start = text.rfind(_PROMPT, 0, position)
    return position, crc32(text[start : text.find(b'"}]', start)]), "notes"


def _last_rewind(text: mmap | bytes) -> tuple[int, int, str]:
    """Return the last that undid what we gave. A cancelled or failed request is a rewind too."""
    position = len(text)
    while (position := text.rfind(_REWIND, 0, position)) >= 0:
        start = position + len(_REWIND)
        undone = text[start : text.find(b'"', start)]
        target = text.rfind(b'{"id":"%b","timestamp"' % undone, 0, position)
        for owed in "brief", "notes":
            if text.find(f"&lt;sessionmemd-{owed}&gt;".encode(), target, position) >= 0:
                return position, crc32(undone), owed
    return -1, 0, ""


def _is_own_call(text: mmap | bytes, fields: dict[str, Any]) -> bool:
    """A subagent's calls come under the session's name too, while that waits for the subagent."""
    start = text.rfind(_LAST_CALLS)
    calls = text[start : text.find(b"\n", start)]
    return f'"name":"{fields.get("tool_name")}"'.encode() in calls


def _end_of_subagent(event: Event) -> Event | None:
    """Any others that ran at the same time are stored when the next session starts."""
    files = list((event.source.parent / event.session_id).glob("*.jsonl"))
    if not files:
        return None
    event.source = max(files, key=os.path.getmtime)
    event.moment, event.in_subagent = Moment.END, True
    return event
