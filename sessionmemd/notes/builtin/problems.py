"""Problems: each error with what ended it, or the word that it is open.

A problem is called fixed only when the thing that failed has since succeeded.
"""

import posixpath
import re
from typing import Literal

from msgspec import Struct

from sessionmemd.notes.builtin import ranking
from sessionmemd.notes.builtin.commands import spelled
from sessionmemd.notes.builtin.prose import code
from sessionmemd.notes.builtin.shell import COMMIT, Script
from sessionmemd.notes.layout import Item, Part

_SHARE = 2.5
_FRESH_RANK = 50
_PROBLEMS = 24
# With one of these a program succeeds without doing its work.
_SPARING_FLAGS = frozenset(
    {"--version", "--help", "-h", "--collect-only", "--co", "--no-run", "--dry-run", "--list"}
)
_CHANGES = 5
_RUNS = 2
# An agent deals with a failure within a few messages of seeing it, or has moved on.
_FRESH_MESSAGES = 24
_DIAGNOSIS = re.compile(
    r"\b(?:(?:issue|problem|cause|bug|reason) (?:is|was)|because|root cause|caused by|due to)\b",
    re.IGNORECASE,
)
_LAUNCHERS = frozenset({"uv", "poetry", "npx", "run", "exec", "python", "python3", "./..."})


class Problem(Struct, array_like=True):
    """`subject` is the command, the file or the tool that failed. A report is the user's."""

    kind: Literal["command", "file", "tool", "report"]
    subject: str
    folder: str
    error: str
    source: str
    at: int
    first_error: str = ""
    diagnosis: str = ""
    changed: list[str] = []
    ran: list[str] = []
    # Whether anything was changed or run since the last failure.
    treated: bool = False
    closed_by: str | None = None

    def is_same(self, other: "Problem") -> bool:
        return (self.kind, self.subject, self.folder) == (other.kind, other.subject, other.folder)

    @property
    def is_open(self) -> bool:
        return self.closed_by is None

    def is_fresh(self, now: int) -> bool:
        return self.is_open and now - self.at <= _FRESH_MESSAGES

    def is_pending(self, now: int) -> bool:
        return self.is_fresh(now) or (self.is_open and not self.treated)

    def worth(self, now: int) -> float:
        worth = 1 if self.kind in ("command", "report") else 0.3
        if self.is_open and self.kind != "report":
            # One that was worked on and then left alone has most likely gone away.
            worth *= 3 if self.is_pending(now) else 0.3
        return ranking.faded(worth * (1.5 if self.diagnosis else 1), 3 * (now - self.at))

    def account(self, root: str, now: int) -> str:
        error = _quoted(self.error, root)
        if self.kind == "report":
            answer = f"Then came {self._remedy()}; unconfirmed" if self.treated else "Open"
            return f"The user reported {error}. {answer}."
        subject = code(self.subject.removeprefix(root))
        if self.kind == "command":
            subject = spelled(self.subject, self.folder, root)
        if self.is_open:
            since = f" Not retried after {self._remedy()}." if self.treated else ""
            if not self.is_pending(now):
                since = " The work moved on without a retry."
            return f"Open: {subject} failed with {error}.{since}"
        fix = f"after {self._remedy()}" if self.changed or self.ran else "on a later try"
        return f"Fixed: {subject} failed with {error}, and passed in [{self.closed_by}] {fix}."

    def _remedy(self) -> str:
        steps = [f"changes to {', '.join(self.changed)}"] if self.changed else []
        if self.ran:
            steps.append(f"running {', '.join(self.ran)}")
        return " and ".join(steps)


class Problems(Struct):
    known: list[Problem] = []

    def fail(self, problem: Problem) -> None:
        for other in self._open(problem.kind):
            if other.is_same(problem):
                self.known.remove(other)
                problem.first_error = other.first_error or other.error
                problem.changed, problem.ran = other.changed, other.ran
                if other.error == problem.error:
                    problem.diagnosis = other.diagnosis
        self.known.append(problem)
        if len(self.known) > _PROBLEMS:
            self.known.remove(min(self.known, key=lambda other: other.worth(problem.at)))

    def command_worked(self, script: Script, printed: str, source: str) -> None:
        for problem in self._open("command"):
            if _covers(script, printed, problem):
                problem.closed_by = source
            elif script.work != COMMIT:
                elsewhere = script.folder and script.folder != problem.folder
                place = f" in {posixpath.basename(script.folder)}" if elsewhere else ""
                problem.ran = _with(problem.ran, code(script.work) + place, _RUNS)
                problem.treated = True

    def tool_worked(self, tool: str, source: str) -> None:
        for problem in self._open("tool"):
            if problem.subject == tool:
                problem.closed_by = source

    def file_changed(self, path: str, name: str) -> None:
        for problem in self._open("command", "report"):
            problem.changed = _with(problem.changed, name, _CHANGES)
            problem.treated = True
        for problem in self._open("file"):
            # An edit that missed and was made again teaches nothing.
            if problem.subject == path:
                self.known.remove(problem)

    def note_statements(self, statements: list[str], at: int) -> None:
        """Take the agent's first explanation after a failure as its diagnosis."""
        for problem in self._open("command", "tool", "report")[-1:]:
            if not problem.diagnosis and at - problem.at <= _FRESH_MESSAGES // 2:
                explaining = (text for text in statements if _DIAGNOSIS.search(text))
                problem.diagnosis = next((text for text in explaining if len(text) > 40), "")

    def end_turn(self, source: str) -> None:
        """Stop following the reports that were worked on: later changes answer other requests."""
        for problem in self._open("report"):
            if problem.treated:
                problem.closed_by = source

    def items(self, root: str, now: int) -> list[Item]:
        ranks = ranking.ranks(self.known, lambda problem: problem.worth(now), _SHARE)
        # Open problems come first, unless the work has moved on, and within each kind the newest.
        ranked = list(zip(self.known, ranks, strict=True))
        ranked.sort(key=lambda pair: (not pair[0].is_pending(now), -pair[0].at))
        items = []
        for problem, rank in ranked:
            is_fresh = problem.is_fresh(now)
            if problem.kind == "file" and not is_fresh:
                continue
            own_rank = rank * _FRESH_RANK if is_fresh else rank
            parts = []
            if problem.first_error and problem.first_error != problem.error:
                parts.append(Part(f" At first: {_quoted(problem.first_error, root)}.", rank / 3))
            if problem.diagnosis:
                parts.append(Part(f" The agent: “{problem.diagnosis.rstrip(':;')}”", own_rank))
            items.append(Item(problem.account(root, now), own_rank, problem.source, tuple(parts)))
        return items

    def _open(self, *kinds: str) -> list[Problem]:
        return [problem for problem in self.known if problem.is_open and problem.kind in kinds]


def _quoted(error: str, root: str) -> str:
    return code(error.replace(root, "").removesuffix("."))


def _with(things: list[str], thing: str, limit: int) -> list[str]:
    return things if thing in things else [*things, thing][-limit:]


def _covers(script: Script, printed: str, problem: Problem) -> bool:
    """Say whether `script` ran all that the failed command did: `pytest` covers `pytest a.py`."""
    inside = not script.folder or f"{problem.folder}/".startswith(f"{script.folder}/")
    # A relative folder starts from the project's root, which an absolute one may well be.
    if not inside and not (script.folder.startswith("/") and not problem.folder.startswith("/")):
        return False
    sparing = _SPARING_FLAGS.difference(problem.subject.split())
    stages = script.work.split(" && ")
    passed = [_operands(stage) for stage in stages if sparing.isdisjoint(stage.split())]
    # make and npm print the commands that they run.
    echoed = {line.lstrip(">$ ").strip() for line in printed.replace(" && ", "\n").splitlines()}
    return all(
        stage.removeprefix("npx ") in echoed
        or any(_includes(wide, _operands(stage)) for wide in passed)
        for stage in problem.subject.split(" && ")
    )


def _operands(stage: str) -> list[str]:
    words = [word for word in stage.split() if not word.startswith("-") and "=" not in word]
    return [word for word in words if word not in _LAUNCHERS] or words


def _includes(wide: list[str], narrow: list[str]) -> bool:
    if not wide or len(wide) > len(narrow) or wide[0] in _LAUNCHERS:
        return wide == narrow
    return all(
        other == word or other.startswith((f"{word.rstrip('./')}/", f"{word}::"))
        for word, other in zip(wide, narrow, strict=False)
    )
