"""What both clients know of reaching the daemon: where, how patiently, and the idle connections."""

import os
import time
from typing import Any

from sessionmem import places
from sessionmem._failures import DaemonUnavailable
from sessionmem._wire import NotSent, Wire
from sessionmem.protocol import requests
from sessionmem.protocol.errors import Busy
from sessionmem.sockets import identify_peer

_IDLE_CONNECTIONS = 16
_FIRST_CONTACT_SECONDS = 0.3
_WAITING_FIELDS: dict[type, str] = {
    requests.Brief: "timeout",
    requests.Changes: "timeout",
    requests.Memories: "timeout",
    requests.Learn: "timeout",
    requests.ListEntries: "wait",
    requests.Lock: "timeout",
    requests.WaitForExtraction: "timeout",
}


class Endpoint:
    def __init__(
        self, path: str | os.PathLike[str] | None, timeout: float | None, retry_seconds: float
    ) -> None:
        self.path = places.absolute_path(path) if path else places.default_socket()
        self.timeout = timeout
        self.retry_seconds = retry_seconds
        self.has_answered = False
        self._idle: list[Wire] = []

    def take_wire(self) -> Wire:
        """Return an idle connection, or else a new one."""
        while True:
            try:
                wire = self._idle.pop()
            except IndexError:
                return self._connect()
            if not wire.is_inherited():
                return wire
            wire.close()

    def put_idle(self, wire: Wire) -> None:
        if len(self._idle) < _IDLE_CONNECTIONS:
            self._idle.append(wire)
        else:
            wire.close()

    def close(self) -> None:
        idle, self._idle = self._idle, []
        for wire in idle:
            wire.close()

    def _connect(self) -> Wire:
        """Return a non-blocking connection. A Unix socket connects at once or not at all."""
        wire = Wire()
        try:
            wire.socket.setblocking(False)
            wire.socket.connect(bytes(self.path))
        except OSError as error:
            wire.close()
            raise NotSent(error.errno, error.strerror or str(error)) from error
        _, uid = identify_peer(wire.socket)
        if uid not in (os.geteuid(), 0):
            wire.close()
            raise DaemonUnavailable(f"another user listens on {self.path}; choose your own socket")
        self.has_answered = True
        return wire

    def unavailable(self, error: OSError) -> DaemonUnavailable:
        if isinstance(error, TimeoutError):
            return DaemonUnavailable(f"the daemon at {self.path} did not answer in time")
        if not isinstance(error, NotSent):
            return DaemonUnavailable(f"the daemon at {self.path} went away before it answered")
        return DaemonUnavailable(
            f"no daemon answers at {self.path} ({error.strerror}). Start one with `sessionmemd "
            "setup`, `sessionmemd serve` or `systemctl --user start sessionmemd.socket`, or set "
            "SESSIONMEMD_SOCKET"
        )


class Retries:
    """The pauses between the attempts at one request."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._first_failure: float | None = None
        self._pause = 0.0

    def pause_after(self, error: OSError | Busy) -> float:
        """Return how long to wait before the next attempt, or raise if there is to be none."""
        endpoint, now = self._endpoint, time.monotonic()
        self._first_failure = self._first_failure or now
        patience = endpoint.retry_seconds
        if not endpoint.has_answered and not isinstance(error.__cause__, ConnectionRefusedError):
            patience = min(patience, _FIRST_CONTACT_SECONDS)  # Nothing suggests a restart.
        is_first = not self._pause and not isinstance(error, Busy)
        if isinstance(error, TimeoutError) or (
            now - self._first_failure >= patience and not is_first
        ):
            raise error if isinstance(error, Busy) else endpoint.unavailable(error) from None
        if not isinstance(error, Busy):
            endpoint.close()  # The idle connections led to the same daemon.
        pause, self._pause = self._pause, min(2 * self._pause + 0.005, 0.25)
        return pause


def waiting_time(request: requests.Request[Any]) -> float:
    """Return how long the request asks the daemon to wait before it answers."""
    field = _WAITING_FIELDS.get(type(request))
    return (getattr(request, field) or 0) if field else 0
