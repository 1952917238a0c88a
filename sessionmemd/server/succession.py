"""Taking the place of a running daemon, without a moment in which nothing listens.

The successor renames a socket of its own over the old one. New clients queue there, while the old
daemon answers those that it has and stops. Only then are the data folder and its lock free.
"""

import contextlib
import socket
import time
from collections.abc import Iterator
from pathlib import Path

import psutil

from sessionmem import Client, SessionMemError
from sessionmemd.server import claims

# Clients that had already connected get this long to send their requests.
_DRAIN_SECONDS = 0.5
_PAUSE_SECONDS = 0.05
# A daemon takes 5 s and its last commits. One that takes longer hangs.
_STOP_SECONDS = 12


@contextlib.contextmanager
def take_over(path: Path, pid: int) -> Iterator[socket.socket]:
    """Yield the socket that is now at `path`, once the daemon `pid` has ended."""
    spare = path.with_name(path.name[:-1] + "+")  # No longer, since a socket's path has a limit.
    with claims.bind(spare) as listener:
        with Client(path, timeout=_DRAIN_SECONDS, retry_seconds=0) as old:
            _count_others(old)  # This connection stays with the old daemon.
            spare.rename(path)
            deadline = time.monotonic() + _DRAIN_SECONDS
            time.sleep(_PAUSE_SECONDS)
            while _count_others(old) and time.monotonic() < deadline:
                time.sleep(_PAUSE_SECONDS)
        with contextlib.suppress(psutil.NoSuchProcess):
            stop_process(psutil.Process(pid))
        with claims.removed_afterwards(path):
            yield listener


def stop_process(process: psutil.Process) -> None:
    """Return once the daemon has ended. Killing one that hangs loses no acknowledged write."""
    with contextlib.suppress(psutil.NoSuchProcess):
        process.terminate()
        deadline = time.monotonic() + _STOP_SECONDS
        while process.is_running() and not _is_dead(process):
            if time.monotonic() > deadline:
                process.kill()
            time.sleep(0.01)


def _is_dead(process: psutil.Process) -> bool:
    """It counts as a zombie once its first thread has ended, but holds its locks until the last."""
    return process.status() == psutil.STATUS_ZOMBIE and process.num_threads() <= 1


def _count_others(old: Client) -> int:
    try:
        return int(old.call("status")["connections"]) - 1
    except SessionMemError:
        return 0
