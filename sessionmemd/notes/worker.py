"""The notes worker: decides when to extract, runs extractions, and wakes those who wait.

The built-in extractor and the model have a queue and worker slots each, so that a slow or failing
model holds back nothing else. A job's failure becomes its outcome and harms no other task.
"""

import contextlib
from collections.abc import Awaitable, Iterator
from functools import partial
from itertools import islice

import anyio
import structlog
from anyio.abc import TaskGroup
from msgspec import structs

from sessionmem.protocol.errors import InvalidSession, SessionMemError
from sessionmem.protocol.replies import Decision, Extraction, ExtractionFigures, Outcome, Sampled
from sessionmemd.formats import Message
from sessionmemd.masking import EXACT
from sessionmemd.model.api import ModelError
from sessionmemd.notes.builder import CheckpointBuilder, Stale
from sessionmemd.notes.checkpoints import (
    NOTES,
    Checkpoint,
    has_checkpoints,
    newest_stamp,
    remove_erased,
)
from sessionmemd.notes.jobs import SessionJobQueue
from sessionmemd.notes.memory_file import show_notes
from sessionmemd.notes.revision.reviser import ModelReviser
from sessionmemd.notes.sizing import Tally, is_little_to_measure, measure_context
from sessionmemd.notes.status import NotesStatus, StatusCache
from sessionmemd.notes.tokens import TokenCounter
from sessionmemd.notes.trigger import (
    Progress,
    RecentMessages,
    Verdict,
    decide_by_activity,
    observe,
    refuse_by_size,
)
from sessionmemd.sessions.commits import Change, Commit, FollowUp
from sessionmemd.sessions.erasures import Cause, Erasure
from sessionmemd.sessions.registry import Registry
from sessionmemd.sessions.session import NoSession, Session
from sessionmemd.sessions.view import Readable, View
from sessionmemd.settings import NotesSettings
from sessionmemd.transcript.conversation import said_at
from sessionmemd.transcript.envelope import Kind
from sessionmemd.transcript.reader import Reader
from sessionmemd.transcript.tree import Mark, NeedsRepair
from sessionmemd.workers.pool import Overrun

log = structlog.get_logger()

_RECENT_ENTRIES = 200
# The last is for the dialects whose messages have no role. The rest is never read or parsed.
_ANSWERING_KINDS = frozenset({Kind.ASSISTANT, Kind.METERED, Kind.OTHER_MESSAGE})


class Worker:
    def __init__(
        self,
        tasks: TaskGroup,
        registry: Registry,
        settings: NotesSettings,
        counter: TokenCounter,
        builder: CheckpointBuilder,
        reviser: ModelReviser | None,
    ) -> None:
        self._statuses = StatusCache()
        self.counter = counter
        self.builder = builder
        self.reviser = reviser
        self._tasks = tasks
        self._registry = registry
        self._settings = settings
        self._builtin = SessionJobQueue(tasks, registry, self._run_builtin)
        self._model = SessionJobQueue(tasks, registry, self._run_model)
        # So few background jobs are let up to the builder's slots that no compaction queues long.
        self._admitted = anyio.CapacityLimiter(settings.workers)
        self._model_slots = anyio.CapacityLimiter(settings.workers)
        self._figures = ExtractionFigures()

    async def notify(self, view: View, context_tokens: int | None) -> Sampled:
        status = self._statuses.open(view)
        if context_tokens is None:
            context_tokens = await self.measure(view, view.leaf)
        self._observe(status, context_tokens)
        progress, limits = status.progress, self._settings
        verdict = refuse_by_size(progress, context_tokens, limits)
        if verdict is None:
            growth = context_tokens - progress.baseline
            verdict = await view.work("sizing", _decide, view.leaf, progress.mark, growth, limits)
        return self._act(view, status, verdict, context_tokens)

    async def extract(self, view: View) -> Sampled:
        status = self._statuses.open(view)
        context_tokens = await self.measure(view, view.leaf)
        self._observe(status, context_tokens)
        return self._act(view, status, Verdict(True, "it was asked for"), context_tokens)

    async def measure(self, view: View, leaf: int) -> int:
        status = self._statuses.open(view)
        if is_little_to_measure(view.tree, leaf, status.tally):
            tally = measure_context(view.reader, leaf, self.counter, status.tally)
        else:
            tally = await view.work("sizing", measure_context, leaf, self.counter, status.tally)
        status.tally = tally
        return tally.tokens

    def tally_of(self, view: View) -> Tally:
        return self._statuses.open(view).tally

    async def catch_up(self, view: View, leaf: int) -> Checkpoint:
        """Bring the notes of `leaf` up to date for a caller who waits. Raises Stale."""
        status = self._statuses.open(view)
        while True:
            through, checkpoint = await self.builder.advance(view, status, leaf)
            if through == leaf:
                return checkpoint

    async def erase(self, erasure: Erasure) -> None:
        """A removed session's notes have gone with its folder."""
        for name in erasure.sessions if erasure.cause is not Cause.REMOVED else ():
            absent = contextlib.suppress(NoSession, InvalidSession)
            with absent, self._registry.visit(name) as session:
                await self._withdraw_erased(session)

    def on_commit(self, commit: Commit) -> FollowUp | None:
        if commit.loaded is None:
            self._statuses.forget(commit.session)
        elif commit.change is Change.REPLACED or commit.loaded.index.tree.turns_from(commit.first):
            return partial(self._show_named, commit.session)
        return None

    async def show(self, session: Readable) -> None:
        """Update session-memory.md. It is only a copy, so a failure must not fail the caller."""
        with contextlib.suppress(OSError, SessionMemError):
            if session.disk.stat(f"{session.folder}/{NOTES}") is None:
                return
            with await session.read() as view:
                status = self._statuses.open(view)
            await show_notes(session, status, self.builder)

    def begin_showing(self, name: str) -> None:
        """Do the work of a coming `show` beside the caller's own."""
        self._tasks.start_soon(self._show_named, name)

    def is_busy(self, name: str) -> bool:
        return name in self._builtin or name in self._model

    async def wait_idle(self, name: str) -> None:
        while self.is_busy(name):
            await self._builtin.wait_idle(name)
            await self._model.wait_idle(name)

    def take_outcome(self, view: View, waited: bool) -> Outcome:
        """An extraction may well end before the wait for it arrives, so its outcome keeps."""
        status = self._statuses.open(view)
        is_news, status.outcome_is_news = status.outcome_is_news, False
        return status.outcome if waited or is_news else "idle"

    def report(self, view: View, outcome: Outcome) -> Extraction:
        stamp = newest_stamp(view, view.leaf)
        through = view.tree.ids[stamp.position] if stamp else None
        return Extraction(outcome, through, self._statuses.open(view).last_error)

    def figures(self) -> ExtractionFigures:
        running = self.builder.running + int(self._model_slots.borrowed_tokens)
        queued = max(0, len(self._builtin) + len(self._model) - running)
        return structs.replace(self._figures, running=running, queued=queued)

    async def _withdraw_erased(self, session: Session) -> None:
        """Make the current notes again without what was erased, and remove all that have it."""
        with await session.read() as view:
            status = self._statuses.open(view)
            try:
                if has_checkpoints(view):
                    await self.catch_up(view, view.leaf)
            except (Stale, Overrun, NeedsRepair):
                pass  # No notes are better than those.
            async with status.committing:
                await remove_erased(view)
        await self.show(session)
        await session.disk.sync_folder(session.folder)

    async def _show_named(self, name: str) -> None:
        with self._registry.visit(name) as session:
            await self.show(session)

    def _observe(self, status: NotesStatus, context_tokens: int) -> None:
        status.progress = observe(status.progress, context_tokens, self._settings)
        settled = observe(status.saved.progress, context_tokens, self._settings)
        if settled != status.saved.progress:
            status.saved.progress = settled
            status.save()

    def _act(self, view: View, status: NotesStatus, verdict: Verdict, tokens: int) -> Sampled:
        if not verdict.extract:
            return Sampled("skipped", verdict.reason, tokens)
        name = view.session.name
        must_wait = name in self._builtin or len(self._builtin) >= self._settings.workers
        decision: Decision = "queued" if must_wait else "started"
        status.progress = Progress(status.progress.begun, tokens, Mark.at(view.tree, view.leaf))
        self._builtin.request(name, status)
        return Sampled(decision, verdict.reason, tokens)

    async def _run_builtin(self, session: Session, status: NotesStatus) -> None:
        asked = status.progress
        outcome, error = await self._attempt(session, status, self._catch_up(session, status))
        if outcome == "idle":
            return
        status.builtin_outcome, status.saved.error = outcome, error
        if outcome == "done":
            # Meanwhile the context may have shrunk, or a follow-up have raised the baseline.
            baseline = min(asked.baseline, status.progress.baseline)
            status.saved.progress = Progress(status.progress.begun, baseline, asked.mark)
        else:
            status.progress = status.saved.progress  # So the next sample tries again.
        if self.reviser is None:
            status.saved.model_error = None
        elif outcome == "done":
            self._model.request(session.name, status)
        status.save()

    async def _run_model(self, session: Session, status: NotesStatus) -> None:
        outcome, error = await self._attempt(session, status, self._revise(session, status))
        if outcome != "idle":
            status.model_outcome, status.saved.model_error = outcome, error
            status.save()

    async def _attempt(
        self, session: Session, status: NotesStatus, job: Awaitable[None]
    ) -> tuple[Outcome, str | None]:
        outcome: Outcome = "failed"
        started, error = anyio.current_time(), None
        try:
            await job
            outcome = "done"
            self._figures.done += 1
        except NoSession:
            return "idle", None
        except Stale as stale:
            outcome, error = "stale", str(stale)
            self._figures.stale += 1
        except (SessionMemError, ModelError, OSError) as failure:
            error = str(failure)
            self._figures.failed += 1
        except Exception as fault:
            error = f"the extractor raised {type(fault).__name__}: {fault!s:.300}"
            self._figures.failed += 1
            log.exception("extractor raised", session=session.name)
        if status.is_retired:
            return "idle", None
        status.outcome_is_news = True
        duration = round(anyio.current_time() - started, 6)
        log.info("extraction", session=session.name, outcome=outcome, duration=duration)
        return outcome, error

    async def _catch_up(self, session: Session, status: NotesStatus) -> None:
        target, through = None, None
        while not status.is_retired and (target is None or through != target.position):
            # A slot for each piece lets other sessions in between those of a long backlog.
            async with self._admitted:
                with await session.read() as view:
                    if target is None or not target.stands_in(view.tree):
                        target = Mark.at(view.tree, view.leaf)
                    through, _ = await self.builder.advance(view, status, target.position)
            await self.show(session)

    async def _revise(self, session: Session, status: NotesStatus) -> None:
        while self.reviser is not None and not status.is_retired:
            async with self._model_slots:
                with await session.read() as view:
                    if not await self.builder.revise(view, status, self.reviser):
                        return
            await self.show(session)


def _decide(
    reader: Reader, leaf: int, last_extraction: Mark, growth: int, limits: NotesSettings
) -> Verdict:
    latest, since = (
        _answers_since(reader, leaf, None),
        _answers_since(reader, leaf, last_extraction),
    )
    return decide_by_activity(growth, RecentMessages(latest, since), limits)


def _answers_since(reader: Reader, leaf: int, mark: Mark | None) -> Iterator[Message]:
    """Yield what may be an answer or a call, newest first, back to `mark` if on the branch."""
    tree = reader.tree
    runs = mark.runs_to(tree, leaf) if mark else None
    backwards = tree.runs_back(leaf) if runs is None else reversed(runs)
    positions = (position for run in backwards for position in reversed(run))
    for position in islice(positions, _RECENT_ENTRIES):
        may_answer = tree.kinds[position] in _ANSWERING_KINDS
        if may_answer and (message := said_at(reader, position, {}, EXACT)):
            yield message
