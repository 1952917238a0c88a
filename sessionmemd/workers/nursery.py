"""The process that forks workers.

It is itself a fork of the daemon, made before that has any thread. So a worker is ready in a few
milliseconds, shares the memory of the loaded code and vocabulary, and runs the daemon's version of
the code even after an upgrade has replaced the files.

It reaps a worker only when it is told to end it, so it never signals a process id that has passed
to another program. When the daemon's end of their socket closes, however the daemon ended, it kills
them all and exits.
"""

import contextlib
import gc
import itertools
import os
import signal
import socket
import struct
import sys
import threading
from collections.abc import Callable

from sessionmemd.workers.child import Child

# A worker's number. With a descriptor it means "start", and without one "end".
_ORDER = struct.Struct("=Q")


class Nursery:
    def __init__(self) -> None:
        self._numbers = itertools.count()
        self._lock = threading.Lock()
        self._fork()

    def start_worker(self, its_end: socket.socket) -> int:
        """Have a worker answer calls on that socket, and return its number."""
        with self._lock:
            number = next(self._numbers)
            try:
                socket.send_fds(self._orders, [_ORDER.pack(number)], [its_end.fileno()])
            except ConnectionError:  # Somebody has killed the nursery.
                self.close()
                self._fork()
                socket.send_fds(self._orders, [_ORDER.pack(number)], [its_end.fileno()])
            return number

    def end_worker(self, number: int) -> None:
        with self._lock, contextlib.suppress(OSError):
            self._orders.sendall(_ORDER.pack(number))

    def close(self) -> None:
        """Return once it and all its workers are gone."""
        self._orders.close()
        with contextlib.suppress(ChildProcessError):
            os.waitpid(self._pid, 0)

    def _fork(self) -> None:
        ours, theirs = socket.socketpair()
        with theirs:
            self._pid = _fork_into(_follow_orders, theirs)
        self._orders = ours


def _follow_orders(daemon: socket.socket) -> None:
    workers: dict[int, int] = {}
    try:
        while True:
            order, descriptors, _, _ = socket.recv_fds(daemon, _ORDER.size, 1)
            if not order:
                return
            (number,) = _ORDER.unpack(order)
            if descriptors:
                with socket.socket(fileno=descriptors[0]) as end, contextlib.suppress(OSError):
                    workers[number] = _fork_into(_answer_calls, end)
            elif number in workers:
                _kill(workers.pop(number))
    finally:
        for pid in workers.values():
            _kill(pid)


def _answer_calls(daemon: socket.socket) -> None:
    Child(daemon).answer_calls()


def _kill(pid: int) -> None:
    with contextlib.suppress(ProcessLookupError):  # macOS says so of one that has exited.
        os.kill(pid, signal.SIGKILL)
    os.waitpid(pid, 0)


def _fork_into(main: Callable[[socket.socket], None], connection: socket.socket) -> int:
    """Run `main` in a child that keeps no descriptor but `connection` and the standard three."""
    if pid := os.fork():
        return pid
    try:
        gc.freeze()  # A collected file object would close a descriptor that is by then another's.
        signal.set_wakeup_fd(-1)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        # Ctrl-C and systemd signal the whole group, and the daemon still has requests to finish.
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        for descriptor in map(int, os.listdir("/dev/fd")):
            if descriptor > 2 and descriptor != connection.fileno():
                with contextlib.suppress(OSError):  # The listing's own is closed already.
                    os.close(descriptor)
        main(connection)
    except ConnectionError:
        pass
    except BaseException as fault:
        print(f"sessionmemd: a worker failed: {type(fault).__name__}", file=sys.stderr, flush=True)
    finally:
        os._exit(0)
