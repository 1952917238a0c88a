"""How OpenClaw's records read: as pi's entries, less what the gateway adds. See `history.py`."""

import re
from collections.abc import Iterator
from dataclasses import replace

from msgspec import structs

from sessionmemd.agents.openclaw import people
from sessionmemd.agents.openclaw.turns import is_from_harness
from sessionmemd.formats import native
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
from sessionmemd.formats.fields import Fields, as_fields, read_time, strings_in, text_field
from sessionmemd.formats.message import Message
from sessionmemd.formats.model_apis import read_api_message
from sessionmemd.formats.wrappers import split_wrappers

_BOOKKEEPING = ("custom", "label", "model_change", "thinking_level_change")
_JOB_KEY = re.compile(r"(?:agent:[^:]+:)?(?:cron|hook):")
_HARNESS_PROMPT = re.compile(
    r"\[OpenClaw |A new session was started via /new|Read HEARTBEAT\.md if it exists"
    r"|Pre-compaction memory flush|\[Inter-session message\]|<<<BEGIN_OPENCLAW_INTERNAL_CONTEXT>>>"
)
# Older versions store these with the person's words: events, then the time and maybe the sender.
_ENVELOPE = re.compile(
    r"(?:System(?: \(untrusted\))?: \[[^\n]*+\n++)*+"
    r"(?:\[[^\]\n]{0,200}\d{4}-\d\d-\d\d[ T]\d\d:\d\d[^\]\n]{0,40}\] *)?"
)
_MESSAGE_ID = re.compile(r"\n\[message_id: [^\]\n]{1,100}\]\s{0,10}\Z")


class OpenClawConverter(Converter):
    is_subagent: bool = False
    is_job: bool = False

    def convert(self, record: Fields) -> Kept | None:
        entry = _entry(record)
        kind, key = entry.get("type"), text_field(entry, "id")
        message = as_fields(entry.get("message"))
        if kind == "session":
            self.is_subagent = people.is_subagent(text_field(record, "key"))
            self.is_job = _JOB_KEY.match(text_field(record, "key")) is not None
            return Kept(Keep.ASIDE)
        if kind in _BOOKKEEPING:
            return None
        if kind == "compaction":
            return Kept(Keep.COMPACTION, key)
        if kind in ("message", "custom_message", "branch_summary"):
            is_prompt = message.get("role") == "user"
            from_agent, by_script = is_prompt and self.is_subagent, is_prompt and self.is_job
            return Kept(Keep.MESSAGE, key, from_agent=from_agent, by_script=by_script)
        return Kept(Keep.ASIDE if kind in ("reset", "session_info") else Keep.UNKNOWN, key)


class OpenClaw(AgentFormat):
    agent = dialect = "openclaw"
    converter = OpenClawConverter

    def recognizes(self, record: Fields) -> bool:
        return "openclaw" in record

    def accepts(self, record: Fields) -> bool:
        return record.get("type") == "session" or "traceSchema" in record

    def identify(self, records: Iterator[Fields], file_name: str) -> Identity:
        header = next(records, {})
        if not text_field(header, "id"):
            raise NoConversation("it names no session")
        cwd, parents = text_field(_entry(header), "cwd"), tuple(strings_in(header.get("parents")))
        return Identity(text_field(header, "id"), cwd, parents, text_field(header, "project"))

    def read(self, entry_id: str, record: Fields) -> Message | None:
        entry = _entry(record)
        match entry.get("type"):
            case "message":
                return _read_message(entry_id, as_fields(entry.get("message")))
            case "custom_message":
                return native.read(entry_id, {"content": "", **entry, "role": "custom"})
            case "compaction" | "branch_summary" as kind:
                summary = text_field(entry, "summary")
                return Message(entry_id, "summary", summary, left_branch=kind != "compaction")
        return None

    def time(self, record: Fields) -> float | None:
        return read_time(_entry(record).get("timestamp"))

    def title(self, record: Fields) -> Title | None:
        text = text_field(record, "title") or text_field(_entry(record), "name")
        return Title(text, Author.AGENT) if text else None

    def usage(self, record: Fields) -> Usage | None:
        return native.usage(_entry(record))


def _entry(record: Fields) -> Fields:
    return as_fields(record.get("openclaw"))


def _read_message(entry_id: str, fields: Fields) -> Message:
    if fields.get("role") == "user":
        message = read_api_message(entry_id, fields, _split_prompt)
        is_hidden = fields.get("display") is False
        return message.as_injected() if is_hidden or is_from_harness(fields) else message
    message = native.read(entry_id, fields)
    if as_fields(fields.get("details")).get("exitCode"):
        results = tuple(replace(result, is_error=True) for result in message.results)
        return structs.replace(message, results=results)
    return message


def _split_prompt(text: str) -> tuple[str, list[str]]:
    words, before = _take_envelope(text)
    words, wrappers = split_wrappers(words)
    words, after = _take_envelope(words)
    if _HARNESS_PROMPT.match(words):
        return "", [text]
    return _MESSAGE_ID.sub("", words), [each for each in (before, *wrappers, after) if each]


def _take_envelope(text: str) -> tuple[str, str]:
    end = envelope.end() if (envelope := _ENVELOPE.match(text)) else 0
    return text[end:], text[:end].strip()
