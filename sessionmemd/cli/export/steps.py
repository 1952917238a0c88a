"""A tool call as a reader wants it: a command as code, an edit as a diff, the rest as arguments."""

import difflib
import posixpath
import re
from collections.abc import Iterator
from itertools import islice

import msgspec

from sessionmem.protocol import jsontext
from sessionmemd.cli.export.document import Panel, Step
from sessionmemd.cli.export.excerpt import clean
from sessionmemd.cli.views.entry import one_line
from sessionmemd.extract.shell import read_stages
from sessionmemd.formats.fields import Fields, as_fields, as_list, text_field, without_base64
from sessionmemd.formats.tools import FileUse, ToolCall

_OLD_TEXT = ("old_string", "oldText", "old_str", "oldString", "old_text")
_NEW_TEXT = ("new_string", "newText", "new_str", "newString", "new_text", "new_source")
_WHOLE_TEXT = ("content", "file_text", "contents")
_TELLING_ARGUMENTS = ("description", "pattern", "query", "url", "subject", "skill", "prompt")
_PATCH_END = re.compile(r"^\*\*\* End (?:Patch|of File)$.*", re.MULTILINE | re.DOTALL)
_SCRIPT_COMMAND = re.compile(r'tools\.exec_command\(\{\s*"?cmd"?: ?"((?:[^"\\]|\\.){1,300})')
# difflib takes quadratic time.
_COMPARED_LINES = 2000
_COMMAND_CHARS = 10_000
_HEADER_LINES = 3
_INLINE_CHARS = 100
_CHECKS = (("completed", "x"), ("in_progress", "~"))


def describe_call(call: ToolCall, cwd: str) -> Step:
    """Paths are given from `cwd`, the session's folder."""
    paths = [_from_folder(use.path, cwd) for use in call.files]
    changes = [
        Panel("diff", diff, caption=path, language=path)
        for use, path in zip(call.files, paths, strict=True)
        if (diff := _diff_for(call, use))
    ]
    if changes:
        panels, gist = changes, ""
    elif call.command:
        panels = [Panel("code", clean(call.command), language="bash")]
        gist = panels[0].text.removeprefix(f"cd {cwd} && ")
    elif call.plan:
        lines = (f"[{dict(_CHECKS).get(step.status, ' ')}] {step.text}" for step in call.plan)
        panels = [Panel("code", clean("\n".join(lines)))]
        gist = f"{sum(step.status == 'completed' for step in call.plan)} of {len(call.plan)} done"
    else:
        panels = _argument_panels(call)
        telling = clean(text_field(as_fields(call.arguments), *_TELLING_ARGUMENTS))
        gist = telling or _script_gist(panels[0].text if panels else "")
    step = Step(one_line(clean(call.name)) or "Tool", one_line(gist), panels, is_call=True)
    if len(paths) == 1:
        step.gist, step.gist_is_path = paths[0], True
    elif paths:
        step.gist = one_line(", ".join(map(posixpath.basename, paths)))
    for is_read, path in dict.fromkeys(_files_named(call, cwd)):
        (step.read if is_read else step.changed).append(path)
    return step


def _files_named(call: ToolCall, cwd: str) -> Iterator[tuple[bool, str]]:
    """Yield each file, after whether it is only read. A command such as `sed -i` names some too."""
    for use in call.files:
        yield use.action == "read", _from_folder(use.path, cwd)
    for stage in read_stages(call.command[:_COMMAND_CHARS], call.folder):
        for action, path in stage.file_uses():
            yield action == "read", _from_folder(path, cwd)


def _from_folder(path: str, cwd: str) -> str:
    path = posixpath.normpath(" ".join(clean(path).split("\n")))
    return path.removeprefix(f"{cwd}/") if cwd else path


def _script_gist(text: str) -> str:
    """Codex wraps its commands in JavaScript, whose start is always the same."""
    return "; ".join(_SCRIPT_COMMAND.findall(text)).replace('\\"', '"') or text


def _diff_for(call: ToolCall, use: FileUse) -> str:
    """Claude Code and pi give the text before and after an edit. Codex gives a patch."""
    arguments = as_fields(call.arguments)
    if use.action == "read":
        return ""
    is_patch = "patch" in call.name.lower() or "*** Begin Patch" in call.text()
    if replacements := list(_replacements(arguments)):
        hunks = (_compare(old, new) for old, new in replacements)
        return "\n@@\n".join(filter(None, hunks))
    if not is_patch:
        return ""
    body = _PATCH_END.sub("", use.text.partition("\n")[2]).strip("\n")
    lines = clean(body).split("\n") if body else []
    # Of a file that a script added or deleted, Codex records the bare content.
    if call.nested and use.action != "edit" and not body.startswith("@@"):
        lines = [("-" if use.action == "delete" else "+") + line for line in lines]
    return "\n".join(lines).removeprefix("@@\n")


def _replacements(arguments: Fields) -> Iterator[tuple[str, str]]:
    for edit in map(as_fields, [arguments, *as_list(arguments.get("edits"))]):
        old, new = text_field(edit, *_OLD_TEXT), text_field(edit, *_NEW_TEXT, *_WHOLE_TEXT)
        if old or new:
            yield old, new


def _compare(old: str, new: str) -> str:
    """The texts are parts of a file, so line numbers would mislead."""
    before, after = (
        clean(text).removesuffix("\n").split("\n") if text else [] for text in (old, new)
    )
    if max(len(before), len(after)) > _COMPARED_LINES:
        return "\n".join([*(f"-{line}" for line in before), *(f"+{line}" for line in after)])
    lines = islice(difflib.unified_diff(before, after, lineterm=""), _HEADER_LINES, None)
    return "\n".join("@@" if line.startswith("@@") else line for line in lines)


def _argument_panels(call: ToolCall) -> list[Panel]:
    """Short arguments share a panel, and each long one has its own."""
    if not isinstance(call.arguments, dict):
        text = clean(_spelt(call.arguments)) if call.arguments else ""
        language = "javascript" if call.name == "exec" else ""
        return [Panel("code", text, language=language)] if text else []
    short, panels = [], []
    for name, value in call.arguments.items():
        text = _spelt(value)
        if len(text) <= _INLINE_CHARS and "\n" not in text:
            short.append(clean(f"{name}: {text}"))
        else:
            language = "" if isinstance(value, str) else "json"
            panels.append(Panel("code", clean(text), clean(name), language))
    return [Panel("code", "\n".join(short)), *panels] if short else panels


def _spelt(value: object) -> str:
    if isinstance(value, str):
        return without_base64(value)
    try:
        compact = jsontext.encode(value)
        text = compact if len(compact) <= _INLINE_CHARS else msgspec.json.format(compact)
    except (ValueError, RecursionError):
        return "(nested too deeply to show)"
    return without_base64(text.decode())
