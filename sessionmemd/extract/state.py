"""What the built-in extractor remembers of one branch.

    state = ExtractorState()
    for message in messages:
        state.absorb(message)
    rules = [item for item in state.pool.items if item.kind == "rule"]

The state is a function of the messages alone, however often it was dumped and loaded between them.
Every table has a cap, a message is read only up to a fixed size, and all that is kept is masked.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import msgspec
from msgspec import Struct, field

from sessionmemd.extract.dialogue import Dialogue, plan_items
from sessionmemd.extract.item import USER_KINDS, Item, Moment
from sessionmemd.extract.rank import Pool, without_repeats
from sessionmemd.extract.sentences import clip, safe, split_markdown
from sessionmemd.extract.tools import Activity, injected_items
from sessionmemd.formats import Message
from sessionmemd.formats.tasks import TaskList

# Raise this with any change that makes a stored state unreadable or wrong.
VERSION = 6

_PARTS = 100
_ID_CHARS = 100
_PATH_CHARS = 400
_SUMMARY_CHARS = 8000
_OPEN_STEPS = 20
_SPARED_RULES = 150
_ENDED = ("completed", "cancelled")
_IN_PROGRESS = "In progress:"


class UnreadableState(ValueError):
    """The state is damaged or of another version, and must be made again from the transcript."""


class ExtractorState(Struct):
    version: int = VERSION
    clock: int = 0
    turn: int = 0
    pool: Pool = field(default_factory=Pool)
    dialogue: Dialogue = field(default_factory=Dialogue)
    activity: Activity = field(default_factory=Activity)
    tasks: TaskList = field(default_factory=TaskList)
    todo: list[Item] = []
    # A script sent the latest prompt.
    by_script: bool = False

    @classmethod
    def load(cls, data: bytes) -> "ExtractorState":
        """Undo `dump`. Raises UnreadableState."""
        try:
            version = msgspec.json.decode(data, type=_Versioned).version
            if version == VERSION:
                return msgspec.json.decode(data, type=cls)
        except (ValueError, msgspec.DecodeError, RecursionError) as error:
            raise UnreadableState(f"the extractor's state is unreadable: {error}") from error
        raise UnreadableState(f"the extractor's state has version {version}, not {VERSION}")

    def dump(self) -> bytes:
        return msgspec.json.encode(self)

    def set_folder(self, cwd: str) -> None:
        self.activity.names.cwd = clip(safe(cwd, _PATH_CHARS), _PATH_CHARS)

    def absorb(self, message: Message) -> None:
        self.clock += 1
        is_spoken = message.role == "user" and bool(message.text.strip() or message.answers)
        # An answer through a tool comes in the middle of a turn.
        self.turn += is_spoken and not message.answers
        source = message.id if len(message.id) <= _ID_CHARS else ""
        moment = Moment(source, message.time, self.turn, self.clock, by_script=message.by_script)
        if message.role == "assistant" and message.text and not message.is_own:
            self.dialogue.hear_agent(self.pool, moment, message.text)
            self.activity.hear(moment, message.text)
        if message.calls or message.results:
            self._see_tools(moment, message)
        if message.approved_plan:
            self.pool.extend(plan_items(moment, message.approved_plan))
        if is_spoken:
            self.by_script, self.todo = message.by_script, self.open_steps()
            at_work = bool(self.activity.names.files)
            self.dialogue.hear_user(self.pool, moment, message, at_work=at_work)
            self.activity.last_heard = self.clock
        if message.role == "injected" or message.injected:
            self.pool.extend(injected_items(moment, message.injected or message.text))
        if message.left_branch:
            self.pool.extend(_left_branch(moment, message.text))
        if self.pool.is_full:
            self.pool.prune(self._spared())

    def forget(self, entry_ids: Iterable[str]) -> None:
        """Drop all that quotes these entries. What they led to, such as an answer, stays."""
        sources = frozenset(entry_ids)
        self.pool.remove(item for item in self.pool.items if item.quotes_any(sources))
        self.activity.forget(sources)
        if self.dialogue.reply_source in sources:
            self.dialogue = Dialogue()
        # A step does not record which entries worded it.
        if sources:
            self.tasks, self.todo = TaskList(), []

    def open_steps(self) -> list[Item]:
        """An agent often ends its turn without ticking off its last steps, so then few are sure."""
        if not (self.todo and self.dialogue.is_closing):
            return self.todo
        if self.activity.last_worked > self.todo[0].clock:
            return []
        return [item for item in self.todo if item.lead != _IN_PROGRESS]

    def unfinished_step(self) -> Item | None:
        """Return the agent's last call, if the conversation ends in the middle of its turn."""
        step = self.activity.last_step
        return step if step and step.turn == self.turn and not self.dialogue.is_closing else None

    def goal(self) -> list[Item]:
        """Return what the user said in the first turn in which they asked for anything."""
        asked = (item for item in self.pool.items if item.kind in ("request", "correction", "plan"))
        first = next(asked, None)
        return [item for item in self.pool.items if first and item.clock == first.clock]

    def _see_tools(self, moment: Moment, message: Message) -> None:
        if message.calls:
            self.dialogue.see_call(self.pool)
        for call in message.calls[:_PARTS]:
            if not call.is_own:
                self.activity.see_call(moment, call)
        for result in message.results[:_PARTS]:
            items = self.activity.see_result(moment, result)
            self.pool.extend(items)
            has_acted = any(item.kind != "pointer" for item in items)
            self.dialogue.has_changes |= has_acted or bool(self.activity.changed)
        if self.tasks.absorb(message):
            self.tasks.steps = [replace(s, text=safe(s.text, 1000)) for s in self.tasks.steps]
            steps = [step for step in self.tasks.steps if step.status not in _ENDED]
            self.todo = [
                moment.item("todo", clip(step.text, 200), lead=_status(step.status))
                for step in steps[:_OPEN_STEPS]
            ]

    def _spared(self) -> Iterator[Item]:
        """Yield the items that stay, however little their words weigh."""
        newest = without_repeats(self.pool.items)[::-1]
        yield from self.goal()[:10]
        yield from newest[:20]
        yield from [item for item in newest if item.kind in USER_KINDS][:10]
        kinds = ("rule", "pointer", "order", "correction")
        yield from [item for kind in kinds for item in newest if item.kind == kind][:_SPARED_RULES]


class _Versioned(Struct):
    version: int


def _status(status: str) -> str:
    return _IN_PROGRESS if status == "in_progress" else "To do:"


def _left_branch(moment: Moment, summary: str) -> Iterator[Item]:
    for place, sentence in enumerate(split_markdown(safe(summary, _SUMMARY_CHARS))):
        lead = f"On a branch that was left: {sentence.lead}".rstrip()
        yield moment.item("remark", sentence.text, 1.5, lead, place)
