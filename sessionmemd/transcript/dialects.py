"""One reading of every agent's messages: pi, OpenAI chat and Responses, Anthropic, Claude SDK.

The dialect is told by shape. No JSON value raises: what is not understood reads as empty.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from sessionmemd.transcript.fields import (
    Fields,
    as_fields,
    as_list,
    decode_object,
    strings_in,
    text_field,
    without_base64,
)
from sessionmemd.transcript.tools import ToolCall, ToolResult, read_call, read_result

Role = Literal["user", "assistant", "tool", "system", "summary", "other"]

_ROLES: Mapping[str, Role] = {
    "user": "user",
    "assistant": "assistant",
    "tool": "tool",
    "function": "tool",
    "toolResult": "tool",
    "system": "system",
    "developer": "system",
    "branchSummary": "summary",
    "compactionSummary": "summary",
}


@dataclass(frozen=True, slots=True)
class Message:
    """A message in no dialect. One that `leads` must stay with the message after it."""

    id: str
    role: Role
    text: str = ""
    thinking: str = ""
    calls: tuple[ToolCall, ...] = ()
    results: tuple[ToolResult, ...] = ()
    images: int = 0
    leads: bool = False

    def full_text(self) -> str:
        """Return the prose, the string arguments of the calls, and the results."""
        calls = [call.text() for call in self.calls]
        results = [result.text for result in self.results]
        return "\n".join(filter(None, [self.text, *calls, *results]))


def read_message(entry_id: str, message: object) -> Message:
    """Read a decoded context message of any dialect."""
    fields = as_fields(message)
    if "role" in fields:
        return _read_turn(entry_id, fields)
    if isinstance(fields.get("message"), dict):
        return _read_claude_line(entry_id, fields)
    return _read_item(entry_id, fields)


def _read_turn(entry_id: str, fields: Fields) -> Message:
    role = _ROLES.get(text_field(fields, "role"), "other")
    if fields.get("role") == "bashExecution":
        return _read_user_command(entry_id, fields)
    if role == "summary":
        return Message(entry_id, role, text_field(fields, "summary"))
    content = _Content.read(fields.get("content"))
    if role == "tool" and not content.results:
        call_id = text_field(fields, "toolCallId", "tool_call_id", "name")
        result = read_result(call_id, content.text(), fields.get("isError"))
        return Message(entry_id, role, results=(result,), images=content.images)
    content.prose += [text_field(fields, "refusal"), *strings_in(fields.get("sections"))]
    content.thinking.append(text_field(fields, "reasoning_content", "reasoning"))
    for listed in map(as_fields, as_list(fields.get("tool_calls") or fields.get("function_call"))):
        function = as_fields(listed.get("function") or listed.get("custom") or listed)
        content.calls.append(_named_call(text_field(listed, "id", "name"), function))
    if role == "user" and content.results and not content.text():
        role = "tool"
    thinking = "\n".join(filter(None, content.thinking))
    calls, results = tuple(content.calls), tuple(content.results)
    return Message(entry_id, role, content.text(), thinking, calls, results, content.images)


def _read_user_command(entry_id: str, fields: Fields) -> Message:
    if fields.get("excludeFromContext"):
        return Message(entry_id, "other")
    call = read_call(entry_id, "bash", {"command": text_field(fields, "command")})
    failed = bool(fields.get("exitCode") or fields.get("cancelled"))
    result = read_result(entry_id, text_field(fields, "output"), failed)
    return Message(entry_id, "other", calls=(call,), results=(result,))


def _read_claude_line(entry_id: str, line: Fields) -> Message:
    message = _read_turn(entry_id, {"role": line.get("type"), **as_fields(line["message"])})
    if line.get("isCompactSummary"):
        return replace(message, role="summary")
    # The harness, or a parent agent, wrote these in the user's place.
    if message.role == "user" and (line.get("isMeta") or line.get("isSidechain")):
        return replace(message, role="other")
    return message


def _read_item(entry_id: str, item: Fields) -> Message:
    """Read a Responses item that has no role, or a line of a harness's own bookkeeping."""
    kind, call_id = text_field(item, "type"), text_field(item, "call_id", "id")
    if kind == "reasoning":
        parts = _Content.read(as_list(item.get("summary")) + as_list(item.get("content")))
        return Message(entry_id, "assistant", thinking=parts.text(), leads=True)
    if kind.endswith("_output"):
        output = _Content.read(item.get("output") or item.get("result"))
        failed = output.failed or item.get("status") == "failed" or None
        result = read_result(call_id, output.text(), failed)
        return Message(entry_id, "tool", results=(result,), images=output.images)
    if not kind.endswith("_call") and kind != "program":
        return Message(entry_id, "other", text_field(item, "content", "summary"))
    if "name" in item:
        call = _named_call(call_id, item)
    else:
        keys = ("action", "actions", "operation", "arguments", "queries", "code", "revised_prompt")
        arguments = next((item[key] for key in keys if item.get(key)), None)
        call = read_call(call_id, kind.removesuffix("_call"), arguments)
    # A hosted tool's item holds its own result.
    answer = text_field(item, "output", "error")
    results = (read_result(call_id, answer, bool(item.get("error"))),) if answer else ()
    return Message(entry_id, "assistant", calls=(call,), results=results)


@dataclass(slots=True)
class _Content:
    """The blocks of one `content` field, sorted by kind."""

    prose: list[str] = field(default_factory=list)
    thinking: list[str] = field(default_factory=list)
    calls: list[ToolCall] = field(default_factory=list)
    results: list[ToolResult] = field(default_factory=list)
    images: int = 0
    failed: bool = False

    @classmethod
    def read(cls, value: object) -> "_Content":
        content = cls()
        for block in as_list(value):
            fields = as_fields(block)
            kind = text_field(fields, "type")
            if kind == "toolCall" or kind.endswith("tool_use"):
                content.calls.append(_named_call(text_field(fields, "id"), fields))
            elif kind.endswith("tool_result"):
                content.add_result(fields)
            elif kind == "thinking":
                content.thinking.append(text_field(fields, "thinking"))
            else:
                content.add_plain(block)
        return content

    def add_result(self, block: Fields) -> None:
        inner = _Content()
        for part in as_list(block.get("content")):
            inner.add_plain(part)
        self.images += inner.images
        failed = inner.failed or bool(block.get("is_error"))
        self.results.append(read_result(text_field(block, "tool_use_id"), inner.text(), failed))

    def add_plain(self, block: object) -> None:
        fields = {"text": block} if isinstance(block, str) else as_fields(block)
        kind, outcome = text_field(fields, "type"), as_fields(fields.get("outcome"))
        self.images += "image" in kind or "screenshot" in kind
        self.prose += [
            text_field(fields, "text", "refusal", "stdout"),
            text_field(fields, "stderr"),
        ]
        status = outcome.get("exit_code") or fields.get("return_code")
        self.failed |= bool(status) or outcome.get("type") == "timeout"

    def text(self) -> str:
        return without_base64("\n".join(filter(None, self.prose)))


def _named_call(call_id: str, fields: Fields) -> ToolCall:
    arguments = fields.get("arguments", fields.get("input"))
    if isinstance(arguments, str):
        arguments = decode_object(arguments)
    return read_call(call_id, text_field(fields, "name"), arguments)
