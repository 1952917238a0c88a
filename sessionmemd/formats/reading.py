"""From an entry, or a message of any dialect, to the one reading of it."""

import functools
from collections.abc import Mapping

from msgspec.structs import replace

from sessionmemd.agents import AGENTS
from sessionmemd.formats import native
from sessionmemd.formats.agent import AgentFormat
from sessionmemd.formats.fields import Fields, as_fields, read_time, text_field
from sessionmemd.formats.message import Message

# The entries that pi turns into messages, with the role that it gives each.
_PI_ROLES = {
    "custom_message": "custom",
    "branch_summary": "branchSummary",
    "compaction": "compactionSummary",
}


@functools.cache
def formats() -> Mapping[str, AgentFormat]:
    """Return each registered agent's format, by its dialect."""
    loaded = (agent.load("format", AgentFormat)() for agent in AGENTS if agent.has("format"))
    return {each.dialect: each for each in loaded}


def format_of(record: Fields) -> AgentFormat | None:
    """Tell a record's format by its shape."""
    for each in formats().values():
        if each.recognizes(record):
            return each
    return None


def history_folders(environment: Mapping[str, str], home: str) -> dict[str, list[str]]:
    """Return the folders in which each known agent would keep its history."""
    folders = {each.agent: each.folders(environment, home) for each in formats().values()}
    return folders | {native.AGENT: native.folders(environment, home)}


def record_in(entry: Fields) -> tuple[AgentFormat | None, Fields]:
    """Return the agent's record that an entry holds, with its format, or None for pi's own."""
    record = as_fields(entry.get("message" if entry.get("type") == "message" else "record"))
    if not record:
        return None, record
    return formats().get(text_field(entry, "dialect")) or format_of(record), record


def read_message(entry_id: str, message: object) -> Message:
    """Read a decoded context message. Prefer `read_entry`, since an entry knows more."""
    fields = as_fields(message)
    return _read_record(entry_id, format_of(fields), fields)


def read_entry(entry: Fields) -> Message | None:
    """Read a decoded entry. One of a type that never says anything gives None."""
    entry_id, kind = text_field(entry, "id"), text_field(entry, "type")
    agent_format, record = record_in(entry)
    if kind == "message":
        message = _read_record(entry_id, agent_format, record)
    elif kind in _PI_ROLES:
        message = native.read(entry_id, {"content": "", **entry, "role": _PI_ROLES[kind]})
    else:
        return None
    if entry.get("fromAgent"):
        message = message.as_injected()
    return replace(message, time=time_of(entry, agent_format, record))


def time_of(entry: Fields, agent_format: AgentFormat | None, record: Fields) -> float | None:
    """An agent's record knows when it was said, and its entry maybe only when it was stored."""
    recorded = agent_format.time(record) if agent_format else None
    return recorded or read_time(entry.get("timestamp")) or read_time(record.get("timestamp"))


def _read_record(entry_id: str, agent_format: AgentFormat | None, record: Fields) -> Message:
    if agent_format is None:
        return native.read(entry_id, record)
    return agent_format.read(entry_id, record) or Message(entry_id, "injected")
