"""What every group of rows starts from."""

import contextlib
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from benchmarks.speed.report import Samples
from benchmarks.speed.workload import MB, Workload
from sessionmem import Client, Session
from tests.support.daemon import Daemon


@dataclass
class Bench:
    workload: Workload
    environment: dict[str, str]
    # Turn times by contender and by the session's size in MB.
    chart: dict[str, dict[int, Samples]] = field(default_factory=dict)

    @contextlib.contextmanager
    def daemon(self) -> Iterator[Daemon]:
        """A daemon with its default settings, so with fsync, notes, search and logs on."""
        daemon = Daemon(env=self.environment)
        try:
            yield daemon.start()
        finally:
            daemon.close()

    def settled_session(self, client: Client, megabytes: int) -> Session:
        """Return a session whose notes and search index have caught up, as on any day of use."""
        file = self.workload.write(f"ours-{megabytes}", megabytes * MB)
        chat = client.session(client.import_file(file).session)
        chat.extract()
        settle(chat)
        return chat


class Memory(NamedTuple):
    peak: int
    resident: int


def memory_of(daemon: Daemon) -> Memory:
    assert daemon.process is not None
    status = Path(f"/proc/{daemon.process.pid}/status").read_text()
    peak, resident = re.findall(r"Vm(?:HWM|RSS):\s*(\d+) kB", status)
    return Memory(int(peak) * 1024, int(resident) * 1024)


def settle(chat: Session) -> None:
    outcome = chat.wait_for_extraction(600).outcome
    if outcome not in ("done", "idle"):
        raise RuntimeError(f"the notes of {chat.name} came to {outcome}")
    chat.search("settled")
