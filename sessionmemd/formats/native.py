"""Our own entries, which have pi's format: what they add to the shapes of the model APIs."""

import re
from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import replace

from msgspec import structs

from sessionmemd.formats.agent import AgentFormat, Identity, Usage
from sessionmemd.formats.fields import (
    Fields,
    as_fields,
    as_list,
    count_field,
    number_field,
    text_field,
)
from sessionmemd.formats.message import Message
from sessionmemd.formats.model_apis import read_api_message
from sessionmemd.formats.tools import (
    ToolResult,
    is_own_tool,
    read_call,
    read_result,
    read_user_command,
)

_SKILL = re.compile(r'<skill name="([^"]+)"')


class NativeFormat(AgentFormat):
    """Of the one agent whose files are transcripts already, and so need no converter or dialect.

    A session has its header's id as its name, and those ids are unique only within a folder.
    """

    @abstractmethod
    def wrote(self, message: Fields) -> bool:
        """Tell the agent's own message from one that another client has appended."""

    @abstractmethod
    def qualified_name(self, header: Fields) -> str:
        """Return the name for a session whose id is taken."""

    def identify(self, records: Iterator[Fields], file_name: str) -> Identity:
        header = next(records, {})
        return Identity(text_field(header, "id"), text_field(header, "cwd"))

    def read(self, entry_id: str, record: Fields) -> Message:
        return read(entry_id, record)

    def usage(self, record: Fields) -> Usage | None:
        return usage(record)


def read(entry_id: str, fields: Fields) -> Message:
    """Read a message of pi's, or of any model API."""
    match fields.get("role"):
        case "bashExecution":
            return _read_user_command(entry_id, fields)
        case "branchSummary":
            return Message(entry_id, "summary", text_field(fields, "summary"), left_branch=True)
        case "compactionSummary":
            is_own = "sessionmemd" in as_fields(fields.get("details"))
            return Message(entry_id, "summary", text_field(fields, "summary"), is_own=is_own)
        case "toolResult":
            return _read_tool_result(entry_id, fields)
        case "custom" if text_field(fields, "customType").startswith("sessionmem"):
            return structs.replace(read_api_message(entry_id, fields), is_own=True)
        case "user" if fields.get("byScript") is True:
            return structs.replace(read_api_message(entry_id, fields), by_script=True)
    message = read_api_message(entry_id, fields)
    if message.role == "injected" and (skill := _SKILL.match(message.text)):
        return structs.replace(message, slash_command=f"/skill:{skill[1]}")
    return message


def usage(entry: Fields) -> Usage | None:
    """A fork copies its entries with their ids and times, which together are the key."""
    holder = as_fields(entry.get("message")) if entry.get("type") == "message" else entry
    spent = as_fields(holder.get("usage"))
    if "input" not in spent and "output" not in spent:
        return None
    return Usage(
        f"{text_field(entry, 'id')}@{text_field(entry, 'timestamp')}",
        text_field(holder, "model"),
        count_field(spent, "input"),
        count_field(spent, "output"),
        count_field(spent, "cacheRead"),
        count_field(spent, "cacheWrite"),
        number_field(as_fields(spent.get("cost")), "total"),
    )


def _read_user_command(entry_id: str, fields: Fields) -> Message:
    if fields.get("excludeFromContext"):
        return Message(entry_id, "injected")
    call = read_user_command(entry_id, text_field(fields, "command"))
    failed = bool(fields.get("exitCode") or fields.get("cancelled"))
    result = read_result(entry_id, text_field(fields, "output"), failed)
    return Message(entry_id, "injected", calls=(call,), results=(result,))


def _read_tool_result(entry_id: str, fields: Fields) -> Message:
    """In code mode a script calls the tools. pi records those calls and errors, but no output."""
    message = read_api_message(entry_id, fields)
    nested = as_list(as_fields(fields.get("nestedCalls")).get("calls"))
    is_own = is_own_tool(text_field(fields, "toolName"))
    if not nested and not is_own:
        return message
    calls, results = [], []
    for made in map(as_fields, nested):
        call = read_call(text_field(made, "id"), text_field(made, "name"), made.get("arguments"))
        calls.append(replace(call, nested=True))
        if made.get("status") != "unfinished":
            failed = made.get("status") == "error"
            results.append(ToolResult(call.id, text_field(made, "error"), failed, nested=True))
    is_own = is_own or any(call.is_own for call in calls)
    outer = [replace(result, is_own=is_own or result.is_own) for result in message.results]
    return structs.replace(message, calls=tuple(calls), results=(*outer, *results))
