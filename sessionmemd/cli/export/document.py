"""What an export shows, in no format. Every text is masked already, and none is markup."""

import posixpath
from collections import Counter
from dataclasses import dataclass, field
from typing import Literal, TypeAlias
from urllib.parse import quote

from sessionmemd.cli.quantities import counted

# A longer run of steps is folded into one line.
_STEPS_IN_VIEW = 3
_TOOLS_NAMED = 4
_FILES_NAMED = 8

Fault: TypeAlias = Literal["", "failed", "declined", "never ran", "no result"]


@dataclass(frozen=True)
class Link:
    """A link to a place in the document."""

    text: str
    anchor: str


@dataclass
class Panel:
    """A block of text inside a step. `language` is a language's name or a file's."""

    kind: Literal["code", "diff", "output", "error", "prose"]
    text: str
    caption: str = ""
    language: str = ""
    anchor: str = ""

    def lines_starting(self, sign: str) -> int:
        return f"\n{self.text}".count(f"\n{sign}") if self.kind == "diff" else 0


@dataclass
class Step:
    """A tool call with its result, or else reasoning or a harness's text. It is shown folded.

    `changed` and `read` are the files that it names. With a `fault`, it is not known to have
    changed any.
    """

    label: str
    gist: str
    panels: list[Panel]
    is_call: bool = False
    anchor: str = ""
    time: str = ""
    fault: Fault = ""
    changed: list[str] = field(default_factory=list)
    read: list[str] = field(default_factory=list)
    gist_is_path: bool = False

    @property
    def changes(self) -> tuple[int, int]:
        """The lines that it added and removed."""
        panels = [] if self.fault else self.panels
        added = sum(panel.lines_starting("+") for panel in panels)
        return added, sum(panel.lines_starting("-") for panel in panels)


@dataclass
class Work:
    """The steps between two things that were said. They are the agent's, unless `by_user`."""

    steps: list[Step] = field(default_factory=list)
    by_user: bool = False
    kind: Literal["work"] = "work"

    @property
    def is_long(self) -> bool:
        return len(self.steps) > _STEPS_IN_VIEW and not self.by_user

    @property
    def label(self) -> str:
        return counted(len(self.steps), "step")

    @property
    def gist(self) -> str:
        calls = [step for step in self.steps if step.is_call]
        uses = Counter(step.label for step in calls or self.steps).most_common()
        named = [f"{name} \u00d7{count}" if count > 1 else name for name, count in uses]
        return ", ".join(named[:_TOOLS_NAMED]) + (", …" if len(named) > _TOOLS_NAMED else "")

    @property
    def files(self) -> str:
        """The names of the files that it changed, or else of those that it read."""
        done = [step for step in self.steps if not step.fault]
        changed = [path for step in done for path in step.changed]
        paths = dict.fromkeys(changed or (path for step in done for path in step.read))
        names = [posixpath.basename(path) or path for path in paths]
        if len(names) > _FILES_NAMED:
            names[_FILES_NAMED - 1 :] = [f"and {len(names) - _FILES_NAMED + 1:,} more"]
        return f"{'Changed' if changed else 'Read'} {', '.join(names)}" if names else ""

    @property
    def fault(self) -> str:
        counts = Counter(step.fault for step in self.steps if step.fault)
        return ", ".join(f"{count} {fault}" for fault, count in counts.items())

    @property
    def changes(self) -> tuple[int, int]:
        changes = [step.changes for step in self.steps]
        return sum(added for added, _ in changes), sum(removed for _, removed in changes)


@dataclass
class Speech:
    """Something said. `speaker` is "" where the same one goes on. See prose.py for `text`."""

    kind: Literal["user", "assistant", "plan"]
    speaker: str
    time: str
    text: str
    gist: str
    anchor: str = ""


@dataclass
class Divider:
    """A line across the conversation. `text` is a summary in Markdown, or an error as it came."""

    kind: Literal["day", "compaction", "branch", "interruption", "error"]
    label: str
    text: str = ""
    anchor: str = ""


Block: TypeAlias = Speech | Work | Divider


@dataclass(frozen=True)
class NoteSpan:
    """One with an `address` is a link to the web."""

    text: str
    is_code: bool = False
    address: str = ""


@dataclass
class Passage:
    """Words of the notes, with the messages that they cite. The `rest` of long ones is folded."""

    citations: list[Link]
    lead: list[NoteSpan]
    rest: list[NoteSpan]


NoteLine: TypeAlias = list[Passage]


@dataclass
class NoteSection:
    """Its `lines` are in view from the start, and `more` are folded."""

    heading: str
    lines: list[NoteLine]
    more: list[NoteLine]


@dataclass
class FileSteps:
    """A file, with the steps that changed it or else with those that read it."""

    path: str
    steps: list[Step] = field(default_factory=list)

    @property
    def changes(self) -> tuple[int, int]:
        done = (step for step in self.steps if not step.fault)
        diffs = [panel for step in done for panel in step.panels if panel.caption == self.path]
        added = sum(diff.lines_starting("+") for diff in diffs)
        return added, sum(diff.lines_starting("-") for diff in diffs)


@dataclass
class Document:
    title: str
    facts: list[tuple[str, str]]
    notes: list[NoteSection]
    blocks: list[Block]
    # How many secrets were masked, or None if masking was off.
    masked: int | None = None

    @property
    def turns(self) -> list[Link]:
        """What the user said, and the compactions between."""
        links = []
        for block in self.blocks:
            if isinstance(block, Speech) and block.kind != "assistant":
                links.append(Link(block.gist, block.anchor))
            elif isinstance(block, Divider) and block.kind == "compaction":
                links.append(Link("(Compaction)", block.anchor))
        return links

    @property
    def files(self) -> dict[str, list[FileSteps]]:
        """The lists of files that are not empty, by their headings."""
        changed: dict[str, FileSteps] = {}
        read: dict[str, FileSteps] = {}
        for work in (block for block in self.blocks if isinstance(block, Work)):
            for step in work.steps:
                for files, paths in ((changed, step.changed), (read, step.read)):
                    for path in paths:
                        files.setdefault(path, FileSteps(path)).steps.append(step)
        lists = {
            "Files edited": [changed[path] for path in sorted(changed)],
            "Files only read": [read[path] for path in sorted(read.keys() - changed.keys())],
        }
        return {heading: files for heading, files in lists.items() if files}

    @property
    def masking_remark(self) -> str:
        if self.masked is None:
            return "Secrets were not masked."
        return f"Masked {counted(self.masked, 'secret')}."


def anchor_for(entry_id: str) -> str:
    """An id may be any text. Its anchor needs no escaping in a URL, in HTML or in Markdown."""
    return "entry-" + quote(entry_id, safe="", errors="replace").replace("%", ".")
