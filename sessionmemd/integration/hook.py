"""`sessionmemd hook`: one event of Claude Code or Codex comes in, and some context may go out.

    SessionStart       catch up with other sessions; give the brief, or the notes after a compaction
    UserPromptSubmit   give what the start had no time for, as when the daemon was still loading
    SubagentStart      remember its transcript, in case the agent is killed
    the others         import the new lines

Whatever goes wrong, it exits 0 within a second and prints nothing. The cause is left for `doctor`.
"""

from __future__ import annotations

import contextlib
import json
import os
import signal
import sys
import time
from pathlib import Path
from types import MappingProxyType

from sessionmem.protocol.tagging import enclose
from sessionmemd.integration import records
from sessionmemd.integration.connection import Refused, ask
from sessionmemd.integration.records import OpenSession

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

EVENTS = (
    "SessionStart",
    "UserPromptSubmit",
    "SubagentStart",
    "SubagentStop",
    "Stop",
    "PreCompact",
    "SessionEnd",
)
_SECONDS = 0.75  # With Python's own start and exit, that stays within a second.
_TEXT_BYTES = 9_700  # Both agents pass 10,000 bytes whole, and our tags take some.
# By a start's `source`. A resumed or forked session still has the brief that it was given.
_OWED = MappingProxyType({"startup": "brief", "clear": "brief", "compact": "notes"})
_NOTES_LEAD = "Notes on this conversation, made from all of it before it was compacted."


class _OutOfTime(BaseException):
    """Raised wherever the hook is stuck. No handler of lesser errors may swallow it."""


class _Event:
    def __init__(self, fields: dict[str, Any], seconds: float) -> None:
        self.name: str = fields["hook_event_name"]
        self.fields = fields
        self.transcript = Path(fields["transcript_path"])
        self.agent = "codex" if self.transcript.name.startswith("rollout-") else "claude-code"
        self.in_subagent = bool(fields.get("agent_id"))
        self._started = time.monotonic()
        self._seconds = seconds

    def by(self, share: float) -> float:
        """The moment at which this share of the hook's time is used up."""
        return self._started + share * self._seconds

    def seconds_until(self, share: float) -> float:
        return max(self.by(share) - time.monotonic(), 0)

    def own_transcript(self) -> Path:
        """In a subagent's event, `transcript_path` is mostly its parent's."""
        if named := self.fields.get("agent_transcript_path"):
            return Path(named)
        if self.in_subagent and self.agent == "claude-code":
            name = f"agent-{self.fields['agent_id']}.jsonl"
            return self.transcript.with_suffix("") / "subagents" / name
        return self.transcript


def main() -> None:
    event = None
    try:
        try:
            seconds = float(os.environ.get("SESSIONMEMD_HOOK_SECONDS") or _SECONDS)
            signal.signal(signal.SIGALRM, _give_up)
            signal.setitimer(signal.ITIMER_REAL, seconds)
            fields = json.loads(sys.stdin.buffer.read())
            # An agent that saves no transcript was told to leave no trace.
            if fields["hook_event_name"] in EVENTS and fields.get("transcript_path"):
                event = _Event(fields, seconds)
                _handle(event)
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
    except (Exception, _OutOfTime) as error:
        with contextlib.suppress(Exception):
            _note_failure(event, error)


def _give_up(number: int, frame: object) -> None:
    raise _OutOfTime


def _note_failure(event: _Event | None, error: BaseException) -> None:
    is_late = isinstance(error, TimeoutError | _OutOfTime)
    if event is None:
        cause = "its input did not end" if is_late else f"{type(error).__name__}: {error}"
        for agent in "claude-code", "codex":  # There is no telling which sent it.
            records.note_problem(agent, f"the event was not understood: {cause}")
    elif is_late:
        records.note_problem(event.agent, "the daemon did not answer in time")
    else:
        records.note_problem(
            event.agent, repr(error) if isinstance(error, KeyError) else str(error)
        )


def _handle(event: _Event) -> None:
    session = OpenSession(event.own_transcript())
    session.note_open()
    if event.name in ("SubagentStop", "Stop", "PreCompact", "SessionEnd"):
        _store(event, session)
    elif not event.in_subagent:
        is_start = event.name == "SessionStart"
        owed = _OWED.get(event.fields.get("source", "startup")) if is_start else session.read_owed()
        if owed:
            _inject(event, session, owed)
        elif is_start:
            _catch_up(event.by(0.9))


def _store(event: _Event, session: OpenSession) -> None:
    if name := _import(session, event.by(0.9)):
        records.note_arrival(event.agent)
        # Notes that are made now need not be waited for at the next start.
        with contextlib.suppress(TimeoutError):
            op = "notify-sample" if event.name == "Stop" else "extract"
            ask(event.by(0.9), op, session=name)
    if event.name in ("SubagentStop", "SessionEnd"):
        session.note_end()


def _import(session: OpenSession, deadline: float) -> str | None:
    """Return the session's name in the daemon, unless there is nothing to keep."""
    if not session.transcript.is_file():
        return None
    size = session.transcript.stat().st_size
    reply = ask(deadline, "import", file=str(session.transcript), automatic=True)
    session.note_import(size)
    return None if reply["outcome"] == "skipped" else str(reply["session"])


def _catch_up(deadline: float) -> bool:
    """Import what killed agents and failed hooks have left. Return whether there was time."""
    for session in records.sessions_behind():
        try:
            _import(session, deadline)
        except TimeoutError:
            return False
        except Refused as refusal:
            # Another session's trouble must not cost this one its brief.
            if refusal.code not in ("storage", "busy", "locked"):
                session.note_end()
    return True


def _inject(event: _Event, session: OpenSession, owed: str) -> None:
    session.note_owed(owed)
    text = _fetch_notes(event, session) if owed == "notes" else _fetch_brief(event)
    if text:
        output = {"hookEventName": event.name, "additionalContext": text}
        signal.setitimer(signal.ITIMER_REAL, 0)  # Half of the JSON would be clutter.
        os.write(1, json.dumps({"hookSpecificOutput": output}).encode())
    if text is not None:
        session.note_given()


def _fetch_brief(event: _Event) -> str | None:
    """None means that the next prompt should ask again."""
    has_caught_up = _catch_up(event.by(0.4))
    fields = {
        "project": event.fields["cwd"],
        "exclude": f"{event.agent}/{event.fields['session_id']}",
        "max_bytes": _TEXT_BYTES,
        "timeout": event.seconds_until(0.75),
    }
    try:
        reply = ask(event.by(0.95), "brief", **fields)
    except Refused as refusal:
        if refusal.code == "excluded":
            return ""
        raise
    if has_caught_up and reply["complete"]:
        return str(reply["brief"])
    # A start is followed by a prompt before the model sees anything. Then a part beats nothing.
    return None if event.name == "SessionStart" else reply["brief"] or None


def _fetch_notes(event: _Event, session: OpenSession) -> str:
    name = _import(session, event.by(0.6))
    if name is None:
        return ""
    ask(event.by(0.7), "extract", session=name)
    # Notes that are a little behind are better than none.
    ask(event.by(0.9), "wait-for-extraction", session=name, timeout=event.seconds_until(0.7))
    reply = ask(event.by(0.95), "read-notes", session=name, max_bytes=_TEXT_BYTES)
    if reply["through"] is None:
        raise TimeoutError
    return enclose("notes", f"{_NOTES_LEAD}\n\n{reply['notes']}") if reply["notes"] else ""
