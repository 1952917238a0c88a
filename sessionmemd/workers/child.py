"""A worker's life: it answers one call after another, until the daemon hangs up.

worker   one byte, once it is ready
daemon   INPUT, then the pickle of a function that takes a `ReadAt`, and of some blocks
worker   any number of times: REPLY with READING, then WANTED
daemon   INPUT with the bounds as they now are, then those bytes of the file
worker   REPLY, then the pickle of the result or of the exception
"""

import gc
import os
import pickle
import socket
import struct
import traceback
from collections.abc import Callable
from enum import IntEnum
from typing import TypeAlias

from sessionmemd.system import schedule_as_batch
from sessionmemd.workers.bounds import Bounds, Guard

INPUT = struct.Struct("=dQQ")  # Seconds, bytes of memory, and the length of what follows.
REPLY = struct.Struct("=B?Q")  # The state, whether the worker is spent, and that length.
WANTED = struct.Struct("=QQ")  # The first block, and the one after the last.
BLOCK_BYTES = 128 * 1024
_MOST_BLOCKS_AHEAD = 16
_KEPT_FETCHES = 3
# Decoded JSON has no cycles, and looking for them can take several times as long as decoding.
_OBJECTS_BETWEEN_COLLECTIONS = 200_000

ReadAt: TypeAlias = Callable[[int, int], bytes]
"""Returns the file's bytes at an offset, up to a length."""


class State(IntEnum):
    RETURNED = 0
    RAISED = 1
    OUT_OF_MEMORY = 2
    READING = 3


class Child:
    def __init__(self, daemon: socket.socket) -> None:
        self._daemon = daemon
        self._input = daemon.makefile("rb")
        self._guard = Guard(self._report_overflow)
        self._fetched: list[tuple[range, bytes]] = []  # Blocks and their bytes, newest first.

    def answer_calls(self) -> None:
        schedule_as_batch()  # Or each call would stop the daemon's loop, and so every client.
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        self._daemon.sendall(b"\0")
        while self._input.peek(1):
            try:
                with self._guard.enforcing():
                    state, answer = self._answer()
            except MemoryError:
                state, answer = State.OUT_OF_MEMORY, b""
            self._fetched.clear()
            self._send(REPLY.pack(state, self._guard.is_spent, len(answer)), answer)

    def _send(self, head: bytes, answer: bytes) -> None:
        """Sent apart, the head would wake the daemon for nothing."""
        self._daemon.sendall(head + answer[:BLOCK_BYTES])
        if len(answer) > BLOCK_BYTES:
            self._daemon.sendall(memoryview(answer)[BLOCK_BYTES:])

    def _answer(self) -> tuple[State, bytes]:
        try:
            work, blocks, data = pickle.loads(self._receive())
            self._fetched = [(blocks, data)]
            return State.RETURNED, pickle.dumps(work(self._read_at))
        except MemoryError:
            raise
        except Exception as error:
            frames = traceback.format_tb(error.__traceback__, -20)
            error.add_note("In the worker:\n" + "".join(frames))
            # Pickle makes an exception by calling its class, and ours have arguments of their own.
            return State.RAISED, pickle.dumps((type(error), error.args, vars(error)))

    def _receive(self) -> bytes:
        seconds, memory_bytes, length = INPUT.unpack(self._input.read(INPUT.size))
        self._guard.allow(Bounds(seconds, memory_bytes))
        return self._input.read(length)

    def _read_at(self, offset: int, length: int) -> bytes:
        first, stop = offset // BLOCK_BYTES, (offset + length) // BLOCK_BYTES + 1
        held = (run for run in self._fetched if run[0].start <= first and stop <= run[0].stop)
        blocks, data = next(held, None) or self._fetch(first, stop)
        start = offset - blocks.start * BLOCK_BYTES
        return data[start : start + length]

    def _fetch(self, first: int, stop: int) -> tuple[range, bytes]:
        """Each fetch waits for a turn of the daemon's loop, so reading on takes ever more."""
        if self._fetched and self._fetched[0][0].start <= first <= self._fetched[0][0].stop:
            stop = max(stop, first + min(2 * len(self._fetched[0][0]), _MOST_BLOCKS_AHEAD))
        wanted = WANTED.pack(first, stop)
        self._daemon.sendall(REPLY.pack(State.READING, False, len(wanted)) + wanted)
        self._fetched = [(range(first, stop), self._receive()), *self._fetched[:_KEPT_FETCHES]]
        return self._fetched[0]

    def _report_overflow(self) -> None:
        self._daemon.sendall(REPLY.pack(State.OUT_OF_MEMORY, True, 0))
        os._exit(1)
