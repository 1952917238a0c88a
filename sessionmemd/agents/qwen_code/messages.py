"""What one of Qwen Code's records says. Its `message` has the `parts` of Google's API."""

import re

from msgspec.structs import replace

from sessionmemd.formats.fields import (
    Fields,
    as_fields,
    as_list,
    join_lines,
    strings_in,
    text_field,
)
from sessionmemd.formats.message import Answer, Message
from sessionmemd.formats.tools import ToolCall, ToolResult, read_call, read_result
from sessionmemd.formats.wrappers import is_own_output, split_known_wrappers

# The subtypes of a `user` record that a person may have written.
_TYPED = ("", "mid_turn_user_message", "realtime_message")
_MID_TURN = "\n[User message received during tool execution]: "
_HOOK_CONTEXT = "<qwen:user-prompt-submit-context>"
_ATTACHMENTS = re.compile(r"\s*--- Content from (?:referenced files|MCP resource)")
_ESCAPED_OWN_TAG = re.compile(r"&lt;(/?sessionmemd-[^&]{0,200})&gt;")
_ACKNOWLEDGEMENT = "Got it. Thanks for the additional context!"
_AFTER_SUMMARY = "\n\nResume the prior task using the summary above."
_EXIT_CODE = re.compile(r"^Exit Code: -?[1-9]", re.MULTILINE)
# The exit code is among the last lines of a command's report.
_REPORT_END_CHARS = 200


def payload_of(record: Fields) -> Fields:
    return as_fields(record.get("systemPayload"))


def parts_of(message: object) -> list[Fields]:
    return [as_fields(part) for part in as_list(as_fields(message).get("parts"))]


def read_user(entry_id: str, record: Fields) -> Message:
    """The person's parts come first. Files that they named, and hooks' context, follow."""
    parts = parts_of(record.get("message"))
    words: list[str] = []
    added: list[str] = []
    subtype, provenance = text_field(record, "subtype"), text_field(record, "provenance")
    is_typed = subtype in _TYPED and provenance in ("", "real_user")
    is_theirs = is_typed
    for text in _texts(parts):
        is_theirs = is_theirs and not _ATTACHMENTS.match(text)
        if text.startswith(_HOOK_CONTEXT):
            # First, since our own text is told by how it starts.
            added.insert(0, _ESCAPED_OWN_TAG.sub(r"<\1>", text))
        elif is_theirs:
            own, wrappers = split_known_wrappers(text.removeprefix(_MID_TURN))
            words.append(own)
            added += wrappers
        else:
            added.append(text)
    said, injected, images = join_lines(words).strip(), join_lines(added), _count_images(parts)
    if said or (images and is_typed):
        return Message(entry_id, "user", said, images=images, injected=injected)
    return Message(entry_id, "injected", injected, images=images, is_own=is_own_output(injected))


def read_command(entry_id: str, record: Fields) -> Message:
    """A slash command that is sent to the model. Only what follows its name is a request."""
    typed = text_field(payload_of(record), "rawCommand").strip()
    if len(typed.split(maxsplit=1)) > 1:
        return Message(entry_id, "user", typed)
    return Message(entry_id, "injected", typed, slash_command=typed)


def read_assistant(entry_id: str, record: Fields) -> Message:
    parts = parts_of(record.get("message"))
    text = "".join(_texts([part for part in parts if not part.get("thought")]))
    thinking = "".join(_texts([part for part in parts if part.get("thought")]))
    calls = (as_fields(part["functionCall"]) for part in parts if "functionCall" in part)
    return Message(entry_id, "assistant", text, thinking, tuple(map(_read_call, calls)))


def read_tool_result(entry_id: str, record: Fields) -> Message:
    parts, outcome = parts_of(record.get("message")), as_fields(record.get("toolCallResult"))
    results = tuple(results_of(record))
    images = _count_images(parts + [part for each in _responses(record) for part in parts_of(each)])
    injected = join_lines(_texts(parts))
    message = Message(entry_id, "tool", results=results, images=images, injected=injected)
    shown = as_fields(outcome.get("resultDisplay"))
    if shown.get("type") == "plan_summary" and shown.get("message") == "User approved.":
        return replace(message, approved_plan=text_field(shown, "plan"))
    if shown.get("type") == "ask_user_question_answers":
        given = map(as_fields, as_list(shown.get("answers")))
        answers = tuple(Answer(text_field(a, "question"), text_field(a, "answer")) for a in given)
        if words := join_lines(each.answer for each in answers):
            return replace(message, role="user", text=words, answers=answers)
    return message


def results_of(record: Fields) -> list[ToolResult]:
    results = []
    for each in _responses(record):
        response = as_fields(each.get("response"))
        text = join_lines(strings_in(response))
        is_shell = each.get("name") == "run_shell_command"
        failed = "error" in response or (is_shell and _EXIT_CODE.search(text[-_REPORT_END_CHARS:]))
        results.append(read_result(text_field(each, "id", "name"), text, bool(failed)))
    return results


def summary_of(record: Fields) -> str:
    """In the context that a compression leaves, the summary is what the model acknowledges."""
    said = ""
    for message in as_list(payload_of(record).get("compressedHistory")):
        texts = _texts(parts_of(message))
        if texts[:1] == [_ACKNOWLEDGEMENT]:
            return said.partition(_AFTER_SUMMARY)[0]
        said = join_lines(texts)
    return ""


def _read_call(call: Fields) -> ToolCall:
    call_id, name, arguments = text_field(call, "id", "name"), call.get("name"), call.get("args")
    if name == "tool_call":  # The model reaches the less usual tools through this one.
        call = as_fields(arguments)
        arguments = call.get("arguments")
    return read_call(call_id, text_field(call, "name"), arguments)


def _responses(record: Fields) -> list[Fields]:
    parts = parts_of(record.get("message"))
    return [as_fields(part["functionResponse"]) for part in parts if "functionResponse" in part]


def _texts(parts: list[Fields]) -> list[str]:
    return [text for part in parts if (text := text_field(part, "text"))]


def _count_images(parts: list[Fields]) -> int:
    media = (as_fields(part.get("inlineData") or part.get("fileData")) for part in parts)
    return sum(text_field(each, "mimeType").startswith("image/") for each in media)
