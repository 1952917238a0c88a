"""Entries as dialect-free messages, for those who read what was said: notes and search."""

from collections.abc import Mapping
from itertools import islice

import msgspec

from sessionmem.protocol import jsontext
from sessionmemd.transcript.context import message_at, retained_tail
from sessionmemd.transcript.dialects import Message, read_message
from sessionmemd.transcript.envelope import read_value
from sessionmemd.transcript.reader import Reader

# Entries that give no message may stand among those that a tail repeats.
_TAIL_SLACK = 64


def said_at(reader: Reader, position: int, edits: Mapping[int, int]) -> Message | None:
    """Return what one entry says after `edits`. A compaction says nothing new, and gives None."""
    text = message_at(reader, position, edits)
    return None if text is None else interpret(reader.tree.ids[position], text)


def said_only_in_tail(reader: Reader, compaction: int) -> list[bytes]:
    """Return the messages of a `retainedTail` that are no copies of the entries before it."""
    tail = retained_tail(jsontext.split_object(reader.entry(compaction)))
    if not tail:
        return []
    before = (position for run in reader.tree.runs_back(compaction) for position in reversed(run))
    earlier = (message_at(reader, p, {}) for p in islice(before, len(tail) + _TAIL_SLACK))
    known = set(map(_canonical, filter(None, earlier)))
    return [message for message in tail if _canonical(message) not in known]


def _canonical(message: bytes) -> bytes:
    return msgspec.json.encode(read_value(message), order="sorted")


def interpret(entry_id: str, message: bytes) -> Message:
    return read_message(entry_id, read_value(message))
