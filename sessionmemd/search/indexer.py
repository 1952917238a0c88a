"""Keeps the index in step with the transcripts. Each shard has a task, which works in rounds.

A round reads the next entries of some of the shard's sessions, has worker processes turn them into
rows, and stores those in one transaction. How far a session is indexed is stored with its rows, so
a lost shard, a restart and an outside change are all found the same way. A round is thrown away if
its shard was removed meanwhile, so no erased word can be written late.
"""

import contextlib
import errno
import itertools
import time
from collections.abc import AsyncIterator, Collection, Container
from dataclasses import dataclass, field

import anyio
import structlog

from sessionmem.protocol.errors import InvalidSession, StorageError
from sessionmemd.search.index import SHARDS, Index, shard_of
from sessionmemd.search.round import SHORT_BYTES, Diverged, Round
from sessionmemd.search.shard import Spoilt
from sessionmemd.sessions import folders
from sessionmemd.sessions.catalog import SURVEYED_AT_ONCE, Catalog
from sessionmemd.sessions.commits import Change, Commit
from sessionmemd.sessions.erasures import Erasure
from sessionmemd.sessions.registry import Registry
from sessionmemd.sessions.session import NoSession
from sessionmemd.sessions.wakeup import Wakeup
from sessionmemd.storage.fingerprint import Fingerprint
from sessionmemd.storage.pacing import Pacer
from sessionmemd.transcript.reader import FileChanged
from sessionmemd.workers.side_by_side import AT_ONCE

log = structlog.get_logger()

# Unless a search waits, changes gather for at least so long before a round starts.
_GATHER_SECONDS = 0.5
# The shards take turns in a cycle. So an import gives large rounds, which cost half as much for
# each session, and they come one after another and fill the cores that the import leaves idle.
_CYCLE_SECONDS = 2.5
_FIRST_SURVEY_SECONDS = 1.0
_LONGEST_RETRY_SECONDS = 60.0
_SURVEY_SECONDS = 30.0


@dataclass
class _Lane:
    """One shard's backlog.

    `behind` has the sessions that may have more, each with the tick since when, the latest to
    change last. `touched` are those that changed during the present round, and `lost` those that
    went with the shard. `awaited` has the session of each waiting search that wants just one.
    For `suspects`, see `Round`.
    """

    number: int
    behind: dict[str, int] = field(default_factory=dict)
    touched: set[str] = field(default_factory=set)
    lost: set[str] = field(default_factory=set)
    suspects: set[str] = field(default_factory=set)
    removals: int = 0
    failure: tuple[int, Exception] | None = None
    # A large new file is worth a round by itself, so nothing need gather.
    has_enough: bool = False
    work: Wakeup = field(default_factory=Wakeup)
    hurry: Wakeup = field(default_factory=Wakeup)
    awaited: list[str] = field(default_factory=list)
    queueing: anyio.CancelScope | None = None

    def is_urgent(self) -> bool:
        return any(name in self.behind for name in self.awaited)

    def seconds_to_turn(self, after: float) -> float:
        return (_CYCLE_SECONDS * self.number / SHARDS - time.monotonic() - after) % _CYCLE_SECONDS


class Indexer:
    def __init__(self, registry: Registry, catalog: Catalog, index: Index) -> None:
        self._registry = registry
        self._disk = registry.disk
        self._catalog = catalog
        self.index = index
        self._lanes = [_Lane(number) for number in range(SHARDS)]
        self._ticks = itertools.count()
        self._rounds = anyio.Semaphore(AT_ONCE)
        # The sessions that each waiting search wants, or None for all.
        self._wanted: list[Container[str] | None] = []
        self._progress = Wakeup()
        self._surveyed: float | None = None
        self._survey_is_due = Wakeup()
        self._listed: Fingerprint | None = None

    def on_commit(self, commit: Commit) -> None:
        """A write pays only for this note."""
        self._mark(commit.session)
        size = commit.loaded.index.size if commit.loaded else 0
        if commit.change is Change.REPLACED and size >= SHORT_BYTES:
            lane = self._lanes[shard_of(commit.session)]
            lane.has_enough = True
            lane.hurry.fire()

    async def erase(self, erasure: Erasure) -> None:
        await self._remove({shard_of(name) for name in erasure.sessions})

    async def discard(self, spoilt: Spoilt) -> None:
        number = self.index.shards.index(spoilt.shard)
        log.warning("search index discarded", shards=[number])
        await self._remove([number])

    def is_current(self, name: str) -> bool:
        """Tell whether all changes to the transcript are known. If not, they now are."""
        if name in self._lanes[shard_of(name)].behind:
            return True
        indexed = self.index.get(name)
        transcript = self._disk.stat(f"{folders.folder_of(name)}/{folders.TRANSCRIPT}")
        if transcript == (indexed and indexed.fingerprint):
            return True
        self._mark(name)
        return False

    def has_lost(self, names: Container[str] | None) -> bool:
        """Tell whether some of these sessions have yet to be indexed again, after a removal."""
        lost = (name for lane in self._lanes for name in lane.lost)
        return any(names is None or name in names for name in lost)

    async def notice_changes(self, name: str | None) -> None:
        """Find what other programs have changed in one session, or in any.

        In a large store that is only the folders that came or went. The rest is found behind the
        request, and only so often.
        """
        await self._check_shards()
        if name is not None:
            self.is_current(name)
        elif self._surveyed is None or len(self.index.by_key) <= SURVEYED_AT_ONCE:
            await self._survey()
        else:
            if (listed := self._disk.stat(folders.SESSIONS)) != self._listed:
                names = await self._catalog.names()
                for other in names ^ {each.name for each in self.index.by_key.values()}:
                    self.is_current(other)
                self._listed = listed
            if time.monotonic() - self._surveyed > _SURVEY_SECONDS:
                self._survey_is_due.fire()

    async def catch_up(self, names: Container[str] | None) -> None:
        """Return once all that these sessions hold now is indexed. None stands for all sessions."""
        asked = next(self._ticks)
        self._wanted.append(names)
        try:
            for lane in self._lanes:
                for name in [name for name in lane.behind if names is None or name in names]:
                    await self._wait_for(lane, name, asked)
        finally:
            self._wanted.remove(names)

    async def catch_up_with(self, name: str) -> None:
        """As `catch_up`, for one session. It goes ahead of all the others' backlog."""
        lane = self._lanes[shard_of(name)]
        lane.awaited.append(name)
        try:
            if lane.queueing and lane.is_urgent():
                lane.queueing.cancel()
            await self._wait_for(lane, name, next(self._ticks))
        finally:
            lane.awaited.remove(name)

    async def wait_for_round(self) -> None:
        await self._progress.wait()

    async def wait_for_rest(self, seconds: float) -> None:
        """Return once no round has ended for so long."""
        while True:
            with anyio.move_on_after(seconds) as resting:
                await self._progress.wait()
            if resting.cancelled_caught:
                return

    async def run(self) -> None:
        """Index in the background until cancelled. No failure ends it."""
        async with anyio.create_task_group() as tasks:
            for lane in self._lanes:
                tasks.start_soon(self._keep_up, lane)
            await anyio.sleep(_FIRST_SURVEY_SECONDS)
            while True:
                try:
                    await self._survey()
                except Exception as fault:
                    _report(fault)
                await self._survey_is_due.wait()

    def _mark(self, name: str) -> None:
        lane = self._lanes[shard_of(name)]
        lane.behind[name] = lane.behind.pop(name, next(self._ticks))
        lane.touched.add(name)
        lane.work.fire()

    async def _wait_for(self, lane: _Lane, name: str, asked: int) -> None:
        while lane.behind.get(name, asked) < asked:
            if lane.failure and lane.failure[0] > asked:
                raise lane.failure[1]
            for each in self._lanes:
                each.hurry.fire()
            await self._progress.wait()

    async def _check_shards(self) -> None:
        if touched := self.index.find_touched():
            log.warning("search index discarded", shards=touched)
            await self._remove(touched)

    async def _survey(self) -> None:
        self.index.open()
        known = {each.name: each.fingerprint for each in self.index.by_key.values()}
        listed = self._disk.stat(folders.SESSIONS)
        present = await self._catalog.scan(expected=known)
        changed = [found for found in present if found.fingerprint != known.get(found.name)]
        for found in sorted(changed, key=lambda found: found.fingerprint.mtime_ns):
            self.is_current(found.name)
        for name in known.keys() - {found.name for found in present}:
            self.is_current(name)
        self._surveyed, self._listed = time.monotonic(), listed

    async def _remove(self, numbers: Collection[int]) -> None:
        """A shard that is not open yet cannot tell its sessions. The first survey finds them."""
        with anyio.CancelScope(shield=True):
            for number in numbers:
                async with self.index.locks[number].writing():
                    lane = self._lanes[number]
                    lane.removals += 1
                    lane.lost.update(self.index.sessions[number])
                    for name in self.index.sessions[number]:
                        self._mark(name)
                    self.index.remove(number)
            await self.index.sync_removals()

    async def _keep_up(self, lane: _Lane) -> None:
        delay = _GATHER_SECONDS
        while True:
            if not lane.behind:
                await lane.work.wait()
            if lane.failure or not (self._wanted or lane.awaited or lane.has_enough):
                with anyio.move_on_after(delay + lane.seconds_to_turn(delay)):
                    await lane.hurry.wait()
            lane.failure, lane.has_enough = None, False
            # What comes in meanwhile gathers for the next time.
            due = next(self._ticks)
            while not lane.failure and any(since < due for since in lane.behind.values()):
                async with self._turn(lane):
                    await self._attempt_round(lane)
                self._progress.fire()
            delay = min(2 * delay, _LONGEST_RETRY_SECONDS) if lane.failure else _GATHER_SECONDS

    @contextlib.asynccontextmanager
    async def _turn(self, lane: _Lane) -> AsyncIterator[None]:
        """Only so many rounds run at once, besides the urgent ones."""
        async with contextlib.AsyncExitStack() as turn:
            if not lane.is_urgent():
                with anyio.CancelScope() as lane.queueing:
                    await turn.enter_async_context(self._rounds)
                lane.queueing = None
            yield

    async def _attempt_round(self, lane: _Lane) -> None:
        began = next(self._ticks)
        try:
            try:
                finished = await self._round(lane)
            except Spoilt as spoilt:
                return await self.discard(spoilt)
            except Diverged:
                return await self._remove([lane.number])
        except Exception as fault:
            _report(fault)
            lane.failure = began, fault
            return None
        lane.lost.difference_update(finished)
        for name in finished:
            if name in lane.touched:
                lane.behind[name] = began
            else:
                del lane.behind[name]
        return None

    async def _round(self, lane: _Lane) -> list[str]:
        """Return the sessions that are now indexed as far as they went when the round began."""
        self.index.open()
        removals = lane.removals
        lane.touched.clear()
        gathered = Round(self.index, self._registry.workers, lane.suspects)
        finished, pacer = [], Pacer()
        for name in self._by_urgency(lane):
            if gathered.sessions and name not in lane.awaited and lane.is_urgent():
                break
            try:
                with self._registry.visit(name) as session, await session.read() as view:
                    is_finished = await gathered.take_from(view)
            except FileChanged:
                continue
            except (NoSession, InvalidSession, OSError) as error:
                if getattr(error, "errno", None) in (errno.EMFILE, errno.ENFILE, errno.ESTALE):
                    raise
                if self.index.get(name):
                    raise Diverged from None
                finished.append(name)  # One transcript that cannot be read must not hide others.
                continue
            if is_finished:
                finished.append(name)
            else:  # A long backlog goes last, so that what was just said need not wait behind it.
                lane.behind = {name: lane.behind.pop(name)} | lane.behind
            if gathered.is_full:
                break
            await pacer.yield_if_due()
        left_out = await gathered.finish() if lane.removals == removals else set()
        lane.suspects = lane.suspects.difference(finished) | left_out
        async with self.index.locks[lane.number].writing():
            if lane.removals != removals:
                return []
            if gathered.sessions:
                await self.index.add(lane.number, list(gathered.sessions.values()), gathered.rows)
        return [name for name in finished if name not in left_out]

    def _by_urgency(self, lane: _Lane) -> list[str]:
        wanted = [each for each in self._wanted if each is not None]
        latest_first = reversed(lane.behind)
        return sorted(
            latest_first,
            key=lambda name: (name not in lane.awaited, not any(name in each for each in wanted)),
        )


def _report(fault: Exception) -> None:
    if isinstance(fault, OSError | StorageError):
        log.warning("indexing failed", error=str(fault))
    else:
        log.error("indexing raised", exc_info=fault)
