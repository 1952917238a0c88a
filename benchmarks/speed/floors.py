"""Two servers that store bytes durably and do nothing else: no parsing, checks, index or log.

The floor is the least that any durable daemon must do. The bare loop is the least for one built as
ours is, in Python, where a slow sync holds up no other client.
"""

import asyncio
import contextlib
import multiprocessing
import os
import socket
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import uvloop

from benchmarks.speed.report import Samples, timed
from sessionmemd.storage.sync_threads import SyncThreads
from sessionmemd.system import sync_data

_NOTHING = b"?"
_RECEIVE_BYTES = 65_536


class Caller:
    def __init__(self, address: Path, line: bytes) -> None:
        self._line = line
        self._socket = socket.socket(socket.AF_UNIX)
        self._socket.connect(bytes(address))
        self._socket.settimeout(60)  # So it waits in `poll`, as our client does.

    def time_appends(self, times: int) -> Samples:
        return [timed(lambda: self._ask(self._line)) for _ in range(times)]

    def time_turns(self, times: int) -> Samples:
        """A turn takes a second round trip, to learn whether anything else has changed."""

        def turn() -> None:
            self._ask(self._line)
            self._ask(_NOTHING)

        return [timed(turn) for _ in range(times)]

    def close(self) -> None:
        self._socket.close()

    def _ask(self, request: bytes) -> None:
        self._socket.sendall(request)
        if not self._socket.recv(1):
            raise ConnectionResetError("the server has ended")


@contextlib.contextmanager
def serving(serve: Callable[[socket.socket, Path], None]) -> Iterator[Path]:
    """Run one of the servers in a process of its own, and give its address."""
    with tempfile.TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX) as listener:
        address = Path(folder, "socket")
        listener.bind(bytes(address))
        listener.listen()
        server = multiprocessing.get_context("fork").Process(
            target=serve, args=(listener, Path(folder))
        )
        server.start()
        try:
            yield address
        finally:
            server.kill()
            server.join()


def floor(listener: socket.socket, folder: Path) -> None:
    """It serves one caller."""
    client, _ = listener.accept()
    with (folder / "lines").open("ab", buffering=0) as output:
        while line := client.recv(_RECEIVE_BYTES):
            if line != _NOTHING:
                output.write(line)
                sync_data(output.fileno())
            client.sendall(b"k")


def bare_loop(listener: socket.socket, folder: Path) -> None:
    """It gives each caller a file."""
    threads = SyncThreads()

    async def converse(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        output, _ = tempfile.mkstemp(dir=folder)
        while line := await reader.read(_RECEIVE_BYTES):
            if line != _NOTHING:
                os.write(output, line)
                await threads.run(sync_data, output)
            writer.write(b"k")
        os.close(output)
        writer.close()

    async def serve() -> None:
        await (await asyncio.start_unix_server(converse, sock=listener)).serve_forever()

    uvloop.run(serve())
