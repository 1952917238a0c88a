"""Qwen Code's hooks, which are Claude Code's but for when its files are written.

What a start gives goes into the system prompt, in the place of what the last start gave. It is not
saved, so a rewind keeps it, and a session that is resumed needs it again.
"""

from __future__ import annotations

import json
import os
import re
import signal
from pathlib import Path
from types import MappingProxyType

from sessionmem.places import absolute_path
from sessionmemd.integration.dialect import USUAL_EVENTS, Event, HookDialect, Moment
from sessionmemd.integration.peeking import map_file, wait_for_file

TYPE_CHECKING = False
if TYPE_CHECKING:
    from mmap import mmap
    from typing import Any

# No message can spell these, since the quotation marks in its text are escaped.
_COMPRESSION = re.compile(rb'"subtype": ?"chat_compression"')
_HAND_OVER = re.compile(rb'[^\n]{0,5000}?"text": ?"<sessionmemd-')
_ANSWER, _QUESTIONS = b'"type":"assistant"', (b'"type":"user"', b'"type":"tool_result"')
_ENDING_CHARS = 20
_WAITING_SHARE = 1 / 3


def settings_folder() -> Path:
    return absolute_path(os.environ.get("QWEN_HOME") or "~/.qwen")


class QwenCodeHooks(HookDialect):
    # A subagent's start names only its parent's file.
    events = MappingProxyType(
        {name: moment for name, moment in USUAL_EVENTS.items() if name != "SubagentStart"}
        | {"StopFailure": Moment.TURN_END}
    )

    def read(self, name: str, fields: dict[str, Any]) -> Event | None:
        event = super().read(name, fields)
        # Each tool's result is a prompt too, with no text. What is added to that is not saved.
        if event is None or (event.moment is Moment.PROMPT and fields.get("prompt") == ""):
            return None
        if event.source.parent.name == "chats":
            event.history = event.source.parents[2]
        if name == "SubagentStop":
            file_name = re.sub(r"[^A-Za-z0-9_-]", "_", f"agent-{fields['agent_id']}") + ".jsonl"
            event.source = event.source.parents[1] / "subagents" / event.session_id / file_name
        elif name == "Stop" and (answer := fields.get("last_assistant_message")):
            _wait_until_saved(event.source, answer)
        elif event.moment is Moment.START and not event.owed:
            event.owed = _owed_on_resuming(event.source)
        return event

    def answer(self, event: Event, context: str, notice: str) -> dict[str, object]:
        """It escapes our tags. A tag in stored text, which we have escaped, must still differ."""
        return super().answer(event, context.replace("&lt;", "&amp;lt;"), notice)


def _owed_on_resuming(file: Path) -> str | None:
    with map_file(file) as text:
        if _COMPRESSION.search(text):
            return "notes"
        return None if _HAND_OVER.match(text) else "brief"


def _wait_until_saved(file: Path, answer: str) -> None:
    """Records are written from a queue, which `Stop` overtakes. Later hooks store what is late."""
    spelled = json.dumps(answer.strip()[-_ENDING_CHARS:], ensure_ascii=False)[1:-1]
    ending = spelled.encode(errors="replace")
    seconds = signal.getitimer(signal.ITIMER_REAL)[0] * _WAITING_SHARE
    wait_for_file(file, lambda text: _ends_with_answer(text, ending), seconds)


def _ends_with_answer(text: mmap | bytes, ending: bytes) -> bool:
    start = text.rfind(_ANSWER)
    is_last = start >= 0 and all(text.find(question, start) < 0 for question in _QUESTIONS)
    return is_last and text.find(ending, start) >= 0
