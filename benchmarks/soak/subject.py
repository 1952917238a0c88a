"""The daemon under test, in a folder of its own, and the faults found in it."""

import os
import subprocess
import sys
from collections import Counter
from pathlib import Path

_SHOWN_FAULTS = 5
_SETTINGS = """
[cache]
max_mb = 1
[notes]
start_tokens = 2000
growth_tokens = 2000
[compact]
keep_tokens = 500
keep_messages = 2
"""


class Faults(Counter[str]):
    def add(self, kind: str, detail: str) -> None:
        self[kind] += 1
        if self[kind] <= _SHOWN_FAULTS:
            print(f"FAULT {kind}: {detail:.2000}", flush=True)


class Subject:
    def __init__(self, folder: Path, faults: Faults) -> None:
        self.socket = folder / "socket"
        self.kills = 0
        self._faults = faults
        self._log = folder / "log"
        config = folder / "config.toml"
        config.write_text(_SETTINGS)
        self._command = [sys.executable, "-m", "sessionmemd", "serve", f"--config={config}"]
        self._command += [f"--socket={self.socket}", f"--data-dir={folder / 'data'}"]
        self._process = self._start()

    def kill_and_start(self) -> None:
        self.close()
        self.kills += 1
        self._process = self._start()

    def close(self) -> None:
        if self._process.poll() is not None:
            self._faults.add("died", f"status {self._process.returncode}")
        self._process.kill()
        self._process.wait()
        with self._log.open(errors="replace") as lines:
            for line in lines:
                # The kill may have cut the last line short, but only after its brace.
                if '"level":"error"' in line or not line.startswith("{"):
                    self._faults.add("logged error", line.rstrip())

    def _start(self) -> subprocess.Popen[bytes]:
        environment = {name: value for name, value in os.environ.items() if name != "NOTIFY_SOCKET"}
        with self._log.open("w") as log:
            # In a group of its own, Ctrl-C reaches it only through `close`.
            return subprocess.Popen(self._command, stderr=log, env=environment, process_group=0)
