"""Has the model read a project: when `learn` asks, and by itself once the project is quiet.

A *run* reads what was new when it began, in as many calls as that takes. It belongs to the daemon,
so a client that stops waiting wastes no call. Each answer is stored in one write, together with
how far it has read: a crash costs at most the call that was under way.
"""

import contextlib
import time
from collections.abc import Iterable, Sequence
from functools import partial

import anyio
import structlog
from anyio.abc import TaskGroup
from msgspec import Struct, field, structs

from sessionmem.protocol.errors import BadRequest, SessionMemError
from sessionmem.protocol.replies import Learned
from sessionmemd.memory.briefing import Briefing
from sessionmemd.memory.learning.answer import SCHEMA, Outcome, check_answer, find_json
from sessionmemd.memory.learning.backlog import TASK, Backlog, behind
from sessionmemd.memory.learning.request import RULES, Known, Reading, Request, compose, lay_out
from sessionmemd.memory.lists import Lists
from sessionmemd.memory.stored import StoredList, Verdict
from sessionmemd.model.api import ModelError, Question, Reply
from sessionmemd.model.caller import Model
from sessionmemd.notes.tokens import TokenCounter
from sessionmemd.projects.exclusions import Exclusions
from sessionmemd.sessions.catalog import Catalog, Filter
from sessionmemd.sessions.catalog_row import Row
from sessionmemd.sessions.commits import Commit
from sessionmemd.sessions.erasures import Cause, Erasure
from sessionmemd.sessions.registry import Registry
from sessionmemd.sessions.wakeup import Wakeup
from sessionmemd.settings import REQUEST_TOKENS
from sessionmemd.workers.pool import Job

log = structlog.get_logger()

_ANSWER_TOKENS = 12_000
_LEAST_ROOM = 1_000
_HALVINGS = 2
_LISTING_SECONDS = 120
# A project is in use if it has a session from this long before the user's latest.
_IN_USE_SECONDS = 30 * 86_400
# An import brings old sessions, so their times cannot tell that it has ended.
_SETTLING_SECONDS = 15
_LONGEST_PAUSE = 6 * 3600
_JOB = Job(TASK, None)


class _Run(Struct):
    """`tally` has what no `learn` has been told yet, and `erasures` those since it read."""

    project: str
    is_asked: bool
    tally: Learned = field(default_factory=Learned)
    erasures: list[Erasure] = []
    ended: anyio.Event = field(default_factory=anyio.Event)

    def count(self, **amounts: int) -> None:
        sums = {name: getattr(self.tally, name) + amount for name, amount in amounts.items()}
        self.tally = structs.replace(self.tally, **sums)

    def require_unerased(self, sessions: set[str]) -> None:
        for erasure in self.erasures:
            if erasure.cause is Cause.REDACTED or not sessions.isdisjoint(erasure.sessions):
                raise _Outdated


class _Pause(Struct, frozen=True):
    failures: int = 0
    until: float = 0


class _Outdated(Exception):
    """What a step was made from has changed under it."""


class Learner:
    def __init__(
        self,
        tasks: TaskGroup,
        registry: Registry,
        catalog: Catalog,
        lists: Lists,
        briefing: Briefing,
        counter: TokenCounter,
        model: Model | None,
        exclusions: Exclusions,
    ) -> None:
        self._tasks = tasks
        self._workers = registry.workers
        self._redactions = registry.redactions
        self._catalog = catalog
        self._lists = lists
        self._briefing = briefing
        self._counter = counter
        self._model = model if model and "memory" in model.settings.chosen_tasks else None
        self._exclusions = exclusions
        self._backlog = Backlog(registry)
        self._runs: dict[str, _Run] = {}
        self._pauses: dict[str, _Pause] = {}
        # The catalog's revision of each project when it was last read to its end.
        self._finished: dict[str, int] = {}
        self._changes = 0
        self._work = Wakeup()

    def on_commit(self, commit: Commit) -> None:
        self._changes += 1
        self._work.fire()

    async def erase(self, erasure: Erasure) -> None:
        self._backlog.clear()
        for run in self._runs.values():
            if not run.ended.is_set():
                run.erasures.append(erasure)

    async def learn(self, project: str, timeout: float) -> Learned:
        """Return what was done since the last reply. Ask again until it is complete or fails."""
        model = self._model
        if model is None:
            raise BadRequest(
                'no model keeps the memory; run "sessionmemd setup --model AGENT", '
                'or add "memory" to model.tasks'
            )
        run = self._runs.get(project) or self._start(model, project, is_asked=True)
        with anyio.move_on_after(timeout):
            # These began before what the caller may have just added, so another must follow.
            if run.ended.is_set() or not run.is_asked:
                await run.ended.wait()
                untold, run.tally = run.tally, Learned()
                run = self._running(project) or self._start(model, project, is_asked=True)
                run.count(**_counts(untold))
            await run.ended.wait()
        tally, run.tally = run.tally, Learned(sessions_left=run.tally.sessions_left)
        if run.ended.is_set() and self._runs.get(project) is run:
            del self._runs[project]
        return tally

    async def preview(self, projects: Sequence[str]) -> Learned:
        """Return the texts that `learn` would send, if no answer changed the list."""
        texts, tokens, sessions = [], 0, 0
        for project in projects:
            readings = await self._read(project)
            known = await self._known(project, readings)
            sessions += _count_unread(readings)
            while _count_unread(readings):
                request = await self._compose(readings, known)
                readings = request.left
                if request.passages:
                    texts.append(f"{RULES}\n\n{request.prompt}")
                    tokens += request.tokens
        return Learned(tokens=tokens, sessions_left=sessions, complete=not texts, requests=texts)

    async def projects_in_use(self) -> dict[str, list[Row]]:
        """Return them with their sessions, both newest first."""
        await self._catalog.refresh_all()
        projects: dict[str, list[Row]] = {}
        oldest = None
        for row in filter(_is_a_conversation, self._catalog.rows(Filter())):
            oldest = oldest or min(row.updated, time.time()) - _IN_USE_SECONDS
            if row.project and (row.updated >= oldest or row.project in projects):
                projects.setdefault(row.project, []).append(row)
        return projects

    async def run(self) -> None:
        """Read each project in use once it is quiet, until cancelled. No failure ends it."""
        while self._model:
            await anyio.sleep(min(_SETTLING_SECONDS, self._model.settings.quiet_seconds))
            changes = self._changes
            try:
                if await self._read_quiet_projects(self._model) and changes == self._changes:
                    await self._work.wait()
            except Exception as fault:
                log.warning("learning failed", exc_info=fault)
                await anyio.sleep(self._model.settings.quiet_seconds)

    async def _read_quiet_projects(self, model: Model) -> bool:
        """Return whether all are read."""
        quiet, are_all_read = model.settings.quiet_seconds, True
        for project in await self.projects_in_use():
            revision = self._catalog.revision(project)
            if self._finished.get(project) == revision:
                continue
            rows = list(filter(_is_a_conversation, self._catalog.rows(Filter(project))))
            with contextlib.suppress(SessionMemError):  # A damaged list fails the run, and is told.
                if not behind(rows, self._lists.of(project).read):
                    self._finished[project] = revision
                    continue
            are_all_read = False
            ready = max(
                self._pauses.get(project, _Pause()).until,
                *(min(row.updated, row.modified) + quiet for row in rows),
                *(row.modified + min(_SETTLING_SECONDS, quiet) for row in rows),
                0,
            )
            if ready <= time.time() and not self._running(project):
                await self._start(model, project, is_asked=False).ended.wait()
        return are_all_read

    def _running(self, project: str) -> _Run | None:
        run = self._runs.get(project)
        return run if run and not run.ended.is_set() else None

    def _start(self, model: Model, project: str, *, is_asked: bool) -> _Run:
        run = self._runs[project] = _Run(project, is_asked)
        self._tasks.start_soon(self._carry_out, model, run)
        return run

    async def _carry_out(self, model: Model, run: _Run) -> None:
        error = None
        try:
            await self._catch_up(model, run)
        except (ModelError, SessionMemError, OSError) as fault:
            error = str(fault)
        except Exception as fault:
            log.exception("learning raised")
            error = f"learning raised {type(fault).__name__}; see the daemon's log"
        failures = self._pauses.pop(run.project, _Pause()).failures
        if error:
            log.warning("learning stopped", project=run.project, cause=error)
            # A failed call may have been paid for, so the daemon is slow to try again unasked.
            pause = min(model.settings.quiet_seconds * 2 ** min(failures, 20), _LONGEST_PAUSE)
            self._pauses[run.project] = _Pause(failures + 1, time.time() + pause)
        run.tally = structs.replace(run.tally, complete=error is None, error=error)
        run.ended.set()
        if not run.is_asked:
            del self._runs[run.project]

    async def _catch_up(self, model: Model, run: _Run) -> None:
        while True:
            run.erasures.clear()
            await self._catalog.refresh_project(run.project)
            revision = self._catalog.revision(run.project)
            readings = await self._read(run.project)
            with contextlib.suppress(_Outdated):
                while True:
                    run.tally = structs.replace(run.tally, sessions_left=_count_unread(readings))
                    if not run.tally.sessions_left:
                        self._finished[run.project] = revision
                        return
                    readings = await self._step(model, run, readings)

    async def _step(self, model: Model, run: _Run, readings: list[Reading]) -> list[Reading]:
        """Make one call, store what it brings, and return what is left. Raises _Outdated."""
        request = await self._compose(readings, await self._known(run.project, readings))
        await self._require_allowed(run, request.sessions() | {each.session for each in readings})
        if not request.passages:
            await self._store(run, request, self._lists.of(run.project), Outcome())
            return request.left
        answer = await self._ask(model, run, request)
        confirmed: set[str] | None = None
        while True:
            stored = self._lists.of(run.project)
            known = await self._known(run.project, readings)
            outcome = await self._check(answer, request, known, confirmed or set())
            await self._require_allowed(run, request.sessions())
            if outcome.doubted and confirmed is None:
                confirmed = await self._look_again(model, run, outcome, known)
            elif await self._store(run, request, stored, outcome):
                return request.left

    async def _look_again(
        self, model: Model, run: _Run, outcome: Outcome, known: Known
    ) -> set[str]:
        """Return the doubted rules that the model ends also when it sees only the user's words."""
        rules = list({rule.id: rule for rule in outcome.doubted}.values())
        request = lay_out(rules, [], list(dict.fromkeys(outcome.doubts)), self._counter)
        try:
            answer = await self._ask(model, run, request)
        except ModelError:
            return set()  # The first answer is paid for, and is stored all the same.
        return set((await self._check(answer, request, known, set())).ended)

    async def _ask(self, model: Model, run: _Run, request: Request) -> str:
        async def read(reply: Reply) -> str:
            run.count(tokens=reply.tokens or request.tokens + self._counter.count(reply.text))
            return find_json(reply.text)

        limit, seconds = _answer_tokens(model), model.settings.timeout_seconds
        question = Question(RULES, request.prompt, SCHEMA, request.tokens, limit, seconds)
        return await model.ask(question, read)

    async def _check(
        self, answer: str, request: Request, known: Known, confirmed: set[str]
    ) -> Outcome:
        request = structs.replace(request, prompt="", left=[])
        return await self._workers.run(_JOB, check_answer, answer, request, known, confirmed)

    async def _store(
        self, run: _Run, request: Request, checked: StoredList, outcome: Outcome
    ) -> bool:
        """Return False, having stored nothing, if the list is no longer the one in `checked`."""
        redact = self._redactions.apply
        added = [line for line in outcome.added.values() if redact(line.text) == line.text]
        is_current = True

        def edit(stored: StoredList) -> StoredList:
            nonlocal is_current
            run.require_unerased(request.sessions())
            if not (is_current := stored == checked):
                return stored
            for old_id, new_id in outcome.ended.items():
                if stored.get(old_id) is None:
                    verdict = Verdict("replaced", time.time(), new_id, "model")
                    stored = stored.with_verdict(old_id, verdict)
            return stored.with_learned(added, outcome.ended, request.read)

        await self._lists.change(run.project, edit)
        if is_current:
            held = {memory.id for memory in checked.memories if memory.state == "current"}
            new = sum(line.id not in held for line in added)
            run.count(added=new, replaced=len(outcome.ended), rejected=outcome.rejected.total())
            log.info("learned", project=run.project, added=new, rejected=dict(outcome.rejected))
        return is_current

    async def _read(self, project: str) -> list[Reading]:
        rows = filter(_is_a_conversation, self._catalog.rows(Filter(project)))
        allowed = [row for row in list(rows) if not await self._is_any_excluded([row.name])]
        return await self._backlog.read(allowed, self._lists.of(project).read)

    async def _known(self, project: str, readings: list[Reading]) -> Known:
        """Of the quotations, the model is shown the rules from history that it will not read."""
        listed = await self._briefing.memories(project, _LISTING_SECONDS)
        if not listed.complete:
            raise ModelError("the project's sessions are still being read; try again shortly")
        stored, read = self._lists.of(project), {reading.session for reading in readings}
        known = Known([], [])
        for memory in listed.memories:
            verdict = stored.verdicts.get(memory.id)
            sessions = {source.session for source in memory.sources}
            if memory.state != "current":
                if verdict and verdict.by != "model":
                    known.withdrawn.append(memory)
            elif await self._is_any_excluded(sessions):
                continue
            elif memory.by != "quote" or (memory.kind == "rule" and sessions.isdisjoint(read)):
                known.current.append(memory)
        return known

    async def _compose(self, readings: list[Reading], known: Known) -> Request:
        size, failures = REQUEST_TOKENS, 0
        if self._model:
            settings, failures = self._model.settings, self._model.backoff.failures
            size = min(settings.request_tokens, settings.daily_cap - _answer_tokens(self._model))
        # The request that failed may have been too much for the model, so the next is smaller.
        room = max((size - self._counter.count(RULES)) >> min(failures, _HALVINGS), _LEAST_ROOM)
        return await self._workers.run(_JOB, partial(compose, readings, known, room, self._counter))

    async def _require_allowed(self, run: _Run, sessions: set[str]) -> None:
        """Raises _Outdated if text of these sessions may no longer be sent or stored."""
        if await self._is_any_excluded(sessions):
            raise _Outdated
        run.require_unerased(sessions)

    async def _is_any_excluded(self, sessions: Iterable[str]) -> bool:
        """Raises StorageError while the settings do not load."""
        self._exclusions.require_settings()
        for row in filter(None, map(self._catalog.get, sessions)):
            if await self._exclusions.covers(row.cwd, row.place, row.worktree):
                return True
        return False


def _answer_tokens(model: Model) -> int:
    return model.settings.answer_tokens or min(_ANSWER_TOKENS, model.settings.daily_cap // 4 + 1)


def _is_a_conversation(row: Row) -> bool:
    """No person speaks in a subagent's session, and its parent has its results."""
    return bool(row.message_count) and not row.parent


def _count_unread(readings: list[Reading]) -> int:
    return sum(reading.end is not None for reading in readings)


def _counts(tally: Learned) -> dict[str, int]:
    return {name: getattr(tally, name) for name in ("added", "replaced", "rejected", "tokens")}
