"""Which commands work, which fail, and which failed and then passed.

A failure counts as fixed only when a command has passed that plainly ran all that it did.
"""

import posixpath
import re
from collections.abc import Iterator

from msgspec import Struct, structs

from sessionmemd.extract.item import Item, Moment
from sessionmemd.extract.sentences import clip, code, size_of
from sessionmemd.extract.shell import Stage

_COMMAND_BYTES = 200
_KEPT_COMMANDS = 40
_KEPT_FAILURES = 16
_KEPT_OBSTACLES = 6
_OBSTACLE_BYTES = 130
# An agent deals with a failure soon after seeing it, or has moved on.
FRESH_MESSAGES = 40
# The share of the notes for failures that are at hand, for older ones, and for those that are past.
_AT_HAND, _OLDER, _PAST = 0.2, 0.05, 0.008

_TRIMMED_OUTPUT = re.compile(r"(?: 2>&1)?(?: ?\| ?(?:head|tail)(?: -\w+| \d+){0,2})?\Z")
_HERE_DOCUMENT = re.compile(r"<<-? ?['\"]?\w+['\"]?$")
_LAUNCHER = re.compile(
    r"(?:(?:uv|poetry|bundle|pnpm) (?:run|exec) |npx |python3? -m |timeout \w+ )+"
)
# Flags that change how a run reports, and those that pick a part of it.
_COSMETIC = re.compile(r"-[vqxs]+|--(?:verbose|quiet|nocapture|tb=\w+|no-header|)|-count=1")
_SELECTOR = re.compile(r" (?:-k|-t|-run|--filter|--grep|--only)[ =]\S+")
_CHECK = re.compile(r"test|spec|lint|check|build|compile|vet|clippy|tsc|mypy|make")
# A script that was typed in to try something out. Its failure is mostly its own.
_PROBE = re.compile(r"\b(?:python3?|node|tsx|bun|ruby|perl) -[ce]? ")
# It names no single file, no place outside the project, and nothing that a shell would expand.
# Nor does it change anything for good.
_RECIPE = re.compile(
    r"(?!.*(?:[ =]~?/|\w\.\w{1,4}\b|[`<>$\"']))(?=.{3,80}$)"
    r"(?!.*\b(?:version|deploy|publish|release$|migrate))"
    r".*(?:(?<!la)test|lint|check|build|make|run|vet|tsc|clippy|fmt|format|verify)"
)
# Something is lacking or forbidden. That is seldom the fault of the code that was just written.
_OBSTACLE = re.compile(
    r"(?i)not found|\bno (?:\w+ ){1,3}found|(?:cannot|can't|could not|unable to) (?:find|locate)"
    r"|no module named|\bmissing (?:env|required|script|(?-i:[A-Z_]{4}))|not (?:set|installed)"
    r"|(?:unrecognized|unknown|invalid) (?:subcommand|command|option|flag)|no rule to make"
    r"|permission denied|not permitted|connection refused|read-only file system"
)
_HIDES_STATUS = re.compile(r";|\|\||(?<![&>])&(?![&>])")
_FILE_ARGUMENT = re.compile(r" \S+\.[a-z]{1,4}\b")


class Success(Struct, array_like=True):
    item: Item
    passes: int
    stages: list[Stage]
    # It has passed between the last edit and a commit.
    is_gate: bool = False


class Failure(Struct, array_like=True):
    """`item` tells of the failure, and `pending` has the stages that have not passed since."""

    item: Item
    command: str
    pending: list[Stage]
    # The latest run of the same program that passed. It may have left something out.
    passed: Item | None = None
    # Some other work has succeeded since, so the agent may have got round it.
    is_bypassed: bool = False


class Commands(Struct):
    working: dict[str, Success] = {}
    failures: list[Failure] = []
    # Commands that failed for want of something, whatever came of them. The error is the `subject`.
    obstacles: list[Item] = []

    def succeed(self, moment: Moment, command: str, stages: list[Stage], tally: str) -> None:
        if command:
            earlier = self.working.pop(command, None)
            item = moment.item("command", f"{command}: {tally}" if tally else command)
            passes, is_gate = (earlier.passes, earlier.is_gate) if earlier else (0, False)
            self.working[command] = Success(item, passes + 1, stages, is_gate)
            if len(self.working) > _KEPT_COMMANDS:
                del self.working[min(self.working, key=lambda key: self._worth(key, moment.clock))]
        for failure in self.failures:
            if failure.pending:
                _retry(failure, moment, command, stages)

    def fail(self, moment: Moment, command: str, stages: list[Stage], error: str) -> None:
        self.working.pop(command, None)
        # What failed again is not fixed, and its latest error is the one that counts.
        item = moment.item("problem", f"{command} failed with {code(error)}")
        self.failures = [
            old for old in self.failures if old.command != command and not _is_retold(old, error)
        ]
        self.failures = [*self.failures, Failure(item, command, stages)][-_KEPT_FAILURES:]
        if _OBSTACLE.search(error) and not _PROBE.search(command):
            error = clip(error, _OBSTACLE_BYTES)
            text = f"{_culprit(stages, error) or command} failed with {code(error)}"
            others = [old for old in self.obstacles if old.subject != error][1 - _KEPT_OBSTACLES :]
            self.obstacles = [*others, moment.item("problem", text, subject=error)]

    def see_commit(self, last_edit: int) -> None:
        for success in self.working.values():
            success.is_gate |= success.item.clock > last_edit > 0

    def doubt(self, stages: list[Stage]) -> None:
        """These ran again with no telling how it went, so say nothing of their failures."""
        self.failures = [
            failure
            for failure in self.failures
            if not any(_covers(stage, old) for stage in stages for old in failure.pending)
        ]

    def forget(self, sources: frozenset[str]) -> None:
        self.working = {k: v for k, v in self.working.items() if not v.item.quotes_any(sources)}
        self.obstacles = [item for item in self.obstacles if not item.quotes_any(sources)]
        self.failures = [
            failure
            for failure in self.failures
            if not any(item and item.quotes_any(sources) for item in (failure.item, failure.passed))
        ]

    def working_items(self, now: int) -> list[Item]:
        """Return the commands that work, the most used first."""
        keys = sorted(self.working, key=lambda key: -self._worth(key, now))
        return [self.working[key].item for key in keys]

    def recipes(self, cwd: str) -> Iterator[tuple[str, Success]]:
        """Yield each plain build, check or run of the whole project that worked, as it is typed."""
        for command, success in reversed(self.working.items()):
            if not _HIDES_STATUS.search(command):
                lines = (_recipe(stage, cwd) for stage in success.stages)
                yield from ((line, success) for line in lines if line)

    def failing(self, cwd: str) -> list[str]:
        """Return those recipes that have failed, and not passed since."""
        pending = (stage for failure in self.failures for stage in failure.pending)
        return [line for stage in pending if (line := _recipe(stage, cwd))]

    def checks_since(self, clock: int) -> list[Item]:
        """Return the tests, builds and lints that passed after that moment, in that order."""
        passed = (success.item for key, success in self.working.items() if _is_check(key))
        return [item for item in passed if item.clock > clock]

    def problem_items(self, now: int) -> list[Item]:
        """Return failures, the newest first. Each weighs as much as its sort's share."""
        items = []
        for failure in reversed(self.failures):
            item, passed = failure.item, failure.passed
            is_fresh = now - item.clock <= FRESH_MESSAGES
            if passed and not failure.pending:
                text = f"Fixed: {item.text}, and passed in [{passed.source}]."
                items.append(structs.replace(item, text=text, weight=_PAST))
            elif _is_open(failure, is_fresh=is_fresh):
                later = f" A different run passed later: {passed.text}." if passed else ""
                text = f"Open: {item.text}.{later}"
                items.append(
                    structs.replace(item, text=text, weight=_AT_HAND if is_fresh else _OLDER)
                )
            elif is_fresh or (_checks(failure) and not passed):
                is_news = is_fresh and any(stage.is_effect for stage in failure.pending)
                text = f"Not run again: {item.text}."
                items.append(
                    structs.replace(item, text=text, weight=_AT_HAND if is_news else _PAST)
                )
        return items

    def _worth(self, key: str, now: int) -> float:
        success = self.working[key]
        worth = success.passes * (8 if _is_check(key) else 1) / (len(key) + 40)
        return worth / (1 + (now - success.item.clock) / 300)


def quoted(command: str) -> str:
    """Return `command` as typed, but for a last `| tail`; or "" if it is no short, single line."""
    line = command.strip()
    if "\n" in line or size_of(line) > _COMMAND_BYTES:
        return ""
    return code(_TRIMMED_OUTPUT.sub("", line, count=1))


def abridged(command: str) -> str:
    first, *more = command.strip().split("\n", 2)
    # What a here-document is about, such as a commit's subject, stands on its first line.
    if more and _HERE_DOCUMENT.search(first):
        first += f" / {more.pop(0)}"
    return code(clip(first + " …" * bool(more), _COMMAND_BYTES * 2 // 3))


def _culprit(stages: list[Stage], error: str) -> str:
    """Return the one stage that can have failed, or the first whose program the error names."""
    named = [stage for stage in stages if f" {stage.words[0]}" in error][:1] or stages
    return abridged(named[0].text) if len(named) == 1 else ""


def _recipe(stage: Stage, cwd: str) -> str:
    folder = stage.folder
    if cwd and folder.startswith("/"):
        folder = posixpath.relpath(folder, posixpath.join("/", cwd))
    if folder.startswith(("/", "~", "..")) or not (stage.is_work and _RECIPE.match(stage.text)):
        return ""
    return stage.text if folder in ("", ".") else f"cd {folder} && {stage.text}"


def _is_check(command: str) -> bool:
    """The name of a file that it is given doesn't count: `gofmt -w a_test.go` tests nothing."""
    return bool(_CHECK.search(_FILE_ARGUMENT.sub("", command)))


def _checks(failure: Failure) -> list[Stage]:
    return [stage for stage in failure.pending if _CHECK.search(" ".join(stage.words[:3]))]


def _is_retold(old: Failure, error: str) -> bool:
    """A later command failed alike. That a push or a release failed is still news of its own."""
    is_alike = len(error) > 40 and error in old.item.text
    return is_alike and not any(stage.is_effect for stage in old.pending)


def _is_open(failure: Failure, *, is_fresh: bool) -> bool:
    """Say whether it surely still stands. The agent gets round most failures without a rerun."""
    checks, passed = _checks(failure), failure.passed
    if _PROBE.search(failure.command):
        return False
    if not failure.is_bypassed:
        return is_fresh or bool(checks)
    # A check that passed only with more arguments has had something left out.
    is_narrowed = passed is not None and any(f"{stage.text} " in passed.text for stage in checks)
    return bool(checks) and (is_fresh or is_narrowed)


def _retry(failure: Failure, moment: Moment, command: str, passed: list[Stage]) -> None:
    is_alike = any(a.words[:2] == b.words[:2] for a in passed for b in failure.pending)
    failure.is_bypassed = failure.is_bypassed or bool(passed)
    failure.pending = [old for old in failure.pending if not any(_covers(s, old) for s in passed)]
    if not failure.pending or (command and is_alike):
        failure.passed = moment.item("command", command)


def _covers(passed: Stage, failed: Stage) -> bool:
    """Say whether `passed` ran all that `failed` did: `pytest` covers `pytest a.py`."""
    if passed.folder != failed.folder or passed.variables != failed.variables:
        return False
    if failed.is_commit or "<<" in failed.text:
        return failed.is_commit and passed.is_commit
    wide, narrow = _line(passed), _line(failed)
    if not _SELECTOR.search(wide):
        narrow = _SELECTOR.sub("", narrow)
    if wide == narrow:
        return True
    (wide_words, wide_targets), (words, targets) = _arguments(wide), _arguments(narrow)
    if wide_words != words or not _CHECK.search(" ".join(words)):
        return False
    if not wide_targets:
        return words[0] != "go"  # With no target, Go takes one package and others take all.
    return bool(targets) and all(any(_holds(w, t) for w in wide_targets) for t in targets)


def _line(stage: Stage) -> str:
    words = [word.replace(" ", "_") for word in stage.words if not _COSMETIC.fullmatch(word)]
    line = " ".join(words)
    return line[launcher.end() :] if (launcher := _LAUNCHER.match(line)) else line


def _arguments(line: str) -> tuple[list[str], list[str]]:
    """Part the files, folders and tests that a command names from the rest of its words."""
    words: list[str] = []
    targets: list[str] = []
    for word in line.split():
        is_value = word.startswith("-") or not words or words[-1].startswith("--")
        is_target = not is_value and bool(re.search(r"[/.]|::|^tests$", word))
        (targets if is_target else words).append(word)
    return words, targets


def _holds(wide: str, narrow: str) -> bool:
    wide, narrow = (path.removeprefix("./").rstrip("./") for path in (wide, narrow))
    return wide in ("", narrow) or narrow.startswith((f"{wide}/", f"{wide}:"))
