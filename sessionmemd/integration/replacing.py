"""Finding the running daemon's process, and starting a successor for it."""

import contextlib
import fcntl
import os
import socket
import time
from pathlib import Path

import psutil

from sessionmem.sockets import identify_peer
from sessionmemd.integration import autostart
from sessionmemd.server import claims
from sessionmemd.settings import StartError

_OUR_MARKS = (claims.HANDOVER, claims.SUCCESSION)
_PAUSE_SECONDS = 0.01
_UPGRADE_SECONDS = 5
_RETRY_SECONDS = 60


def find_daemon(path: Path) -> psutil.Process | None:
    """It need not answer. The socket names whoever made it, which may be systemd or a client."""
    with socket.socket(socket.AF_UNIX) as probe, contextlib.suppress(OSError):
        probe.settimeout(1)
        probe.connect(bytes(path))
        if process := _if_daemon(identify_peer(probe)[0]):
            return process
        with contextlib.suppress(ValueError, IndexError):
            return _if_daemon(int(Path(f"{path}.lock").read_text().split()[0]))
    return None


def was_started_here(daemon: psutil.Process) -> bool:
    with contextlib.suppress(psutil.Error):
        return not daemon.environ().keys().isdisjoint(_OUR_MARKS)
    return False


def try_upgrade(path: Path) -> None:
    """A successor that could not start is tried again only after a while."""
    with contextlib.suppress(OSError, StartError, psutil.Error):
        daemon, turn = find_daemon(path), _turn_file(path)
        if daemon is None or not was_started_here(daemon):
            return
        if not turn.exists() or time.time() - turn.stat().st_mtime > _RETRY_SECONDS:
            start_successor(path, daemon)
        wait_for_successor(path, _UPGRADE_SECONDS)


def start_successor(path: Path, daemon: psutil.Process) -> None:
    """It gets the daemon's own options and variables, and so its folders. One starts at a time."""
    command, variables = daemon.cmdline(), daemon.environ()
    if was_started_here(daemon):
        variables = autostart.login_variables(variables)
    options = [*command[command.index("serve") + 1 :], "--socket", str(path)]
    with open(_turn_file(path), "w") as turn, contextlib.suppress(BlockingIOError):
        fcntl.flock(turn, fcntl.LOCK_EX | fcntl.LOCK_NB)
        if find_daemon(path) == daemon:
            environment = autostart.environment_from(variables)
            environment[claims.SUCCESSION] = f"{daemon.pid} {turn.fileno()}"
            autostart.spawn(options, environment, turn.fileno(), cwd=daemon.cwd())


def wait_for_successor(path: Path, seconds: float) -> None:
    """Return once it has taken over, or has failed."""
    deadline = time.monotonic() + seconds
    with open(_turn_file(path)) as turn:
        while time.monotonic() < deadline:
            with contextlib.suppress(BlockingIOError):
                fcntl.flock(turn, fcntl.LOCK_SH | fcntl.LOCK_NB)
                return
            time.sleep(_PAUSE_SECONDS)


def _if_daemon(pid: int) -> psutil.Process | None:
    with contextlib.suppress(psutil.Error, ValueError):
        process = psutil.Process(pid)
        if process.uids().effective == os.geteuid() and "serve" in process.cmdline():
            return process
    return None


def _turn_file(path: Path) -> Path:
    """Whoever has locked it is replacing the daemon."""
    return Path(f"{path}.next")
