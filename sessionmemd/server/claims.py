"""Claiming the data folder and the socket. A daemon that cannot have both harms neither.

The claims are flocks, which the kernel drops with the process: a killed daemon leaves none behind.

The data folder is locked twice. NFS keeps a folder's lock on one host and passes a file's to the
server, so only the lock on the pid file stops a daemon on another host. The lock on the folder
holds even if that file is removed, and it is the only one that the first release takes.

A client that starts the daemon claims and binds the socket first, and hands over both descriptors.
"""

import contextlib
import fcntl
import os
import socket
import stat
from collections.abc import Iterator
from pathlib import Path

from sessionmemd import __version__
from sessionmemd.settings import StartError
from sessionmemd.system import SOCKET_PATH_BYTES

HANDOVER = "SESSIONMEMD_HANDOVER"  # The variable that names them: the lock, then the listener.
# For a daemon that is to replace another: that one's pid, and a lock to hold until it has.
SUCCESSION = "SESSIONMEMD_SUCCESSION"
_PID_FILE = "daemon.pid"
_BACKLOG = 4096


class Held(StartError):
    """Another process has the claim."""


@contextlib.contextmanager
def claim_data_folder(folder: Path) -> Iterator[int]:
    """Yield a descriptor of the folder."""
    _make_private(folder)
    with _opened(folder, os.O_RDONLY | os.O_DIRECTORY) as descriptor:
        _refuse_if_foreign(folder, "data folder")
        _refuse_if_shared(folder, "data folder")
        pid_file = folder / _PID_FILE
        _lock(descriptor, pid_file, f"the data folder {folder}")
        if not os.listdir(descriptor):
            os.fchmod(descriptor, 0o700)
        with _signed_lock(pid_file, f"the data folder {folder} from another host"):
            yield descriptor


@contextlib.contextmanager
def claim_socket(path: Path) -> Iterator[int]:
    """Yield the descriptor that holds the lock."""
    if handed := _handed_over():
        _sign(handed[0], __version__)
        yield handed[0]
        return
    if len(bytes(path)) > SOCKET_PATH_BYTES:
        raise StartError(
            f"the socket path {path} is too long: {len(bytes(path))} bytes, where the limit is "
            f"{SOCKET_PATH_BYTES}; choose a shorter one with --socket or SESSIONMEMD_SOCKET"
        )
    _make_private(path.parent)
    _refuse_if_foreign(path.parent, "socket's folder")
    # In a sticky folder such as /tmp, only its owner can remove or replace what is ours.
    if not path.parent.stat().st_mode & stat.S_ISVTX:
        _refuse_if_shared(path.parent, "socket's folder")
    with _signed_lock(path.with_name(path.name + ".lock"), f"the socket {path}") as lock:
        _sign(lock, __version__)
        yield lock


@contextlib.contextmanager
def listen_at(path: Path) -> Iterator[socket.socket]:
    """Bind a claimed socket, and remove it afterwards."""
    handed = _handed_over()
    with (
        socket.socket(fileno=handed[1]) if handed else bind(path) as listener,
        removed_afterwards(path),
    ):
        listener.listen(_BACKLOG)  # Clients are told the pid of the last to call this.
        yield listener


@contextlib.contextmanager
def removed_afterwards(path: Path) -> Iterator[None]:
    """systemd or a successor may put another socket in the place of ours, and that must stay."""
    ours = path.lstat()
    try:
        yield
    finally:
        with contextlib.suppress(OSError):
            if os.path.samestat(path.lstat(), ours):
                path.unlink()


@contextlib.contextmanager
def bind(path: Path) -> Iterator[socket.socket]:
    """Listen on a claimed socket, and leave it in place afterwards."""
    _remove_dead_socket(path)
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(bytes(path))
        path.chmod(0o600)
        listener.listen(_BACKLOG)
        yield listener


def _handed_over() -> list[int]:
    descriptors = [int(number) for number in os.environ.get(HANDOVER, "").split()]
    for descriptor in descriptors:
        os.set_inheritable(descriptor, False)
    return descriptors


def _remove_dead_socket(path: Path) -> None:
    if not os.path.lexists(path):
        return
    if not stat.S_ISSOCK(path.lstat().st_mode):
        raise StartError(f"{path} is not a socket; move it away, or choose another with --socket")
    with socket.socket(socket.AF_UNIX) as probe, contextlib.suppress(BlockingIOError):
        probe.setblocking(False)
        try:
            probe.connect(bytes(path))
        except ConnectionRefusedError:
            path.unlink()
            return
    raise StartError(
        f"another program listens on {path}; if that is systemd, the daemon starts by itself "
        "(`systemctl --user stop sessionmemd.socket` frees the socket)"
    )


def _make_private(folder: Path) -> None:
    for missing in [*reversed(folder.parents), folder]:
        if not missing.exists():
            missing.mkdir(0o700, exist_ok=True)


def _refuse_if_foreign(folder: Path, role: str) -> None:
    if folder.stat().st_uid not in (os.geteuid(), 0):
        raise StartError(f"the {role} {folder} belongs to another user; choose one of your own")


def _refuse_if_shared(folder: Path, role: str) -> None:
    status = folder.stat()
    # Where each user has a group of their own, that group is nobody else.
    others = stat.S_IWOTH | (0 if status.st_gid == os.getegid() == os.geteuid() else stat.S_IWGRP)
    if status.st_mode & others:
        raise StartError(
            f"other users can write to the {role} {folder}; "
            'choose a folder of your own, or run "chmod 700" on this one'
        )


@contextlib.contextmanager
def _signed_lock(file: Path, what: str) -> Iterator[int]:
    """Lock a file, and write our pid in it."""
    # NFS grants an exclusive lock only on a file that is open for writing.
    with _opened(file, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW) as descriptor:
        _lock(descriptor, file, what)
        _sign(descriptor)
        yield descriptor


def _sign(descriptor: int, *details: str) -> None:
    """Write our pid, and any details. A full disk must not stop the start."""
    with contextlib.suppress(OSError):
        os.ftruncate(descriptor, 0)
        os.pwrite(descriptor, " ".join([str(os.getpid()), *details]).encode() + b"\n", 0)


def _lock(descriptor: int, pid_file: Path, what: str) -> None:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        holder, how = "another sessionmemd", ""
        with contextlib.suppress(OSError, ValueError, IndexError):
            pid = int(pid_file.read_bytes().split()[0])
            holder, how = f"{holder} (pid {pid})", f" with `kill {pid}`"
        raise Held(f"{holder} already holds {what}; use that one, or stop it{how}") from None
    except OSError as error:  # Such as NFS, when the server's lock service is down.
        raise StartError(
            f"cannot lock {pid_file}: {error.strerror}; use a file system that has locks"
        ) from None


@contextlib.contextmanager
def _opened(path: Path, flags: int) -> Iterator[int]:
    descriptor = os.open(path, flags, 0o600)
    try:
        yield descriptor
    finally:
        os.close(descriptor)
