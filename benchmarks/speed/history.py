"""Real history: how soon it can be searched, and what the `search` command then takes."""

import contextlib
import itertools
import json
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.speed.bench import Bench, memory_of
from benchmarks.speed.report import Figure, Row, interleave, timed
from benchmarks.speed.workload import MB
from sessionmem import Client, InvalidSession
from tests.support.daemon import Daemon

_ROUNDS = 3
MEMORY_BYTES = 200 * MB
_STORE_BYTES = 300 * MB
QUERIES = (
    "why did the push fail with thin packs",
    "how is a release published?",
    "batch size bootstrap",
    "ErrObjectNotFound",
    "internal/syncer/syncer.go",
    "redirect",
    "error",
)


def measure_history(bench: Bench) -> Iterator[Row]:
    files = sorted((bench.workload.shared / "history").rglob("*.jsonl"))
    size = sum(file.stat().st_size for file in files)
    ours, parsing = [], []
    for _ in range(_ROUNDS):
        parsing.append(timed(lambda: parse_lines(files)))
        with bench.daemon() as daemon:
            ours.append(timed(lambda: _make_searchable(daemon.client(), files, 1)))
    work = f"{size / MB:.0f} MB of history from files to searchable, against `json.loads`"
    yield Row.within(work, Figure(ours), Figure(parsing), 8)
    with bench.daemon() as daemon:
        _make_searchable(daemon.client(), files, round(_STORE_BYTES / size))
        peak, bound = Figure([memory_of(daemon).peak], "MB"), Figure([MEMORY_BYTES], "MB")
        yield Row.within("Peak memory to make 300 MB searchable, against its bound", peak, bound, 1)
        yield _measure_command(daemon)


def parse_lines(files: list[Path]) -> None:
    for file in files:
        with file.open("rb") as lines:
            for line in lines:
                with contextlib.suppress(ValueError):
                    json.loads(line)


def _make_searchable(client: Client, files: list[Path], copies: int) -> None:
    for number, file in enumerate(files * copies):
        with contextlib.suppress(InvalidSession):  # Some files hold no conversation.
            client.import_file(file, session=f"history-{number}")
    while not client.call("search", query="searchable")["complete"]:
        pass


def _measure_command(daemon: Daemon) -> Row:
    # An installed program has its bytecode, which a checkout may be told not to write.
    env = daemon.env | {"PYTHONPYCACHEPREFIX": str(daemon.home / "bytecode")}
    env.pop("PYTHONDONTWRITEBYTECODE", None)
    queries = itertools.cycle(QUERIES)

    def run(*arguments: str) -> list[float]:
        command = [sys.executable, *arguments]
        return [timed(lambda: subprocess.run(command, env=env, check=True, capture_output=True))]

    contenders = {
        "search": lambda: run("-m", "sessionmemd", "search", next(queries)),
        "bare": lambda: run("-c", "pass"),
    }
    interleave(1, contenders)
    samples = interleave(3 * len(QUERIES), contenders)
    work = "`sessionmemd search` on 300 MB, against a bare Python start"
    return Row.within(work, Figure(samples["search"]), Figure(samples["bare"]), 12)
