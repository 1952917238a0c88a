"""What the daemon and its clients do alike with a connected socket."""

import socket
import struct

RECEIVE_BYTES = 120 * 1024  # Just below the size at which malloc turns to mmap.
_CREDENTIALS = struct.Struct("iII")


def identify_peer(connection: socket.socket) -> tuple[int, int]:
    """Return the pid and the uid at the other end."""
    packed = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size)
    pid, uid, _ = _CREDENTIALS.unpack(packed)
    return pid, uid
