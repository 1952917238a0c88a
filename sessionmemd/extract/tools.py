"""Turns tool calls into items. A call counts only once its result shows that it worked."""

import posixpath
import re
from collections.abc import Iterator

from msgspec import Struct, field, structs

from sessionmemd.extract import output
from sessionmemd.extract.commands import Commands, abridged, quoted
from sessionmemd.extract.files import Names, Use
from sessionmemd.extract.item import Item, Kind, Moment
from sessionmemd.extract.sentences import GAP, clip, code, safe
from sessionmemd.extract.shell import Stage, read_stages
from sessionmemd.formats.tools import ToolCall, ToolResult
from sessionmemd.masking import SECRET_FIELD

_EFFECT_WEIGHT, _POINTER_WEIGHT = 2, 10
_WAITING_CALLS = 64
_FILES_A_CALL = 40
_ID_CHARS = 100
_PATH_CHARS = 400
_COMMAND_CHARS = 3000
_CODE_CHARS = 60_000
_RESULT_CHARS = 4000
_LISTING_CHARS = 6000
_LATEST_FILES = 12
_RESULT_BYTES = 280
# A name that was only shown counts for so much of one that the agent typed into a call.
_SHOWN_NAME = 0.1

_ACTIONS = {"read": "read", "edit": "changed", "write": "changed", "delete": "deleted"}
_COMMITTED = re.compile(r"^\[([^\]\n]{1,120}) ([0-9a-f]{7,40})\] (.+)", re.MULTILINE)
_COMMIT_MESSAGE = re.compile(r""" -\w{0,3}m ?(["'])(?:\$\(cat <<\S{1,20}\n)?((?:(?!\1).)+)""")
# A variable may point to /tmp, as for a cache.
_THROWAWAY = re.compile(r"(?<![A-Z]=)/tmp| --help| --version")
_FILTER = re.compile(r"[ef]?grep|rg|wc|awk|sed|jq|cut")
_PUSHED = re.compile(r"^ [ +*-] [\w\[].{0,80} -> \S+.*$", re.MULTILINE)
_ADDRESS = re.compile(r"^https://\S+$", re.MULTILINE)
# Tools that steer the agent itself or search its files or the web, and those that look things up.
_INTERNAL_TOOL = re.compile(
    r"(?i)grep|glob|^ls$|^find$|todo|task|plan|agent|question|^wait|^exec$|toolsearch|web"
)
_LOOKUP_TOOL = re.compile(r"(?i)get|list|search|fetch|read|find|view|query|look|snapshot")
# A booking reference, an order number, a ticket.
_REFERENCE = re.compile(
    r"\b(?=[A-Z-]{0,12}\d)(?=[\d-]{0,12}[A-Z])[A-Z\d][A-Z\d-]{4,24}\b(?![:.]\d)"
)
_HANDOVER = re.compile(r"<sessionmemd-handover>.*?kept as the session (.+?), which", re.DOTALL)
_SKILL = re.compile(
    r"Base directory for this skill: (?P<folder>.+)"
    r"|<skill name=\"[^\"]*\" location=\"(?P<file>[^\"]+)"
    r"|<skill>\s*<name>[^<]*</name>\s*<path>(?P<path>[^<]+)"
)


class Waiting(Struct, array_like=True):
    """A call whose result has not come. `text` is its command, or else its arguments."""

    tool: str
    source: str
    text: str = ""
    files: list[tuple[str, str]] = []
    is_command: bool = False
    folder: str = ""


class Activity(Struct):
    waiting: dict[str, Waiting] = {}
    names: Names = field(default_factory=Names)
    commands: Commands = field(default_factory=Commands)
    # The id of the latest call, unless the user made that.
    last_call: str = ""
    last_step: Item | None = None
    # No command has built, tested or run anything since the last change.
    is_untried: bool = False
    # The clock at which each of the latest files was last changed.
    edits: dict[str, int] = {}
    # The clock at which the user last spoke.
    last_heard: int = 0
    # The clock at which a file was last changed, or a command last ended.
    last_worked: int = 0

    @property
    def changed(self) -> list[str]:
        """The files changed since the user last spoke."""
        return [path for path, clock in self.edits.items() if clock > self.last_heard]

    def hear(self, moment: Moment, prose: str) -> None:
        """Note the names in the code blocks of a message, which its items leave out."""
        self.names.offset += len(prose)
        if "```" in prose:
            self.names.meet(
                prose[:_CODE_CHARS], "", Use("", moment.source, moment.clock, _SHOWN_NAME)
            )

    def see_call(self, moment: Moment, call: ToolCall) -> None:
        if call.plan is not None or call.task is not None:
            return
        self.names.offset += len(call.command) + sum(len(use.text) for use in call.files)
        # A result need not show whether its command has ended, so that can be polled again.
        waiting = self.waiting.get(f"process {call.polls:.40}") or self._read(moment, call)
        if call.nested and call.command:
            # This has the command's exit status, which the script that ran it may not print.
            self.waiting = {k: old for k, old in self.waiting.items() if old.text != waiting.text}
        key = call.id[-_ID_CHARS:]
        self.last_call = "" if call.by_user else key
        lead = "The user ran:" if call.by_user else "Last call, no result yet:"
        self.last_step = moment.item("remark", _describe(waiting), lead=lead)
        self._await(key, waiting)

    def see_result(self, moment: Moment, result: ToolResult) -> list[Item]:
        self.names.offset += len(result.text)
        key = result.call_id[-_ID_CHARS:]
        waiting = self.waiting.pop(key, None)
        if waiting is None:
            return []
        moment = structs.replace(moment, call_source=waiting.source)
        if waiting.is_command and result.running:
            self._await(f"process {result.running:.40}", waiting)
            return []
        if self.last_step and key == self.last_call:
            self.last_step.lead = "Last call, which failed:" if result.is_error else "Last call:"
        if result.is_error and output.was_interrupted(result.text):
            return []
        if waiting.is_command:
            return self._finish_command(moment, waiting, result)
        if result.is_error:
            return []
        if waiting.files:
            return self._use_files(moment, waiting, waiting.files, result.text)
        return _tool_items(moment, waiting, result.text)

    def forget(self, sources: frozenset[str]) -> None:
        self.waiting = {k: call for k, call in self.waiting.items() if call.source not in sources}
        self.names.forget(sources)
        self.commands.forget(sources)
        if self.last_step and self.last_step.source in sources:
            self.last_step = None
        self.edits = {path: n for path, n in self.edits.items() if path in self.names.files}

    def _read(self, moment: Moment, call: ToolCall) -> Waiting:
        waiting = Waiting(_tool_name(call.name), moment.source)
        typed = Use("", moment.source, moment.clock, 1)
        for use in call.files[:_FILES_A_CALL]:
            path = clip(safe(use.path, _PATH_CHARS), _PATH_CHARS)
            waiting.files.append((_ACTIONS[use.action], path))
            if use.action != "read":
                self.names.meet(use.text[: _CODE_CHARS // len(call.files)], path, typed)
        if call.files:
            return waiting
        if call.command:
            waiting.text, waiting.is_command = safe(call.command, _COMMAND_CHARS), True
            waiting.folder = call.folder and safe(call.folder, _PATH_CHARS)
        else:
            waiting.text = clip(safe(call.text(omit=SECRET_FIELD), 1000).replace("\n", ", "), 140)
        self.names.meet(waiting.text, "", typed)
        return waiting

    def _await(self, key: str, waiting: Waiting) -> None:
        self.waiting[key] = waiting
        if len(self.waiting) > _WAITING_CALLS:
            del self.waiting[next(iter(self.waiting))]

    def _use_files(
        self, moment: Moment, waiting: Waiting, uses: list[tuple[str, str]], printed: str
    ) -> list[Item]:
        for action, path in uses:
            self.names.use_file(action, path, waiting.source, moment.clock)
            if action != "read":
                path = posixpath.normpath(path)
                self.is_untried, self.last_worked = True, moment.clock
                self.edits.pop(path, None)
                self.edits = dict([*self.edits.items(), (path, moment.clock)][-_LATEST_FILES:])
        read = [path for action, path in uses if action == "read"]
        # A command's output is mostly noise, unless it is a file or a short list.
        if len(read) == 1 or (waiting.is_command and len(printed) < _LISTING_CHARS):
            seen = Use("", moment.source, moment.clock, _SHOWN_NAME)
            self.names.meet(printed[:_CODE_CHARS], read[0] if len(read) == 1 else "", seen)
        return [_skill(moment, path) for path in read if path.endswith("/SKILL.md")]

    def _finish_command(self, moment: Moment, waiting: Waiting, result: ToolResult) -> list[Item]:
        stages = read_stages(waiting.text, waiting.folder)
        work = any(stage.is_work for stage in stages)
        items: list[Item] = []
        if work or any(stage.is_effect for stage in stages):
            items = self._judge_command(moment, waiting, stages, result)
            self.last_worked = moment.clock
        if any(item.kind == "commit" for item in items):
            self.commands.see_commit(max(self.edits.values(), default=0))
        if not result.is_error:
            uses = [use for stage in stages for use in stage.file_uses() if "/tmp/" not in use[1]]
            items += self._use_files(moment, waiting, uses[:_FILES_A_CALL], result.text)
        self.is_untried = self.is_untried and not work
        return items

    def _judge_command(
        self, moment: Moment, waiting: Waiting, stages: list[Stage], result: ToolResult
    ) -> list[Item]:
        """Note what failed and what worked, and return what the command did for good."""
        text, command = output.ends_of(result.text), quoted(waiting.text)
        # Git's own line proves a commit, whatever its hooks printed and whatever failed after it.
        commits = _commits(moment, text) if any(stage.is_commit for stage in stages) else []
        done = max(
            (n + 1 for n, stage in enumerate(stages) if commits and stage.is_commit), default=0
        )
        if done:
            self.commands.succeed(moment, "", [stages[done - 1]], "")
            text = _COMMITTED.split(text)[-1]
        tried = [stage for stage in stages[done:] if stage.is_work or stage.is_effect]
        work = [stage for stage in tried if stage.is_work]
        effects = [stage for stage in tried if stage.is_effect]
        error = output.command_error(text, failed=result.is_error) if tried else ""
        # A search that ends the line fails when it finds nothing, whatever came before it.
        if tried and result.is_error and stages[-1].words[0].endswith(("grep", "rg")):
            error = output.error_line(text)
        shows_status = all(stage.then == "&&" for stage in stages[:-1])
        if error and shows_status and not (result.is_error or output.counts_failures(text)):
            self.commands.doubt(tried)  # Not every dialect reports a status, so it may have failed.
        elif error:
            self.commands.fail(moment, command or abridged(waiting.text), work or effects, error)
        if error or result.is_error:
            return commits
        filtered = [stage for stage in _filtered(stages) if stage in work]
        self.commands.doubt(filtered)
        # After `||` or `&`, success says nothing of what came before.
        proven = [s for s in tried if s.then not in ("||", "&") and s not in filtered]
        is_recipe = work and not (effects or done or _THROWAWAY.search(command))
        command = command if is_recipe and proven == tried else ""
        self.commands.succeed(moment, command, proven, output.tally(text))
        if any(stage not in proven for stage in effects):
            return commits
        return commits + _effects(moment, waiting.text, effects, text, self.names.cwd)


def injected_items(moment: Moment, injected: str) -> list[Item]:
    """Return what text in the user's place tells: a skill that it loads, or a hand-over."""
    if earlier := _HANDOVER.match(injected[:1000]):
        text = f"Goes on from the session {clip(earlier[1], 200)}, which can still be read"
        return [moment.item("pointer", safe(text, _PATH_CHARS), _POINTER_WEIGHT)]
    found = _SKILL.search(injected[:1000])
    if not found:
        return []
    path = found["file"] or found["path"] or f"{found['folder']}/SKILL.md"
    return [_skill(moment, clip(safe(path, _PATH_CHARS), _PATH_CHARS))]


def _skill(moment: Moment, path: str) -> Item:
    name = posixpath.basename(posixpath.dirname(path))
    text = f"Loaded the skill {code(name)} from {code(path)}"
    return moment.item("pointer", text, _POINTER_WEIGHT)


def _tool_name(name: str) -> str:
    return name if len(name) < 15 and name.isidentifier() else clip(safe(name, _PATH_CHARS), 60)


def _describe(waiting: Waiting) -> str:
    if waiting.is_command:
        return quoted(waiting.text) or abridged(waiting.text)
    subject = ", ".join(posixpath.basename(path) for _, path in waiting.files[:3]) or waiting.text
    return code(f"{waiting.tool}({subject})")


def _commits(moment: Moment, printed: str) -> list[Item]:
    items = []
    for branch, sha, title in _COMMITTED.findall(printed)[:8]:
        subject = output.excerpt(title)
        text = f"Committed {sha} on {branch}: “{subject}”"
        items.append(moment.item("commit", text, _EFFECT_WEIGHT, subject=subject))
    return items


def _filtered(stages: list[Stage]) -> Iterator[Stage]:
    """Yield those whose status and errors a pipe hides, as in `make | grep x` or `make | wc -l`."""
    is_hidden = False
    for stage in reversed(stages):
        is_hidden = is_hidden and stage.then == "|"
        if is_hidden:
            yield stage
        is_hidden = is_hidden or bool(_FILTER.fullmatch(stage.words[0]))


def _effects(
    moment: Moment, command: str, stages: list[Stage], printed: str, cwd: str
) -> list[Item]:
    items: list[Item] = []
    for stage in stages:
        opens = stage.words[1:3] in (["pr", "create"], ["mr", "create"])
        kind: Kind = "commit" if stage.is_commit else "effect"
        kind = "push" if opens or "push" in stage.words[:2] else kind
        text, subject = f"Ran {abridged(stage.text)}", ""
        folder = posixpath.normpath(stage.folder).removeprefix(f"{cwd}/" if cwd else "")
        text += "" if folder in (".", cwd) else f" in {code(clip(folder, _PATH_CHARS))}"
        if stage.is_commit and (title := _COMMIT_MESSAGE.search(command)):
            subject = clip(title[2], 140)
            text = f"Committed “{subject}”"
        elif stage is stages[-1] and (outcomes := _outcomes(stage, printed)):
            text += f", which printed {code(output.excerpt(', '.join(outcomes[-3:])))}"
            subject = output.excerpt(outcomes[-1]) if opens else ""
        items.append(
            moment.item(kind, text, _EFFECT_WEIGHT, place=len(items) + 10, subject=subject)
        )
    return items


def _outcomes(stage: Stage, printed: str) -> list[str]:
    """Return the lines that say what was pushed, or where the new thing is."""
    if stage.words[0] != "git":
        return _ADDRESS.findall(printed)
    return _PUSHED.findall(printed) if "push" in stage.words[:2] else []


def _tool_items(moment: Moment, waiting: Waiting, printed: str) -> list[Item]:
    """Quote what a tool of an unknown kind returned, if it is short or holds a reference."""
    if waiting.tool.lower() == "skill":
        text = f"Loaded the skill {code(waiting.text)}; {code(waiting.tool)} loads it again"
        return [moment.item("pointer", text, _POINTER_WEIGHT)]
    if _INTERNAL_TOOL.search(waiting.tool):
        return []
    text = " ".join(safe(printed, _RESULT_CHARS).split())
    is_lookup = bool(_LOOKUP_TOOL.search(waiting.tool))
    reference = _REFERENCE.search(text)
    if reference and reference.end() > _RESULT_BYTES - 40:
        start = text.find(" ", reference.start() - 80, reference.start()) + 1 or reference.start()
        text = f"{clip(text, 80)} {GAP} {text[start:]}".replace(f"{GAP} {GAP}", GAP)
    elif is_lookup and not reference and not 0 < len(text) <= _RESULT_BYTES:
        return []
    weight = (0.7 if is_lookup else 2) * (3 if reference else 1)
    said = f"{_describe(waiting)} returned {code(clip(text, _RESULT_BYTES) or 'nothing')}"
    return [moment.item("receipt" if reference and not is_lookup else "result", said, weight)]
