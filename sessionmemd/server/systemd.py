"""The service manager's two protocols: sd_listen_fds(3) and sd_notify(3)."""

import contextlib
import os
import socket

import anyio

from sessionmemd.settings import StartError

_FIRST_DESCRIPTOR = 3


def inherited_listener() -> socket.socket | None:
    """Return the socket that systemd passed, if it passed one. It is not ours to remove."""
    if os.environ.get("LISTEN_PID") != str(os.getpid()):
        return None
    if os.environ.get("LISTEN_FDS") == "1":
        listener = socket.socket(fileno=_FIRST_DESCRIPTOR)
        listens = listener.getsockopt(socket.SOL_SOCKET, socket.SO_ACCEPTCONN)
        if listens and (listener.family, listener.type) == (socket.AF_UNIX, socket.SOCK_STREAM):
            listener.set_inheritable(False)
            return listener
    raise StartError("the socket unit must have one ListenStream= with a path, and Accept=no")


def notify(state: str) -> None:
    address = os.environ.get("NOTIFY_SOCKET")
    if not address:
        return
    abstract = address.startswith("@")
    with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender:
        sender.sendto(
            state.encode(), socket.MSG_DONTWAIT, "\0" + address[1:] if abstract else address
        )


async def feed_watchdog() -> None:
    """It runs on the event loop, so a loop that hangs stops the feeding and gets us restarted."""
    microseconds = os.environ.get("WATCHDOG_USEC", "")
    is_ours = os.environ.get("WATCHDOG_PID") in (None, str(os.getpid()))
    while is_ours and microseconds.isdigit() and int(microseconds):
        notify("WATCHDOG=1")
        await anyio.sleep(int(microseconds) / 3e6)
