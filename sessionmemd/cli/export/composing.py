"""From the messages of one branch to a Document."""

from collections import deque
from collections.abc import Iterator
from datetime import datetime

from sessionmem.protocol.replies import Listed
from sessionmemd.agents import find_agent
from sessionmemd.cli.export.cited_notes import read_notes
from sessionmemd.cli.export.document import (
    Block,
    Divider,
    Document,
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
from sessionmemd.cli.periods import format_time
from sessionmemd.cli.quantities import counted, format_cost, format_count
from sessionmemd.cli.views.entry import one_line
from sessionmemd.formats import Message
from sessionmemd.formats.tools import ToolResult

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
    return Document(
        title=" ".join(clean(source.title).split()),
        facts=[(name, one_line(clean(fact))) for name, fact in _facts(source) if fact],
        notes=read_notes(clean(source.notes), conversation.anchored),
        blocks=conversation.blocks,
    )


class _Conversation:
    def __init__(self, source: ExportSource, output_chars: int | None) -> None:
        self.blocks: list[Block] = []
        # The ids of the messages that a link can lead to.
        self.anchored: set[str] = set()
        self._source = source
        self._output_chars = output_chars
        self._awaiting: dict[str, Step] = {}
        self._speaker = self._day = ""

    def add(self, message: Message) -> None:
        if message.role == "summary":
            self._mark_summary(message)
            return
        if message.thinking.strip():
            thought = self._note("Thinking", Panel("prose", clean(message.thinking)))
            thought.anchor = "" if message.text or message.calls else self._anchor(message)
        self._add_words(message)
        for call in message.calls:
            step = describe_call(call, self._source.cwd)
            step.anchor = self._anchor(message)
            self._awaiting[call.id] = self._step(step)
        for result in message.results:
            self._add_result(message, result)
        if message.images:
            images = self._step(Step(counted(message.images, "image"), "not included", []))
            images.anchor = self._anchor(message)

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
        elif not message.text.strip():
            return
        elif message.role == "user":
            self._say(message, Speech("user", "User", "", message.text, ""))
        elif message.role == "assistant":
            self._say(message, Speech("assistant", agent, "", message.text, ""))
        elif self._is_brief(message):
            self._say(message, Speech("plan", "Brief", "", message.text, ""))
        else:
            label = "Harness" if message.role == "injected" else message.role.title()
            note = self._note(label, Panel("output", self._output(message.text)))
            note.anchor = self._anchor(message)

    def _is_brief(self, message: Message) -> bool:
        """A subagent's title is the start of what it was asked to do."""
        title = self._source.title
        if not self._source.listed.parent or message.role != "injected":
            return False
        return " ".join(message.text.split()).lstrip("# ").startswith(title.rstrip("…"))

    def _say(self, message: Message, speech: Speech) -> None:
        day, _, speech.time = format_time(message.time).partition(" ")
        if day > self._day:
            if self._day:
                self._mark(Divider("day", day))
            self._day = day
        speaker = speech.speaker
        if speech.kind == "assistant" and speaker == self._speaker:
            speech.speaker = ""
        self._speaker = speaker
        speech.text = clean(speech.text).strip("\n")
        speech.gist, speech.anchor = one_line(speech.text).lstrip("# "), self._anchor(message)
        self.blocks.append(speech)

    def _add_result(self, message: Message, result: ToolResult) -> None:
        text = self._output(result.text)
        panel = Panel("error" if result.is_error else "output", text, anchor=self._anchor(message))
        if step := self._awaiting.pop(result.call_id, None):
            step.panels.append(panel)
        else:
            self._note("Result", panel)

    def _mark_summary(self, message: Message) -> None:
        text, anchor = clean(message.text).strip(), self._anchor(message)
        if message.left_branch:
            self._mark(Divider("branch", "Summary of a branch that was left", text, anchor))
        else:
            self._mark(
                Divider("compaction", "Compaction: the context was summarized", text, anchor)
            )

    def _mark(self, mark: Divider) -> None:
        self.blocks.append(mark)
        self._speaker = ""

    def _note(self, label: str, panel: Panel) -> Step:
        return self._step(Step(label, one_line(panel.text).replace("**", ""), [panel]))

    def _step(self, step: Step) -> Step:
        work = self.blocks[-1] if self.blocks else None
        if not isinstance(work, Work):
            self.blocks.append(work := Work())
        work.steps.append(step)
        return step

    def _anchor(self, message: Message) -> str:
        """Only the first thing that is shown of a message gets its anchor."""
        if message.id in self.anchored:
            return ""
        self.anchored.add(message.id)
        return anchor_for(message.id)

    def _output(self, text: str) -> str:
        return excerpt(text, self._output_chars).strip("\n")


def _facts(source: ExportSource) -> Iterator[tuple[str, str]]:
    listed = source.listed
    yield "Agent", _agent_name(listed)
    yield "Model", ", ".join(source.models)
    yield "Project", short_project(listed.project)
    yield "When", _span_of([message.time for _, message in source.messages if message.time])
    yield "Messages", f"{len(source.messages):,}"
    yield "Tokens", format_count(listed.total_tokens) if listed.total_tokens else ""
    yield "Cost", "" if listed.cost_total is None else format_cost(listed.cost_total)
    yield "Session", listed.session


def _agent_name(listed: Listed) -> str:
    agent = find_agent(listed.agent)
    return agent.title if agent else listed.agent or ""


def _span_of(times: list[float]) -> str:
    if not times:
        return ""
    start, end = format_time(min(times)), format_time(max(times))
    until = "" if end == start else f" to {end.removeprefix(start[:11])}"
    return f"{start}{until} {datetime.fromtimestamp(min(times)).astimezone():%Z}"
