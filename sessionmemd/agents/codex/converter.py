"""Which of a rollout's records are stored, and what only their order tells."""

import re
import zlib
from collections.abc import Iterator

from msgspec import Struct, field

from sessionmemd.agents.codex import goals
from sessionmemd.agents.codex.messages import read_item
from sessionmemd.agents.codex.records import (
    IMPORTED_TURN,
    is_subagent,
    parts_of,
    prompt_in,
    work_in,
)
from sessionmemd.formats.agent import Converter, Keep, Kept, Usage
from sessionmemd.formats.fields import (
    Fields,
    as_fields,
    count_field,
    number_field,
    read_time,
    text_field,
)
from sessionmemd.formats.model_apis import content_text
from sessionmemd.formats.wrappers import is_conductors

_BOOKKEEPING = re.compile(
    r"turn_context|world_state|token_usage_record|inter_agent_communication_metadata|state"
    r"|additional_tools|ghost_snapshot|(task|turn)_(started|complete|aborted)|agent_reasoning.*"
    r"|context_compacted|thread_settings_applied|(entered|exited)_review_mode"
    r"|item_(started|completed)|.*_(begin|end)|view_image_tool_call|user_message|thread_goal_.*"
)
_ITEM = re.compile(r"message|agent_message|reasoning|compaction.*|.*_call|.*_output")
_SPAWN_NOTICE = "You are the newly spawned agent"
_UUID7 = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}-7")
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
        group, kind, payload = parts_of(record)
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
        self.is_subagent = is_subagent(meta)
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
        self.copied = began if self.turn.startswith(IMPORTED_TURN) else None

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
        is_doubted = is_prompt and read_item("", item).role != "user"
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
        if prompt := prompt_in(event):
            doubted, self.doubted = self.doubted, ""
            text = content_text(prompt.get("message") or prompt.get("content"))
            if text.lstrip().startswith("<codex_delegation>"):
                return None  # Another thread sent it, and its item is stored.
            if self.is_delegated and (prompt.get("client_id") or not doubted):
                return Kept(Keep.MESSAGE, from_agent=not prompt.get("client_id"))
            is_own_event = kind == "user_message" and self.copied is None
            is_news = is_own_event and bool(doubted) and text.startswith(doubted)
            return self._keep_words(text) if is_news and not self.is_subagent else None
        work = work_in(event)
        call_id = text_field(work, "call_id", "id")
        is_repeat = call_id in self.calls or call_id.startswith("call_")
        if call_id and not is_repeat and work.get("source") != "user_shell":
            return Kept(Keep.MESSAGE)
        return None


def _checksum(text: str) -> int:
    return zlib.crc32(text.encode(errors="replace"))


def _count_rolled_back(branch: Iterator[Fields], turns: int) -> int:
    """Where a prompt's event is stored, its item stands right before that."""
    dropped, is_after_event = 0, False
    for count, (group, _, payload) in enumerate(map(parts_of, branch), start=1):
        is_item = group == "response_item" and payload.get("role") == "user"
        is_turn = is_item and not goals.is_goal_item(payload)
        if is_item and is_after_event:
            dropped = count
        elif not turns:
            break
        elif prompt_in(payload) or (is_turn and read_item("", payload).role == "user"):
            dropped, turns = count, turns - 1
        is_after_event = bool(prompt_in(payload))
    return dropped
