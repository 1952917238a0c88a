"""From the messages of one branch to a Document."""

from collections import Counter, deque
from collections.abc import Iterator
from datetime import date, datetime

from sessionmem.protocol.replies import Listed
from sessionmemd.agents import find_agent
from sessionmemd.cli.export.cited_notes import read_notes
from sessionmemd.cli.export.document import (
    Block,
    Divider,
    Document,
    Link,
    Panel,
    Speech,
    Step,
    Work,
    anchor_for,
)
from sessionmemd.cli.export.excerpt import clean, excerpt
from sessionmemd.cli.export.source import ExportSource
from sessionmemd.cli.export.steps import describe_call
from sessionmemd.cli.names import short_project
from sessionmemd.cli.periods import format_day, format_time
from sessionmemd.cli.quantities import counted, format_cost, format_count
from sessionmemd.cli.views.entry import one_line
from sessionmemd.formats import Message
from sessionmemd.formats.tools import ToolCall, ToolResult, was_declined

OUTPUT_CHARS = 10_000


def compose(source: ExportSource, output_chars: int | None) -> Document:
    """Each tool's output is cut to about `output_chars`, unless that is None."""
    conversation, forks = _Conversation(source, output_chars), deque(source.forks)
    for position, message in source.messages:
        while forks and forks[0][0] < position:
            conversation.mark_fork(forks.popleft()[1])
        conversation.add(message)
    for _, size in forks:
        conversation.mark_fork(size)
    times = [message.time for _, message in source.messages if message.time]
    return Document(
        title=" ".join(clean(source.title).split()),
        facts=[(name, one_line(clean(fact))) for name, fact in _facts(source, times) if fact],
        notes=read_notes(clean(source.notes), conversation.links, times),
        blocks=conversation.blocks,
    )


class _Conversation:
    def __init__(self, source: ExportSource, output_chars: int | None) -> None:
        self.blocks: list[Block] = []
        # For each message that is shown, by its id, a link that tells its time.
        self.links: dict[str, Link] = {}
        self._source = source
        self._output_chars = output_chars
        self._awaiting: dict[str, Step] = {}
        self._places: Counter[str] = Counter()
        self._speaker = self._day = ""
        days = {format_day(message.time) for _, message in source.messages if message.time}
        self._spans_days = len(days) > 1

    def add(self, message: Message) -> None:
        if message.role == "summary":
            self._mark_summary(message)
            return
        is_models = message.role == "assistant"
        if message.broke_off and not is_models:
            self._mark_break(message)
        if message.thinking.strip():
            self._add_thought(message)
        self._add_words(message)
        for call in message.calls:
            self._add_call(message, call)
        for result in message.results:
            self._add_result(message, result)
        if message.images:
            self._step(message, Step(counted(message.images, "image"), "not included", []))
        if message.broke_off and is_models:
            self._mark_break(message)

    def mark_fork(self, size: int) -> None:
        self._mark(
            Divider("branch", f"A branch of {counted(size, 'message')} from here is not shown")
        )

    def _add_words(self, message: Message) -> None:
        agent = _agent_name(self._source.listed) or "Assistant"
        if message.approved_plan:
            self._say(message, Speech("plan", "Approved plan", "", message.approved_plan, ""))
        elif message.answers:
            text = "\n\n".join(f"{each.question}\n→ {each.answer}" for each in message.answers)
            self._say(message, Speech("user", "User", "", text, ""))
        elif message.slash_command:
            self._say(message, Speech("user", "User", "", message.slash_command, ""))
        elif not message.text.strip():
            return
        elif message.role == "user":
            self._say(message, Speech("user", "User", "", message.text, ""))
        elif message.role == "assistant":
            self._say(message, Speech("assistant", agent, "", message.text, ""))
        elif self._is_brief(message):
            self._say(message, Speech("plan", "Brief", "", message.text, ""))
        elif not message.broke_off:
            label = "Harness" if message.role == "injected" else message.role.title()
            self._step(message, _note(label, Panel("output", self._output(message.text))))

    def _is_brief(self, message: Message) -> bool:
        """A subagent's title is the start of what it was asked to do."""
        title = self._source.title
        if not self._source.listed.parent or message.role != "injected":
            return False
        return " ".join(message.text.split()).lstrip("# ").startswith(title.rstrip("…"))

    def _say(self, message: Message, speech: Speech) -> None:
        speech.time = self._clock(message)
        speaker = speech.speaker
        if speech.kind == "assistant" and speaker == self._speaker:
            speech.speaker = ""
        self._speaker = speaker
        speech.text = clean(speech.text).strip("\n")
        speech.gist, speech.anchor = one_line(speech.text).lstrip("# "), self._anchor(message)
        self.blocks.append(speech)

    def _add_thought(self, message: Message) -> None:
        thought = _note("Thinking", Panel("prose", clean(message.thinking)))
        if message.text.strip() or message.calls:
            self._clock(message)
            self._work(by_user=False).steps.append(thought)
        else:
            self._step(message, thought)

    def _add_call(self, message: Message, call: ToolCall) -> None:
        step = describe_call(call, self._source.cwd)
        if not call.is_hosted:
            step.fault = "never ran" if message.broke_off else "no result"
        if call.by_user:
            step.label, step.gist, self._speaker = "User ran", f"! {step.gist}", ""
        self._awaiting[call.id] = self._step(message, step, call.by_user)

    def _add_result(self, message: Message, result: ToolResult) -> None:
        panel = Panel("error" if result.is_error else "output", self._output(result.text))
        if step := self._awaiting.pop(result.call_id, None):
            panel.anchor = "" if message.id in self.links else self._anchor(message)
            step.panels.append(panel)
        else:
            step = self._step(message, _note("Result", panel))
        if not result.is_error:
            step.fault = ""
        elif step.fault != "never ran":
            step.fault = "declined" if was_declined(result) else "failed"

    def _mark_break(self, message: Message) -> None:
        # A citation of what the person went on to say must lead to their words.
        anchor = "" if message.role == "user" else self._anchor(message)
        if message.error:
            error = self._output(message.error)
            self._mark(Divider("error", "The request to the model failed", error, anchor))
        else:
            self._mark(Divider("interruption", "The user interrupted the agent", anchor=anchor))

    def _mark_summary(self, message: Message) -> None:
        text, anchor = clean(message.text).strip(), self._anchor(message)
        if message.is_own:
            text = f"*As the model read it, with times in UTC.*\n\n{text}"
        if message.left_branch:
            self._mark(Divider("branch", "Summary of a branch that was left", text, anchor))
        else:
            self._mark(
                Divider("compaction", "Compaction: the context was summarized", text, anchor)
            )

    def _mark(self, mark: Divider) -> None:
        self.blocks.append(mark)
        self._speaker = ""

    def _step(self, message: Message, step: Step, by_user: bool = False) -> Step:
        step.time, step.anchor = self._clock(message), self._anchor(message)
        self._work(by_user).steps.append(step)
        return step

    def _work(self, by_user: bool) -> Work:
        work = self.blocks[-1] if self.blocks else None
        if not isinstance(work, Work) or work.by_user != by_user:
            self.blocks.append(work := Work(by_user=by_user))
        return work

    def _clock(self, message: Message) -> str:
        """Return the message's time of day, after marking the day if it is a new one."""
        day, _, time = format_time(message.time).partition(" ")
        if day > self._day:
            if self._day:
                self._mark(Divider("day", day))
            self._day = day
        return time

    def _anchor(self, message: Message) -> str:
        """The first thing that is shown of a message gets its anchor, and the others a number."""
        self._places[message.id] += 1
        anchor = anchor_for(message.id)
        if message.id in self.links:
            return f"part{self._places[message.id]}-{anchor}"
        day, _, time = format_time(message.time).partition(" ")
        told = f"{date.fromisoformat(day):%b %-d} {time}" if self._spans_days and day else time
        self.links[message.id] = Link(told or "source", anchor)
        return anchor

    def _output(self, text: str) -> str:
        return excerpt(text, self._output_chars).strip("\n")


def _note(label: str, panel: Panel) -> Step:
    return Step(label, one_line(panel.text).replace("**", ""), [panel])


def _facts(source: ExportSource, times: list[float]) -> Iterator[tuple[str, str]]:
    listed = source.listed
    yield "Agent", _agent_name(listed)
    yield "Model", ", ".join(source.models)
    yield "Project", short_project(listed.project)
    yield "When", _span_of(times)
    yield "Messages", f"{len(source.messages):,}"
    yield "Tokens", format_count(listed.total_tokens) if listed.total_tokens else ""
    yield "Cost", "" if listed.cost_total is None else format_cost(listed.cost_total)
    yield "Session", listed.session


def _agent_name(listed: Listed) -> str:
    agent = find_agent(listed.agent)
    return agent.title if agent else listed.agent or ""


def _span_of(times: list[float]) -> str:
    """It names the time zone of the whole document, or both if the clocks were changed."""
    times = [time for time in times if format_time(time)]
    if not times:
        return ""
    start, end = format_time(min(times)), format_time(max(times))
    until = "" if end == start else f" to {end.removeprefix(start[:11])}"
    zones = (f"{datetime.fromtimestamp(each(times)).astimezone():%Z}" for each in (min, max))
    return f"{start}{until} {'/'.join(dict.fromkeys(zones))}"
