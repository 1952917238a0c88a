"""A heavy user's year of short sessions, as `../shared/tools/year.py` writes it, at three sizes."""

import itertools
import json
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
from sessionmemd.memory.collector import TAKEAWAYS
from sessionmemd.sessions.catalog_row import OVERVIEW
from sessionmemd.sessions.ledger import LEDGER
from sessionmemd.sessions.secrets import SURVEY
from tests.support.daemon import Daemon

SESSIONS = (300, 3000, 10_000)
_RESTARTS = 3
_MOST_PROMPTS = 50
# A daemon that is stopped straight after an import has yet to make these.
_CACHES = (OVERVIEW, LEDGER, SURVEY, TAKEAWAYS)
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
            yield from _measure_cold_brief(daemon, label)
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


def _measure_cold_brief(daemon: Daemon, label: str) -> Iterator[Row]:
    """A hook starts the daemon, for the project that has over a fifth of the sessions."""
    daemon.stop()
    default = daemon.home / ".local/share/sessionmemd"
    default.parent.mkdir(parents=True, exist_ok=True)
    default.symlink_to(daemon.data_dir)
    for state, lost in (("with", ()), ("without", _CACHES)):
        for file in [file for name in lost for file in default.glob(f"sessions/*/{name}")]:
            file.unlink()
        try:
            started = time.perf_counter()
            told, prompts = _hook(daemon, "SessionStart", state), 0
            while list(daemon.home.glob(f".local/state/sessionmemd/open/{state}.*.owed")):
                told, prompts = _hook(daemon, "UserPromptSubmit", state) or told, prompts + 1
                if prompts == _MOST_PROMPTS:
                    break
            took = time.perf_counter() - started
            later = f"{state}-later"
            whole = _hook(daemon, "SessionStart", later) or _hook(daemon, "UserPromptSubmit", later)
            if not told or told != whole:
                raise RuntimeError("the brief was not the one that a running daemon gives")
        finally:
            _run(daemon, "-m", "sessionmemd", "stop")
        work = f"The whole brief of {label} when a hook starts the daemon, {state} its caches"
        yield Row.within(work, Figure([prompts], "prompt(s)"), Figure([1], "prompt(s)"), 1)
        yield Row.within("The same in time, against a second", Figure([took]), Figure([1]), None)


def _hook(daemon: Daemon, name: str, session: str) -> str:
    """Return what it tells the model."""
    file = daemon.home / f".claude/projects/new/{session}.jsonl"
    event = {"hook_event_name": name, "session_id": session, "source": "startup"}
    event |= {"cwd": f"{daemon.home}/work/proj00", "transcript_path": str(file)}
    printed = _run(daemon, "-m", "sessionmemd", "hook", text=json.dumps(event))
    return json.loads(printed)["hookSpecificOutput"]["additionalContext"] if printed else ""


def _run(daemon: Daemon, *arguments: str, text: str = "") -> str:
    command = [sys.executable, *arguments]
    return subprocess.run(
        command, env=daemon.env, input=text, text=True, check=True, capture_output=True
    ).stdout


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
