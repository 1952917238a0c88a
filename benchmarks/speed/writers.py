"""Durable appends each second from 32 processes at once."""

import contextlib
import multiprocessing
import sqlite3
import time
from collections.abc import Callable, Iterator
from typing import TypeAlias

from benchmarks.speed.bench import Bench, settle
from benchmarks.speed.floors import Caller, bare_loop, serving
from benchmarks.speed.peers import Sqlite
from benchmarks.speed.report import Figure, Row, Samples, interleave
from sessionmem import Client

_WRITERS = 32
_SECONDS = 2
_ROUNDS = 5

# Opens a session in the writer's process, and returns what appends to it and counts the appends.
_Opener: TypeAlias = Callable[[str], Callable[[], int]]


def measure_writers(bench: Bench) -> Iterator[Row]:
    message = bench.workload.turn
    with serving(bare_loop) as bare, bench.daemon() as daemon:

        def open_ours(name: str) -> Callable[[], int]:
            chat = Client(daemon.socket).session(name)
            return lambda: len(chat.append_many([{"type": "message", "message": message}]))

        def open_sqlite(name: str) -> Callable[[], int]:
            sqlite = Sqlite(bench.workload.folder / "writers.db", name)

            def append() -> int:
                with contextlib.suppress(sqlite3.OperationalError):  # It gave up on the lock.
                    return len(sqlite.time_appends(message, 5))
                return 0

            return append

        def open_bare(name: str) -> Callable[[], int]:
            caller = Caller(bare, bench.workload.turn_line)
            return lambda: len(caller.time_appends(1))

        def rate_ours(sessions: int) -> Samples:
            rate = _rate(open_ours, sessions)
            with Client(daemon.socket) as client:
                # Or the indexing would fall in a peer's time.
                for listed in client.list_sessions().sessions:
                    settle(client.session(listed.session))
            return rate

        many = interleave(
            _ROUNDS,
            {
                "ours": lambda: rate_ours(_WRITERS),
                "sqlite": lambda: _rate(open_sqlite, _WRITERS),
                "bare": lambda: _rate(open_bare, _WRITERS),
            },
        )
        one = interleave(
            _ROUNDS, {"ours": lambda: rate_ours(1), "sqlite": lambda: _rate(open_sqlite, 1)}
        )
    yield _row(f"{_WRITERS} sessions, against SQLiteSession", many["ours"], many["sqlite"], 2.5)
    yield _row(f"{_WRITERS} sessions, against a bare event loop", many["ours"], many["bare"], None)
    yield _row("one session, against SQLiteSession", one["ours"], one["sqlite"], 5)


def _row(work: str, ours: Samples, theirs: Samples, target: float | None) -> Row:
    mine, other = Figure(ours, "/s"), Figure(theirs, "/s")
    return Row(f"{_WRITERS} writers on {work}", mine, other, mine.median / other.median, target)


def _rate(open_session: _Opener, sessions: int) -> Samples:
    processes = multiprocessing.get_context("fork")
    ready, counts = processes.Barrier(_WRITERS, timeout=60), processes.SimpleQueue()

    def write(number: int) -> None:
        append = open_session(f"writers-{sessions}-{number % sessions}")
        append()
        ready.wait()
        count, end = 0, time.monotonic() + _SECONDS
        while time.monotonic() < end:
            count += append()
        counts.put((count, time.monotonic() - end + _SECONDS))

    writers = [processes.Process(target=write, args=[number]) for number in range(_WRITERS)]
    for writer in writers:
        writer.start()
    for writer in writers:
        writer.join()
    if any(writer.exitcode for writer in writers):
        raise RuntimeError("a writer failed")
    appends, durations = zip(*(counts.get() for _ in writers), strict=True)
    return [sum(appends) / max(durations)]
