"""Makes this Python offer what macOS's does, where the two differ for us.

`.ci/check-without-linux` loads it into every process of a test run. Linux's names go, and macOS's
stand in for them as Apple's manuals describe. That finds a missed use of Linux. It is no Mac.
"""

import builtins
import errno
import fcntl
import os
import select
import struct

for name in [name for name in dir(select) if name.lower().startswith("epoll")]:
    delattr(select, name)

import socket  # noqa: E402 - It loads `selectors`, which must find no epoll.

_SO_PEERCRED = socket.SO_PEERCRED
_SOL_LOCAL, _LOCAL_PEERCRED, _LOCAL_PEERPID = 0, 1, 2
_F_FULLFSYNC = 51
_getsockopt, _fcntl, _open, _unlink = socket.socket.getsockopt, fcntl.fcntl, open, os.unlink


def getsockopt(self, level, option, *size):
    if self.family != socket.AF_UNIX or level != _SOL_LOCAL:
        return _getsockopt(self, level, option, *size)
    pid, uid, gid = struct.unpack("iII", _getsockopt(self, socket.SOL_SOCKET, _SO_PEERCRED, 12))
    xucred = struct.pack("IIh16I", 0, uid, 1, gid, *[0] * 15)
    return {_LOCAL_PEERCRED: xucred, _LOCAL_PEERPID: pid}[option]


def control(descriptor, command, *arguments):
    if command == _F_FULLFSYNC:
        return os.fsync(descriptor)
    return _fcntl(descriptor, command, *arguments)


def open_without_proc(file, *arguments, **options):
    """psutil, which has its own way on each system, reads /proc by pid."""
    if str(file).startswith("/proc/self/"):
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), file)
    return _open(file, *arguments, **options)


def unlink(path, **options):
    try:
        _unlink(path, **options)
    except IsADirectoryError:
        raise PermissionError(errno.EPERM, os.strerror(errno.EPERM), path) from None


del os.O_PATH, os.fdatasync, os.sched_getaffinity, socket.SO_PEERCRED
socket.socket.getsockopt = getsockopt
fcntl.F_FULLFSYNC, fcntl.fcntl = _F_FULLFSYNC, control
builtins.open = open_without_proc
os.unlink = unlink
os.supports_dir_fd.add(unlink)
