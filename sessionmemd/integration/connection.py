"""Requests with a deadline, for the hook. `sessionmem.Client` takes too long to import."""

from __future__ import annotations

import json
import os
import socket
import time

from sessionmem import places
from sessionmem.sockets import identify_peer
from sessionmemd.integration.upgrades import replace_if_older

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class Refused(Exception):
    """The daemon's answer was an error, with this `code`."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


def ask(deadline: float, op: str, **fields: object) -> dict[str, Any]:
    """Return the reply, or raise TimeoutError at `deadline`, a time of `time.monotonic`.

    The request is sent however late it is: the daemon carries out a write whose client has left.
    """
    with _connect() as daemon, daemon.makefile("rb") as replies:
        daemon.sendall(json.dumps({"op": op, **fields}).encode() + b"\n")
        daemon.settimeout(max(deadline - time.monotonic(), 0.001))
        line = replies.readline()
    if not line.endswith(b"\n"):
        raise ConnectionResetError("the daemon went away before it answered")
    reply: dict[str, Any] = json.loads(line)
    if not reply["ok"]:
        raise Refused(reply["error"]["code"], reply["error"]["message"])
    return reply


def _connect() -> socket.socket:
    path = places.default_socket()
    replace_if_older(path)
    daemon = socket.socket(socket.AF_UNIX)
    try:
        daemon.connect(bytes(path))
    except OSError:
        from sessionmemd.integration.autostart import ensure_daemon

        ensure_daemon(path)
        daemon.connect(bytes(path))
    if identify_peer(daemon)[1] not in (os.geteuid(), 0):
        raise PermissionError(f"another user listens on {path}; choose your own socket")
    return daemon
