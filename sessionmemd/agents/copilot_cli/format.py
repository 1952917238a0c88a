"""Copilot CLI's events: `{"type":…, "data":{…}, "id":…, "timestamp":…}`, one on each line.

A subagent's events stand among the session's own, so they are stored there, as no person's words.
A rewind cuts the file short, and leaves no other sure trace.
"""

import re
from collections.abc import Iterator, Sequence

from sessionmemd.formats.agent import (
    AgentFormat,
    Author,
    Converter,
    GitState,
    Identity,
    Keep,
    Kept,
    NoConversation,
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
    strings_in,
    text_field,
)
from sessionmemd.formats.message import Answer, Message
from sessionmemd.formats.tools import ToolCall, read_call, read_result
from sessionmemd.formats.wrappers import is_own_output, split_known_wrappers

_MESSAGES = (
    "user.message",
    "assistant.message",
    "tool.user_requested",
    "tool.execution_complete",
    "system.notification",
    "session.task_complete",
    "human_response.recorded",
)
_ASIDES = (
    "session.start",
    "session.usage_record",
    "session.title_changed",
    "session.context_cleared",
    "subagent.started",
    "subagent.completed",
    "subagent.failed",
)
# One of these is the first that we keep after a rewind.
_OPENERS = ("user.message", "tool.user_requested", "session.compaction_complete", "session.info")
_BOOKKEEPING = re.compile(
    r"abort|(?:session|assistant|system|model|hook|permission|skill|subagent|mcp|tool\w*|external_tool)\..*"
)
_SYSTEM_PROMPT = "You are the GitHub Copilot CLI"
_HOOK_GUIDANCE = "Additional guidance from postToolUse hooks:"
_OLD_EXIT_CODE = re.compile(r"<[^<>]{0,80} with exit code -?[1-9]\d*>\s*\Z")
_REPORT_END_CHARS = 200
_TRUSTED = re.compile(r"Folder (/.*) has been added to trusted folders\.")


class CopilotConverter(Converter):
    foresight = 1

    # The id of the last message that the file has, or of its header.
    last: str = ""
    has_usage_records: bool = False
    is_scripted: bool = False

    def foresee(self, following: Sequence[Fields]) -> None:
        """Only the system prompt tells of `copilot -p`, and it is written after the prompt."""
        for record in following:
            if record.get("type") == "system.message" and not _is_subagents(record):
                opening = text_field(_data(record), "content").partition("\n")[0]
                if opening.startswith(_SYSTEM_PROMPT):
                    self.is_scripted = "non-interactive mode" in opening

    def convert(self, record: Fields) -> Kept | None:
        self.foresee([record])
        kind, key, data = text_field(record, "type"), text_field(record, "id"), _data(record)
        if kind == "session.shutdown":
            # Older versions count tokens only here, in totals since the session began.
            is_needed = data.get("modelMetrics") and not self.has_usage_records
            return Kept(Keep.ASIDE, key, usage=_total_usage(data)) if is_needed else None
        self.has_usage_records |= kind == "session.usage_record"
        if (how := _how_to_keep(record)) is None:
            return None
        last = self.last
        if how in (Keep.MESSAGE, Keep.COMPACTION) or kind == "session.start":
            self.last = key

        def count_undone(branch: Iterator[Fields]) -> int:
            """They are the messages that we have after the one that precedes this in the file."""
            undone = 0
            for count, earlier in enumerate(branch, start=1):
                if earlier.get("id") == last:
                    return undone
                if _how_to_keep(earlier) in (Keep.MESSAGE, Keep.COMPACTION):
                    undone = count
            return 0

        undoes = count_undone if last and kind in _OPENERS else None
        return Kept(how, key, undoes=undoes, by_script=self.is_scripted and kind == "user.message")


class CopilotCli(AgentFormat):
    agent = dialect = "copilot-cli"
    converter = CopilotConverter

    def recognizes(self, record: Fields) -> bool:
        if "data" not in record:
            return "sessionId" in record and "chatMessages" in record
        return "parentId" in record and _how_to_keep(record) not in (None, Keep.UNKNOWN)

    def identify(self, records: Iterator[Fields], file_name: str) -> Identity:
        session_id = cwd = ""
        for record in records:
            data = _data(record)
            if record.get("type") == "session.start":
                session_id = text_field(data, "sessionId")
            trusted = _TRUSTED.fullmatch(text_field(data, "message"))
            cwd = cwd or text_field(as_fields(data.get("context")), "cwd")
            cwd = cwd or (trusted[1] if trusted else "")
            if session_id and self.is_message(record):
                return Identity(session_id, cwd)
        raise NoConversation("it holds no message")

    def read(self, entry_id: str, record: Fields) -> Message | None:
        data = _data(record)
        match record.get("type"):
            case "user.message":
                return _read_prompt(entry_id, record)
            case "assistant.message":
                calls = tuple(
                    _read_call(as_fields(each)) for each in as_list(data.get("toolRequests"))
                )
                text, thinking = text_field(data, "content"), text_field(data, "reasoningText")
                if _is_subagents(record):
                    # What it says is a report to the agent, and comes again as a tool's result.
                    return Message(entry_id, "assistant", "", join_lines([thinking, text]), calls)
                return Message(entry_id, "assistant", text, thinking, calls)
            case "tool.user_requested":
                return Message(entry_id, "injected", calls=(_read_call(data),))
            case "tool.execution_complete":
                return _read_outcome(entry_id, data)
            case "system.notification":
                return Message(entry_id, "injected", text_field(data, "content"))
            case "session.task_complete":
                return Message(entry_id, "assistant", text_field(data, "summary"))
            case "session.compaction_complete":
                return Message(entry_id, "summary", text_field(data, "summaryContent"))
            case "human_response.recorded":
                message = _read_response(entry_id, as_fields(data.get("response")))
                return message if data.get("actor") == "human_response" else message.as_injected()
        return None

    def is_message(self, record: Fields) -> bool:
        return record.get("type") in _MESSAGES

    def git_state(self, record: Fields) -> GitState | None:
        context = as_fields(_data(record).get("context"))
        host, name = text_field(context, "repositoryHost"), text_field(context, "repository")
        remote = f"https://{host}/{name}" if context.get("hostType") == "github" and host else ""
        state = GitState(remote, text_field(context, "headCommit"), text_field(context, "branch"))
        return state if state != GitState() else None

    def title(self, record: Fields) -> Title | None:
        is_title = record.get("type") == "session.title_changed"
        return Title(text_field(_data(record), "title"), Author.AGENT) if is_title else None

    def usage(self, record: Fields) -> Usage | None:
        if record.get("type") != "session.usage_record":
            return None
        spent = as_fields(_data(record).get("usage"))
        return _usage(text_field(record, "id"), text_field(spent, "model"), [spent])

    def restore(self, session_id: str, stored: StoredRecords) -> Iterator[Fields]:
        """Each event names the one before it, so close the gaps that bookkeeping has left."""
        last = None
        for record in stored(session_id):
            yield {**record, "parentId": last}
            last = record.get("id")


def _data(record: Fields) -> Fields:
    return as_fields(record.get("data"))


def _is_subagents(record: Fields) -> bool:
    return bool(record.get("agentId") or _data(record).get("parentToolCallId"))


def _how_to_keep(record: Fields) -> Keep | None:
    kind, data = text_field(record, "type"), _data(record)
    if kind in _MESSAGES:
        return Keep.MESSAGE
    if kind == "session.compaction_complete":
        return Keep.COMPACTION if data.get("success") and not _is_subagents(record) else None
    if kind in _ASIDES or (kind == "session.info" and data.get("infoType") == "rewind"):
        return Keep.ASIDE
    return None if _BOOKKEEPING.fullmatch(kind) else Keep.UNKNOWN


def _read_prompt(entry_id: str, record: Fields) -> Message:
    """`content` is what was typed. What hooks and the harness add is only in another field."""
    data = _data(record)
    text = text_field(data, "content")
    words, wrappers = split_known_wrappers(text)
    is_harness = text_field(data, "source") not in ("", "user")
    if (
        is_harness
        or data.get("isAutopilotContinuation")
        or _is_subagents(record)
        or (wrappers and not words)
    ):
        return Message(entry_id, "injected", text, is_own=is_own_output(text))
    kinds = (text_field(as_fields(each), "mimeType") for each in as_list(data.get("attachments")))
    images = sum(kind.startswith("image/") for kind in kinds)
    return Message(entry_id, "user", words, images=images, injected=join_lines(wrappers))


def _read_call(request: Fields) -> ToolCall:
    arguments = request.get("arguments")
    arguments = decode_object(arguments) if isinstance(arguments, str) else arguments
    name = text_field(request, "name", "toolName")
    return read_call(text_field(request, "toolCallId"), name, arguments)


def _read_outcome(entry_id: str, data: Fields) -> Message:
    """A command that ran counts as a success, whatever its exit code."""
    text = text_field(as_fields(data.get("result")), "content")
    text = text or text_field(as_fields(data.get("error")), "message")
    output, _, guidance = text.partition(_HOOK_GUIDANCE)
    if is_own_output(guidance):
        text = output.rpartition("\n\n")[0]
    exit_code = as_fields(data.get("shellExecution")).get("exitCode")
    failed = (
        not data.get("success") or exit_code or _OLD_EXIT_CODE.search(text[-_REPORT_END_CHARS:])
    )
    result = read_result(text_field(data, "toolCallId"), text, bool(failed))
    return Message(entry_id, "tool", results=(result,))


def _read_response(entry_id: str, response: Fields) -> Message:
    """Read the answer to a question, or the verdict on a plan."""
    if "planContent" in response:
        plan = text_field(response, "planContent") if response.get("approved") else ""
        feedback = text_field(response, "feedback")
        return Message(entry_id, "user" if feedback else "injected", feedback, approved_plan=plan)
    text = text_field(response, "answer") or ", ".join(strings_in(response.get("content")))
    if not text:
        return Message(entry_id, "injected")
    answer = Answer(text_field(response, "question", "message"), text)
    return Message(entry_id, "user", text, answers=(answer,))


def _total_usage(shutdown: Fields) -> Usage:
    """An entry has one model's name, so all goes to the model that read the most."""
    metrics = as_fields(shutdown.get("modelMetrics"))
    spent = {model: as_fields(as_fields(each).get("usage")) for model, each in metrics.items()}
    model = max(spent, key=lambda name: count_field(spent[name], "inputTokens"), default="")
    return _usage(f"copilot@{shutdown.get('sessionStartTime')}", model, list(spent.values()))


def _usage(key: str, model: str, counts: list[Fields]) -> Usage:
    def total(field: str) -> int:
        return sum(count_field(each, field) for each in counts)

    read, written = total("cacheReadTokens"), total("cacheWriteTokens")
    fresh = max(total("inputTokens") - read - written, 0)
    return Usage(key, model, fresh, total("outputTokens"), read, written)
