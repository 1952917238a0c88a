"""Where Linux and macOS differ. Each choice goes by what Python offers, not by the system's name.

The clients have one more such place, for who is at a socket's other end: `sessionmem/sockets.py`.
"""

import contextlib
import errno
import fcntl
import os
import resource
import select
import socket
import sys
from typing import Any

# `sun_path` has 108 bytes on Linux and 104 on macOS, with the closing NUL.
SOCKET_PATH_BYTES = 107 if sys.platform == "linux" else 103
# Opens a folder only to go through it, which needs no right to read it.
PASSING_THROUGH: int = getattr(os, "O_PATH", 0)

_FULL_SYNC: int | None = getattr(fcntl, "F_FULLFSYNC", None)
_DESCRIPTOR_LIMITS = (65_536, 10_240)  # macOS may refuse more than its OPEN_MAX.
_PROBE_SECONDS = 0.1


def sync_data(descriptor: int) -> None:
    """Make a file's bytes and size outlive the machine."""
    sync = getattr(os, "fdatasync", sync_all) if _FULL_SYNC is None else sync_all
    sync(descriptor)


def sync_all(descriptor: int) -> None:
    """macOS's `fsync` leaves the bytes in the drive's cache, and only F_FULLFSYNC empties that."""
    if _FULL_SYNC is not None:
        try:
            fcntl.fcntl(descriptor, _FULL_SYNC)
            return
        except OSError as error:  # Some file systems lack it. Any other failure is the sync's.
            if error.errno not in (errno.ENOTSUP, errno.ENOTTY, errno.EINVAL):
                raise
    os.fsync(descriptor)


def ignores_case(path: str) -> bool:
    """Tell whether the volume that holds `path`, or would, takes `a` for `A`. Most of a Mac's do.

    Where no folder on the way can tell, it is taken to.
    """
    while (parent := os.path.dirname(path)) != path:
        name = os.path.basename(path)
        if name.swapcase() != name and os.path.exists(path):
            other = os.path.join(parent, name.swapcase())
            return os.path.exists(other) and os.path.samefile(path, other)
        path = parent
    return True


def raise_descriptor_limit() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    for wanted in _DESCRIPTOR_LIMITS:
        with contextlib.suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, wanted)), hard))
            return


def schedule_as_batch() -> None:
    """Keep this process, when it wakes, from taking the processor from the one that woke it."""
    with contextlib.suppress(KeyError, OSError):
        calls = vars(os)
        calls["sched_setscheduler"](0, calls["SCHED_BATCH"], calls["sched_param"](0))


def peak_memory_bytes() -> int:
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit


def address_space_bytes() -> int | None:
    """Return None where RLIMIT_AS would not hold this process to a size."""
    try:
        with open("/proc/self/statm", "rb") as figures:
            return int(figures.read().split()[0]) * resource.getpagesize()
    except FileNotFoundError:
        return None


class Hangups:
    """Tells which of some connections the peer has closed.

    A peer that has only stopped sending reads as end of file too, so reading cannot tell. Linux's
    epoll reports a full close alone. Elsewhere, sending no bytes fails only after a full close.
    """

    def __init__(self) -> None:
        self._epoll: Any = getattr(select, "epoll", lambda: None)()
        self._watched: set[int] = set()

    def add(self, descriptor: int) -> None:
        self._watched.add(descriptor)
        if self._epoll:
            self._epoll.register(descriptor, vars(select)["EPOLLONESHOT"])

    def remove(self, descriptor: int) -> None:
        self._watched.remove(descriptor)
        if self._epoll:
            self._epoll.unregister(descriptor)

    async def wait(self) -> list[int]:
        """Return the closed ones, which may be none."""
        import anyio  # Commands use this module too, and it would slow their start.

        if self._epoll:
            await anyio.wait_readable(self._epoll.fileno())
            return [descriptor for descriptor, _ in self._epoll.poll(0)]
        await anyio.sleep(_PROBE_SECONDS)
        return [descriptor for descriptor in self._watched if _is_closed(descriptor)]

    def close(self) -> None:
        if self._epoll:
            self._epoll.close()


def _is_closed(descriptor: int) -> bool:
    connection = socket.socket(fileno=descriptor)
    try:
        connection.send(b"")
    except OSError as error:
        return not isinstance(error, BlockingIOError)
    finally:
        connection.detach()
    return False
