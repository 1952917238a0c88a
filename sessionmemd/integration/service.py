"""The systemd user units, fitted to this installation. Failures are StartErrors."""

import glob
import os
import re
import shlex
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from sessionmem import places
from sessionmemd.settings import StartError

SOCKET_UNIT = "sessionmemd.socket"
SERVICE_UNIT = "sessionmemd.service"
ENABLING = (
    ("systemctl", "--user", "daemon-reload"),
    ("systemctl", "--user", "enable", "--now", SOCKET_UNIT),
    ("systemctl", "--user", "try-restart", SERVICE_UNIT),  # After an upgrade, the old code runs on.
)
_UNITS = Path(__file__).with_name("units")
# systemd does not see the shell's variables, yet the service must find the same folders.
_CARRIED_VARIABLES = ("XDG_DATA_HOME", "XDG_CONFIG_HOME", "TIKTOKEN_CACHE_DIR")
_UNWRITABLE = re.compile("[\"'\\\\\x00-\x1f\x7f\ud800-\udfff]")


class _Folders(NamedTuple):
    """What XDG_CONFIG_HOME and XDG_RUNTIME_DIR stand for."""

    config: Path
    runtime: Path


def is_available() -> bool:
    return _ask_systemd() is not None


def is_enabled() -> bool:
    """Whether a service manager is running, and has the job of starting the daemon."""
    return _show("UnitFileState", SOCKET_UNIT).startswith("enabled")


def unit_files() -> dict[Path, str]:
    """Each file to write, with its text."""
    systemd = _ask_systemd()
    units = {
        SOCKET_UNIT: _socket_unit(_unusual_socket(systemd)),
        SERVICE_UNIT: _service_unit(sys.executable, os.environ),
    }
    # A manager that cannot be asked may or may not have this shell's XDG_CONFIG_HOME.
    homes = [systemd.config] if systemd else sorted({Path.home() / ".config", places.config_home()})
    return {home / "systemd/user" / name: text for home in homes for name, text in units.items()}


def write_unit(file: Path, text: str) -> None:
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        # It may be a link: to /dev/null if the unit is masked, or into a checkout.
        file.unlink(missing_ok=True)
        file.write_text(text, encoding="utf-8")
    except OSError as error:
        raise StartError(f"could not write the units: {error}") from None


def enable() -> bool:
    """Return whether it worked. systemctl says for itself why not."""
    return all(subprocess.run(command).returncode == 0 for command in ENABLING)


def _show(name: str, *units: str) -> str:
    """A property of a unit or of the manager itself, or "" if no manager answers."""
    command = ["systemctl", "--user", "show", f"--property={name}", "--value", *units]
    try:
        return os.fsdecode(subprocess.check_output(command, stderr=subprocess.DEVNULL))
    except (OSError, subprocess.CalledProcessError):
        return ""


def _ask_systemd() -> _Folders | None:
    """The folders of the user's service manager, if it can be reached.

    It goes by the environment that it was started in. Neither a shell's profile nor environment.d
    changes that, so `show-environment` would mislead. Its search path for units tells: that starts
    with `systemd/user.control` in each of the two folders.
    """
    answer = _show("UnitPath")
    # It is quoted for a shell, which has two escapes that shlex lacks.
    search_path = map(Path, shlex.split(re.sub(r"\\([$`])", r"\1", answer)))
    folders = [path.parents[1] for path in search_path if path.match("systemd/user.control")]
    return _Folders(*folders) if len(folders) == 2 else None


def _unusual_socket(systemd: _Folders | None) -> Path | None:
    """Where this shell's clients will connect, unless the unit says that already."""
    socket = places.default_socket()
    if os.environ.get("SESSIONMEMD_SOCKET") or (systemd and socket.parent != systemd.runtime):
        return socket
    return None


def _socket_unit(socket: Path | None) -> str:
    text = _read_unit(SOCKET_UNIT)
    return _replace_line(text, "ListenStream", _escape(str(socket))) if socket else text


def _service_unit(python: str, environment: Mapping[str, str]) -> str:
    # ":" turns off the expansion of variables, which would reach into a path.
    program = (":" if "$" in python else "") + _escape(python)
    # -P keeps the working folder, the user's home, off the import path.
    lines = [f'"{program}" -P -m sessionmemd serve']
    for name in _CARRIED_VARIABLES:
        if os.path.isabs(environment.get(name, "")):
            lines.append(f'Environment="{name}={_escape(environment[name])}"')
    unit = _replace_line(_read_unit(SERVICE_UNIT), "ExecStart", "\n".join(lines))
    if os.path.isabs(config_home := environment.get("XDG_CONFIG_HOME", "")):
        # %E is the manager's folder. The shell's is read after it, and so overrides it.
        usual = "EnvironmentFile=-%E/sessionmemd/env\n"
        unit = unit.replace(usual, usual + usual.replace("%E", _escape(glob.escape(config_home))))
    return unit


def _read_unit(name: str) -> str:
    return (_UNITS / name).read_text(encoding="utf-8")


def _replace_line(unit: str, key: str, value: str) -> str:
    return re.sub(f"^{key}=.*", lambda _: f"{key}={value}", unit, flags=re.MULTILINE)


def _escape(path: str) -> str:
    if _UNWRITABLE.search(path):
        raise StartError(
            f"{path!r} cannot go in a unit: it holds a quote, a backslash, a control character "
            "or bytes that are not UTF-8; use a path without"
        )
    return path.replace("%", "%%")
