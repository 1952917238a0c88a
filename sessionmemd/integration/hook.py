"""`sessionmemd hook [AGENT [EVENT]]`: an agent's event comes in, and some context may go out.

The agent's dialect says which `Moment` the event is:

    START        catch up with other sessions, and give what `delivery.py` says is due
    PROMPT       give what the start had no time for, or what has changed since
    the others   import what is new

Whatever goes wrong, it exits 0 and prints nothing. The cause is left for `doctor`. It takes under a
second, except that a first prompt waits a few for a daemon that is still loading.
"""

from __future__ import annotations

import contextlib
import json
import os
import signal
import sys

from sessionmemd.agents import AGENTS, find_agent
from sessionmemd.integration import delivery, records
from sessionmemd.integration.connection import ask
from sessionmemd.integration.dialect import HookDialect, Moment
from sessionmemd.integration.hook_call import HookCall, import_session
from sessionmemd.sources import guest_list

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence
    from typing import Any

_SECONDS = 0.75  # With Python's own start and exit, that stays within a second.


class _OutOfTime(BaseException):
    """Raised wherever the hook is stuck. No handler of lesser errors may swallow it."""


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


def _read_call(arguments: Sequence[str], fields: dict[str, Any], seconds: float) -> HookCall | None:
    """Return None for an event that is none of ours, or that an unknown program sent."""
    name = arguments[1] if len(arguments) > 1 else fields.get("hook_event_name")
    if not arguments and not fields.get("transcript_path"):
        return None
    for agent, dialect in _dialects(arguments):
        if name in dialect.events and (arguments or dialect.claims(fields)):
            event = dialect.read(str(name), fields)
            # Only a host knows who is speaking, so only its own hook stores or gives anything.
            if event and (host := guest_list.running_host()) not in ("", agent):
                guest_list.add(host, event.session_id)
                return None
            return HookCall(agent, dialect, event, seconds) if event else None
    return None


def _note_failure(arguments: Sequence[str], call: HookCall | None, error: BaseException) -> None:
    is_late = isinstance(error, TimeoutError | _OutOfTime)
    if call is None:
        cause = "its input did not end" if is_late else f"{type(error).__name__}: {error}"
        for agent, _ in _dialects(arguments):
            records.note_problem(agent, f"the event was not understood: {cause}")
    elif is_late:
        records.note_problem(call.agent, "the daemon did not answer in time")
    else:
        records.note_problem(call.agent, repr(error) if isinstance(error, KeyError) else str(error))


def _handle(call: HookCall) -> None:
    event, session = call.event, call.session
    session.note_open()
    if event.owed and not event.in_subagent:
        session.note_owed(event.owed)
    if event.moment not in (Moment.START, Moment.PROMPT):
        _store(call)
    elif not event.in_subagent:
        is_start = event.moment is Moment.START
        owed = event.owed if is_start else event.owed or session.read_owed()
        if event.takes_context and (owed or not is_start):
            delivery.deliver(call, owed)
        elif is_start:
            if not owed:
                delivery.resume(call)
            call.catch_up(call.by(0.9))


def _store(call: HookCall) -> None:
    moment = call.event.moment
    if name := import_session(call.session, call.by(0.9)):
        records.note_arrival(call.agent)
        # Notes that are made now need not be waited for at the next start.
        with contextlib.suppress(TimeoutError):
            op = "notify-sample" if moment is Moment.TURN_END else "extract"
            ask(call.by(0.9), op, session=name)
    if moment is Moment.END:
        call.session.note_end()
