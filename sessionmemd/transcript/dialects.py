"""One reading of every agent's messages: pi, OpenAI chat and Responses, Anthropic, Claude SDK.

The dialect is told by shape. No JSON value raises: what is not understood reads as empty.
"""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

Role = Literal["user", "assistant", "tool", "system", "summary", "other"]
Action = Literal["read", "edit", "write", "delete"]
Fields = Mapping[str, object]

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
# Tool names are compared in lower case, without a namespace, underscores or hyphens.
_FILE_TOOLS: Mapping[Action, re.Pattern[str]] = {
    "read": re.compile(r"(read|view|open|cat)(text|many|multiple)?(files?)?|(file|fs)read"),
    "write": re.compile(r"(write|create|save)((to|new|text)?file)?|(file|fs)write"),
    "delete": re.compile(r"(delete|remove)(file)?"),
    "edit": re.compile(
        r"(multi|notebook|file)?edit(file)?|(str|search|searchand)?replace((string)?infile)?"
        r"|(update|modify|patch|appendto)file|applydiff|insert(content|editintofile)?"
    ),
}
_EDITOR_TOOL = re.compile(r"(strreplace(based)?|text|file)edit(or|tool)(codeexecution)?")
_SHELL_TOOL = re.compile(r"bash|shell|terminal|command|cmd|^(exec|execute|run|sh)$")
_PATH_KEY = re.compile(r"(file|absolute|notebook)?_?paths?|(target_)?file(_?name)?", re.IGNORECASE)
_OLD_KEY = re.compile("^old")
_PATCH_HEADER = re.compile(r"^\*\*\* (Add|Update|Delete) File: (.+)$", re.MULTILINE)
_PATCH_ACTIONS: Mapping[str, Action] = {"Add": "write", "Update": "edit", "Delete": "delete"}
_DATA_URL = re.compile(r";base64,[A-Za-z0-9+/=]{64,}")
# How a failure shows in the dialects that have no flag for it.
_FAILURE = re.compile(
    r"\A(?:Error\b|An error occurred)|^(?:Exit code:?|Process exited with code) -?[1-9]",
    re.MULTILINE,
)


@dataclass(frozen=True, slots=True)
class FileUse:
    """What a call does to one file. `text` has all its code, and `added` only what is new."""

    action: Action
    path: str
    text: str = ""
    added: str = ""


@dataclass(frozen=True, slots=True)
class Step:
    """One line of a to-do list that an agent keeps through a tool."""

    text: str
    status: str


@dataclass(frozen=True, slots=True)
class ToolCall:
    """A call as it was made, and what it does, whatever its agent names that tool."""

    id: str
    name: str
    arguments: object
    files: tuple[FileUse, ...] = ()
    command: str = ""
    plan: tuple[Step, ...] | None = None

    def text(self, omit: re.Pattern[str] | None = None) -> str:
        """Return the string arguments, except under keys that `omit` matches."""
        return "\n".join(_strings(self.arguments, omit))


@dataclass(frozen=True, slots=True)
class ToolResult:
    call_id: str
    text: str
    is_error: bool = False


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
    fields = _fields(message)
    if "role" in fields:
        return _read_turn(entry_id, fields)
    if isinstance(fields.get("message"), dict):
        return _read_claude_line(entry_id, fields)
    return _read_item(entry_id, fields)


def _read_turn(entry_id: str, fields: Fields) -> Message:
    role = _ROLES.get(_string(fields, "role"), "other")
    if fields.get("role") == "bashExecution":
        return _read_user_command(entry_id, fields)
    if role == "summary":
        return Message(entry_id, role, _string(fields, "summary"))
    content = _Content.read(fields.get("content"))
    if role == "tool" and not content.results:
        call_id = _string(fields, "toolCallId", "tool_call_id", "name")
        result = _result(call_id, content.text(), fields.get("isError"))
        return Message(entry_id, role, results=(result,), images=content.images)
    content.prose += [_string(fields, "refusal"), *_strings(fields.get("sections"))]
    content.thinking.append(_string(fields, "reasoning_content", "reasoning"))
    for listed in map(_fields, _listed(fields.get("tool_calls") or fields.get("function_call"))):
        function = _fields(listed.get("function") or listed.get("custom") or listed)
        content.calls.append(_named_call(_string(listed, "id", "name"), function))
    if role == "user" and content.results and not content.text():
        role = "tool"
    thinking = "\n".join(filter(None, content.thinking))
    calls, results = tuple(content.calls), tuple(content.results)
    return Message(entry_id, role, content.text(), thinking, calls, results, content.images)


def _read_user_command(entry_id: str, fields: Fields) -> Message:
    if fields.get("excludeFromContext"):
        return Message(entry_id, "other")
    call = _call(entry_id, "bash", {"command": _string(fields, "command")})
    failed = bool(fields.get("exitCode") or fields.get("cancelled"))
    result = _result(entry_id, _string(fields, "output"), failed)
    return Message(entry_id, "other", calls=(call,), results=(result,))


def _read_claude_line(entry_id: str, line: Fields) -> Message:
    message = _read_turn(entry_id, {"role": line.get("type"), **_fields(line["message"])})
    if line.get("isCompactSummary"):
        return replace(message, role="summary")
    # The harness, or a parent agent, wrote these in the user's place.
    if message.role == "user" and (line.get("isMeta") or line.get("isSidechain")):
        return replace(message, role="other")
    return message


def _read_item(entry_id: str, item: Fields) -> Message:
    """Read a Responses item that has no role, or a line of a harness's own bookkeeping."""
    kind, call_id = _string(item, "type"), _string(item, "call_id", "id")
    if kind == "reasoning":
        parts = _Content.read(_listed(item.get("summary")) + _listed(item.get("content")))
        return Message(entry_id, "assistant", thinking=parts.text(), leads=True)
    if kind.endswith("_output"):
        output = _Content.read(item.get("output") or item.get("result"))
        failed = output.failed or item.get("status") == "failed" or None
        result = _result(call_id, output.text(), failed)
        return Message(entry_id, "tool", results=(result,), images=output.images)
    if not kind.endswith("_call") and kind != "program":
        return Message(entry_id, "other", _string(item, "content", "summary"))
    if "name" in item:
        call = _named_call(call_id, item)
    else:
        keys = ("action", "actions", "operation", "arguments", "queries", "code", "revised_prompt")
        arguments = next((item[key] for key in keys if item.get(key)), None)
        call = _call(call_id, kind.removesuffix("_call"), arguments)
    # A hosted tool's item holds its own result.
    answer = _string(item, "output", "error")
    results = (_result(call_id, answer, bool(item.get("error"))),) if answer else ()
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
        for block in _listed(value):
            fields = _fields(block)
            kind = _string(fields, "type")
            if kind == "toolCall" or kind.endswith("tool_use"):
                content.calls.append(_named_call(_string(fields, "id"), fields))
            elif kind.endswith("tool_result"):
                content.add_result(fields)
            elif kind == "thinking":
                content.thinking.append(_string(fields, "thinking"))
            else:
                content.add_plain(block)
        return content

    def add_result(self, block: Fields) -> None:
        inner = _Content()
        for part in _listed(block.get("content")):
            inner.add_plain(part)
        self.images += inner.images
        failed = inner.failed or bool(block.get("is_error"))
        self.results.append(_result(_string(block, "tool_use_id"), inner.text(), failed))

    def add_plain(self, block: object) -> None:
        fields = {"text": block} if isinstance(block, str) else _fields(block)
        kind, outcome = _string(fields, "type"), _fields(fields.get("outcome"))
        self.images += "image" in kind or "screenshot" in kind
        self.prose += [_string(fields, "text", "refusal", "stdout"), _string(fields, "stderr")]
        status = outcome.get("exit_code") or fields.get("return_code")
        self.failed |= bool(status) or outcome.get("type") == "timeout"

    def text(self) -> str:
        return _DATA_URL.sub(";base64,", "\n".join(filter(None, self.prose)))


def _result(call_id: str, text: str, failed: object) -> ToolResult:
    """Make a result; `failed` is None where the dialect does not say."""
    if failed is not None:
        return ToolResult(call_id, text, bool(failed))
    report = _fields(_decoded(text))
    status = _fields(report.get("metadata")) or report
    failed = status.get("exit_code") or status.get("returncode") or report.get("error")
    printed = "\n".join(_strings([report.get(key) for key in ("output", "stdout", "stderr")]))
    return ToolResult(call_id, printed or text, bool(failed or _FAILURE.search(text[:200])))


def _named_call(call_id: str, fields: Fields) -> ToolCall:
    arguments = fields.get("arguments", fields.get("input"))
    if isinstance(arguments, str):
        arguments = _decoded(arguments)
    return _call(call_id, _string(fields, "name"), arguments)


def _call(call_id: str, name: str, arguments: object) -> ToolCall:
    tool = re.sub("[_-]", "", re.split(r"__|[.:/]", name[-200:])[-1]).lower()
    fields = _fields(arguments)
    call = ToolCall(call_id, name, arguments)
    text = call.text()
    if ("patch" in tool or _SHELL_TOOL.search(tool)) and "*** Begin Patch" in text:
        return replace(call, files=tuple(_patched_files(text)))
    if action := _file_action(tool, fields):
        paths = filter(
            str.strip, _strings([fields[key] for key in fields if _PATH_KEY.fullmatch(key)])
        )
        added = call.text(omit=_OLD_KEY)
        return replace(call, files=tuple(FileUse(action, path, text, added) for path in paths))
    if _SHELL_TOOL.search(tool):
        return replace(call, command=arguments if isinstance(arguments, str) else _command(fields))
    steps = fields.get("todos", fields.get("plan"))
    if isinstance(steps, list) and ("todo" in tool or "plan" in tool):
        return replace(call, plan=tuple(_step(_fields(step)) for step in steps))
    return call


def _file_action(tool: str, arguments: Fields) -> Action | None:
    if tool == "applypatch" or _EDITOR_TOOL.fullmatch(tool):
        tool = _string(arguments, "command", "type").replace("_", "")
    return next((action for action, names in _FILE_TOOLS.items() if names.fullmatch(tool)), None)


def _patched_files(patch: str) -> Iterator[FileUse]:
    pieces = _PATCH_HEADER.split(patch)
    for verb, path, text in zip(pieces[1::3], pieces[2::3], pieces[3::3], strict=True):
        added = re.sub(r"(?m)^-.*", "", text)
        yield FileUse(_PATCH_ACTIONS[verb], path.strip(), f"{path}\n{text}", added)


def _command(arguments: Fields) -> str:
    if "commands" in arguments:
        return "\n".join(_strings(arguments["commands"]))
    words = list(_strings(arguments.get("command", arguments.get("cmd"))))
    if len(words) == 3 and words[1] in ("-c", "-lc") and words[0].endswith("sh"):
        return words[2]
    return " ".join(words)


def _step(fields: Fields) -> Step:
    return Step(_string(fields, "content", "step", "text", "title"), _string(fields, "status"))


def _decoded(text: str) -> object:
    """Return the object that `text` spells in JSON, or else `text`."""
    if not text.lstrip().startswith("{"):
        return text
    try:
        value = json.loads(text)
        if "\\ud" in text or "\\uD" in text:
            # Escapes inside a string can bring lone surrogates back.
            spelled = json.dumps(value, ensure_ascii=False)
            value = json.loads(re.sub("[\ud800-\udfff]", "\ufffd", spelled))
    except (ValueError, RecursionError):
        return text
    return value


def _strings(value: object, omit: re.Pattern[str] | None = None) -> Iterator[str]:
    """Yield the strings in `value` in order, however deep they lie."""
    stack = [value]
    while stack:
        top = stack.pop()
        if isinstance(top, str):
            yield _DATA_URL.sub(";base64,", top)
        elif isinstance(top, dict):
            stack.extend(top[key] for key in reversed(top) if not (omit and omit.search(key)))
        elif isinstance(top, list):
            stack.extend(reversed(top))


def _fields(value: object) -> Fields:
    return value if isinstance(value, dict) else {}


def _listed(value: object) -> list[object]:
    if isinstance(value, list):
        return value
    return [value] if value else []


def _string(fields: Fields, *keys: str) -> str:
    """Return the first of the named fields that holds some text."""
    for key in keys:
        value = fields.get(key)
        if isinstance(value, str) and value:
            return value
    return ""
