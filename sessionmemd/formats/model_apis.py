"""The message shapes of the model APIs, which agents' records embed and applications store.

They are OpenAI's chat messages and Responses items, Anthropic's messages, and pi's, which are close
to those. The shape tells them apart. No JSON value raises, and an unknown shape gives its strings.
"""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

from sessionmem.protocol.replies import Role
from sessionmemd.formats.fields import (
    Fields,
    as_fields,
    as_list,
    decode_object,
    join_lines,
    strings_in,
    text_field,
    without_base64,
)
from sessionmemd.formats.message import Message
from sessionmemd.formats.tools import ToolCall, ToolResult, read_call, read_result
from sessionmemd.formats.wrappers import is_interruption, is_own_output, split_wrappers

Splitter = Callable[[str], tuple[str, list[str]]]
"""Parts one block of a user's message into the person's words and the harness's."""

_ROLES: Mapping[str, Role] = {
    "user": "user",
    "human": "user",
    "assistant": "assistant",
    "model": "assistant",
    "ai": "assistant",
    "tool": "tool",
    "function": "tool",
    "toolResult": "tool",
    "system": "system",
    "developer": "system",
}
_BESIDE_CONTENT = frozenset(
    {"refusal", "sections", "reasoning_content", "reasoning", "tool_calls", "function_call"}
)
_TURN_KEYS = _BESIDE_CONTENT.union(
    {"content", "tools", "toolsAdded", "toolsRemoved", "stopReason", "toolCallId"}
)
_TEXT_KEYS = frozenset({"text", "refusal", "stdout", "stderr"})
# Items and blocks that are known, and hold nothing to read.
_OPAQUE = re.compile(
    r"image|screenshot|audio|file|document|redacted|encrypted|compaction|reference|configuration"
)
_LABEL_KEY = re.compile(
    r"^(?:role|type|kind|part_kind|id|uuid|status|timestamp|model|provider)$"
    r"|_id$|[a-z]Id$|(?i:signature|encrypted|mime|media_type)"
)
_ENCODED = re.compile(r"[\w+/=-]{200,}", re.ASCII)


def read_api_message(entry_id: str, fields: Fields, split: Splitter = split_wrappers) -> Message:
    if "role" in fields or text_field(fields, "type") in _ROLES:
        return _read_turn(entry_id, fields, split)
    return _read_item(entry_id, fields)


def content_text(content: object) -> str:
    """Return the prose of a `content` field: a string, or a list of blocks."""
    return _Content.read(content).text()


def _read_turn(entry_id: str, fields: Fields, split: Splitter) -> Message:
    role = _ROLES.get(text_field(fields, "role", "type"), "injected")
    content = _Content.read(fields.get("content"))
    if _TURN_KEYS.isdisjoint(fields):
        content.add_unknown(fields)
    if role == "tool" and not content.results:
        call_id = text_field(fields, "toolCallId", "tool_call_id", "name")
        result = read_result(call_id, content.text(), fields.get("isError"))
        content.prose, content.results = [], [result]
    if not _BESIDE_CONTENT.isdisjoint(fields):
        content.add_beside(fields)
    text, injected = content.text(), ""
    if role == "user":
        role, text, injected = _find_speaker(content, split)
    by_harness, stop = role in ("injected", "system"), fields.get("stopReason")
    return Message(
        entry_id,
        role,
        text,
        join_lines(content.thinking),
        tuple(content.calls),
        tuple(content.results),
        content.images,
        injected=injected,
        unknown_shape=content.guessed,
        is_own=by_harness and is_own_output(text),
        is_interrupted=stop == "aborted" or is_interruption(text if by_harness else injected),
        error=(text_field(fields, "errorMessage") or "Unknown error") if stop == "error" else "",
    )


def _find_speaker(content: "_Content", split: Splitter) -> tuple[Role, str, str]:
    """Return the true role of a message in the user's place, its text, and what was added to it."""
    parts = [split(without_base64(block)) for block in content.prose if block]
    words = join_lines(own for own, _ in parts)
    injected = join_lines(wrapper for _, wrappers in parts for wrapper in wrappers)
    if words.strip():
        return "user", words, injected
    if content.results:
        return "tool", "", injected
    if injected and not content.images:
        return "injected", injected, ""
    return "user", words, injected


def _read_item(entry_id: str, item: Fields) -> Message:
    """Read a Responses item that has no role."""
    kind, call_id = text_field(item, "type"), text_field(item, "call_id", "id")
    if kind == "reasoning":
        parts = _Content.read(as_list(item.get("summary")) + as_list(item.get("content")))
        return Message(entry_id, "assistant", thinking=parts.text())
    if kind.endswith("_output"):
        output = _Content.read(item.get("output") or item.get("result"))
        failed = output.failed or item.get("status") == "failed" or None
        result = read_result(call_id, output.text(), failed)
        return Message(entry_id, "tool", results=(result,), images=output.images)
    if not kind.endswith("_call") and kind != "program":
        return _read_other_item(entry_id, item)
    if "name" in item:
        call = _named_call(call_id, item)
    else:
        keys = ("action", "actions", "operation", "arguments", "queries", "code", "revised_prompt")
        arguments = next((item[key] for key in keys if item.get(key)), None)
        call = read_call(call_id, kind.removesuffix("_call"), arguments)
    if "call_id" not in item:
        call = replace(call, is_hosted=True)
    # A hosted tool's item holds its own result.
    answer = text_field(item, "output", "error")
    results = (read_result(call_id, answer, bool(item.get("error"))),) if answer else ()
    return Message(entry_id, "assistant", calls=(call,), results=results)


def _read_other_item(entry_id: str, item: Fields) -> Message:
    kind = text_field(item, "type")
    if kind == "agent_message":
        return Message(entry_id, "injected", content_text(item.get("content")))
    if kind.startswith("mcp_") or _OPAQUE.search(kind):
        return Message(entry_id, "injected")
    return Message(entry_id, "injected", _readable_strings(item), unknown_shape=True)


@dataclass(slots=True)
class _Content:
    """The blocks of one `content` field, sorted by kind."""

    prose: list[str] = field(default_factory=list)
    thinking: list[str] = field(default_factory=list)
    calls: list[ToolCall] = field(default_factory=list)
    results: list[ToolResult] = field(default_factory=list)
    images: int = 0
    failed: bool = False
    guessed: bool = False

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
        if isinstance(block, str):
            self.prose.append(block)
            return
        fields = as_fields(block)
        kind, outcome = text_field(fields, "type"), as_fields(fields.get("outcome"))
        self.images += "image" in kind or "screenshot" in kind
        status = outcome.get("exit_code") or fields.get("return_code")
        self.failed |= bool(status) or outcome.get("type") == "timeout"
        if not _TEXT_KEYS.isdisjoint(fields):
            self.prose += [
                text_field(fields, "text", "refusal", "stdout"),
                text_field(fields, "stderr"),
            ]
        elif not _OPAQUE.search(kind):
            self._guess(block)

    def add_beside(self, message: Fields) -> None:
        """Read what OpenAI's chat messages and pi's system messages keep beside `content`."""
        self.prose += [text_field(message, "refusal"), *strings_in(message.get("sections"))]
        self.thinking.append(text_field(message, "reasoning_content", "reasoning"))
        listed_calls = as_list(message.get("tool_calls") or message.get("function_call"))
        for listed in map(as_fields, listed_calls):
            function = as_fields(listed.get("function") or listed.get("custom") or listed)
            self.calls.append(_named_call(text_field(listed, "id", "name"), function))

    def add_unknown(self, message: Fields) -> None:
        """Read a message that keeps its words somewhere other than `content`.

        Parts that hold no `text` may be a tool's output, which is never taken for a person's words.
        """
        self.guessed = True
        if "parts" not in message:
            self._guess(message)
        for part in as_list(message.get("parts")):
            fields = as_fields(part)
            answer = fields.get("functionResponse") or fields.get("function_response")
            if answer:
                call_id = text_field(as_fields(answer), "id", "name")
                self.results.append(read_result(call_id, _readable_strings(answer), None))
            else:
                self.add_plain(part)

    def _guess(self, value: object) -> None:
        if text := _readable_strings(value):
            self.prose.append(text)
            self.guessed = True

    def text(self) -> str:
        return without_base64(join_lines(self.prose))


def _readable_strings(value: object) -> str:
    strings = strings_in(value, omit=_LABEL_KEY)
    return join_lines(string for string in strings if not _ENCODED.fullmatch(string))


def _named_call(call_id: str, fields: Fields) -> ToolCall:
    arguments = fields.get("arguments", fields.get("input"))
    if isinstance(arguments, str):
        arguments = decode_object(arguments)
    return read_call(call_id, text_field(fields, "name"), arguments)
