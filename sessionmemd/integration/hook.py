"""`sessionmemd hook [AGENT [EVENT]]`: an agent's event comes in, and some context may go out.

The agent's dialect says which `Moment` the event is:

    START        catch up with other sessions; give the brief, or the notes after a compaction
    PROMPT       give what the start had no time for, as when the daemon was still loading
    the others   import what is new

Whatever goes wrong, it exits 0 within a second and prints nothing. The cause is left for `doctor`.
"""

from __future__ import annotations

import contextlib
import json
import os
import signal
import sys
import time

from sessionmem.protocol.tagging import enclose
from sessionmemd.agents import AGENTS, find_agent
from sessionmemd.integration import records
from sessionmemd.integration.connection import Refused, ask
from sessionmemd.integration.dialect import Event, HookDialect, Moment
from sessionmemd.integration.records import OpenSession

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence
    from typing import Any

_SECONDS = 0.75  # With Python's own start and exit, that stays within a second.
# The trouble is the source's own, so that asking again would be of no use.
_FINAL_REFUSALS = ("invalid_session", "not_found", "exists", "too_large")
_NOTES_LEAD = "Notes on this conversation, made from all of it before it was compacted."


class _OutOfTime(BaseException):
    """Raised wherever the hook is stuck. No handler of lesser errors may swallow it."""


class _Call:
    """An event, with who sent it and the time that there is for it."""

    def __init__(self, agent: str, dialect: HookDialect, event: Event, seconds: float) -> None:
        self.agent, self.dialect, self.event = agent, dialect, event
        # A database is told by its tables, but a file may look like another agent's.
        expected = agent if event.is_doubtful else None
        self.session = OpenSession(event.source, event.conversation, expected)
        self._started = time.monotonic()
        self._seconds = seconds

    def by(self, share: float) -> float:
        """The moment at which this share of the hook's time is used up."""
        return self._started + share * self._seconds

    def seconds_until(self, share: float) -> float:
        return max(self.by(share) - time.monotonic(), 0)


def main(arguments: Sequence[str] = ()) -> None:
    """`arguments` name the agent, and the event if its input does not."""
    call = None
    try:
        try:
            seconds = float(os.environ.get("SESSIONMEMD_HOOK_SECONDS") or _SECONDS)
            signal.signal(signal.SIGALRM, _give_up)
            signal.setitimer(signal.ITIMER_REAL, seconds)
            if call := _read_call(arguments, json.loads(sys.stdin.buffer.read()), seconds):
                _handle(call)
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
    except (Exception, _OutOfTime) as error:
        with contextlib.suppress(Exception):
            _note_failure(arguments, call, error)


def _give_up(number: int, frame: object) -> None:
    raise _OutOfTime


def _dialects(arguments: Sequence[str]) -> Iterator[tuple[str, HookDialect]]:
    """Yield the dialect of the named agent, or else of each that may call with no name."""
    for agent in [find_agent(arguments[0])] if arguments else AGENTS:
        if agent and agent.has("hooks"):
            dialect = agent.load("hooks", HookDialect)
            if arguments or dialect.claims is not HookDialect.claims:
                yield agent.name, dialect()


def _read_call(arguments: Sequence[str], fields: dict[str, Any], seconds: float) -> _Call | None:
    """Return None for an event that is none of ours, or that an unknown program sent."""
    name = arguments[1] if len(arguments) > 1 else fields.get("hook_event_name")
    if not arguments and not fields.get("transcript_path"):
        return None
    for agent, dialect in _dialects(arguments):
        if name in dialect.events and (arguments or dialect.claims(fields)):
            event = dialect.read(str(name), fields)
            return _Call(agent, dialect, event, seconds) if event else None
    return None


def _note_failure(arguments: Sequence[str], call: _Call | None, error: BaseException) -> None:
    is_late = isinstance(error, TimeoutError | _OutOfTime)
    if call is None:
        cause = "its input did not end" if is_late else f"{type(error).__name__}: {error}"
        for agent, _ in _dialects(arguments):
            records.note_problem(agent, f"the event was not understood: {cause}")
    elif is_late:
        records.note_problem(call.agent, "the daemon did not answer in time")
    else:
        records.note_problem(call.agent, repr(error) if isinstance(error, KeyError) else str(error))


def _handle(call: _Call) -> None:
    event, session = call.event, call.session
    session.note_open()
    if event.owed and not event.in_subagent:
        session.note_owed(event.owed)
    if event.moment not in (Moment.START, Moment.PROMPT):
        _store(call)
    elif not event.in_subagent:
        is_start = event.moment is Moment.START
        owed = event.owed if is_start else event.owed or session.read_owed()
        if owed and event.takes_context:
            _inject(call, owed)
        elif is_start:
            _catch_up(call, call.by(0.9))


def _store(call: _Call) -> None:
    moment = call.event.moment
    if name := _import(call.session, call.by(0.9)):
        records.note_arrival(call.agent)
        # Notes that are made now need not be waited for at the next start.
        with contextlib.suppress(TimeoutError):
            op = "notify-sample" if moment is Moment.TURN_END else "extract"
            ask(call.by(0.9), op, session=name)
    if moment is Moment.END:
        call.session.note_end()


def _import(session: OpenSession, deadline: float) -> str | None:
    """Return the session's name in the daemon, unless there is nothing to keep."""
    if (size := session.size()) is None:
        return None
    reply = ask(deadline, "import", **session.request(), automatic=True)
    session.note_import(size)
    return None if reply["outcome"] == "skipped" else str(reply["session"])


def _catch_up(call: _Call, deadline: float) -> bool:
    """Import what killed agents and failed hooks have left. Return whether there was time."""
    from sessionmemd.integration.backlog import find_missed

    unrecorded = find_missed(call.agent, call.event)
    for session in [*records.sessions_behind(), *unrecorded]:
        try:
            _import(session, deadline)
        except TimeoutError:
            return False
        except Refused as refusal:
            # Another session's trouble must not cost this one its brief.
            if refusal.code in _FINAL_REFUSALS:
                session.note_end()
    return True


def _inject(call: _Call, owed: str) -> None:
    text = _fetch_notes(call) if owed == "notes" else _fetch_brief(call)
    if text:
        output = call.dialect.answer(call.event, text, "")
        signal.setitimer(signal.ITIMER_REAL, 0)  # Half of the JSON would be clutter.
        os.write(1, json.dumps(output).encode())
    if text is not None:
        call.session.note_given()


def _fetch_brief(call: _Call) -> str | None:
    """None means that the next prompt should ask again."""
    has_caught_up = _catch_up(call, call.by(0.4))
    fields = {
        "project": call.event.cwd,
        "exclude": f"{call.agent}/{call.event.session_id}",
        "max_bytes": call.dialect.text_bytes,
        "timeout": call.seconds_until(0.75),
    }
    try:
        reply = ask(call.by(0.95), "brief", **fields)
    except Refused as refusal:
        if refusal.code == "excluded":
            return ""
        raise
    if has_caught_up and reply["complete"]:
        return str(reply["brief"])
    # A start is followed by a prompt before the model sees anything. Then a part beats nothing.
    return None if call.event.moment is Moment.START else reply["brief"] or None


def _fetch_notes(call: _Call) -> str:
    name = _import(call.session, call.by(0.6))
    if name is None:
        return ""
    ask(call.by(0.7), "extract", session=name)
    # Notes that are a little behind are better than none.
    ask(call.by(0.9), "wait-for-extraction", session=name, timeout=call.seconds_until(0.7))
    reply = ask(call.by(0.95), "read-notes", session=name, max_bytes=call.dialect.text_bytes)
    if reply["through"] is None:
        raise TimeoutError
    return enclose("notes", f"{_NOTES_LEAD}\n\n{reply['notes']}") if reply["notes"] else ""
