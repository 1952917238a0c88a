"""How OpenCode's records read. `records.py` shows their shapes."""

import re
from collections.abc import Iterator
from dataclasses import replace

from sessionmemd.formats.agent import (
    AgentFormat,
    Author,
    Converter,
    Identity,
    Keep,
    Kept,
    NoConversation,
    Title,
    Usage,
)
from sessionmemd.formats.fields import (
    Fields,
    as_fields,
    as_list,
    count_field,
    join_lines,
    number_field,
    read_time,
    strings_in,
    text_field,
)
from sessionmemd.formats.message import Answer, Message
from sessionmemd.formats.model_apis import read_api_message
from sessionmemd.formats.tools import is_own_tool, read_call, read_result
from sessionmemd.formats.wrappers import is_own_output, split_known_wrappers

_UNTITLED = re.compile(r"(New|Child) session - \d{4}-\d\d-\d\dT[\d:.]+Z")
# /init stores its own prompt as if the person had typed it.
_INIT_PROMPT = "Create or update `AGENTS.md` for this repository.\n\n"


class OpenCodeConverter(Converter):
    is_subagent: bool = False

    def convert(self, record: Fields) -> Kept | None:
        if record.get("opencode") == "session":
            self.is_subagent = bool(record.get("parents"))
            return Kept(Keep.ASIDE)
        return Kept(
            Keep.COMPACTION if _is_summary(record) else Keep.MESSAGE,
            key=text_field(record, "id"),
            from_agent=self.is_subagent and record.get("role") == "user",
            by_script=bool(record.get("run")),
        )


class OpenCode(AgentFormat):
    agent = dialect = "opencode"
    converter = OpenCodeConverter

    def recognizes(self, record: Fields) -> bool:
        session = as_fields(record.get("info")) or record
        is_session = "projectID" in session and text_field(session, "id").startswith("ses_")
        return is_session or "opencode" in record

    def identify(self, records: Iterator[Fields], file_name: str) -> Identity:
        header = next(records, {})
        if header.get("opencode") != "session" or not text_field(header, "id"):
            raise NoConversation("it names no session")
        parents = tuple(strings_in(header.get("parents")))
        return Identity(text_field(header, "id"), text_field(header, "directory"), parents)

    def read(self, entry_id: str, record: Fields) -> Message | None:
        match record.get("opencode"), record.get("role"):
            case "result", _:
                return _read_result(entry_id, record)
            case "message", "user":
                return _read_prompt(entry_id, record)
            case "message", _:
                return _read_answer(entry_id, record)
        return None

    def time(self, record: Fields) -> float | None:
        return read_time(as_fields(record.get("time")).get("created"))

    def title(self, record: Fields) -> Title | None:
        text = text_field(record, "title")
        return Title(text, Author.AGENT) if text and not _UNTITLED.fullmatch(text) else None

    def usage(self, record: Fields) -> Usage | None:
        """A fork gives its copies new ids, and keeps their times."""
        tokens = as_fields(record.get("tokens"))
        cache, times = as_fields(tokens.get("cache")), as_fields(record.get("time"))
        sent = count_field(tokens, "input")
        usage = Usage(
            f"opencode@{self.time(record)}-{read_time(times.get('completed'))}+{sent}",
            text_field(record, "modelID"),
            sent,
            _count_output(tokens),
            count_field(cache, "read"),
            count_field(cache, "write"),
            number_field(record, "cost"),
        )
        return usage if usage.total else None


def _count_output(tokens: Fields) -> int:
    """Some versions count reasoning as part of `output` too. Then `total` has no room for both."""
    output, cache = count_field(tokens, "output"), as_fields(tokens.get("cache"))
    sent = count_field(tokens, "input") + count_field(cache, "read") + count_field(cache, "write")
    if count_field(tokens, "total") == sent + output:
        return output
    return output + count_field(tokens, "reasoning")


def _is_summary(record: Fields) -> bool:
    return bool(record.get("summary") and record.get("finish") and not record.get("error"))


def _parts(record: Fields, kind: str) -> list[Fields]:
    parts = map(as_fields, as_list(record.get("parts")))
    return [part for part in parts if part.get("type") == kind and not part.get("ignored")]


def _read_prompt(entry_id: str, record: Fields) -> Message:
    typed: list[str] = []
    added = [text_field(part, "prompt") for part in _parts(record, "subtask")]
    for part in _parts(record, "text"):
        text = text_field(part, "text")
        (added if part.get("synthetic") or text.startswith(_INIT_PROMPT) else typed).append(text)
    images = sum(text_field(part, "mime").startswith("image/") for part in _parts(record, "file"))
    said = read_api_message(entry_id, {"role": "user", "content": typed}, split_known_wrappers)
    if said.role == "user" and (said.text or images):
        injected = join_lines([said.injected, *added])
        return Message(entry_id, "user", said.text, images=images, injected=injected)
    text = join_lines([said.text, *added])
    return Message(entry_id, "injected", text, is_own=is_own_output(text))


def _read_answer(entry_id: str, record: Fields) -> Message:
    text = join_lines(text_field(part, "text") for part in _parts(record, "text"))
    if _is_summary(record):
        return Message(entry_id, "summary", text)
    thinking = join_lines(text_field(part, "text") for part in _parts(record, "reasoning"))
    calls = tuple(
        read_call(text_field(part, "callID"), text_field(part, "tool"), part.get("input"))
        for part in _parts(record, "tool")
    )
    return Message(entry_id, "assistant", text, thinking, calls)


def _read_result(entry_id: str, record: Fields) -> Message:
    metadata = as_fields(record.get("metadata"))
    failed = record.get("status") != "completed" or bool(metadata.get("exit"))
    result = read_result(text_field(record, "callID"), text_field(record, "output"), failed)
    if is_own_tool(text_field(record, "tool")):
        result = replace(result, is_own=True)
    pairs = zip(as_list(metadata.get("questions")), as_list(metadata.get("answers")), strict=False)
    answers = tuple(
        Answer(text_field(as_fields(asked), "question"), answer)
        for asked, chosen in pairs
        if (answer := ", ".join(strings_in(chosen)))
    )
    text = join_lines(each.answer for each in answers)
    return Message(entry_id, "user" if text else "tool", text, results=(result,), answers=answers)
