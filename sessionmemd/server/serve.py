"""The daemon as a process: claim the folder and the socket, serve, and stop on a signal."""

import contextlib
import gc
import os
import signal
import socket
import sys
from pathlib import Path

import anyio
import structlog

from sessionmemd.formats.reading import dialects
from sessionmemd.server import claims, succession, systemd
from sessionmemd.server.daemon import NoteTools, open_daemon
from sessionmemd.server.listener import serve_clients
from sessionmemd.server.logs import logging_to_stderr
from sessionmemd.server.note_tools import load_note_tools
from sessionmemd.server.tidying import return_large_blocks_at_once, share_one_heap
from sessionmemd.settings import Settings, StartError
from sessionmemd.sources.history import histories
from sessionmemd.storage.disk import Disk
from sessionmemd.storage.posix import PosixDisk, skip_sync
from sessionmemd.storage.sync_threads import SyncThreads
from sessionmemd.system import raise_descriptor_limit
from sessionmemd.workers.nursery import Nursery

log = structlog.get_logger()

# While a thread computes, the loop waits this long for the GIL after each of its system calls.
_GIL_TURN_SECONDS = 0.0001


def serve(socket_path: Path, data_dir: Path, settings: Settings, config: Path) -> None:
    """Run until SIGTERM or SIGINT. The file `config` need not exist. Raises StartError."""
    os.umask(0o077)
    raise_descriptor_limit()
    return_large_blocks_at_once()
    share_one_heap()
    sys.setswitchinterval(_GIL_TURN_SECONDS)
    # Until the loop handles them, there is nothing to finish.
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, _exit_quietly)
    with contextlib.ExitStack() as stack:
        try:
            listener = systemd.inherited_listener()
            if listener and isinstance(address := listener.getsockname(), str):
                socket_path = Path(address)
            with contextlib.ExitStack() as replacing:
                if order := os.environ.get(claims.SUCCESSION):
                    predecessor, turn = map(int, order.split())
                    replacing.callback(os.close, turn)
                    listener = stack.enter_context(succession.take_over(socket_path, predecessor))
                folder = stack.enter_context(claims.claim_data_folder(data_dir))
                stack.enter_context(claims.claim_socket(socket_path))
            disk = PosixDisk(
                data_dir, folder, SyncThreads().run if settings.storage.fsync else skip_sync
            )
            tools = load_note_tools(settings, disk)
            dialects()  # Or else each worker would import the agents' modules for itself.
            histories()
            # Now all is loaded that workers need, and there is still no thread.
            nursery = stack.enter_context(contextlib.closing(Nursery()))
            listener = listener or stack.enter_context(claims.listen_at(socket_path))
        except OSError as error:
            raise StartError(f"{error.filename or socket_path}: {error.strerror}") from None
        stack.enter_context(logging_to_stderr(settings.log.level))
        gc.freeze()  # A full collection would walk all that start-up made, holding up requests.
        try:
            anyio.run(
                _run,
                listener,
                socket_path,
                disk,
                settings,
                tools,
                nursery,
                config,
                backend_options={"use_uvloop": True},
            )
        except OSError as error:  # Once it serves, a task group would have wrapped this.
            raise StartError(f"cannot use the data folder {data_dir}: {error}") from None


async def _run(
    listener: socket.socket,
    socket_path: Path,
    disk: Disk,
    settings: Settings,
    tools: NoteTools,
    nursery: Nursery,
    config: Path,
) -> None:
    stop = anyio.Event()
    with anyio.open_signal_receiver(signal.SIGTERM, signal.SIGINT) as signals:
        async with (
            open_daemon(disk, settings, tools, nursery, config) as daemon,
            anyio.create_task_group() as tasks,
        ):
            tasks.start_soon(systemd.feed_watchdog)
            async with anyio.create_task_group() as serving:
                serving.start_soon(serve_clients, daemon, listener, stop)
                systemd.notify("READY=1")
                log.info(
                    "listening",
                    socket=os.fsdecode(socket_path),
                    data_dir=disk.absolute(""),
                    tokenizer=tools.counter.name,
                )
                await anext(signals)
                systemd.notify("STOPPING=1")
                stop.set()
            tasks.cancel_scope.cancel()
    log.info("stopped")


def _exit_quietly(number: int, frame: object) -> None:
    raise SystemExit(0)
