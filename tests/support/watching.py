"""Watching and capping a daemon from outside, through the kernel."""

import fcntl
import os
import re
import resource
import sys
import termios
import time
from pathlib import Path

MIB = 1024 * 1024


def eventually(condition):
    """For a change that nothing announces. The test's timeout ends a wait in vain."""
    while not (outcome := condition()):
        time.sleep(0.005)
    return outcome


def wait_until_taken(wire):
    """Return once the daemon has read all that was sent to it."""
    eventually(lambda: _unread(wire) == 0)


def descriptors(daemon):
    return len(os.listdir(f"/proc/{daemon.process.pid}/fd"))


def set_limit(daemon, kind, soft):
    """Return the soft limit that it had."""
    before, hard = resource.prlimit(daemon.process.pid, kind)
    resource.prlimit(daemon.process.pid, kind, (soft, hard))
    return before


def cap_memory(daemon, more_bytes):
    """Beyond `more_bytes` on top of what it has now, the daemon's allocations fail."""
    status = Path(f"/proc/{daemon.process.pid}/status").read_text()
    now = int(re.search(r"VmData:\s*(\d+) kB", status)[1]) * 1024
    set_limit(daemon, resource.RLIMIT_DATA, now + more_bytes)


def _unread(wire):
    return int.from_bytes(fcntl.ioctl(wire.socket, termios.TIOCOUTQ, bytes(4)), sys.byteorder)
