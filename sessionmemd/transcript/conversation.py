"""Entries as dialect-free messages, for those who read what was said: notes and search.

Each reader must say what to `hide`. What it derives from masked messages can hold no secret.
"""

import contextlib
import functools
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import islice

import msgspec

from sessionmem.protocol import jsontext
from sessionmemd.formats import Message, read_entry, read_message
from sessionmemd.formats.fields import as_fields
from sessionmemd.formats.tools import OWN_CALL_HINTS
from sessionmemd.masking import EXACT, Filter
from sessionmemd.transcript.context import (
    SPEAKING_KINDS,
    message_at,
    our_details,
    retained_tail,
    summary_messages,
)
from sessionmemd.transcript.envelope import Kind, read_value
from sessionmemd.transcript.reader import Reader
from sessionmemd.transcript.secrets import filtered, secrets_of
from sessionmemd.transcript.tree import NO_ENTRY, NeedsRepair

# Entries that give no message may stand among those that a tail repeats.
_TAIL_SLACK = 64
# How far before its result a call of our own tools is looked for, and the most bytes it takes.
_CALL_REACH = 16
_CALL_BYTES = 64 * 1024
_SAYING_KINDS = SPEAKING_KINDS | {Kind.COMPACTION}
_REMEMBERED_ENTRIES, _REMEMBERED_BYTES = 256, 32 * 1024


def messages_at(
    reader: Reader, positions: Iterable[int], edits: Mapping[int, int], hide: Filter
) -> Iterator[tuple[int, Message]]:
    """Yield what the entries say after `edits`, leaving out those that say nothing.

    A compaction gives its summary.
    """
    return messages_among(readings_at(reader, positions, edits), hide)


def messages_among(
    readings: Iterable[tuple[int, Message]], hide: Filter
) -> Iterator[tuple[int, Message]]:
    for position, message in readings:
        if message.role == "summary" or not message.is_silent:
            yield position, filtered(message, hide)


def readings_at(
    reader: Reader, positions: Iterable[int], edits: Mapping[int, int]
) -> Iterator[tuple[int, Message]]:
    """Yield every message, unfiltered. A result is marked as our own if its call was."""
    own_calls: set[str] | None = None
    for position in positions:
        if own_calls is None:
            own_calls = _own_calls_before(reader, position)
        text = entry_at(reader, position, edits)
        message = _interpret_recent(text) if text else None
        if message is None:
            continue
        if message.id != reader.tree.ids[position]:
            message = msgspec.structs.replace(message, id=reader.tree.ids[position])
        own_calls.update(call.id for call in message.calls if call.is_own)
        if own_calls and any(result.call_id in own_calls for result in message.results):
            marked = (
                replace(r, is_own=r.is_own or r.call_id in own_calls) for r in message.results
            )
            message = msgspec.structs.replace(message, results=tuple(marked))
        # Some applications give every call the same id.
        own_calls.difference_update(result.call_id for result in message.results)
        yield position, message


def entry_at(reader: Reader, position: int, edits: Mapping[int, int]) -> bytes | None:
    """Return the entry after `edits`, for `interpret_entry`, or None if it can say nothing."""
    kind = reader.tree.kinds[position]
    if kind not in _SAYING_KINDS:
        return None
    if position not in edits:
        return reader.entry(position)
    if kind == Kind.COMPACTION:
        return reader.entry(position) if summary_messages(reader, position, edits) else None
    edited = message_at(reader, position, edits)
    if edited is None:
        return None
    members = jsontext.split_object(reader.entry(position))
    return jsontext.join_object(members | {"type": b'"message"', "message": edited})


def interpret_entry(entry: bytes) -> Message | None:
    return read_entry(as_fields(read_value(entry)))


def _interpret_recent(entry: bytes) -> Message | None:
    """A worker reads a new entry for the index, for its secrets and for the notes, in short order.

    Workers end when anything is erased, and what they remember goes with them.
    """
    return (_remembered if len(entry) <= _REMEMBERED_BYTES else interpret_entry)(entry)


_remembered = functools.lru_cache(_REMEMBERED_ENTRIES)(interpret_entry)


def said_at(
    reader: Reader, position: int, edits: Mapping[int, int], hide: Filter
) -> Message | None:
    """Return what one entry says after `edits`. A compaction says nothing new, and gives None."""
    text = entry_at(reader, position, edits)
    if text is None or reader.tree.kinds[position] == Kind.COMPACTION:
        return None
    message = interpret_entry(text)
    return message and filtered(message, hide)


def secrets_at(reader: Reader, position: int) -> set[str]:
    """Return the secrets that one entry gives away."""
    tree, text = reader.tree, entry_at(reader, position, {})
    if text and tree.kinds[position] == Kind.COMPACTION and _is_our_compaction(text):
        return set()
    said = [_interpret_recent(text)] if text else []
    if tree.kinds[position] == Kind.COMPACTION:
        with contextlib.suppress(NeedsRepair):
            said += [interpret("", each, EXACT) for each in said_only_in_tail(reader, position)]
    elif tree.kinds[position] == Kind.CONTEXT_EDIT and position in tree.links:
        target = tree.links[position]
        said.append(said_at(reader, target, {target: position}, EXACT))
    return {secret for message in said if message for secret in secrets_of(message)}


def _is_our_compaction(entry: bytes) -> bool:
    """Its summary was drawn from masked text, and so gives nothing away."""
    members = jsontext.split_object(entry)
    return bool(our_details(members)) and "retainedTail" not in members


def said_only_in_tail(reader: Reader, compaction: int) -> list[bytes]:
    """Return the messages of a `retainedTail` that are no copies of the entries before it."""
    tail = retained_tail(jsontext.split_object(reader.entry(compaction)))
    if not tail:
        return []
    before = (position for run in reader.tree.runs_back(compaction) for position in reversed(run))
    earlier = (message_at(reader, p, {}) for p in islice(before, len(tail) + _TAIL_SLACK))
    known = set(map(_canonical, filter(None, earlier)))
    return [message for message in tail if _canonical(message) not in known]


def _own_calls_before(reader: Reader, position: int) -> set[str]:
    tree, calls = reader.tree, set[str]()
    for _ in range(_CALL_REACH):
        if (position := tree.parents[position]) == NO_ENTRY:
            break
        text = entry_at(reader, position, {}) if tree.lengths[position] <= _CALL_BYTES else None
        if text and any(hint in text for hint in OWN_CALL_HINTS):
            message = interpret_entry(text)
            calls.update(call.id for call in (message.calls if message else ()) if call.is_own)
    return calls


def _canonical(message: bytes) -> bytes:
    return msgspec.json.encode(read_value(message), order="sorted")


def interpret(entry_id: str, message: bytes, hide: Filter) -> Message:
    return filtered(read_message(entry_id, read_value(message)), hide)
