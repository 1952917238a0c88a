"""A heavy user's year of short sessions, as `../shared/tools/year.py` writes it, at three sizes."""

import itertools
import os
import resource
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.speed.bench import Bench, memory_of
from benchmarks.speed.history import MEMORY_BYTES, QUERIES, parse_lines
from benchmarks.speed.report import Figure, Row, Samples
from tests.support.daemon import Daemon

SESSIONS = (300, 3000, 10_000)
_RESTARTS = 3
# Longer than any of the daemon's background work waits before it starts.
_QUIET_SECONDS = 7
_IDLE_CPU_SECONDS = 0.05


class _Clock:
    """Times some work as it elapses, and in CPU time: ours, our commands' and the daemon's."""

    def __init__(self, daemon: Daemon) -> None:
        self.elapsed: Samples = []
        self.cpu: Samples = []
        self._daemon = daemon

    def __enter__(self) -> None:
        self._start = self._cpu_seconds(), time.perf_counter()

    def __exit__(self, *error: object) -> None:
        self.elapsed.append(time.perf_counter() - self._start[1])
        self.cpu.append(self._cpu_seconds() - self._start[0])

    def against(self, other: "_Clock", work: str, target: float | None) -> Iterator[Row]:
        yield Row.within(work, Figure(self.elapsed), Figure(other.elapsed), target)
        yield Row.within("The same in CPU time", Figure(self.cpu), Figure(other.cpu), None)

    def _cpu_seconds(self) -> float:
        commands = resource.getrusage(resource.RUSAGE_CHILDREN)
        own = time.process_time() + commands.ru_utime + commands.ru_stime
        return own + _cpu_seconds_of(self._daemon)


def measure_year(bench: Bench, sizes: tuple[int, ...] = SESSIONS) -> Iterator[Row]:
    daemon_cpu: dict[int, Samples] = {}
    for count in sizes:
        with bench.daemon() as daemon:
            # An installed program has its bytecode, which a checkout may be told not to write.
            daemon.env.pop("PYTHONDONTWRITEBYTECODE", None)
            _run(daemon, str(bench.workload.shared / "tools/year.py"), str(daemon.home), str(count))
            label = f"{count:,} sessions"
            yield from _measure_import(daemon, label)
            daemon_cpu[count] = []
            yield from _measure_search(daemon, label, daemon_cpu[count])
            yield from _measure_restart(daemon, label)
    few, many = min(sizes), max(sizes)
    work = f"The daemon's CPU time for a search of {many:,} sessions, against {few:,}"
    yield Row.within(work, Figure(daemon_cpu[many]), Figure(daemon_cpu[few]), 3)


def _measure_import(daemon: Daemon, label: str) -> Iterator[Row]:
    files = [file for file in daemon.home.rglob("*.jsonl") if daemon.data_dir not in file.parents]
    ours, parsing, client = _Clock(daemon), _Clock(daemon), daemon.client()
    with parsing:
        parse_lines(files)
    with ours:
        _run(daemon, "-m", "sessionmemd", "import")
        while not client.call("search", query="searchable")["complete"]:
            pass
    _wait_until_idle(daemon)
    with parsing:
        parse_lines(files)
    yield from ours.against(parsing, f"{label} from files to searchable, against `json.loads`", 12)
    peak, bound = Figure([memory_of(daemon).peak], "MB"), Figure([MEMORY_BYTES], "MB")
    yield Row.within(f"The daemon's peak memory for {label}, against its bound", peak, bound, 1)
    index = sum(file.stat().st_size for file in (daemon.data_dir / "search").iterdir())
    sizes = Figure([index], "MB"), Figure([sum(file.stat().st_size for file in files)], "MB")
    yield Row.within(f"The index of {label}, against their files", *sizes, None)


def _measure_search(daemon: Daemon, label: str, daemon_cpu: Samples) -> Iterator[Row]:
    ours, bare = _Clock(daemon), _Clock(daemon)
    for query in itertools.chain(QUERIES, QUERIES):
        with bare:
            _run(daemon, "-c", "pass")
        before = _cpu_seconds_of(daemon)
        with ours:
            _run(daemon, "-m", "sessionmemd", "search", query)
        daemon_cpu.append(_cpu_seconds_of(daemon) - before)
    yield from ours.against(bare, f"`sessionmemd search` of {label}, against a bare start", 10)


def _measure_restart(daemon: Daemon, label: str) -> Iterator[Row]:
    ours, bare = _Clock(daemon), _Clock(daemon)
    for query in QUERIES[:_RESTARTS]:
        daemon.restart()
        with ours:
            _run(daemon, "-m", "sessionmemd", "search", query)
        with bare:
            _run(daemon, "-c", "pass")
    work = f"The first search of {label} after a restart, against a bare start"
    yield from ours.against(bare, work, 25)


def _run(daemon: Daemon, *arguments: str) -> None:
    subprocess.run([sys.executable, *arguments], env=daemon.env, check=True, capture_output=True)


def _wait_until_idle(daemon: Daemon) -> None:
    """Briefs are prepared after an import, which would slow whatever is timed next."""
    before = 0.0
    while (now := _cpu_seconds_of(daemon)) - before > _IDLE_CPU_SECONDS:
        before = now
        time.sleep(_QUIET_SECONDS)


def _cpu_seconds_of(daemon: Daemon) -> float:
    assert daemon.process is not None
    return _cpu_seconds_below(Path(f"/proc/{daemon.process.pid}"))


def _cpu_seconds_below(process: Path) -> float:
    """Count the process and all that it has started, whether or not those have ended."""
    try:
        # Linux numbers each process's CPU clock so, as `clock_getcpuclockid` would tell.
        seconds = time.clock_gettime(~int(process.name) << 3 | 2)
        reaped = (process / "stat").read_text().rpartition(")")[2].split()[13:15]
        children = (process / "task" / process.name / "children").read_text().split()
    except OSError:
        return 0
    seconds += sum(map(int, reaped)) / os.sysconf("SC_CLK_TCK")
    return seconds + sum(_cpu_seconds_below(process.with_name(child)) for child in children)
