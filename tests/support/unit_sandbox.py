"""Runs a command under the limits that the service unit sets, where no systemd is running.

    python unit_sandbox.py UNIT PROGRAM ARGUMENT...

They are put together as systemd.exec(5) describes them, from systemd's own list of system calls.
"""

import ctypes
import errno
import functools
import os
import socket
import subprocess
import sys
from pathlib import Path

_ALLOW, _FAIL_WITH = 0x7FFF0000, 0x00050000
_EQUALS, _MASKED_EQUALS = 4, 7
_NAMESPACE_FLAGS = (0x20000, *(1 << bit for bit in range(25, 31)))
_IMITATED = {"NoNewPrivileges", "RestrictNamespaces", "RestrictAddressFamilies", "SystemCallFilter"}
# These bear on nothing that an agent's program does.
_HARMLESS = {"LockPersonality", "RestrictRealtime", "SystemCallArchitectures"}

seccomp = ctypes.CDLL("libseccomp.so.2")
seccomp.seccomp_init.restype = ctypes.c_void_p


class FirstArgument(ctypes.Structure):
    _fields_ = [
        *(("index", ctypes.c_uint), ("test", ctypes.c_int)),
        *(("a", ctypes.c_uint64), ("b", ctypes.c_uint64)),
    ]


@functools.cache
def groups():
    listing = subprocess.check_output(["systemd-analyze", "syscall-filter"], text=True)
    blocks = (block.strip().split("\n") for block in listing.split("\n\n"))
    return {name: [each.strip() for each in rows if "#" not in each] for name, *rows in blocks}


def calls_in(name):
    return [call for each in groups()[name] for call in calls_in(each)] if "@" in name else [name]


def load(otherwise, rules):
    """Each rule is an action, a system call, and perhaps a test. It also sets no_new_privs."""
    context = ctypes.c_void_p(seccomp.seccomp_init(ctypes.c_uint32(otherwise)))
    for action, name, *test in rules:
        if (number := seccomp.seccomp_syscall_resolve_name(name.encode())) >= 0:
            argument = ctypes.byref(FirstArgument(0, *test)) if test else None
            count = int(bool(test))
            seccomp.seccomp_rule_add_array(
                context, ctypes.c_uint32(action), number, count, argument
            )
    assert seccomp.seccomp_load(context) == 0


def main(unit, *command):
    sandbox = Path(unit).read_text().partition("UMask=")[2].partition("[Install]")[0]
    settings = dict(row.split("=", 1) for row in sandbox.split("\n") if "=" in row)
    refusal = _FAIL_WITH | getattr(errno, settings.pop("SystemCallErrorNumber"))
    assert settings.keys() - _HARMLESS == _IMITATED, "imitate the unit's new limits here"
    allowed = [call for group in settings["SystemCallFilter"].split() for call in calls_in(group)]
    families = {getattr(socket, name) for name in settings["RestrictAddressFamilies"].split()}
    rules = [(_FAIL_WITH | errno.ENOSYS, "clone3"), (_FAIL_WITH | errno.EPERM, "setns")]
    for family in set(range(64)) - families:
        rules.append((_FAIL_WITH | errno.EAFNOSUPPORT, "socket", _EQUALS, family))
    for call in ("clone", "unshare"):
        rules += [(_FAIL_WITH | errno.EPERM, call, _MASKED_EQUALS, f, f) for f in _NAMESPACE_FLAGS]
    load(_ALLOW, rules)
    load(refusal, [(_ALLOW, call) for call in allowed])
    os.execv(command[0], command)


if __name__ == "__main__":
    main(*sys.argv[1:])
