"""Codex's rollouts: lines of `{timestamp, type, payload}`, with no parents and mostly no ids.

The `response_item`s are the conversation. Events mostly repeat them, and are kept only where they
alone tell something. Rollouts of September 2025 have a bare header and bare items.
"""

import math
import posixpath
import re
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import replace

from msgspec import Struct, field, structs

from sessionmemd.agents.codex import goals, scripts
from sessionmemd.agents.codex.directives import without_directives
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
    number_field,
    read_time,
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
from sessionmemd.formats.wrappers import is_conductors, split_known_wrappers, split_wrappers

_BOOKKEEPING = re.compile(
    r"turn_context|world_state|token_usage_record|inter_agent_communication_metadata|state"
    r"|additional_tools|ghost_snapshot|(task|turn)_(started|complete|aborted)|agent_reasoning.*"
    r"|context_compacted|thread_settings_applied|(entered|exited)_review_mode"
    r"|item_(started|completed)|.*_(begin|end)|view_image_tool_call|user_message|thread_goal_.*"
)
_ITEM = re.compile(r"message|agent_message|reasoning|compaction.*|.*_call|.*_output")
_HARNESS_TEXT = re.compile(
    r"</?image( [^\n]*)?>\Z|Warning: (apply_patch was requested|The maximum number of unified exec"
    r"|Your account was flagged)|Another language model started to solve this problem"
    r"|You were originally given instructions from a user"
    r"|This session is being continued from a previous conversation|\s*<codex_delegation>"
)
_CWD = re.compile(r"<cwd>([^<\n]+)</cwd>|Current working directory: ([^\n]+)")
_USER_COMMAND = re.compile(
    r"<user_shell_command>\s*+<command>(.*?)</command>\s*+<result>\n?(.*)", re.DOTALL
)
_PAGING = ("history_mode", "history_base", "subagent_history_start_ordinal")
# So Codex names the turns, and marks the tools' results, that it has copied from another agent.
_IMPORTED_TURN = "external-import-turn-"
_IMPORTED_RESULT = "[external_agent_tool_result"
_SPAWN_NOTICE = "You are the newly spawned agent"
_UUID7 = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}-7")
_CHANGES: Mapping[str, Action] = {"add": "write", "update": "edit", "delete": "delete"}
# The copy of a parent's history is written at once, so a record this much later is no part of it.
_COPY_SECONDS = 5
_REMEMBERED_CALLS = 64
_DOUBTED_CHARS = 100


class _Tokens(Struct, frozen=True, array_like=True):
    """Codex counts cached tokens as part of the input."""

    input: int = 0
    cache_read: int = 0
    cache_write: int = 0
    output: int = 0

    @classmethod
    def read(cls, value: object) -> "_Tokens":
        names = ("input", "cached_input", "cache_write_input", "output")
        return cls(*(count_field(as_fields(value), f"{name}_tokens") for name in names))

    def since(self, earlier: "_Tokens") -> "_Tokens":
        return _Tokens(
            self.input - earlier.input,
            max(0, self.cache_read - earlier.cache_read),
            max(0, self.cache_write - earlier.cache_write),
            self.output - earlier.output,
        )


class _Copy(Struct, frozen=True):
    """The copy of its parent's history, under new times, with which a forked subagent starts."""

    began: float
    end_ordinal: float | None


class CodexConverter(Converter):
    thread: str = ""
    is_subagent: bool = False
    copy: _Copy | None = None
    turn: str = ""
    model: str = ""
    tokens: _Tokens = _Tokens()
    calls: list[str] = field(default_factory=list)
    # How the last item starts, if it read as a harness's. An event may say that a person typed it.
    doubted: str = ""
    # Another thread began this one, and a person may type into it.
    is_delegated: bool = False
    in_conductor: bool = False
    script_began_thread: bool = False
    # What began the current turn, if Codex recorded it.
    trigger: str = ""
    # If the current turn was copied from another agent, when it began there.
    copied: float | None = None
    # A checksum of the latest goal.
    goal: int = 0

    def convert(self, record: Fields) -> Kept | None:
        group, kind, payload = _parts(record)
        if group == "session_meta":
            return None if self.thread else self._begin(record, payload)
        if group == "turn_context" or kind == "task_started":
            self.turn = text_field(payload, "turn_id") or self.turn
            self.model = text_field(payload, "model") or self.model
        if kind == "task_started":
            self._begin_turn(record, payload)
        usage = self._count(as_fields(payload.get("info"))) if kind == "token_count" else None
        if self.copy and self._is_copied(self.copy, record, payload):
            return None
        if kind == "token_count":
            return Kept(Keep.ASIDE, usage=usage) if usage else None
        if group == "compacted":
            return Kept(Keep.COMPACTION)
        if group == "response_item" and _ITEM.fullmatch(kind):
            return self._keep_item(payload)
        if group == "event_msg" and (kept := self._keep_event(kind, payload)):
            return kept
        is_known = kind == "agent_message" or _BOOKKEEPING.fullmatch(kind or group)
        return None if is_known else Kept(Keep.UNKNOWN)

    def _begin(self, record: Fields, meta: Fields) -> Kept:
        self.thread = text_field(meta, "id")
        self.is_subagent = _is_subagent(meta)
        self.is_delegated = self.is_subagent and meta.get("source") == "vscode"
        self.in_conductor = is_conductors(text_field(meta, "cwd"))
        is_scheduled = text_field(meta, "thread_source").endswith("automation")
        self.script_began_thread = is_scheduled or meta.get("source") in ("exec", "mcp")
        if self.is_subagent and meta.get("forked_from_id") and not meta.get("history_base"):
            began = read_time(record.get("timestamp")) or 0
            self.copy = _Copy(began, number_field(meta, "subagent_history_start_ordinal"))
        start = count_field(record, "ordinal")

        def count_replaced(branch: Iterator[Fields]) -> int:
            """When a prompt is edited, the thread goes on from there in a new file."""
            ordinals = enumerate((number_field(each, "ordinal") for each in branch), start=1)
            return max((n for n, at in ordinals if at is not None and at >= start), default=0)

        return Kept(Keep.ASIDE, undoes=count_replaced if "ordinal" in record else None)

    def _begin_turn(self, record: Fields, event: Fields) -> None:
        facts = {**event, **as_fields(event.get("turn_attribution"))}
        self.trigger = text_field(facts, "turn_trigger")[:100]
        began = read_time(event.get("started_at")) or read_time(record.get("timestamp")) or 0
        self.copied = began if self.turn.startswith(_IMPORTED_TURN) else None

    def _keep_words(self, text: str) -> Kept:
        """Keep what may be a person's. A script and a person can take turns in one thread."""
        self.in_conductor |= is_conductors("", text)
        is_typed = self.in_conductor or self.trigger.startswith("user")
        is_scripted = self.trigger == "exec" or self.script_began_thread
        return Kept(Keep.MESSAGE, by_script=is_scripted and not is_typed, copied=self.copied)

    def _is_copied(self, copy: _Copy, record: Fields, payload: Fields) -> bool:
        """Versions mark the copy's end differently. Version 7 UUIDs sort by their time."""
        ordinal = count_field(record, "ordinal")
        is_own_turn = _UUID7.match(self.turn) and _UUID7.match(self.thread)
        if (
            (copy.end_ordinal is not None and ordinal >= copy.end_ordinal)
            or (is_own_turn and self.turn[:13] >= self.thread[:13])
            or (read_time(record.get("timestamp")) or 0) > copy.began + _COPY_SECONDS
        ):
            self.copy = None
            return False
        if text_field(payload, "output").startswith(_SPAWN_NOTICE):
            self.copy = None
        return True

    def _count(self, info: Fields) -> Usage | None:
        """The totals are cumulative, often repeated, inherited by forks, and sometimes reset."""
        before, total = self.tokens, _Tokens.read(info.get("total_token_usage"))
        if total == before or not (total.input or total.output):
            return None
        self.tokens, spent = total, total.since(before)
        if not before.input or spent.input < 0 or spent.output < 0:
            spent = _Tokens.read(info.get("last_token_usage") or info.get("total_token_usage"))
        uncached = max(0, spent.input - spent.cache_read - spent.cache_write)
        key = f"{self.turn or self.thread}@{total.input}+{total.output}"
        return Usage(key, self.model, uncached, spent.output, spent.cache_read, spent.cache_write)

    def _keep_item(self, item: Fields) -> Kept:
        if call_id := text_field(item, "call_id"):
            self.calls = [*self.calls[-_REMEMBERED_CALLS:], call_id[:100]]
        is_prompt = item.get("role") == "user"
        is_doubted = is_prompt and _read_item("", item).role != "user"
        self.doubted = content_text(item.get("content"))[:_DOUBTED_CHARS] if is_doubted else ""
        if is_prompt and goals.is_goal_item(item):
            return self._keep_goal(goals.objective_in_item(item))
        if self.is_delegated and is_prompt and not is_doubted:
            return Kept(Keep.ASIDE)  # Only the event that repeats it tells who sent it.
        if self.is_subagent and (is_prompt or item.get("type") == "agent_message"):
            return Kept(Keep.MESSAGE, from_agent=True)
        if is_prompt:
            return self._keep_words(content_text(item.get("content")))
        return Kept(Keep.MESSAGE, copied=self.copied)

    def _keep_goal(self, objective: str) -> Kept:
        self.goal = _checksum(objective) if objective else self.goal
        return Kept(Keep.MESSAGE, from_agent=self.is_subagent and not self.is_delegated)

    def _keep_event(self, kind: str, event: Fields) -> Kept | None:
        if kind == "thread_rolled_back":
            turns = count_field(event, "num_turns")
            return Kept(Keep.ASIDE, undoes=lambda branch: _count_rolled_back(branch, turns))
        if kind == "thread_name_updated":
            return Kept(Keep.ASIDE)
        if kind == "thread_goal_updated":
            objective = goals.objective_in_event(event)
            is_news, self.goal = _checksum(objective) != self.goal, _checksum(objective)
            # The model sets its own goals within a turn.
            is_typed = is_news and objective and not event.get("turnId")
            return self._keep_goal(objective) if is_typed else None
        if prompt := _prompt_in(event):
            doubted, self.doubted = self.doubted, ""
            text = content_text(prompt.get("message") or prompt.get("content"))
            if text.lstrip().startswith("<codex_delegation>"):
                return None  # Another thread sent it, and its item is stored.
            if self.is_delegated and (prompt.get("client_id") or not doubted):
                return Kept(Keep.MESSAGE, from_agent=not prompt.get("client_id"))
            is_own_event = kind == "user_message" and self.copied is None
            is_news = is_own_event and bool(doubted) and text.startswith(doubted)
            return self._keep_words(text) if is_news and not self.is_subagent else None
        work = _work_in(event)
        call_id = text_field(work, "call_id", "id")
        is_repeat = call_id in self.calls or call_id.startswith("call_")
        if call_id and not is_repeat and work.get("source") != "user_shell":
            return Kept(Keep.MESSAGE)
        return None


class Codex(AgentFormat):
    agent = "codex"
    dialect = "codex"
    converter = CodexConverter

    def recognizes(self, record: Fields) -> bool:
        if "type" in record:
            return isinstance(record.get("payload"), dict) and "timestamp" in record
        return _is_bare_header(record)

    def identify(self, records: Iterator[Fields], file_name: str) -> Identity:
        meta: Fields = {}
        is_copied = False
        for group, _, payload in map(_parts, records):
            if group == "session_meta":
                meta = meta or payload
            elif payload.get("type") == "task_started":
                is_copied = _is_imported_turn(payload)
            elif group == "response_item":
                named = _CWD.search(content_text(payload.get("content")))
                cwd = text_field(meta, "cwd") or (named[1] or named[2] if named else "")
                thread = text_field(meta, "id") or file_name.partition(".")[0][-36:]
                turns = (each for _, kind, each in map(_parts, records) if kind == "task_started")
                is_only_copy = is_copied and all(map(_is_imported_turn, turns))
                parents, client = _ancestors(meta), text_field(meta, "originator")
                return Identity(thread, cwd, parents, is_only_copy=is_only_copy, client=client)
        raise NoConversation("it holds no message")

    def read(self, entry_id: str, record: Fields) -> Message | None:
        group, kind, payload = _parts(record)
        if group == "response_item":
            return _read_item(entry_id, payload)
        if group == "compacted":
            return Message(entry_id, "summary", text_field(payload, "message"))
        if kind == "thread_goal_updated":
            return Message(entry_id, "user", goals.objective_in_event(payload))
        if prompt := _prompt_in(payload):
            said = {"role": "user", "content": prompt.get("message") or prompt.get("content")}
            return read_api_message(entry_id, said, split_known_wrappers)
        work = _work_in(payload)
        return _read_work(entry_id, work) if work else None

    def essence(self, record: Fields) -> Fields:
        """Leave out the paging, which Codex adds when it migrates an older file."""
        plain = {name: value for name, value in record.items() if name != "ordinal"}
        if record.get("type") == "session_meta":
            meta = as_fields(record.get("payload"))
            plain["payload"] = {name: meta[name] for name in meta if name not in _PAGING}
        return plain

    def git_state(self, record: Fields) -> GitState | None:
        group, _, payload = _parts(record)
        if group != "session_meta":
            return None
        git = as_fields(payload.get("git"))
        names = ("repository_url", "commit_hash", "branch")
        return GitState(*(text_field(git, name) for name in names))

    def title(self, record: Fields) -> Title | None:
        group, kind, payload = _parts(record)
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
        """Yield one rollout, where a fork or a rewind had left several."""
        has_header = False
        for record in stored(session_id):
            group, kind, _ = _parts(record)
            if group == "session_meta" and not has_header:
                has_header = True
                yield record
                # As messages, a fork's inherited items would be stored a second time.
                if items := _inherited(record, stored, {session_id}, math.inf):
                    start = {"message": "", "replacement_history": items}
                    yield {**self.essence(record), "type": "compacted", "payload": start}
            elif group != "session_meta" and kind != "thread_rolled_back":
                yield record


def _inherited(header: Fields, stored: StoredRecords, forks: set[str], end: float) -> list[object]:
    """Return the context with which a fork began, below the ordinal `end`.

    Its own file only points to it. `history_base` names a file, whose id is the thread's only
    until the thread is rewound.
    """
    meta = _parts(header)[2]
    base = as_fields(meta.get("history_base"))
    thread = text_field(meta, "forked_from_id") or text_field(base, "thread_id")
    if not base or not thread or thread in forks:
        return []
    end = min(end, count_field(base, "end_ordinal_exclusive"))
    items: list[object] = []
    for number, record in enumerate(stored(thread, read_time(header.get("timestamp")))):
        group, _, payload = _parts(record)
        if group == "session_meta" and not number:
            items = _inherited(record, stored, forks | {thread}, end)
        elif count_field(record, "ordinal") >= end:
            break
        elif group == "compacted":
            items = list(as_list(payload.get("replacement_history")))
        elif group == "response_item":
            items.append(payload)
    return items


def _parts(record: Fields) -> tuple[str, str, Fields]:
    """Return a record's type, its payload's type, and its payload, also for a bare one."""
    if "payload" in record:
        payload = as_fields(record["payload"])
        return text_field(record, "type"), text_field(payload, "type"), payload
    if kind := text_field(record, "type"):
        return "response_item", kind, record
    group = "session_meta" if _is_bare_header(record) else text_field(record, "record_type")
    return group, "", record


def _is_bare_header(record: Fields) -> bool:
    return {"id", "timestamp"} <= record.keys() <= {"id", "timestamp", "instructions", "git", "cwd"}


def _is_subagent(meta: Fields) -> bool:
    return "subagent" in as_fields(meta.get("source")) or meta.get("thread_source") == "subagent"


def _ancestors(meta: Fields) -> tuple[str, ...]:
    if not _is_subagent(meta):
        return ()
    spawn = as_fields(as_fields(as_fields(meta.get("source")).get("subagent")).get("thread_spawn"))
    parent = text_field({**meta, **spawn}, "parent_thread_id", "forked_from_id")
    root = text_field(meta, "session_id") if count_field(spawn, "depth") == 2 else ""
    return tuple(dict.fromkeys(each for each in (root, parent) if each not in ("", meta.get("id"))))


def _is_imported_turn(event: Fields) -> bool:
    return text_field(event, "turn_id").startswith(_IMPORTED_TURN)


def _checksum(text: str) -> int:
    return zlib.crc32(text.encode(errors="replace"))


def _prompt_in(event: Fields) -> Fields:
    """Return the prompt that the event repeats, if any."""
    if event.get("type") == "user_message":
        return event
    item = as_fields(event.get("item")) if event.get("type") == "item_completed" else {}
    return item if item.get("type") == "UserMessage" else {}


def _count_rolled_back(branch: Iterator[Fields], turns: int) -> int:
    """Where a prompt's event is stored, its item stands right before that."""
    dropped, is_after_event = 0, False
    for count, (group, _, payload) in enumerate(map(_parts, branch), start=1):
        is_item = group == "response_item" and payload.get("role") == "user"
        is_turn = is_item and not goals.is_goal_item(payload)
        if is_item and is_after_event:
            dropped = count
        elif not turns:
            break
        elif _prompt_in(payload) or (is_turn and _read_item("", payload).role == "user"):
            dropped, turns = count, turns - 1
        is_after_event = bool(_prompt_in(payload))
    return dropped


def _read_item(entry_id: str, item: Fields) -> Message:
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


def _work_in(event: Fields) -> Fields:
    """Return the command, patch or MCP call whose end the event reports, if any."""
    if event.get("type") in ("exec_command_end", "patch_apply_end"):
        return event
    item = as_fields(event.get("item")) if event.get("type") == "item_completed" else {}
    return item if item.get("type") in ("CommandExecution", "FileChange", "McpToolCall") else {}


def _read_work(entry_id: str, work: Fields) -> Message:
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
