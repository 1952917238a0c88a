"""The real daemon on a thread of the test's own process: it starts in milliseconds, on any Disk."""

import contextlib
import functools
import os
import socket
import tempfile
from pathlib import Path

import anyio
import msgspec
from anyio.from_thread import start_blocking_portal
from structlog.testing import capture_logs

from sessionmemd.server.daemon import open_daemon
from sessionmemd.server.listener import serve_clients
from sessionmemd.server.note_tools import load_note_tools
from sessionmemd.sessions.folders import folder_name
from sessionmemd.settings import Settings
from sessionmemd.storage.posix import PosixDisk, skip_sync
from sessionmemd.workers.nursery import Nursery
from tests.support.wire import Wire

NO_CACHE = {"cache": {"max_mb": 0}}
# One for all daemons of this process. Workers run the code as it was at the first call.
shared_nursery = functools.cache(Nursery)


def folder_of(name):
    return f"sessions/{folder_name(name)}"


def transcript_of(name):
    return f"{folder_of(name)}/transcript.jsonl"


class Running(Wire):
    """A connection to the daemon, and a way to open more."""

    def __init__(self, path, daemon, portal, stack):
        super().__init__(path)
        self.path, self.daemon, self.portal, self._stack = path, daemon, portal, stack
        stack.callback(self.close)

    def connect(self):
        return Running(self.path, self.daemon, self.portal, self._stack)

    def file(self, name):
        return Path(self.daemon.disk.absolute(transcript_of(name)))

    def path_ids(self, name):
        return [entry["id"] for entry in self.ok("read-path", session=name)["entries"]]

    def plant(self, name, data):
        """Make a session whose transcript, on a real disk, then comes to hold `data`."""
        self.ok("create", session=name)
        self.file(name).write_bytes(data)
        return self.file(name)

    def until(self, name, condition):
        """Return once `condition` holds of the session's owner."""

        async def watch():
            with anyio.fail_after(60), self.daemon.registry.visit(name) as session:
                while not condition(session):
                    await anyio.sleep(0.001)

        self.portal.call(watch)


@contextlib.contextmanager
def running(disk, settings=None):
    """Serve `disk` for the block. It fails if the daemon logged a fault of its own."""
    with contextlib.ExitStack() as stack:
        path = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="smd-"))) / "socket"
        listener = stack.enter_context(socket.socket(socket.AF_UNIX))
        listener.bind(str(path))
        listener.listen()
        events = stack.enter_context(capture_logs())
        portal = stack.enter_context(start_blocking_portal(backend_options={"use_uvloop": True}))
        serving = _serving(disk, msgspec.convert(settings or {}, Settings), listener)
        manager = portal.wrap_async_context_manager(serving)
        daemon = manager.__enter__()
        # A failed assertion is kept from the daemon, whose task groups would wrap it.
        stack.callback(manager.__exit__, None, None, None)
        yield Running(path, daemon, portal, stack)
    assert not [event for event in events if event["event"].endswith("raised")]


@contextlib.contextmanager
def running_in(folder, settings=None):
    """Serve a real folder, without syncs."""
    folder.mkdir(exist_ok=True)
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        with running(PosixDisk(folder, descriptor, skip_sync), settings) as store:
            yield store
    finally:
        os.close(descriptor)


@contextlib.asynccontextmanager
async def _serving(disk, settings, listener):
    stop, tools = anyio.Event(), load_note_tools(settings, disk)
    async with (
        open_daemon(disk, settings, tools, shared_nursery()) as daemon,
        anyio.create_task_group() as tasks,
    ):
        tasks.start_soon(serve_clients, daemon, listener, stop)
        yield daemon
        stop.set()
