"""A private daemon for one test: a real process, with its own socket, data and settings."""

import json
import os
import select
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

from sessionmem import AsyncClient, Client
from tests.support.wire import Wire

_START_SECONDS = 60


def toml(settings):
    """`{"notes": {"workers": 1}}` as the text of a config.toml."""
    return "".join(
        f"[{section}]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in table.items())
        for section, table in settings.items()
    )


def private_environment(home):
    """An environment in which every default path leads into `home`."""
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("XDG_", "SESSIONMEMD_", "OPENAI_", "ANTHROPIC_", "TIKTOKEN_"))
    }
    return inherited | {"HOME": str(home), "XDG_RUNTIME_DIR": str(home)}


class Daemon:
    """`command` is what runs in place of `python -m sessionmemd`."""

    def __init__(self, settings=None, env=None, command=None):
        # pytest's own folders are too deep for the 107 bytes of a socket's path.
        self.home = Path(tempfile.mkdtemp(prefix="smd-"))
        self.socket = self.home / "sessionmemd.sock"
        self.data_dir = self.home / "data"
        self.config = self.home / "config.toml"
        self.log = self.home / "daemon.log"
        self.env = private_environment(self.home) | {"SESSIONMEMD_SOCKET": str(self.socket)}
        self.env |= env or {}
        self.command = command or [sys.executable, "-m", "sessionmemd"]
        self.process = None
        self._clients = []
        self.configure(settings or {})

    @property
    def serve_command(self):
        return [*self.command, "serve", "--data-dir", self.data_dir, "--config", self.config]

    def configure(self, settings):
        """Takes effect at the next start."""
        self.config.write_text(toml(settings))

    def start(self):
        """Return once the daemon has said, as it would to systemd, that it is ready."""
        address = self.home / "notify"
        address.unlink(missing_ok=True)
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as notices, self.log.open("a") as log:
            notices.bind(str(address))
            env = self.env | {"NOTIFY_SOCKET": str(address)}
            self.process = subprocess.Popen(self.serve_command, env=env, stdout=log, stderr=log)
            exited = os.pidfd_open(self.process.pid)
            ready = select.select([notices, exited], [], [], _START_SECONDS)[0]
            os.close(exited)
            assert notices in ready, f"the daemon did not start:\n{self.log.read_text()}"
        return self

    def stop(self, sign=signal.SIGTERM):
        self.process.send_signal(sign)
        return self.process.wait(30)

    def kill(self):
        self.stop(signal.SIGKILL)

    def restart(self):
        assert self.stop() == 0
        self.start()

    def client(self, **options):
        client = Client(self.socket, **options)
        self._clients.append(client)
        return client

    def async_client(self, **options):
        return AsyncClient(self.socket, **options)

    def wire(self):
        """One bare connection that speaks JSON lines."""
        wire = Wire(self.socket)
        self._clients.append(wire)
        return wire

    def run(self, *arguments, **options):
        """Run the `sessionmemd` command against this daemon."""
        options = {"capture_output": True, "text": True, "env": self.env, "timeout": 60} | options
        return subprocess.run([*self.command, *arguments], **options)

    def log_events(self):
        """Complete only once the daemon has stopped."""
        return [json.loads(line) for line in self.log.read_text().split("\n") if line[:1] == "{"]

    def close(self):
        for client in self._clients:
            client.close()
        if self.process is not None and self.process.poll() is None:
            self.kill()
        shutil.rmtree(self.home)
