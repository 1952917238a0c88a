"""Who a write or a lease is for."""

import anyio


class Peer:
    """One connection. Two connections of one process are two peers."""

    def __init__(self, pid: int) -> None:
        self.pid = pid
        # The connection's task runs in this. Raising its shield costs far less than a new scope.
        self.scope = anyio.CancelScope()
