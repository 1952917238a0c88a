"""A user's scratch home, in which commands and agents start daemons of their own accord."""

import contextlib
import os
import select
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from sessionmem import Client
from tests.support.outside import ROOT


def _is_a_fork(pid):
    """Linux flags a process that has not run a program of its own: PF_FORKNOEXEC."""
    with contextlib.suppress(OSError):
        return bool(int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[6]) & 0x40)
    return True


class User:
    """Has an empty environment, and on its PATH only what `add_program` puts there."""

    def __init__(self, python=sys.executable):
        # pytest's own folders are too deep for the 107 bytes of a socket's path.
        self.home = Path(tempfile.mkdtemp(prefix="smd-"))
        self.python = python
        self.bin = self.home / "bin"
        self.bin.mkdir()
        self.socket = self.home / "sessionmemd.sock"
        self.state = self.home / ".local/state/sessionmemd"
        self.data_dir = self.home / ".local/share/sessionmemd"
        self.env = {
            "HOME": str(self.home),
            "XDG_RUNTIME_DIR": str(self.home),
            "PATH": str(self.bin),
            # On a machine that is busy with other tests, a second is soon gone.
            "SESSIONMEMD_HOOK_SECONDS": "9",
        }
        if python == sys.executable:
            self.env["PYTHONPATH"] = f"{ROOT}:{ROOT}/clients/python"

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.end_processes(signal.SIGKILL)
        shutil.rmtree(self.home)

    def write(self, name, text):
        file = self.home / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(text.encode())
        return file

    def add_program(self, name, script):
        self.write(f"bin/{name}", f"#!/bin/sh\n{script}\n").chmod(0o700)

    def run(self, *arguments, code=0, **options):
        """Run the `sessionmemd` command."""
        options = {"env": self.env, "cwd": self.home, "timeout": 120} | options
        if "stdin" not in options:
            options.setdefault("input", "")
        command = [self.python, "-P", "-m", "sessionmemd", *arguments]
        outcome = subprocess.run(command, capture_output=True, text=True, **options)
        assert outcome.returncode == code, outcome.stdout + outcome.stderr
        return outcome

    def client(self):
        return Client(self.socket)

    def processes(self):
        """Those that have this home, and so were started from here, however indirectly.

        A daemon's workers, which end with it, are left out.
        """
        pids = sorted(int(name) for name in os.listdir("/proc") if name.isdigit())
        ours = [pid for pid in pids if self.environment_of(pid).get("HOME") == str(self.home)]
        return [pid for pid in ours if not _is_a_fork(pid)]

    def environment_of(self, pid):
        with contextlib.suppress(OSError):
            pairs = os.fsdecode(Path(f"/proc/{pid}/environ").read_bytes()).split("\0")
            return dict(pair.split("=", 1) for pair in pairs if "=" in pair)
        return {}

    def end_processes(self, sign):
        for pid in self.processes():
            with contextlib.suppress(ProcessLookupError), open(os.pidfd_open(pid), "rb") as process:
                os.kill(pid, sign)
                assert select.select([process], [], [], 30)[0]
