"""What a rollout's items, and the events that end a script's work, say."""

import re
from collections.abc import Mapping
from dataclasses import replace

from msgspec import structs

from sessionmemd.agents.codex import goals, scripts
from sessionmemd.agents.codex.directives import without_directives
from sessionmemd.formats.fields import (
    Fields,
    as_fields,
    as_list,
    decode_object,
    join_lines,
    strings_in,
    text_field,
)
from sessionmemd.formats.message import Answer, Message
from sessionmemd.formats.model_apis import content_text, read_api_message
from sessionmemd.formats.tools import (
    Action,
    FileUse,
    ToolCall,
    read_call,
    read_result,
    read_user_command,
)
from sessionmemd.formats.wrappers import split_known_wrappers, split_wrappers

_HARNESS_TEXT = re.compile(
    r"</?image( [^\n]*)?>\Z|Warning: (apply_patch was requested|The maximum number of unified exec"
    r"|Your account was flagged)|Another language model started to solve this problem"
    r"|You were originally given instructions from a user"
    r"|This session is being continued from a previous conversation|\s*<codex_delegation>"
)
_USER_COMMAND = re.compile(
    r"<user_shell_command>\s*+<command>(.*?)</command>\s*+<result>\n?(.*)", re.DOTALL
)
# So Codex marks the tools' results that it has copied from another agent.
_IMPORTED_RESULT = "[external_agent_tool_result"
_CHANGES: Mapping[str, Action] = {"add": "write", "update": "edit", "delete": "delete"}


def read_item(entry_id: str, item: Fields) -> Message:
    if item.get("type") == "custom_tool_call" and item.get("name") == "exec":
        call = scripts.read_script(text_field(item, "call_id"), text_field(item, "input"))
        return Message(entry_id, "assistant", calls=(call,))
    if item.get("type") == "agent_message":
        envelope, _, text = content_text(item.get("content")).partition("\nPayload:\n")
        return Message(entry_id, "injected", text or envelope, injected=envelope if text else "")
    if goals.is_goal_item(item):
        objective, wrapper = goals.objective_in_item(item), content_text(item.get("content"))
        return Message(entry_id, "user" if objective else "injected", objective or wrapper)
    facts = as_fields(item.get("internal_chat_message_metadata_passthrough"))
    kinds = list(strings_in(facts.get("content_item_kinds")))
    is_typed = any(kind.startswith("user.") for kind in kinds)
    split = split_known_wrappers if is_typed else split_wrappers
    message = read_api_message(
        entry_id, item, lambda text: ("", [text]) if _HARNESS_TEXT.match(text) else split(text)
    )
    if message.role == "assistant" and message.text.startswith(_IMPORTED_RESULT):
        failed = message.text.startswith(f"{_IMPORTED_RESULT}: error")
        return Message(entry_id, "tool", results=(read_result("", message.text, failed),))
    if message.role == "assistant":
        return structs.replace(message, text=without_directives(message.text))
    if message.role == "injected" and (ran := _USER_COMMAND.match(message.text)):
        call = read_user_command(entry_id, ran[1].strip())
        result = read_result(entry_id, ran[2].rpartition("</result>")[0], None)
        return Message(entry_id, "injected", calls=(call,), results=(result,))
    if kinds and not is_typed and "unknown" not in kinds:
        return message.as_injected()
    if message.results:
        message = structs.replace(message, results=tuple(map(scripts.unwrap, message.results)))
    if item.get("type") == "function_call_output":
        return _hear_answers(message, text_field(item, "output"))
    return message


def _hear_answers(message: Message, output: str) -> Message:
    """Read the output of `request_user_input`, which names each question only by its id."""
    if not output.startswith('{"answers":'):
        return message
    given = as_fields(as_fields(decode_object(output)).get("answers"))
    answers = tuple(
        Answer(question, text)
        for question, reply in given.items()
        if (text := join_lines(strings_in(as_fields(reply).get("answers"))))
    )
    if not answers:
        return message
    text = join_lines(answer.answer for answer in answers)
    return structs.replace(message, role="user", text=text, answers=answers)


def read_work(entry_id: str, work: Fields) -> Message:
    """Read what a script of the tool `exec` did, as a nested call with its result."""
    call_id = text_field(work, "call_id", "id")
    output = text_field(work, "aggregated_output")
    output = output or join_lines([text_field(work, "stdout"), text_field(work, "stderr")])
    if "changes" in work:
        files = tuple(_file_use(*change) for change in as_fields(work["changes"]).items())
        call = ToolCall(call_id, "apply_patch", [use.text for use in files], files)
    elif "command" in work:
        call = read_call(call_id, "exec_command", {"command": work["command"]})
    else:
        name = f"mcp__{text_field(work, 'server')}__{text_field(work, 'tool')}"
        call = read_call(call_id, name, work.get("arguments"))
        output = content_text(as_list(as_fields(work.get("result")).get("content")))
        output = output or text_field(as_fields(work.get("error")), "message")
    failed = work.get("exit_code") or work.get("success") is False
    result = read_result(call_id, output, failed or work.get("status") in ("failed", "declined"))
    return Message(
        entry_id,
        "tool",
        calls=(replace(call, nested=True),),
        results=(replace(result, nested=True, is_own=call.is_own or result.is_own),),
    )


def _file_use(path: str, change: object) -> FileUse:
    fields = as_fields(change)
    diff = text_field(fields, "unified_diff")
    added = re.sub(r"(?m)^-.*", "", diff) if diff else text_field(fields, "content")
    action = _CHANGES.get(text_field(fields, "type"), "edit")
    return FileUse(action, path, f"{path}\n{diff or added}", "" if action == "delete" else added)
