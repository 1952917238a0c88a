import json
import os
import signal
import subprocess
from pathlib import Path

import pytest
from click.testing import CliRunner

from sessionmemd.cli import main

PLAIN = {"FORCE_COLOR": None, "TTY_COMPATIBLE": None, "NO_COLOR": None}


class Command:
    """The `sessionmemd` command against one daemon: in this process, or with `start` in its own."""

    def __init__(self, daemon):
        self.daemon = daemon
        self.processes = []

    def __call__(self, *arguments, code=0, env=None, input=None):
        env = PLAIN | {"SESSIONMEMD_SOCKET": str(self.daemon.socket)} | (env or {})
        result = CliRunner().invoke(
            main, list(map(str, arguments)), input, env, catch_exceptions=False
        )
        assert result.exit_code == code, result.output
        return result

    def json(self, *arguments, **options):
        return json.loads(self(*arguments, "--json", **options).stdout)

    def on_terminal(self, *arguments, columns=60, **env):
        env = {"TTY_COMPATIBLE": "1", "TERM": "xterm", "COLUMNS": str(columns)} | env
        return self(*arguments, env=env)

    def start(self, *arguments, env=None, **options):
        inherited = {name: text for name, text in self.daemon.env.items() if name not in PLAIN}
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
        # A shell's background job ignores SIGINT, and so would our children.
        options["preexec_fn"] = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
        command = [*self.daemon.command, *map(os.fspath, arguments)]
        self.processes.append(subprocess.Popen(command, env=inherited | (env or {}), **options))
        return self.processes[-1]

    def close(self):
        for process in self.processes:
            with process:
                process.terminate()


@pytest.fixture
def cli(daemon):
    command = Command(daemon)
    yield command
    command.close()


@pytest.fixture
def own_cli(own_daemon):
    command = Command(own_daemon)
    yield command
    command.close()


@pytest.fixture
def plant(chat):
    """Puts bytes in place of the session's transcript, as another program might."""

    def write(content):
        file = Path(chat.create().file)
        file.write_bytes(content)
        return file

    return write
