"""From an entry, or a message of any dialect, to the one reading of it."""

import dataclasses
import functools
from collections.abc import Mapping

from msgspec.structs import replace

from sessionmemd.agents import AGENTS
from sessionmemd.formats import native
from sessionmemd.formats.agent import AgentFormat
from sessionmemd.formats.fields import Fields, as_fields, as_list, read_time, text_field
from sessionmemd.formats.message import Message
from sessionmemd.formats.native import NativeFormat
from sessionmemd.formats.wrappers import is_own_output

# The entries that pi turns into messages, with the role that it gives each.
_NATIVE_ROLES = {
    "custom_message": "custom",
    "branch_summary": "branchSummary",
    "compaction": "compactionSummary",
}


@functools.cache
def formats() -> Mapping[str, AgentFormat]:
    """Return each registered agent's format, by the agent's name."""
    return {agent.name: agent.load("format", AgentFormat)() for agent in AGENTS}


@functools.cache
def native_format() -> NativeFormat:
    return next(each for each in formats().values() if isinstance(each, NativeFormat))


@functools.cache
def dialects() -> Mapping[str, AgentFormat]:
    """Return the formats whose records are stored inside entries, by `dialect`."""
    return {each.dialect: each for each in formats().values() if each is not native_format()}


def format_of(record: Fields) -> AgentFormat | None:
    """Tell a stored record's format by its shape. Most are a model API's, and have a `role`."""
    if "role" not in record:
        for each in dialects().values():
            if each.recognizes(record):
                return each
    return None


def record_in(entry: Fields) -> tuple[AgentFormat | None, Fields]:
    """Return the agent's record that an entry holds, with its format, or None for a native one."""
    record = as_fields(entry.get("message" if entry.get("type") == "message" else "record"))
    if not record:
        return None, record
    return dialects().get(text_field(entry, "dialect")) or format_of(record), record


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
    elif kind in _NATIVE_ROLES:
        message = native.read(entry_id, {"content": "", **entry, "role": _NATIVE_ROLES[kind]})
    else:
        return None
    if "outputs" in entry:
        message = _with_whole_outputs(message, as_list(entry["outputs"]))
    if entry.get("fromAgent"):
        message = message.as_injected()
    elif entry.get("byScript"):
        message = replace(message, by_script=True)
    return replace(message, time=time_of(entry, agent_format, record))


def time_of(entry: Fields, agent_format: AgentFormat | None, record: Fields) -> float | None:
    """An agent's record knows when it was said, and its entry maybe only when it was stored."""
    recorded = read_time(entry.get("saidAt")) or (agent_format and agent_format.time(record))
    return recorded or read_time(entry.get("timestamp")) or read_time(record.get("timestamp"))


def _with_whole_outputs(message: Message, outputs: list[object]) -> Message:
    texts = {text_field(each, "call"): text_field(each, "text") for each in map(as_fields, outputs)}
    results = (
        dataclasses.replace(result, text=text, is_own=result.is_own or is_own_output(text))
        if (text := texts.get(result.call_id))
        else result
        for result in message.results
    )
    return replace(message, results=tuple(results))


def _read_record(entry_id: str, agent_format: AgentFormat | None, record: Fields) -> Message:
    if agent_format is None:
        return native.read(entry_id, record)
    return agent_format.read(entry_id, record) or Message(entry_id, "injected")
