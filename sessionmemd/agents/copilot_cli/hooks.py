"""Copilot CLI's hooks. Their input names neither the event nor, mostly, the session's file.

Context is given only with a prompt or a tool's result. What a start gives is gone after a resume.
"""

from __future__ import annotations

import os
from binascii import crc32
from pathlib import Path
from types import MappingProxyType

from sessionmem.places import absolute_path
from sessionmemd.integration.dialect import Event, HookDialect, Moment
from sessionmemd.integration.losses import is_first_to_begin, is_new_loss
from sessionmemd.integration.peeking import map_file, wait_for_file

TYPE_CHECKING = False
if TYPE_CHECKING:
    from mmap import mmap
    from typing import Any

# No message can spell these, since the quotation marks in its text are escaped.
_COMPACTION = b'{"type":"session.compaction_complete","data":{"success":true'
_REWIND = b'"infoType":"rewind"'
_PROMPT = b'{"type":"user.message"'
_SUBAGENT = b',"agentId":"'
_HOOK_EVENT = b'{"type":"hook.'
_OWN_TAG = b"<sessionmemd-"
# It writes its events about a tenth of a second late.
_WRITING_SECONDS = 0.3
_TAIL_BYTES = 64 * 1024


def settings_folder() -> Path:
    return absolute_path(os.environ.get("COPILOT_HOME") or "~/.copilot")


class CopilotCliHooks(HookDialect):
    events = MappingProxyType(
        {
            "sessionStart": Moment.START,
            "userPromptSubmitted": Moment.PROMPT,
            "postToolUse": Moment.PROMPT,
            "preCompact": Moment.BEFORE_COMPACTION,
            "agentStop": Moment.TURN_END,
            "sessionEnd": Moment.END,
        }
    )

    def read(self, name: str, fields: dict[str, Any]) -> Event | None:
        # An editor that runs the same hooks names the event. A subagent is in its parent's file.
        if not fields.keys().isdisjoint(("hook_event_name", "hookEventName", "agentId")):
            return None
        history, session_id = settings_folder() / "session-state", fields["sessionId"]
        source = history / session_id / "events.jsonl"
        event = Event(name, self.events[name], session_id, fields["cwd"], source)
        event.history, event.takes_context = history, event.moment is Moment.PROMPT
        if event.moment is Moment.PROMPT:
            event.owed = _find_loss(source)
        elif name == "agentStop":
            _wait_for_answer(source, fields["timestamp"])
        if not event.owed and _begins(name, fields, source) and is_first_to_begin(source):
            event.owed = "brief"
        return None if name == "postToolUse" and not event.owed else event

    def answer(self, event: Event, context: str, notice: str) -> dict[str, object]:
        return {"additionalContext": context}


def _begins(name: str, fields: dict[str, Any], source: Path) -> bool:
    if name != "userPromptSubmitted":
        return name == "sessionStart" and fields.get("source") != "resume"
    with map_file(source) as text:
        return source.parent.is_dir() and text.find(_PROMPT) < 0


def _find_loss(source: Path) -> str | None:
    """Return what is due since a compaction or a rewind, the first time that it is seen."""
    with map_file(source) as text:
        compaction = _last_line(text, _COMPACTION, 0, unless=_SUBAGENT)
        since = text.rfind(compaction) if compaction else 0
        loss = _last_line(text, _REWIND, since, unless=_SUBAGENT)
        if not loss or _last_line(text, _OWN_TAG, since, unless=_HOOK_EVENT):
            loss = compaction
    # A rewind cuts the file short, so the line's position would not tell one from the next.
    if loss and is_new_loss(source, crc32(loss)):
        return "notes" if compaction else "brief"
    return None


def _last_line(text: mmap | bytes, sought: bytes, since: int, unless: bytes) -> bytes:
    end = len(text)
    while (found := text.rfind(sought, since, end)) >= 0:
        end = text.rfind(b"\n", 0, found) + 1
        if unless not in (line := text[end : text.find(b"\n", found)]):
            return line
    return b""


def _wait_for_answer(source: Path, timestamp: object) -> None:
    """The file has all of the turn once it has this very call of the hook."""
    call = f'"timestamp":{timestamp}'.encode()
    wait_for_file(source, lambda text: call in text[-_TAIL_BYTES:], _WRITING_SECONDS)
