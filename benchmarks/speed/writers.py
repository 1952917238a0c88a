"""Durable appends each second from 32 processes at once."""

import contextlib
import functools
import multiprocessing
import sqlite3
import time
from collections.abc import Callable, Iterator
from typing import TypeAlias

from benchmarks.speed.bench import Bench
from benchmarks.speed.peers import Sqlite
from benchmarks.speed.report import Figure, Row, Samples, interleave
from sessionmem import Client

_WRITERS = 32
_SECONDS = 2
_ROUNDS = 3

# Opens a session in the writer's process, and returns what appends to it and counts the appends.
_Opener: TypeAlias = Callable[[str], Callable[[], int]]


def measure_writers(bench: Bench) -> Iterator[Row]:
    message = bench.workload.turn
    with bench.daemon() as daemon:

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

        for sessions, target in ((_WRITERS, 2.5), (1, 5)):
            contenders = {
                "ours": functools.partial(_rate, open_ours, sessions),
                "sqlite": functools.partial(_rate, open_sqlite, sessions),
            }
            ours, theirs = (Figure(s, "/s") for s in interleave(_ROUNDS, contenders).values())
            where = "one session" if sessions == 1 else f"{sessions} sessions"
            work = f"{_WRITERS} writers on {where}, against SQLiteSession"
            yield Row(work, ours, theirs, ours.median / theirs.median, at_least=target)


def _rate(open_session: _Opener, sessions: int) -> Samples:
    processes = multiprocessing.get_context("fork")
    ready, counts = processes.Barrier(_WRITERS), processes.SimpleQueue()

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
