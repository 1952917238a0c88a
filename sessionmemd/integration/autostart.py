"""Starting a daemon for a client that finds none: exactly one, however many clients race.

The winner of the socket's lock binds the socket, and hands both to the daemon that it starts. The
lock is thus never free in between, and requests queue on the socket while the daemon loads.
"""

import contextlib
import os
import shlex
import socket
import subprocess
import sys
import time
from collections.abc import Mapping
from pathlib import Path

from sessionmem import places
from sessionmemd.integration import records, service, upgrades
from sessionmemd.server import claims
from sessionmemd.settings import StartError

_PATIENCE_SECONDS = 10  # A daemon that is stopping holds the lock for 5 s and its last commits.
_PAUSE_SECONDS = 0.01
# The daemon serves every project, so it takes no key or endpoint from one agent's environment.
_KEPT_NAMES = ("HOME", "PATH", "LANG", "TZ", "TMPDIR", "TIKTOKEN_CACHE_DIR")
_KEPT_PREFIXES = ("XDG_", "LC_")
_PYTHON_NAMES = ("PYTHONPATH", "PYTHONHOME", "PYTHONUSERBASE")


def ensure_daemon(path: Path | None = None) -> None:
    """Return once the socket takes connections. Raises StartError.

    The daemon may still be loading. If it then fails, it closes the connections that wait, and
    `last_words` has the cause.
    """
    path = path or places.default_socket()
    if is_listening(path):
        upgrades.replace_if_older(path)
        return
    if service.is_enabled():
        raise StartError(
            f"nothing listens at {path}, and the daemon is systemd's to start; "
            f"run `systemctl --user start {service.SOCKET_UNIT}`"
        )
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while not is_listening(path):
        try:
            with claims.claim_socket(path) as lock, claims.bind(path) as listener:
                handed = {claims.HANDOVER: f"{lock} {listener.fileno()}"}
                environment = environment_from(login_variables(os.environ)) | handed
                spawn(["--socket", str(path)], environment, lock, listener.fileno())
            return
        except claims.Held:
            if time.monotonic() > deadline:
                raise
            time.sleep(_PAUSE_SECONDS)
        except OSError as error:
            raise StartError(f"could not start the daemon: {error}") from None


def is_listening(path: Path) -> bool:
    with socket.socket(socket.AF_UNIX) as probe:
        probe.setblocking(False)
        try:
            probe.connect(bytes(path))
        except OSError as error:
            return isinstance(error, BlockingIOError)  # Its queue is full.
    return True


def log_file() -> Path:
    return records.folder() / "daemon.log"


def last_words() -> str | None:
    """Why the daemon that was started last refused to run, if it did."""
    with contextlib.suppress(OSError), log_file().open(errors="replace") as log:
        if (start := log.read(2000)).startswith("Error: "):
            return start.removeprefix("Error: ").strip()
    return None


def spawn(
    options: list[str], environment: dict[str, str], *descriptors: int, cwd: str = "/"
) -> None:
    serve = [sys.executable, "-P", "-m", "sessionmemd", "serve", *options]
    with open(_open_log(), "wb") as log:
        # The shell exits at once, so the daemon is no child of the agent, nor in its session.
        subprocess.run(
            ["/bin/sh", "-c", '"$@" &', "sh", *serve],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            pass_fds=descriptors,
            cwd=cwd,
            env=environment,
            start_new_session=True,
            check=True,
        )


def _open_log() -> int:
    """The log of the run before is kept. A full disk must not stop the start."""
    file = log_file()
    with contextlib.suppress(OSError):
        file.replace(file.with_suffix(".log.1"))
    try:
        file.parent.mkdir(0o700, parents=True, exist_ok=True)
        return os.open(file, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
    except OSError:
        return os.open(os.devnull, os.O_WRONLY)


def login_variables(environment: Mapping[str, str]) -> dict[str, str]:
    return {
        name: value
        for name, value in environment.items()
        if name in _KEPT_NAMES or name.startswith(_KEPT_PREFIXES)
    }


def environment_from(variables: Mapping[str, str]) -> dict[str, str]:
    """Add where Python finds us, and what the service would get from the settings' file `env`."""
    environment = {name: value for name, value in variables.items() if name not in _PYTHON_NAMES}
    if not sys.flags.ignore_environment:
        environment |= {name: os.environ[name] for name in _PYTHON_NAMES if name in os.environ}
    file = places.config_home() / "sessionmemd/env"
    try:
        for line in file.read_text(encoding="utf-8-sig").splitlines():
            name, equals, value = line.partition("=")
            if equals and name.strip().isidentifier():
                environment[name.strip()] = " ".join(shlex.split(value))
    except FileNotFoundError:
        pass
    except ValueError:  # The error's own text could quote a key.
        raise StartError(f"{file} must be UTF-8 lines of NAME=value, with quotes closed") from None
    return environment
