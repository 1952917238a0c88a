"""The daemon's side of the workers: calls, idle processes, and the jobs that passed a bound."""

import asyncio
import contextlib
import math
import pickle
import socket
import time
from collections.abc import AsyncIterator, Callable, Iterator
from contextvars import ContextVar
from functools import partial
from typing import ParamSpec, TypeVar, cast
from weakref import WeakValueDictionary

import anyio
import structlog
from msgspec import Struct

from sessionmem.protocol.errors import Busy, TooLarge
from sessionmemd.workers.bounds import Bounds, OutOfTime, interrupted_after
from sessionmemd.workers.child import BLOCK_BYTES, INPUT, REPLY, WANTED, ReadAt, State
from sessionmemd.workers.nursery import Nursery

P = ParamSpec("P")
T = TypeVar("T")

log = structlog.get_logger()

_START_SECONDS = 30
_IDLE_SECONDS = 30
_ATTEMPT_SECONDS = 1
_READ_BYTES = 1024 * 1024

# Housekeeping waits for a lull of this length, but each of its steps only for so long.
_LULL_SECONDS = 0.05
_LONGEST_DEFERENCE_SECONDS = 1

_is_urgent = ContextVar("is_urgent", default=False)
_is_housekeeping = ContextVar("is_housekeeping", default=False)


class Job(Struct, frozen=True):
    """A kind of work, such as "notes", on one session's text. `status` shows both names.

    Work that belongs to no one session, such as a query's, has None, and is never set aside.
    """

    task: str
    session: str | None


class Overrun(TooLarge):
    """The job has passed its bound on time or memory, now or earlier. Do not try it again."""

    def __init__(self, job: Job, reason: str) -> None:
        subject = "" if job.session is None else f' for "{job.session}"'
        super().__init__(
            f'work on {job.task}{subject} was stopped, as it {reason}; see "sessionmemd doctor"'
        )
        self.reason = reason


@contextlib.contextmanager
def urgently() -> Iterator[None]:
    """Let the block's calls pass the queue for workers, as an agent stands still until they end."""
    token = _is_urgent.set(True)
    try:
        yield
    finally:
        _is_urgent.reset(token)


class _Call:
    """Its bounds grow with what it reads, but not with reading the same again."""

    def __init__(self, work: object, read_at: ReadAt, size: int, least: Bounds) -> None:
        last = range(max(size // BLOCK_BYTES - 1, 0), size // BLOCK_BYTES + 1)
        ending = read_at(last.start * BLOCK_BYTES, len(last) * BLOCK_BYTES)
        self.work = pickle.dumps((work, last, ending))
        self._read_at = read_at
        self._least = least
        self._blocks: set[int] = set()

    @property
    def bounds(self) -> Bounds:
        return self._least.for_input(len(self.work) + len(self._blocks) * BLOCK_BYTES)

    def read(self, first: int, stop: int) -> bytes:
        data = self._read_at(first * BLOCK_BYTES, (stop - first) * BLOCK_BYTES)
        self._blocks.update(range(first, first + len(data) // BLOCK_BYTES))
        return data


class _Reply(Struct, frozen=True):
    state: State
    is_spent: bool
    answer: bytes

    def outcome(self) -> object:
        """Return what the work returned, or raise what it raised."""
        if self.state is State.RETURNED:
            return pickle.loads(self.answer)
        kind, arguments, attributes = pickle.loads(self.answer)
        error = kind.__new__(kind)
        error.args = arguments
        vars(error).update(attributes)
        raise error


class _Worker(Struct):
    number: int
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter
    idle_since: float = 0

    async def answer(self, call: _Call) -> _Reply | None:
        """Return None if the process has ended."""
        data = call.work
        while True:
            bounds = call.bounds
            head = INPUT.pack(bounds.seconds, bounds.memory_bytes, len(data))
            try:
                if self.writer.is_closing():
                    return None
                self.writer.writelines([head, data])
                state, is_spent, length = REPLY.unpack(await self.reader.readexactly(REPLY.size))
                answer = await self.reader.readexactly(length)
            except (asyncio.IncompleteReadError, ConnectionError):
                return None
            if state != State.READING:
                return _Reply(State(state), is_spent, answer)
            data = call.read(*WANTED.unpack(answer))


class Workers:
    """Processes start on demand, so a slow job holds up no other until `most` run at once.

    Urgent calls have as many again to themselves.
    """

    def __init__(self, nursery: Nursery, bounds: Bounds, most: int) -> None:
        self._nursery = nursery
        self._bounds = bounds
        self._slots = anyio.Semaphore(most, fast_acquire=True)
        self._urgent_slots = anyio.Semaphore(most, fast_acquire=True)
        self._turns: WeakValueDictionary[Job, anyio.Lock] = WeakValueDictionary()
        self._idle: list[_Worker] = []
        self._has_idle = asyncio.Event()
        self._set_aside: dict[Job, str] = {}
        self._interrupted: dict[Job, str] = {}
        # The calls that are no housekeeping: how many are under way, and when the last ended.
        self._wanted_calls = 0
        self._last_wanted = -math.inf

    async def run(self, job: Job, work: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """Return `work(*args, **kwargs)` from a worker process, or raise what it raised there.

        `work`, its arguments and its result are pickled, on the event loop: pass a module's
        function or a plain object's method, and prefer a few large values to many small ones.
        Calls of one job take turns. A cancellation kills the worker.

        Raises Overrun if the call passes its bound, and at once for each later call of that job
        until `pardon`. Raises Busy if no process can be started.
        """
        return await self.run_sized(job, 0, partial(work, *args, **kwargs))

    async def run_sized(self, job: Job, size: int, work: Callable[[], T]) -> T:
        """As `run`, for work that itself reads up to `size` bytes from outside the store."""
        return await self._run(job, _no_file, 0, partial(_call, work), self._bounds.for_input(size))

    async def attempt(self, work: Callable[[], T]) -> T | None:
        """As `run`, for short work on several sessions' text. Return None if it passes its bound.

        Nobody is blamed for that, and the bound on time is tight, since all of them wait.
        """
        least = Bounds(min(self._bounds.seconds, _ATTEMPT_SECONDS), self._bounds.memory_bytes)
        try:
            async with self._slots:
                call = _Call(partial(_call, work), _no_file, 0, least)
                reply = await self._answer(Job("", None), call)
        except Overrun:
            return None
        return cast(T, reply.outcome())

    async def run_reading(
        self, job: Job, read_at: ReadAt, size: int, work: Callable[[ReadAt], T]
    ) -> T:
        """As `run`, for work that reads a file. The daemon reads for it, with `read_at`.

        Most work is on the newest entries, so the bytes just before `size` go along unasked.
        """
        return await self._run(job, read_at, size, work, self._bounds)

    @contextlib.asynccontextmanager
    async def housekeeping(self) -> AsyncIterator[None]:
        """Put off one step of work that is only done ahead, while other work needs the cores."""
        deadline = time.monotonic() + _LONGEST_DEFERENCE_SECONDS
        while (now := time.monotonic()) < deadline:
            if not self._wanted_calls and now - self._last_wanted >= _LULL_SECONDS:
                break
            await anyio.sleep(_LULL_SECONDS)
        token = _is_housekeeping.set(True)
        try:
            yield
        finally:
            _is_housekeeping.reset(token)

    async def _run(
        self, job: Job, read_at: ReadAt, size: int, work: Callable[[ReadAt], T], least: Bounds
    ) -> T:
        turn = anyio.Lock(fast_acquire=True)
        if job.session is not None:
            turn = self._turns.setdefault(job, turn)
        async with turn:
            if job in self._set_aside:
                raise Overrun(job, self._set_aside[job])
            try:
                async with self._urgent_slots if _is_urgent.get() else self._slots:
                    reply = await self._answer(job, _Call(work, read_at, size, least))
            except Overrun as overrun:
                log.warning(
                    "work stopped", task=job.task, session=job.session, reason=overrun.reason
                )
                if self._turns.get(job) is turn:  # It has not been pardoned meanwhile.
                    self._set_aside[job] = overrun.reason
                raise
        return cast(T, reply.outcome())

    @contextlib.contextmanager
    def on_the_loop(self, job: Job) -> Iterator[None]:
        """Bound the time of a block that stays in the daemon. It must neither await nor write.

        It is for short texts that a worker has chosen, where the caller cannot wait for a free one.
        The job may name a project in place of a session. Raises Overrun, as `run` does.
        """
        if job in self._interrupted:
            raise Overrun(job, self._interrupted[job])
        try:
            with interrupted_after(self._bounds.seconds):
                yield
        except OutOfTime:
            reason = self._interrupted[job] = f"took more than {self._bounds.seconds:.3g} s"
            log.warning("work stopped", task=job.task, session=job.session, reason=reason)
            raise Overrun(job, reason) from None

    def set_aside(self) -> dict[Job, str]:
        """Return the jobs that are refused, each with what it did."""
        return self._set_aside | self._interrupted

    def pardon(self, session: str) -> None:
        """Let the session's jobs run again, as the text that stopped them may be gone."""
        self._interrupted.clear()  # Whose text stopped these is not known.
        for jobs in (self._set_aside, self._turns):
            for job in [job for job in jobs if job.session == session]:
                jobs.pop(job, None)

    def end_all_idle(self) -> None:
        while self._idle:
            self._end(self._idle.pop())

    async def end_idle(self) -> None:
        """End the workers that have had nothing to do for a while, and all when cancelled."""
        try:
            while await self._has_idle.wait():
                await anyio.sleep(_IDLE_SECONDS / 3)
                while self._idle and self._idle[0].idle_since < time.monotonic() - _IDLE_SECONDS:
                    self._end(self._idle.pop(0))
                if not self._idle:
                    self._has_idle.clear()
        finally:
            self.end_all_idle()

    async def _answer(self, job: Job, call: _Call) -> _Reply:
        started = time.monotonic()
        reply = await self._call_on(self._take_idle() or await self._start(), call)
        if reply is None and time.monotonic() - started < call.bounds.seconds:
            # It may have been killed from outside, which says nothing of the text.
            started = time.monotonic()
            reply = await self._call_on(await self._start(), call)
        bounds = call.bounds
        if reply is None and time.monotonic() - started < bounds.seconds:
            reason = "crashed twice"
        elif reply is None:
            reason = f"took more than {bounds.seconds:.3g} s"
        elif reply.state is State.OUT_OF_MEMORY:
            reason = f"took more than {bounds.memory_bytes // 2**20:,} MiB"
        else:
            return reply
        raise Overrun(job, reason)

    async def _call_on(self, worker: _Worker, call: _Call) -> _Reply | None:
        reply, is_wanted = None, not _is_housekeeping.get()
        self._wanted_calls += is_wanted
        try:
            reply = await worker.answer(call)
            return reply
        finally:
            if is_wanted:
                self._wanted_calls, self._last_wanted = self._wanted_calls - 1, time.monotonic()
            if reply is None or reply.is_spent or reply.state is State.OUT_OF_MEMORY:
                self._end(worker)
            else:
                worker.idle_since = time.monotonic()
                self._idle.append(worker)
                self._has_idle.set()

    def _take_idle(self) -> _Worker | None:
        """Take the one used last, so that those which only a burst needed run out their time."""
        while self._idle:
            worker = self._idle.pop()
            if not (worker.reader.at_eof() or worker.writer.is_closing()):
                return worker
            self._end(worker)
        return None

    async def _start(self) -> _Worker:
        try:
            ours, theirs = socket.socketpair()
            # Theirs stays open until the worker has it: macOS may lose one closed on its way.
            with theirs:
                reader, writer = await asyncio.open_unix_connection(sock=ours, limit=_READ_BYTES)
                worker = _Worker(-1, reader, writer)
                try:
                    worker.number = self._nursery.start_worker(theirs)
                    with anyio.fail_after(_START_SECONDS):
                        await reader.readexactly(1)
                except BaseException:
                    self._end(worker)
                    raise
                return worker
        except OSError as error:
            raise Busy(
                f"no worker process could be started: {error.strerror or 'timed out'}"
            ) from None

    def _end(self, worker: _Worker) -> None:
        worker.writer.transport.abort()
        self._nursery.end_worker(worker.number)


def _no_file(offset: int, length: int) -> bytes:
    return b""


def _call(work: Callable[[], T], read_at: ReadAt) -> T:
    return work()
