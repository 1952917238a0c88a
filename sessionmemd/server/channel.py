"""One client's socket as a stream of requests and replies, in bounded memory.

Every connection may hold a little. Whatever it holds beyond that comes out of a budget that all
share, and only for a limited time, so a client that stalls cannot keep it from the others.
"""

import contextlib
import math
import socket

import anyio

from sessionmem.protocol.errors import Busy
from sessionmem.protocol.framing import Framing, framing_for
from sessionmem.sockets import RECEIVE_BYTES
from sessionmemd.server.readiness import Readiness

FREE_BYTES = 256 * 1024
PIPELINED_BYTES = 4 * 1024 * 1024
# A message of this size is so far inside the free bytes that counting it can wait.
_UNCOUNTED_BYTES = 16 * 1024


class PeerGone(Exception):
    """The client takes no more replies. What it has already sent is still carried out."""


class Stalled(Exception):
    """The client has held on to shared memory for too long."""


class Budget:
    def __init__(self, limit: int, stall_seconds: float) -> None:
        self.limit = limit
        self.stall_seconds = stall_seconds
        self.used = 0

    def deadline(self) -> float:
        """Return until when a message that starts to hold shared memory now may keep it."""
        return anyio.current_time() + self.stall_seconds

    def refusal(self) -> Busy:
        return Busy(
            f"the daemon's buffers are at their limit of {self.limit} bytes (limits.buffered_mb); "
            "try again shortly",
            {"limit": self.limit},
        )


class Channel:
    def __init__(self, client: socket.socket, budget: Budget) -> None:
        self.socket = client
        self._readable = Readiness(client.fileno())
        self._budget = budget
        self._framing: Framing | None = None
        self._ended = False
        self._stopped = False
        self._request_bytes = 0
        self._reply_bytes = 0
        self._charged = 0

    @property
    def framing(self) -> Framing:
        assert self._framing is not None, "nothing has been received"
        return self._framing

    async def receive(self) -> bytes | None:
        """Return the next request, or None at the end. After TooLarge or Busy, it can go on."""
        self._request_bytes = self._reply_bytes = 0
        deadline = math.inf
        request = self._framing.next_message() if self._framing and not self._stopped else None
        while request is None:
            if self._stopped:
                return None
            if self._ended:
                return self._framing.finish() if self._framing else None
            if not self._settle():
                self.framing.abandon()
                raise self._budget.refusal()
            if self._charged:
                deadline = min(deadline, self._budget.deadline())
                await self._wait_for_rest(deadline)
            else:
                await self._readable.wait()
            if (data := self._read()) and not self._stopped:
                request = self.framing.take(data)
        self._request_bytes = len(request)
        if self._charged or self._request_bytes > _UNCOUNTED_BYTES:
            self._settle()
        return request

    async def receive_start(self) -> bool:
        """Take in just enough to know the framing. Return False if the client sent nothing."""
        await self._readable.wait()
        self._read()
        return self._framing is not None

    def reserve(self, reply_bytes: int) -> bool:
        """Claim memory for a reply, in place of any earlier claim. Return whether there is room.

        There is always room for about as much as the request took. That covers the reply to a
        write, which must not be `busy` once the write is done.
        """
        assured = self._request_bytes + FREE_BYTES
        self._request_bytes, self._reply_bytes = 0, reply_bytes
        if self._settle() or reply_bytes <= assured:
            return True
        self._reply_bytes = 0
        self._settle()
        return False

    def require(self, reply_bytes: int) -> None:
        if not self.reserve(reply_bytes):
            raise self._budget.refusal()

    async def reply(self, message: bytes) -> None:
        """Send one whole message. Raises Busy, PeerGone or Stalled."""
        if self._charged or len(message) > _UNCOUNTED_BYTES:
            self.require(len(message))
        await self.send(self.framing.wrap(message))

    async def send(self, data: bytes) -> None:
        """Raises PeerGone or Stalled."""
        rest: bytes | memoryview = data
        deadline = math.inf
        while rest:
            try:
                sent = self.socket.send(rest)
            except BlockingIOError:
                deadline = await self._wait_writable(deadline)
            except ConnectionError:
                raise PeerGone from None
            else:
                rest = b"" if sent == len(rest) else memoryview(rest)[sent:]

    def stop_receiving(self) -> None:
        """Let the request in hand finish, and take no other."""
        self._stopped = True
        with contextlib.suppress(OSError):
            self.socket.shutdown(socket.SHUT_RD)

    def close(self) -> None:
        self._budget.used -= self._charged
        self._charged = 0
        self._readable.unregister()
        self.socket.close()

    def _read(self) -> bytes:
        try:
            data = self.socket.recv(RECEIVE_BYTES)
        except BlockingIOError:
            return b""
        except ConnectionError:
            data = b""
        if not data:
            self._ended = True
        elif self._framing is None:
            self._framing = framing_for(data[0])
        return data

    def _settle(self) -> bool:
        """Charge the budget for what is held now, and tell whether it can bear that."""
        held = self._request_bytes + self._reply_bytes
        charge = max(0, held + (self._framing.buffered if self._framing else 0) - FREE_BYTES)
        others = self._budget.used - self._charged
        self._budget.used, self._charged = others + charge, charge
        # Alone, a connection may always finish: its own limits bound it.
        return not charge or not others or self._budget.used <= self._budget.limit

    async def _wait_for_rest(self, deadline: float) -> None:
        with anyio.CancelScope(deadline=deadline) as scope:
            await self._readable.wait()
        if scope.cancelled_caught:
            self.framing.abandon()
            raise self._too_slow()

    async def _wait_writable(self, deadline: float) -> float:
        """Return the deadline for the next wait. Reading a little at a time does not put it off."""
        deadline = min(deadline, self._budget.deadline())
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(self._read_ahead)
            with anyio.CancelScope(deadline=deadline) as scope:
                await anyio.wait_writable(self.socket)
            tasks.cancel_scope.cancel()
        if not self._charged:
            return math.inf
        if scope.cancelled_caught:
            raise Stalled
        return deadline

    async def _read_ahead(self) -> None:
        """A client that sends all its requests before it reads would otherwise deadlock with us."""
        while not self._ended and self.framing.buffered < PIPELINED_BYTES and self._settle():
            await self._readable.wait()
            self.framing.feed(self._read())

    def _too_slow(self) -> Busy:
        seconds = self._budget.stall_seconds
        return Busy(
            f"a large request must arrive within {seconds:g} s (limits.stall_seconds); retry",
            {"limit": seconds},
        )
