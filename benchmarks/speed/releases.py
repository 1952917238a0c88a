"""The waits that an agent feels, against those of the first release."""

import contextlib
import functools
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.speed.bench import Bench
from benchmarks.speed.report import Figure, Row, Samples, interleave, timed
from benchmarks.speed.workload import MB, Workload
from sessionmem import Session
from tests.support.daemon import Daemon
from tests.support.outside import ROOT

_RELEASE = "87f4ce6"
_ROUNDS = 15
_NEW_BYTES = 100_000


def measure_against_release(bench: Bench) -> Iterator[Row]:
    root = _check_out(bench.workload.folder / _RELEASE)
    path = {"PYTHONPATH": f"{root}:{root}/clients/python"}
    command = [sys.executable, "-P", "-m", "sessionmemd"]
    works: dict[str, Callable[[Workload, Session], Samples]] = {
        "`compact` with the notes 100 kB behind": _compact_behind,
        "`compact` with the notes up to date": _compact_up_to_date,
        "Extraction of 100 kB more": _extract,
    }
    # Each row has new daemons and ends before the messages repeat, which would flatter a cache.
    for label, work in works.items():
        released = Daemon(env=bench.environment | path, command=command)
        with bench.daemon() as ours, contextlib.closing(released):
            chats = {"ours": _fill(bench, ours), "released": _fill(bench, released.start())}
            goes = {name: functools.partial(work, bench.workload, chats[name]) for name in chats}
            took = interleave(_ROUNDS, goes)
        figures = Figure(took["ours"]), Figure(took["released"])
        yield Row.within(f"{label}, against {_RELEASE}", *figures, 1)


def _compact_behind(workload: Workload, chat: Session) -> Samples:
    _go_on(workload, chat)
    return [timed(chat.compact)]


def _compact_up_to_date(workload: Workload, chat: Session) -> Samples:
    _extract(workload, chat)
    return [timed(chat.compact)]


def _extract(workload: Workload, chat: Session) -> Samples:
    _go_on(workload, chat)
    return [timed(lambda: (chat.extract(), chat.wait_for_extraction(600)))]


def _go_on(workload: Workload, chat: Session) -> None:
    start = chat.describe().entry_count % len(workload.messages)
    messages = workload.repeated(_NEW_BYTES, start)
    chat.append_many({"type": "message", "message": message} for message in messages)
    chat.search("settled")


def _fill(bench: Bench, daemon: Daemon) -> Session:
    client, file = daemon.client(), bench.workload.write("release", MB)
    chat: Session = client.session(client.call("import", file=str(file))["session"])
    chat.compact()
    return chat


def _check_out(folder: Path) -> Path:
    folder.mkdir()
    export = ["git", "archive", _RELEASE, "sessionmemd", "clients"]
    archive = subprocess.run(export, cwd=ROOT, stdout=subprocess.PIPE, check=True).stdout
    subprocess.run(["tar", "-x"], cwd=folder, input=archive, check=True)
    return folder
