"""Claude Code's hooks. Other programs, such as Cursor, run them too, and are left alone."""

from __future__ import annotations

import json
import os
from pathlib import Path

from sessionmem.places import absolute_path
from sessionmemd.integration.dialect import USUAL_EVENTS, Event, HookDialect
from sessionmemd.integration.peeking import wait_for_file

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_PEEK_BYTES = 256 * 1024
_WRITING_SECONDS = 0.3


def settings_folder() -> Path:
    return absolute_path(os.environ.get("CLAUDE_CONFIG_DIR") or "~/.claude")


class ClaudeCodeHooks(HookDialect):
    events = USUAL_EVENTS

    def claims(self, fields: dict[str, Any]) -> bool:
        """Its transcripts are in its own folder, unless a wrapper hides where that is."""
        transcript = Path(fields["transcript_path"])
        if _history_of(transcript):
            return True
        # Another program keeps its files in a hidden folder of its own, or names them otherwise.
        hidden = (name for name in transcript.parts[:-1] if name.startswith("."))
        if any(not name.startswith(".claude") for name in hidden):
            return False
        if transcript.name != f"{fields.get('session_id', transcript.stem)}.jsonl":
            return False
        try:
            with transcript.open("rb") as file:
                start = file.read(_PEEK_BYTES)
        except FileNotFoundError:
            return True
        return not start or b'"parentUuid"' in start

    def read(self, name: str, fields: dict[str, Any]) -> Event | None:
        event = super().read(name, fields)
        if event is None:
            return None
        event.history = _history_of(Path(fields["transcript_path"]))
        event.is_doubtful = event.history is None
        if event.in_subagent and not fields.get("agent_transcript_path"):
            own = f"agent-{fields['agent_id']}.jsonl"
            event.source = event.source.with_suffix("") / "subagents" / own
        if answer := fields.get("last_assistant_message"):
            _wait_for_answer(event.source, answer)
        return event


def _wait_for_answer(transcript: Path, answer: str) -> None:
    """On its screen, a turn may end a tenth of a second before its last lines are written."""
    wait_for_file(
        transcript, lambda text: _ends_with(text[-_PEEK_BYTES:], answer), _WRITING_SECONDS
    )


def _ends_with(tail: bytes, answer: str) -> bool:
    """Each block of an answer is a line of its own."""
    for line in reversed(tail.split(b"\n")[:-1]):
        try:
            record = json.loads(line)
        except ValueError:
            continue
        match record:
            case {"type": "assistant", "message": {"content": [*_, {"text": str(last)}]}}:
                return answer.strip().endswith(last.strip())
            case {"type": "assistant" | "user"}:
                return False
    return False


def _history_of(transcript: Path) -> Path | None:
    """Return the folder `projects` of Claude Code's, if the transcript is in it."""
    projects = transcript.parent.parent
    is_own = os.path.realpath(projects) == os.path.realpath(settings_folder() / "projects")
    return projects if is_own else None
