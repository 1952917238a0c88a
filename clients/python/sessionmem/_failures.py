"""The two errors that arise in the client, not in the daemon."""

from sessionmem.protocol.errors import SessionMemError


class DaemonUnavailable(SessionMemError):
    """No daemon answered. A write that was under way may or may not have been stored."""

    code = "unavailable"


class LeaseLost(SessionMemError):
    """The lease has ended, so others may have written. Leave the block, lock and read again."""

    code = "lease_lost"
