"""A daemon that has just started: its first context, its memory, and its list of sessions."""

import contextlib
from collections.abc import Iterator

from benchmarks.speed.bench import Bench, memory_of, settle
from benchmarks.speed.peers import Pi
from benchmarks.speed.report import Figure, Row, Samples, interleave, timed
from benchmarks.speed.workload import CWD, MB

_ROUNDS = 5
_SESSIONS = 5000
_SESSION_BYTES = 20_000


def measure_restart(bench: Bench) -> Iterator[Row]:
    file = bench.workload.write("compacted", 100 * MB, compact_every=MB)
    growth: Samples = []
    with bench.daemon() as daemon, contextlib.closing(Pi()) as pi:
        name = daemon.client().import_file(file).session
        settle(daemon.client().session(name))

        def first_context() -> Samples:
            daemon.restart()
            chat, before = daemon.client().session(name), memory_of(daemon).resident
            took = timed(chat.context)
            _require_equal(len(chat.context()), pi.last_result)
            chat.append({"type": "message", "message": bench.workload.turn})
            chat.set_leaf(chat.path()[-2]["id"])
            growth.append(memory_of(daemon).resident - before)
            return [took]

        took = interleave(
            _ROUNDS, {"pi": lambda: pi.time("open", 1, file=file), "ours": first_context}
        )
    work = "First context of 100 MB after a restart, against pi opening it"
    yield Row.faster(work, took["ours"], took["pi"], 15)
    size = Figure([file.stat().st_size], "MB")
    yield Row.within("Memory for that session, against its file", Figure(growth, "MB"), size, 1 / 3)


def measure_listing(bench: Bench) -> Iterator[Row]:
    workload = bench.workload
    with bench.daemon() as daemon, contextlib.closing(Pi()) as pi:
        client = daemon.client()
        for number in range(_SESSIONS):
            file = workload.write(f"many/{number}", _SESSION_BYTES, start=number % 900)
            client.import_file(file)
        client.search("settled")

        def list_ours() -> Samples:
            _require_equal(len(client.list_sessions().sessions), pi.last_result)
            return [timed(client.list_sessions)]

        contenders = {
            "pi": lambda: pi.time("list", 1, cwd=CWD, folder=file.parent),
            "ours": list_ours,
        }
        took = interleave(_ROUNDS, contenders)
    yield Row.faster(
        f"`list` of {_SESSIONS:,} sessions, against pi's", took["ours"], took["pi"], 10
    )


def _require_equal(ours: int, theirs: object) -> None:
    if ours != theirs:
        raise RuntimeError(f"the two did different work: we gave {ours} items, and pi {theirs}")
