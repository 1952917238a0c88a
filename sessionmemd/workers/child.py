"""A worker's life: it answers one call after another, until the daemon hangs up.

worker   one byte, once it is ready
daemon   CALL, then the pickle of a function with its arguments bound
worker   REPLY, then the pickle of the result or of the exception
"""

import os
import pickle
import socket
import struct
import traceback
from enum import IntEnum

from sessionmemd.workers.bounds import Bounds, Guard

CALL = struct.Struct("=dQQ")  # Seconds, bytes of memory, and the pickle's length.
REPLY = struct.Struct("=B?Q")  # The ending, whether the worker is spent, and the pickle's length.


class Ending(IntEnum):
    RETURNED = 0
    RAISED = 1
    OUT_OF_MEMORY = 2


def answer_calls(daemon: socket.socket) -> None:
    def report_overflow() -> None:
        daemon.sendall(REPLY.pack(Ending.OUT_OF_MEMORY, True, 0))
        os._exit(1)

    guard, calls = Guard(report_overflow), daemon.makefile("rb")
    daemon.sendall(b"\0")
    while head := calls.read(CALL.size):
        seconds, memory_bytes, length = CALL.unpack(head)
        try:
            with guard.enforcing(Bounds(seconds, memory_bytes)):
                ending, answer = _answer(calls.read(length))
        except MemoryError:
            ending, answer = Ending.OUT_OF_MEMORY, b""
        daemon.sendall(REPLY.pack(ending, guard.is_spent, len(answer)))
        daemon.sendall(answer)


def _answer(call: bytes) -> tuple[Ending, bytes]:
    try:
        return Ending.RETURNED, pickle.dumps(pickle.loads(call)())
    except MemoryError:
        raise
    except Exception as error:
        # Pickle makes an exception by calling its class, and ours have arguments of their own.
        error.add_note("In the worker:\n" + "".join(traceback.format_tb(error.__traceback__, -20)))
        return Ending.RAISED, pickle.dumps((type(error), error.args, vars(error)))
