"""Where the socket and the data are. The daemon and its clients must agree, so both ask here."""

import os
from pathlib import Path

_SOCKET_NAME = "sessionmemd.sock"


def default_socket() -> Path:
    if named := os.environ.get("SESSIONMEMD_SOCKET"):
        return absolute_path(named)
    # cron sets no XDG_RUNTIME_DIR, yet must find the daemon of the login session.
    runtime = _xdg_folder("XDG_RUNTIME_DIR")
    login_runtime = Path(f"/run/user/{os.getuid()}")
    if runtime is None and login_runtime.is_dir():
        runtime = login_runtime
    return (runtime or default_data_dir()) / _SOCKET_NAME


def default_data_dir() -> Path:
    return (_xdg_folder("XDG_DATA_HOME") or Path.home() / ".local/share") / "sessionmemd"


def config_home() -> Path:
    return _xdg_folder("XDG_CONFIG_HOME") or Path.home() / ".config"


def absolute_path(path: str | os.PathLike[str]) -> Path:
    # Path.expanduser would raise for a file that merely starts with a tilde.
    return Path(os.path.expanduser(path)).absolute()


def _xdg_folder(variable: str) -> Path | None:
    # The XDG specification has an empty or relative value ignored.
    folder = Path(os.environ.get(variable, ""))
    return folder if folder.is_absolute() else None
