"""The daemon's part in `setup`: the service where systemd answers, and else a plain process."""

import os
import signal
import time

from sessionmem import Client, DaemonUnavailable, places
from sessionmem.protocol import replies
from sessionmemd.integration import autostart, records, service
from sessionmemd.integration.settings_files import read_text
from sessionmemd.integration.wiring import SetupStep, WiringError, command

_ANSWER_SECONDS = 20
_STOP_SECONDS = 20


def plan_setup() -> list[SetupStep]:
    is_listening = autostart.is_listening(places.default_socket())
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
    if service.is_enabled() or not autostart.is_listening(places.default_socket()):
        return []
    pid = ask_status().pid
    if not autostart.was_started_here(pid):
        return []
    return [SetupStep(f"stop the daemon (pid {pid})", lambda: _stop(pid))]


def ask_status() -> replies.Status:
    """Raises WiringError, with the cause and the remedy, unless a daemon that can serve answers."""
    try:
        with Client(timeout=_ANSWER_SECONDS, retry_seconds=0) as client:
            status = client.status()
    except DaemonUnavailable as error:
        if service.is_enabled():
            raise WiringError(f"{error.message}; see `journalctl --user -u sessionmemd`") from None
        if autostart.is_listening(places.default_socket()):
            raise WiringError(
                f"{error.message}; end it, and the next hook starts another"
            ) from None
        cause = autostart.last_words()
        raise WiringError(f"the daemon can't start: {cause}" if cause else error.message) from None
    if "read-messages" not in status.ops:
        raise WiringError(
            f"the daemon (pid {status.pid}) is of an older version; "
            "stop it, and run `sessionmemd setup` again"
        )
    return status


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


def _stop(pid: int) -> None:
    if autostart.was_started_here(pid):  # The pid may have changed hands while the user was asked.
        os.kill(pid, signal.SIGTERM)
    deadline = time.monotonic() + _STOP_SECONDS
    while autostart.was_started_here(pid) and time.monotonic() < deadline:
        time.sleep(0.02)
