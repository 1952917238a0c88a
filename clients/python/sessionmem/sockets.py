"""What the daemon and its clients do alike with a connected socket."""

import socket
import struct

RECEIVE_BYTES = 120 * 1024  # Just below the size at which malloc turns to mmap.
# Linux's `struct ucred`, and the start and the size of macOS's `struct xucred`.
_UCRED, _XUCRED, _XUCRED_BYTES = struct.Struct("iII"), struct.Struct("II"), 76
_SOL_LOCAL, _LOCAL_PEERCRED, _LOCAL_PEERPID = 0, 1, 2  # From macOS's <sys/un.h>.
_NOBODY = -1


def identify_peer(connection: socket.socket) -> tuple[int, int]:
    """Return the pid and the uid at the other end. If the system cannot tell, it is nobody's."""
    pid, uid = 0, _NOBODY
    try:
        if option := getattr(socket, "SO_PEERCRED", None):
            pid, uid, _ = _UCRED.unpack(
                connection.getsockopt(socket.SOL_SOCKET, option, _UCRED.size)
            )
        else:
            packed = connection.getsockopt(_SOL_LOCAL, _LOCAL_PEERCRED, _XUCRED_BYTES)
            version, told = _XUCRED.unpack_from(packed)
            uid = told if version == 0 else _NOBODY
            pid = connection.getsockopt(_SOL_LOCAL, _LOCAL_PEERPID)
    except (OSError, struct.error):
        pass  # macOS forgets the pid, though not the uid, of a peer that has already left.
    return pid, uid
