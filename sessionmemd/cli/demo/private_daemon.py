"""A real daemon in a temp folder, which shares no socket, data or settings with the user's."""

import contextlib
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from sessionmem import SessionMemError, places
from sessionmemd.cli.signals import signals_postponed, unwinding_on_signals

# A socket's path holds 107 bytes, and our own part of it takes 32.
_LONGEST_TEMP_PATH = 75
_SERVICE_VARIABLES = ("NOTIFY_SOCKET", "LISTEN_", "WATCHDOG_")


@contextlib.contextmanager
def private_daemon() -> Iterator[Path]:
    """Yield its socket. Nothing outlasts the block, even on SIGINT, SIGTERM or SIGHUP."""
    leftovers = contextlib.ExitStack()
    with unwinding_on_signals():
        try:
            with signals_postponed():
                folder = _make_folder()
                leftovers.callback(shutil.rmtree, folder)
                process = leftovers.enter_context(_start(folder))
                leftovers.callback(process.kill)
            _wait_for_socket(process, folder)
            yield folder / "socket"
        finally:
            with signals_postponed():
                leftovers.close()


def _make_folder() -> Path:
    fits = len(os.fsencode(tempfile.gettempdir())) <= _LONGEST_TEMP_PATH
    return Path(tempfile.mkdtemp(prefix="sessionmemd-demo", dir=None if fits else "/tmp"))


def _start(folder: Path) -> subprocess.Popen[bytes]:
    data = folder / "data"
    data.mkdir(mode=0o700)
    for vocabulary in places.default_data_dir().glob("*.tiktoken"):
        (data / vocabulary.name).symlink_to(vocabulary)
    # With -P, no file in the user's current folder is taken for a module.
    command = [sys.executable, "-P", "-m", "sessionmemd", "serve", "--config", os.devnull]
    command += ["--socket", str(folder / "socket"), "--data-dir", str(data)]
    env = {
        name: text for name, text in os.environ.items() if not name.startswith(_SERVICE_VARIABLES)
    }
    with (folder / "log").open("wb") as log:
        return subprocess.Popen(command, env=env, stdin=subprocess.DEVNULL, stdout=log, stderr=log)


def _wait_for_socket(process: subprocess.Popen[bytes], folder: Path) -> None:
    while not (folder / "socket").exists():
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(0.02)
            last_words = (folder / "log").read_text(errors="replace").strip().rpartition("\n")[2]
            raise SessionMemError(f"the demo's daemon did not start: {last_words}")
