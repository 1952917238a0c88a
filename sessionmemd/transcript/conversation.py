"""Entries as dialect-free messages, for those who read what was said: notes and search."""

from collections.abc import Mapping

from sessionmemd.transcript.context import message_at
from sessionmemd.transcript.dialects import Message, read_message
from sessionmemd.transcript.envelope import read_value
from sessionmemd.transcript.reader import Reader


def said_at(reader: Reader, position: int, edits: Mapping[int, int]) -> Message | None:
    """Return what one entry says after `edits`. A compaction says nothing new, and gives None."""
    text = message_at(reader, position, edits)
    return None if text is None else interpret(reader.tree.ids[position], text)


def interpret(entry_id: str, message: bytes) -> Message:
    return read_message(entry_id, read_value(message))
