"""What a hook tells the model, and when. It is the same for every agent.

    at a start            the brief, and one line for the person
    after a compaction    the pins and rules, and the conversation's notes
    at a prompt           what is still owed of those, or else what has changed in the list

Nothing counts as given before it is printed, so what a hook had no time for comes with a later one.
"""

from __future__ import annotations

import contextlib
import json
import os
import signal

from sessionmem import places
from sessionmem.protocol.tagging import enclose
from sessionmemd.integration.connection import Refused, ask
from sessionmemd.integration.dialect import Moment
from sessionmemd.integration.hook_call import HookCall, import_session
from sessionmemd.integration.records import Reader, forget_old_readers

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# A first prompt waits so long, once, for a daemon that is still loading or reading.
_PATIENT_SECONDS = 8
# A later one does not wait for reading, but so long for the brief to be put together.
_COMPOSING_SECONDS = 4
# An agent ends a hook that takes ten.
_LONGEST_SECONDS = 9
# After a compaction, the pins and rules may take so much of the room. The notes get the rest.
_STANDING_SHARE = 0.7
_NOTES_LEAD = "Notes on this conversation, made from all of it before it was compacted."
# The cursor of a conversation that knows nothing of the list.
_NOTHING_KNOWN = "{}"

# Beside "brief" and "notes", which a dialect asks for, these can be owed.
_LATE_BRIEF = "late brief"  # The first prompt went without.
_WHOLE_BRIEF = "whole brief"  # A part was given.
_NOTES_ALONE = "notes alone"  # The pins and rules were given.


def deliver(call: HookCall, owed: str | None) -> None:
    reader = Reader(call.name)
    try:
        if owed == "brief" and call.event.moment is Moment.PROMPT:
            _give_first_brief(call, reader)
        elif owed == "brief":
            _give_brief(call, reader, owed, _fetch_brief(call))
        elif owed in (_LATE_BRIEF, _WHOLE_BRIEF):
            _give_brief(call, reader, owed, _fetch_brief(call, _time_to_compose(call)))
        elif owed:
            _give_notes(call, reader, owed)
        elif reader.project and not reader.is_up_to_date():
            _say(call, _fetch_changes(call, reader), reader)
    except Refused as refusal:
        if refusal.code != "excluded":
            raise
        reader.drop()
        call.session.note_given()


def resume(call: HookCall) -> None:
    """Have a session that no hook has told anything hear what changed since its last message."""
    reader = Reader(call.name)
    if not reader.project:
        reader.note(call.event.cwd)


def _give_first_brief(call: HookCall, reader: Reader) -> None:
    """A daemon that is at work is waited for. One that may have hung is not."""
    owed_since = call.session.owed_since()
    call.session.note_owed(_LATE_BRIEF)
    patience = min(_PATIENT_SECONDS, _LONGEST_SECONDS - call.seconds_until(1))
    call.put_off_alarm(max(patience, 0))
    try:
        reply = _fetch_brief(call)
    except TimeoutError:
        if places.default_socket().stat().st_mtime < owed_since:
            raise
        reply = {"complete": False, "brief": ""}
    if not reply["complete"] and patience > 0:
        call.extend(patience)
        reply = _fetch_brief(call)
    _give_brief(call, reader, _LATE_BRIEF, reply)


def _time_to_compose(call: HookCall) -> float:
    """A large project's brief may never fit the usual time. A daemon that answers gets more."""
    try:
        with contextlib.suppress(Refused):
            ask(call.by(0.3), "describe", session=call.name)
    except TimeoutError:
        return 0
    seconds = max(min(_COMPOSING_SECONDS, _LONGEST_SECONDS - call.seconds_until(1)), 0)
    call.put_off_alarm(seconds)
    return seconds


def _give_brief(call: HookCall, reader: Reader, owed: str, reply: dict[str, Any]) -> None:
    # A start is followed by a prompt before the model sees anything. Then a part beats nothing.
    if reply["complete"] or (owed == _LATE_BRIEF and reply["brief"]):
        reader.project = call.event.cwd
        if owed == _WHOLE_BRIEF and call.session.was_given_as_part(reply["brief"]):
            reply = reply | {"brief": ""}  # What was still unread has added nothing.
        _say(call, reply, reader, _notice(len(reply["memories"])))
        if reply["complete"]:
            call.session.note_given()
            forget_old_readers()
        else:
            call.session.note_owed(_WHOLE_BRIEF, reply["brief"])
    elif owed == _WHOLE_BRIEF:
        _say(call, _fetch_changes(call, reader), reader)


def _give_notes(call: HookCall, reader: Reader, owed: str) -> None:
    reader.project = reader.project or call.event.cwd
    name = import_session(call.session, call.by(0.5))
    if name:
        ask(call.by(0.55), "extract", session=name)
    reply: dict[str, Any] = {"brief": "", "cursor": _NOTHING_KNOWN, "marker": None}
    with contextlib.suppress(TimeoutError):
        if owed == _NOTES_ALONE:
            reply["cursor"] = reader.cursor
            reply = _fetch_changes(call, reader, _STANDING_SHARE)
        else:
            reply = _fetch_standing(call, reader)
    room = call.dialect.text_bytes - len(reply["brief"].encode())
    notes = _fetch_notes(call, name, room) if name else ""
    _say(call, reply | {"brief": "\n".join(filter(None, [reply["brief"], notes]))}, reader)
    if notes is None:
        call.session.note_owed(_NOTES_ALONE)
        raise TimeoutError
    call.session.note_given()


def _fetch_brief(call: HookCall, more_seconds: float = 0) -> dict[str, Any]:
    has_caught_up = call.catch_up(call.by(0.4))
    reply = ask(
        call.by(0.95) + more_seconds,
        "brief",
        project=call.event.cwd,
        exclude=None if call.event.outlives_context else call.name,
        reader=call.name,
        max_bytes=call.dialect.text_bytes,
        timeout=max(call.seconds_until(0.75), call.seconds_until(1) - 1),
    )
    return reply | {"complete": has_caught_up and reply["complete"]}


def _fetch_standing(call: HookCall, reader: Reader) -> dict[str, Any]:
    """Its own session counts too: a rule may have been taken back in it."""
    return ask(
        call.by(0.8),
        "brief",
        project=reader.project,
        standing=True,
        reader=call.name,
        max_bytes=int(call.dialect.text_bytes * _STANDING_SHARE),
        timeout=call.seconds_until(0.6),
    )


def _fetch_changes(call: HookCall, reader: Reader, share: float = 1) -> dict[str, Any]:
    # The daemon places the marker as it answers, and the answer may never get here.
    reader.note(reader.project, reader.cursor)
    return ask(
        call.by(0.8),
        "changes",
        project=reader.project,
        since=reader.cursor,
        reader=call.name,
        max_bytes=int(call.dialect.text_bytes * share),
        timeout=call.seconds_until(0.5),
    )


def _fetch_notes(call: HookCall, name: str, max_bytes: int) -> str | None:
    """Return None if there are none yet. Notes that are a little behind are better than none."""
    with contextlib.suppress(TimeoutError):
        ask(call.by(0.85), "wait-for-extraction", session=name, timeout=call.seconds_until(0.7))
        reply = ask(call.by(0.92), "read-notes", session=name, max_bytes=max_bytes)
        if reply["through"] is not None:
            return enclose("notes", f"{_NOTES_LEAD}\n\n{reply['notes']}") if reply["notes"] else ""
    return None


def _say(call: HookCall, reply: dict[str, Any], reader: Reader, notice: str = "") -> None:
    # Half of the JSON would be clutter, and what is printed but not noted would come twice.
    signal.setitimer(signal.ITIMER_REAL, 0)
    if reply["brief"]:
        os.write(1, json.dumps(call.dialect.answer(call.event, reply["brief"], notice)).encode())
    reader.note(reader.project, reply["cursor"], reply["marker"])


def _notice(count: int) -> str:
    if count == 0:
        return "sessionmemd: told the agent of earlier sessions. See it with `sessionmemd brief`."
    given = "1 memory. See it" if count == 1 else f"{count} memories. See them"
    return f"sessionmemd: gave the agent {given} with `sessionmemd memories`."
