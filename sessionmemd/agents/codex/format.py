"""Codex's rollouts: lines of `{timestamp, type, payload}`, with no parents and mostly no ids.

The `response_item`s are the conversation. Events mostly repeat them, and are kept only where they
alone tell something. Rollouts of September 2025 have a bare header and bare items.

    records.py     a record's parts and kind
    converter.py   which records are stored
    messages.py    what they say
    restoring.py   a rollout from a stored session
"""

import posixpath
import re
from collections.abc import Iterator

from sessionmemd.agents.codex import goals
from sessionmemd.agents.codex.converter import CodexConverter
from sessionmemd.agents.codex.messages import read_item, read_work
from sessionmemd.agents.codex.records import (
    is_bare_header,
    is_imported_turn,
    is_subagent,
    parts_of,
    prompt_in,
    without_paging,
    work_in,
)
from sessionmemd.agents.codex.restoring import restore_rollout
from sessionmemd.formats.agent import (
    AgentFormat,
    Author,
    GitState,
    Identity,
    NoConversation,
    StoredRecords,
    Title,
)
from sessionmemd.formats.fields import Fields, as_fields, count_field, text_field
from sessionmemd.formats.message import Message
from sessionmemd.formats.model_apis import content_text, read_api_message
from sessionmemd.formats.wrappers import split_known_wrappers

_CWD = re.compile(r"<cwd>([^<\n]+)</cwd>|Current working directory: ([^\n]+)")


class Codex(AgentFormat):
    agent = "codex"
    dialect = "codex"
    converter = CodexConverter

    def recognizes(self, record: Fields) -> bool:
        if "type" in record:
            return isinstance(record.get("payload"), dict) and "timestamp" in record
        return is_bare_header(record)

    def identify(self, records: Iterator[Fields], file_name: str) -> Identity:
        meta: Fields = {}
        is_copied = False
        for group, _, payload in map(parts_of, records):
            if group == "session_meta":
                meta = meta or payload
            elif payload.get("type") == "task_started":
                is_copied = is_imported_turn(payload)
            elif group == "response_item":
                named = _CWD.search(content_text(payload.get("content")))
                cwd = text_field(meta, "cwd") or (named[1] or named[2] if named else "")
                thread = text_field(meta, "id") or file_name.partition(".")[0][-36:]
                turns = (each for _, kind, each in map(parts_of, records) if kind == "task_started")
                is_only_copy = is_copied and all(map(is_imported_turn, turns))
                parents, client = _ancestors(meta), text_field(meta, "originator")
                return Identity(thread, cwd, parents, is_only_copy=is_only_copy, client=client)
        raise NoConversation("it holds no message")

    def read(self, entry_id: str, record: Fields) -> Message | None:
        group, kind, payload = parts_of(record)
        if group == "response_item":
            return read_item(entry_id, payload)
        if group == "compacted":
            return Message(entry_id, "summary", text_field(payload, "message"))
        if kind == "thread_goal_updated":
            return Message(entry_id, "user", goals.objective_in_event(payload))
        if prompt := prompt_in(payload):
            said = {"role": "user", "content": prompt.get("message") or prompt.get("content")}
            return read_api_message(entry_id, said, split_known_wrappers)
        work = work_in(payload)
        return read_work(entry_id, work) if work else None

    def essence(self, record: Fields) -> Fields:
        return without_paging(record)

    def git_state(self, record: Fields) -> GitState | None:
        group, _, payload = parts_of(record)
        if group != "session_meta":
            return None
        git = as_fields(payload.get("git"))
        names = ("repository_url", "commit_hash", "branch")
        return GitState(*(text_field(git, name) for name in names))

    def title(self, record: Fields) -> Title | None:
        group, kind, payload = parts_of(record)
        if group == "session_meta" and (task := text_field(payload, "agent_path")):
            return Title(posixpath.basename(task), Author.BRIEF)  # Its brief is encrypted.
        if kind != "thread_name_updated" and "thread_name" not in record:
            return None
        return Title(text_field(payload, "thread_name"), Author.USER)

    def sent_part(self, record: Fields) -> Fields | None:
        if "payload" not in record:
            return None
        return as_fields(record["payload"]) if record.get("type") == "response_item" else {}

    def restore(self, session_id: str, stored: StoredRecords) -> Iterator[Fields]:
        return restore_rollout(session_id, stored)


def _ancestors(meta: Fields) -> tuple[str, ...]:
    if not is_subagent(meta):
        return ()
    spawn = as_fields(as_fields(as_fields(meta.get("source")).get("subagent")).get("thread_spawn"))
    parent = text_field({**meta, **spawn}, "parent_thread_id", "forked_from_id")
    root = text_field(meta, "session_id") if count_field(spawn, "depth") == 2 else ""
    return tuple(dict.fromkeys(each for each in (root, parent) if each not in ("", meta.get("id"))))
