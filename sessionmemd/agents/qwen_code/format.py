"""Qwen Code's records: Claude Code's envelope, with each `system` record told by its `subtype`."""

import functools
import re
from binascii import crc32
from collections.abc import Iterator, Sequence

from sessionmemd.agents.qwen_code import messages
from sessionmemd.agents.qwen_code.messages import payload_of
from sessionmemd.formats.agent import (
    AgentFormat,
    Author,
    Converter,
    GitState,
    Identity,
    Keep,
    Kept,
    NoConversation,
    Output,
    StoredRecords,
    Title,
    Usage,
)
from sessionmemd.formats.fields import Fields, as_fields, count_field, text_field
from sessionmemd.formats.message import Message

_MESSAGES = ("user", "assistant", "tool_result")
# Qwen Code needs these to go on with a session that we restore.
_ASIDES = re.compile(
    r"custom_title|file_history_snapshot|at_command|parent_session|session_(?:model|source)"
    r"|goal_(?:state|turn_end)|agent_(?:bootstrap|launch_prompt)"
)
_BOOKKEEPING = re.compile(
    r"attribution_snapshot|ui_telemetry|slash_command|turn_result|branch_checkpoint|omni_recall"
    r"|user_text_elements|background_task_completed|agent_(?:retry|session_ready)"
    r"|session_(?:artifact_\w+|sources_snapshot)|managed_session_\w+"
)
_SAVED = re.compile(
    r"(?:Tool output was too large[^\n]*\nThe full output has been"
    r"|<persisted-output>\nOutput too large[^\n]{1,30} Full output) saved to: ([^\n]+)"
)
_VERSION = re.compile(r"(\d{1,5})\.(\d{1,5})\.")
# The earliest version that is known to save a snapshot at each prompt of a person.
_SNAPSHOTS_SINCE = (0, 20)


class QwenConverter(Converter):
    # From a slash command: its result, its prompt, two snapshots, and a title that is saved again.
    foresight = 6

    # Whether no person is behind the turn that is under way, and behind the next, if one begins.
    is_scripted: bool = False
    is_next_scripted: bool = False
    # The next prompt is a command's template, or is from the session that started this one.
    is_next_injected: bool = False
    # The last message, if it is a prompt. From an editor, a slash command is saved as one first.
    unanswered_crc: int = 0
    summary_crc: int = 0

    def foresee(self, following: Sequence[Fields]) -> None:
        """No field tells `qwen -p`. But only a person can rewind, so only they get a snapshot."""
        self.is_next_scripted = False
        for record in following:
            if _kind(record) == "file_history_snapshot":
                return
            if _kind(record) in ("ui_telemetry", "assistant"):
                version = _VERSION.match(text_field(record, "version"))
                numbers = tuple(map(int, version.groups())) if version else ()
                self.is_next_scripted = numbers >= _SNAPSHOTS_SINCE
                return

    def convert(self, record: Fields) -> Kept | None:
        kind, key = _kind(record), text_field(record, "uuid")
        if kind == "user":
            return self._convert_prompt(record, key)
        if kind in _MESSAGES:
            self.is_next_injected, self.unanswered_crc = False, 0
            return Kept(Keep.MESSAGE, key)
        command = text_field(payload_of(record), "rawCommand").strip()
        if _is_sent_command(record) and _crc(command) != self.unanswered_crc:
            self.is_next_injected = True
            return Kept(Keep.MESSAGE, key, by_script=self.is_next_scripted)
        if kind == "chat_compression":
            return Kept(Keep.COMPACTION if self._is_new_summary(record) else Keep.ASIDE, key)
        if kind == "rewind":  # It says nothing, but a branch goes on from it.
            undoes = functools.partial(_count_undone, record.get("parentUuid"))
            return Kept(Keep.MESSAGE, key, undoes=undoes)
        self.is_next_injected |= kind == "parent_session"
        if _ASIDES.fullmatch(kind) or _response_in(record):
            return Kept(Keep.ASIDE, key)
        return None if _BOOKKEEPING.fullmatch(kind) else Kept(Keep.UNKNOWN, key)

    def _convert_prompt(self, record: Fields, key: str) -> Kept:
        from_agent = bool(record.get("isSidechain"))
        if not record.get("subtype"):  # The others come in the middle of a turn.
            from_agent |= self.is_next_injected
            self.is_scripted, self.is_next_injected = self.is_next_scripted, False
            self.unanswered_crc = _crc(messages.read_user(key, record).text)
        return Kept(Keep.MESSAGE, key, from_agent=from_agent, by_script=self.is_scripted)

    def _is_new_summary(self, record: Fields) -> bool:
        """`/compress-fast` only drops old results, and repeats any summary that there is."""
        summary, last = messages.summary_of(record), self.summary_crc
        self.summary_crc = _crc(summary)
        return bool(summary) and self.summary_crc != last


class QwenCode(AgentFormat):
    agent = dialect = "qwen-code"
    converter = QwenConverter

    def recognizes(self, record: Fields) -> bool:
        has_content = "systemPayload" in record or "parts" in as_fields(record.get("message"))
        return has_content and "parentUuid" in record and "sessionId" in record

    def identify(self, records: Iterator[Fields], file_name: str) -> Identity:
        for record in records:
            session_id, cwd = text_field(record, "sessionId"), text_field(record, "cwd")
            if session_id and self.is_message(record):
                if record.get("isSidechain") and (agent_id := text_field(record, "agentId")):
                    return Identity(agent_id, cwd, parents=(session_id,))
                return Identity(session_id, cwd)
        raise NoConversation("it holds no message")

    def read(self, entry_id: str, record: Fields) -> Message | None:
        match _kind(record):
            case "user":
                return messages.read_user(entry_id, record)
            case "assistant":
                return messages.read_assistant(entry_id, record)
            case "tool_result":
                return messages.read_tool_result(entry_id, record)
            case "chat_compression":
                return Message(entry_id, "summary", messages.summary_of(record))
        return messages.read_command(entry_id, record) if _is_sent_command(record) else None

    def is_message(self, record: Fields) -> bool:
        return _kind(record) in (*_MESSAGES, "chat_compression") or _is_sent_command(record)

    def outputs(self, record: Fields) -> list[Output]:
        found = ((each.call_id, _SAVED.match(each.text)) for each in messages.results_of(record))
        return [Output(call_id, saved[1]) for call_id, saved in found if saved]

    def git_state(self, record: Fields) -> GitState | None:
        branch = text_field(record, "gitBranch")
        return GitState(branch=branch) if branch else None

    def title(self, record: Fields) -> Title | None:
        payload = payload_of(record)
        if _kind(record) != "custom_title" or not (text := text_field(payload, "customTitle")):
            return None
        return Title(text, Author.AGENT if payload.get("titleSource") == "auto" else Author.USER)

    def usage(self, record: Fields) -> Usage | None:
        """Telemetry counts the requests that leave no message too. A subagent's file has none."""
        if event := _response_in(record):
            names = ("input_token_count", "cached_content_token_count", "total_token_count")
            output = count_field(event, "output_token_count")
        elif record.get("isSidechain") and (event := as_fields(record.get("usageMetadata"))):
            names = ("promptTokenCount", "cachedContentTokenCount", "totalTokenCount")
            output = count_field(event, "candidatesTokenCount")
        else:
            return None
        sent, cached, total = (count_field(event, name) for name in names)
        model = text_field(event, "model") or text_field(record, "model")
        # Some providers count thinking as output and some apart, but all have it in the total.
        output = max(total - sent, output)
        return Usage(text_field(record, "uuid"), model, max(sent - cached, 0), output, cached)

    def restore(self, session_id: str, stored: StoredRecords) -> Iterator[Fields]:
        """The chain of parents is joined again where bookkeeping was left out."""
        parent = None
        for record in stored(session_id):
            if _kind(record) != "rewind":
                yield {**record, "parentUuid": parent}
                parent = record.get("uuid")


def _kind(record: Fields) -> str:
    return text_field(record, "subtype" if record.get("type") == "system" else "type")


def _crc(text: str) -> int:
    """A converter is saved apart from the transcript, so it must hold none of its words."""
    return crc32(text.encode(errors="replace"))


def _is_sent_command(record: Fields) -> bool:
    return _kind(record) == "slash_command" and payload_of(record).get("sentToModel") is True


def _response_in(record: Fields) -> Fields:
    """Return the telemetry of a response, unless a subagent's own file counts that one."""
    event = as_fields(payload_of(record).get("uiEvent"))
    subagent = text_field(event, "subagent_name")
    has_own_file = subagent and not subagent.startswith("managed-")
    return event if event.get("event.name") == "qwen-code.api_response" and not has_own_file else {}


def _count_undone(parent: object, branch: Iterator[Fields]) -> int:
    """A rewind has the same parent as the prompt that it takes back, often one left out."""
    count = 0
    for count, record in enumerate(branch, 1):
        if parent and record.get("uuid") == parent:
            return count - 1
        if record.get("type") == "user" and record.get("parentUuid") == parent:
            return count
    return 0 if parent else count
