"""Gemini CLI's records, as `replay.py` makes them of its files."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

from msgspec.structs import replace

from sessionmemd.agents.gemini_cli.replay import key_of, parts_of, texts_of
from sessionmemd.formats.agent import (
    AgentFormat,
    Author,
    Converter,
    Identity,
    Keep,
    Kept,
    NoConversation,
    Output,
    StoredRecords,
    Title,
    Usage,
)
from sessionmemd.formats.fields import (
    Fields,
    as_fields,
    as_list,
    count_field,
    decode_object,
    join_lines,
    read_time,
    strings_in,
    text_field,
)
from sessionmemd.formats.message import Answer, Message
from sessionmemd.formats.tools import ToolCall, ToolResult, read_call, read_result
from sessionmemd.formats.wrappers import is_own_output, split_wrappers

_KINDS = {
    "header": Keep.ASIDE,
    "title": Keep.ASIDE,
    "summary": Keep.COMPACTION,
    "message": Keep.MESSAGE,
    "call": Keep.MESSAGE,
    "result": Keep.MESSAGE,
    "rewind": Keep.MESSAGE,  # It says nothing, but a branch goes on from it.
}
_HARNESS_TEXT = re.compile(
    r"\s*(?:I ran the following shell command:\n```|Please continue\.\Z|\[System: "
    r"|Here is (?:a summary of changes in )?the user's editor context"
    r"|System: (?:Potential loop detected|Please continue)|This is the Gemini CLI\. We are setting)"
)
_ATTACHMENTS = "--- Content from referenced files ---"
_HOOK_CONTEXT = "<hook_context>"
_OWN_OPENING, _OWN_CLOSING = "&lt;sessionmemd-", "&lt;/sessionmemd-"
_FENCE = ("<untrusted_context>\n", "\n</untrusted_context>")
_EXIT_CODE = re.compile(r"^Exit Code: -?[1-9]", re.MULTILINE)
# The exit code is among the last lines of a command's report.
_REPORT_END_CHARS = 300
_SAVED = re.compile(r"Output too large\. Showing first [^\n]{1,80} For full output see: ([^\n]+)")
_PLAN_FEEDBACK = "Plan rejected. User feedback: "


class GeminiConverter(Converter):
    is_subagent: bool = False

    def convert(self, record: Fields) -> Kept | None:
        kind = text_field(record, "gemini")
        if kind == "header":
            self.is_subagent = record.get("kind") == "subagent"
        how, follows = _KINDS.get(kind, Keep.UNKNOWN), text_field(record, "after")
        from_agent = self.is_subagent and record.get("type") == "user"
        scripted = record.get("scripted") is True and not from_agent
        return Kept(how, key_of(record), follows=follows, from_agent=from_agent, by_script=scripted)


class GeminiCli(AgentFormat):
    agent = dialect = "gemini-cli"
    converter = GeminiConverter

    def recognizes(self, record: Fields) -> bool:
        is_header = "sessionId" in record and "projectHash" in record
        return is_header or text_field(record, "gemini") in _KINDS

    def identify(self, records: Iterator[Fields], file_name: str) -> Identity:
        session_id = text_field(next(records, {}), "sessionId")
        if not session_id or not any(map(self.is_message, records)):
            raise NoConversation("it holds no message")
        return Identity(session_id, "")

    def read(self, entry_id: str, record: Fields) -> Message | None:
        match record.get("gemini"):
            case "message" if record.get("type") == "user":
                return _read_user(entry_id, record)
            case "message":
                return _read_model(entry_id, record)
            case "summary":
                return Message(entry_id, "summary", join_lines(texts_of(record.get("content"))))
            case "call":
                return Message(entry_id, "assistant", calls=(_read_call(record),))
            case "result":
                return _read_outcome(entry_id, record)
        return None

    def is_message(self, record: Fields) -> bool:
        return record.get("gemini") in ("message", "summary", "call", "result")

    def outputs(self, record: Fields) -> list[Output]:
        found = (_SAVED.match(_response_text(part)) for part in parts_of(record.get("result")))
        return [Output(text_field(record, "id", "name"), saved[1]) for saved in found if saved]

    def time(self, record: Fields) -> float | None:
        return read_time(record.get("timestamp") or record.get("startTime"))

    def title(self, record: Fields) -> Title | None:
        is_title = record.get("gemini") == "title"
        return Title(text_field(record, "summary"), Author.AGENT) if is_title else None

    def usage(self, record: Fields) -> Usage | None:
        if not (tokens := as_fields(record.get("tokens"))):
            return None
        cached = count_field(tokens, "cached")
        return Usage(
            f"{text_field(record, 'id')}@{text_field(record, 'timestamp')}",
            text_field(record, "model"),
            max(count_field(tokens, "input") - cached, 0) + count_field(tokens, "tool"),
            count_field(tokens, "output") + count_field(tokens, "thoughts"),
            cached,
        )

    def restore(self, session_id: str, stored: StoredRecords) -> Iterator[Fields]:
        """The reverse of `replay`. A compression is written as Gemini CLI writes it."""
        # It deletes, as it starts, the sessions that were last updated long ago.
        now = datetime.now(UTC).isoformat()
        header: dict[str, object] = {"sessionId": session_id, "lastUpdated": now}
        lines: list[Fields] = []
        context: list[object] = []
        calls: list[dict[str, Any]] = []
        for record in stored(session_id):
            line = {name: value for name, value in record.items() if name != "gemini"}
            match record.get("gemini"):
                case "header":
                    header = line | header
                case "title":
                    lines.append({"$set": line})
                case "message":
                    calls = []
                    is_reply = line.get("type") == "gemini"
                    lines.append(line | {"toolCalls": calls} if is_reply else line)
                    context.append(line.get("id"))
                case "call":
                    calls.append(line)
                case "result" if calls:
                    calls[-1] |= line
                case "summary":
                    written = [line, *map(as_fields, as_list(line.pop("kept", None)))]
                    responses = list(_responses_to(written[-1], calls))
                    lines += [*written, {"$patch": {"removeIds": context}}, *responses]
                    context = [each.get("id") for each in (*written, *responses)]
        yield header
        yield from lines


def _responses_to(message: Fields, calls: list[dict[str, Any]]) -> Iterator[Fields]:
    """A compression in mid-turn ends with calls, and the model's API needs their results next."""
    if any("functionCall" in part for part in parts_of(message.get("content"))):
        parts = [part for call in calls for part in parts_of(call.get("result"))]
        place = {"id": f"{message.get('id')}-results", "timestamp": message.get("timestamp")}
        yield {**place, "type": "user", "content": parts}


def _read_user(entry_id: str, record: Fields) -> Message:
    """`displayContent` is what was typed, where files or a command's template were put in."""
    parts = parts_of(record.get("content"))
    sent, ours = zip(("", ""), *map(_take_own, texts_of(parts)), strict=True)
    prompt, marker, attached = join_lines(sent).partition(_ATTACHMENTS)
    words, wrappers = ("", [prompt]) if _HARNESS_TEXT.match(prompt) else split_wrappers(prompt)
    typed = split_wrappers(join_lines(texts_of(record.get("displayContent"))))[0]
    if words and typed.startswith("/"):
        wrappers.append(words)
    words = (typed or words).strip() if words else ""
    injected = join_lines([*ours, *wrappers, marker + attached])
    results = tuple(_results_in(parts))
    images = sum("inlineData" in part for part in parts)
    if words or (images and not results):
        return Message(entry_id, "user", words, results=results, images=images, injected=injected)
    if results:
        return Message(entry_id, "tool", results=results, injected=injected)
    return Message(entry_id, "injected", injected, is_own=is_own_output(injected))


def _take_own(text: str) -> tuple[str, str]:
    """Return the text without what our hook added to it, and that as the hook gave it."""
    wrapper = text.find(_HOOK_CONTEXT)
    start, closing = text.find(_OWN_OPENING, max(wrapper, 0)), text.rfind(_OWN_CLOSING)
    end = text.find("&gt;", max(closing, 0)) + len("&gt;")
    if not 0 <= wrapper < start < closing < end:
        return text, ""
    rest = (text[:start] + text[end:]).replace(f"{_HOOK_CONTEXT}</hook_context>", "")
    return rest.rstrip(), text[start:end].replace("&lt;", "<").replace("&gt;", ">")


def _read_model(entry_id: str, record: Fields) -> Message:
    parts = parts_of(record.get("content"))
    thoughts = (
        ": ".join(filter(None, [text_field(each, "subject"), text_field(each, "description")]))
        for each in map(as_fields, as_list(record.get("thoughts")))
    )
    # A conversation that was loaded from a checkpoint has its calls only here.
    calls = (as_fields(part["functionCall"]) for part in parts if "functionCall" in part)
    text, thinking = "".join(texts_of(parts)), join_lines(thoughts)
    return Message(entry_id, "assistant", text, thinking, tuple(map(_read_call, calls)))


def _read_call(call: Fields) -> ToolCall:
    arguments = call.get("args")
    if call.get("name") == "write_todos":
        todos = map(as_fields, as_list(as_fields(arguments).get("todos")))
        steps = [{"text": each.get("description"), "status": each.get("status")} for each in todos]
        arguments = {"todos": steps}
    return read_call(text_field(call, "id", "name"), text_field(call, "name"), arguments)


def _read_outcome(entry_id: str, record: Fields) -> Message:
    parts = parts_of(record.get("result"))
    text, ours = _take_own(join_lines([*map(_response_text, parts), *texts_of(parts)]))
    result = _result(text_field(record, "id", "name"), text, record.get("status") != "success")
    images = sum("inlineData" in part for part in parts)
    message = Message(entry_id, "tool", results=(result,), images=images, injected=ours)
    if record.get("name") == "exit_plan_mode" and result.text.startswith(_PLAN_FEEDBACK):
        feedback = result.text.removeprefix(_PLAN_FEEDBACK).partition("\n\nThe plan is stored")[0]
        return replace(message, role="user", text=feedback)
    if record.get("name") == "ask_user" and (answers := tuple(_answers(record, result.text))):
        words = join_lines(each.answer for each in answers)
        return replace(message, role="user", text=words, answers=answers)
    return message


def _answers(record: Fields, report: str) -> Iterator[Answer]:
    given = as_fields(as_fields(decode_object(report)).get("answers"))
    for number, question in enumerate(as_list(as_fields(record.get("args")).get("questions"))):
        if answer := text_field(given, str(number)):
            yield Answer(text_field(as_fields(question), "question"), answer)


def _results_in(parts: list[Fields]) -> Iterator[ToolResult]:
    for part in parts:
        if answer := as_fields(part.get("functionResponse")):
            text = _take_own(_response_text(part))[0]
            has_error = "error" in as_fields(answer.get("response"))
            yield _result(text_field(answer, "id", "name"), text, has_error)


def _response_text(part: Fields) -> str:
    return join_lines(strings_in(as_fields(part.get("functionResponse")).get("response")))


def _result(call_id: str, text: str, failed: bool) -> ToolResult:
    """A command that ran counts as a success, whatever its exit code."""
    text = text.removeprefix(_FENCE[0]).removesuffix(_FENCE[1])
    return read_result(call_id, text, failed or bool(_EXIT_CODE.search(text[-_REPORT_END_CHARS:])))
