"""Setting up, stopping and restarting the daemon: as systemd's service, or a plain process."""

import contextlib
from pathlib import Path

import psutil

from sessionmem import Client, DaemonUnavailable, places
from sessionmem.protocol import replies
from sessionmemd.integration import autostart, records, replacing, service, upgrades
from sessionmemd.integration.settings_files import read_text
from sessionmemd.integration.wiring import SetupStep, WiringError, command
from sessionmemd.server.succession import stop_process

_ANSWER_SECONDS = 20
_REPLACE_SECONDS = 60


def plan_setup() -> list[SetupStep]:
    path = places.default_socket()
    is_listening = autostart.is_listening(path)
    if is_listening and upgrades.runs_older(path) and not service.is_enabled():
        return [SetupStep("replace the daemon, which is older", lambda: _restart_process(path))]
    if not service.is_available():
        return [] if is_listening else [SetupStep("start the daemon", autostart.ensure_daemon)]
    is_enabled, units = service.is_enabled(), service.unit_files()
    if is_listening and not is_enabled:
        return []  # One that was started otherwise holds the data folder.
    are_current = all(read_text(file) == text for file, text in units.items())
    if is_listening and are_current and _is_serving():
        return []

    def install() -> None:
        if not any(file.exists() for file in units):
            records.note_setup("service", True)
        for file, text in units.items():
            service.write_unit(file, text)
        for words in service.ENABLING:
            command(*words).apply()

    folder = next(iter(units)).parent
    return [SetupStep(f"write the systemd user units in {folder}, and enable them", install)]


def plan_undo() -> list[SetupStep]:
    """A service or a daemon that the user started is left alone."""
    if records.read_setup().get("service") and service.is_available():
        return [SetupStep("stop the service, and remove its units", _remove_service)]
    daemon = None if service.is_enabled() else replacing.find_daemon(places.default_socket())
    if daemon is None or not replacing.was_started_here(daemon):
        return []
    return [SetupStep(f"stop the daemon (pid {daemon.pid})", lambda: stop_process(daemon))]


def stop(path: Path) -> bool:
    """Return whether one was running."""
    if not autostart.is_listening(path):
        return False
    if _is_systemds(path):
        command("systemctl", "--user", "stop", service.SOCKET_UNIT, service.SERVICE_UNIT).apply()
    else:
        stop_process(_require_daemon(path))
    return True


def restart(path: Path) -> replies.Status:
    if _is_systemds(path):
        command("systemctl", "--user", "start", service.SOCKET_UNIT).apply()
        command("systemctl", "--user", "restart", service.SERVICE_UNIT).apply()
    elif autostart.is_listening(path):
        _restart_process(path)
    else:
        autostart.ensure_daemon(path)
    return ask_status(path)


def ask_status(path: Path | None = None) -> replies.Status:
    """Raises WiringError, with the cause and the remedy, unless a current daemon answers."""
    path = path or places.default_socket()
    try:
        with Client(path, timeout=_ANSWER_SECONDS, retry_seconds=0) as client:
            told = client.call("status")
            if not upgrades.is_older(told["version"]):
                return client.status()
    except DaemonUnavailable as error:
        if service.is_enabled():
            raise WiringError(f"{error.message}; see `journalctl --user -u sessionmemd`") from None
        if autostart.is_listening(path):
            raise WiringError(f"{error.message}; run `sessionmemd restart`") from None
        cause = autostart.last_words()
        raise WiringError(f"the daemon can't start: {cause}" if cause else error.message) from None
    raise WiringError(
        f"the daemon (pid {told['pid']}) is of the older version {told['version']}; "
        "run `sessionmemd restart`"
    )


def _is_systemds(path: Path) -> bool:
    if path != places.default_socket() or not service.is_enabled():
        return False
    daemon = replacing.find_daemon(path)
    return daemon is None or "LISTEN_FDS" in daemon.environ()


def _require_daemon(path: Path) -> psutil.Process:
    """One that is still loading has not yet signed the socket, and answers only after it has."""
    if replacing.find_daemon(path) is None:
        with contextlib.suppress(WiringError):
            ask_status(path)
    if daemon := replacing.find_daemon(path):
        return daemon
    raise WiringError(f"what listens at {path} is no daemon of yours")


def _restart_process(path: Path) -> None:
    daemon = _require_daemon(path)
    if "LISTEN_FDS" in daemon.environ():  # Whoever holds its socket starts the next one.
        stop_process(daemon)
        return
    replacing.start_successor(path, daemon)
    replacing.wait_for_successor(path, _REPLACE_SECONDS)
    if replacing.find_daemon(path) == daemon:
        cause = autostart.last_words() or f"see {autostart.log_file()}"
        raise WiringError(f"the old daemon serves on, since a new one can't start: {cause}")


def _is_serving() -> bool:
    """If not, as after an upgrade, installing the service again restarts it."""
    try:
        ask_status()
    except WiringError:
        return False
    return True


def _remove_service() -> None:
    command("systemctl", "--user", "disable", "--now", service.SOCKET_UNIT).apply()
    command("systemctl", "--user", "stop", service.SERVICE_UNIT).apply()
    for file in service.unit_files():
        file.unlink(missing_ok=True)
    command("systemctl", "--user", "daemon-reload").apply()
    records.note_setup("service", False)
