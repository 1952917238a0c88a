"""What a tool call does, and whether it failed, whatever its agent names that tool.

A tool is told by its name and the shape of its arguments. No JSON value raises.
"""

import functools
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Literal

from sessionmemd.formats.fields import Fields, as_fields, decode_object, strings_in, text_field
from sessionmemd.formats.wrappers import is_own_output

Action = Literal["read", "edit", "write", "delete"]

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
# A longer result is data, not the report of a command, and decoding it would hold up other clients.
_REPORT_CHARS = 2_000_000
_OWN_TOOL_NAMES = ("recall", "search_history", "read_history", "project_brief", "list_memories")
# Our own tools, under any prefix that an agent gives them.
_OWN_TOOL = re.compile(rf"(?:^|__|[.:/]|sessionmemd?[_-])(?:{'|'.join(_OWN_TOOL_NAMES)})$")
_OWN_COMMAND = re.compile(
    r"(?:\S*/)?sessionmemd (?:search|blame|brief|memories|notes|show)\b(?:>&|[^;&\n])*+\s*"
)
# The JSON of each call of our own holds one of these.
OWN_CALL_HINTS = (*(name.encode() for name in _OWN_TOOL_NAMES), b"sessionmemd ")
_PATH_KEY = re.compile(r"(file|absolute|notebook)?_?paths?|(target_)?file(_?name)?", re.IGNORECASE)
_NAMESPACE = re.compile(r"^.*(?:__|[.:/])")
_OLD_KEY = re.compile("^old")
_PATCH_HEADER = re.compile(r"^\*\*\* (Add|Update|Delete) File: (.+)$", re.MULTILINE)
_PATCH_ACTIONS: Mapping[str, Action] = {"Add": "write", "Update": "edit", "Delete": "delete"}
# How a failure shows in the dialects that have no flag for it.
_FAILURE = re.compile(
    r"\A(?:Error\b|An error occurred|Script failed|apply_patch verification failed)"
    r"|^(?:Exit code:?|Process exited with code) -?[1-9]",
    re.MULTILINE,
)
_DECLINED = re.compile(
    r"The user doesn't want to|Permission for this tool use was denied|rejected by user"
    r"|User did not allow tool call"
)
_RUNNING = re.compile(r"running (?:with (?:session |(cell ))|in background with )ID:? (\w+)")
# A result may repeat its command before it says that this is still running.
_HEAD_CHARS = 3000
_NAME_CHARS = 200


@dataclass(frozen=True, slots=True)
class FileUse:
    """What a call does to one file. `text` has all its code, and `added` only what is new."""

    action: Action
    path: str
    text: str = ""
    added: str = ""


@dataclass(frozen=True, slots=True)
class TodoStep:
    """One line of a to-do list that an agent keeps through a tool."""

    text: str
    status: str
    id: str = ""


@dataclass(frozen=True, slots=True)
class ToolCall:
    """A call as it was made, and what it does, whatever its agent names that tool.

    `plan` is a whole to-do list, and `task` a change to one line of it. A `nested` call was made by
    another tool, and not by the model. One that `is_own` asks sessionmemd for earlier history.
    """

    id: str
    name: str
    arguments: object
    files: tuple[FileUse, ...] = ()
    command: str = ""
    plan: tuple[TodoStep, ...] | None = None
    task: TodoStep | None = None
    nested: bool = False
    is_own: bool = False
    # A person ran it, as with `!ls`.
    by_user: bool = False
    # The model's provider ran it, so no result need follow.
    is_hosted: bool = False
    # Where its command runs, if it says.
    folder: str = ""
    # It asks for more output of the command whose result gave this as `running`.
    polls: str = ""

    def text(self, omit: re.Pattern[str] | None = None) -> str:
        """Return the string arguments, except under keys that `omit` matches."""
        return _text_of(self.arguments, omit)


@dataclass(frozen=True, slots=True)
class ToolResult:
    call_id: str
    text: str
    is_error: bool = False
    nested: bool = False
    is_own: bool = False
    # The id of its command, if that has not ended yet.
    running: str = ""


def is_own_tool(name: str) -> bool:
    return _OWN_TOOL.search(name[-_NAME_CHARS:]) is not None


def was_declined(result: ToolResult) -> bool:
    """Tell whether the call was not allowed to run."""
    return result.is_error and _DECLINED.search(result.text, 0, _NAME_CHARS) is not None


def decode_report(text: str) -> Fields:
    """Return the fields of a command's report in JSON. Any other text has none."""
    return as_fields(decode_object(text)) if len(text) <= _REPORT_CHARS else {}


def read_result(call_id: str, text: str, failed: object) -> ToolResult:
    """Make a result; `failed` is None where the dialect does not say."""
    is_own = is_own_output(text)
    running = "".join(job.groups("")) if (job := _RUNNING.search(text, 0, _HEAD_CHARS)) else ""
    if failed is not None:
        return ToolResult(call_id, text, bool(failed), is_own=is_own, running=running)
    report = decode_report(text)
    status = as_fields(report.get("metadata")) or report
    failed = status.get("exit_code") or status.get("returncode") or report.get("error")
    printed = "\n".join(strings_in([report.get(key) for key in ("output", "stdout", "stderr")]))
    is_error = bool(failed or _FAILURE.search(text[:200]))
    return ToolResult(call_id, printed or text, is_error, is_own=is_own, running=running)


def read_call(call_id: str, name: str, arguments: object) -> ToolCall:
    call = functools.partial(ToolCall, call_id, name, arguments)
    tool, fields = _plain_name(name[-_NAME_CHARS:]), as_fields(arguments)
    is_shell = _SHELL_TOOL.search(tool)
    if ("patch" in tool or is_shell) and "*** Begin Patch" in (text := _text_of(arguments)):
        return call(files=tuple(_patched_files(text)))
    if not is_shell and (action := _file_action(tool, fields)):
        named = [fields[key] for key in fields if _PATH_KEY.fullmatch(key)]
        paths = filter(str.strip, strings_in(named))
        text, added = _text_of(arguments), _text_of(arguments, omit=_OLD_KEY)
        return call(files=tuple(FileUse(action, path, text, added) for path in paths))
    if is_shell:
        command = arguments if isinstance(arguments, str) else _command(fields)
        folder = text_field(fields, "workdir", "cwd")
        return call(command=command, folder=folder, is_own=bool(_OWN_COMMAND.fullmatch(command)))
    if tool == "writestdin":
        return call(polls=f"{fields.get('session_id')!s:.40}")
    if tool == "wait" and (cell := text_field(fields, "cell_id")):
        return call(polls=f"cell {cell}")
    steps = fields.get("todos", fields.get("plan"))
    if isinstance(steps, list) and ("todo" in tool or "plan" in tool):
        return call(plan=tuple(_step(as_fields(step)) for step in steps))
    if tool in ("taskcreate", "taskupdate"):
        task_id = text_field(fields, "taskId", "id")
        return call(
            task=TodoStep(text_field(fields, "subject"), text_field(fields, "status"), task_id)
        )
    return call(is_own=is_own_tool(name))


def read_user_command(call_id: str, command: str) -> ToolCall:
    return replace(read_call(call_id, "bash", {"command": command}), by_user=True)


def _text_of(arguments: object, omit: re.Pattern[str] | None = None) -> str:
    return "\n".join(strings_in(arguments, omit))


def _plain_name(name: str) -> str:
    return _NAMESPACE.sub("", name).replace("_", "").replace("-", "").lower()


def _file_action(tool: str, arguments: Fields) -> Action | None:
    if tool == "applypatch" or _EDITOR_TOOL.fullmatch(tool):
        tool = text_field(arguments, "command", "type").replace("_", "")
    return next((action for action, names in _FILE_TOOLS.items() if names.fullmatch(tool)), None)


def _patched_files(patch: str) -> Iterator[FileUse]:
    pieces = _PATCH_HEADER.split(patch)
    for verb, path, text in zip(pieces[1::3], pieces[2::3], pieces[3::3], strict=True):
        added = re.sub(r"(?m)^-.*", "", text)
        yield FileUse(_PATCH_ACTIONS[verb], path.strip(), f"{path}\n{text}", added)


def _command(arguments: Fields) -> str:
    if "commands" in arguments:
        return "\n".join(strings_in(arguments["commands"]))
    words = list(strings_in(arguments.get("command", arguments.get("cmd"))))
    if len(words) == 3 and words[1] in ("-c", "-lc") and words[0].endswith("sh"):
        return words[2]
    return " ".join(words)


def _step(fields: Fields) -> TodoStep:
    return TodoStep(
        text_field(fields, "content", "step", "text", "title"), text_field(fields, "status")
    )
