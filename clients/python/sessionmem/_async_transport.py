"""Requests on asyncio. It mirrors the blocking transport, which has the comments."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Mapping
from contextvars import ContextVar
from typing import TypeVar

from msgspec import Struct

from sessionmem._endpoint import (
    Endpoint,
    NotSent,
    Retries,
    Wire,
    waiting_time,
)
from sessionmem._failures import DaemonUnavailable
from sessionmem._lease import HeldLease, leased_name
from sessionmem.protocol import codec, jsontext, requests
from sessionmem.protocol.errors import Busy, SessionMemError, TooLarge
from sessionmem.sockets import RECEIVE_BYTES

ReplyT = TypeVar("ReplyT", bound=Struct)

# Tasks are cheap, so without this a `gather` could use up the daemon's connections. A request
# that may wait takes no slot, and nor does a raw one, which might.
_REQUESTS_AT_ONCE = 16


class _Lease(HeldLease):
    def __init__(self, name: str, wire: Wire) -> None:
        super().__init__(name, wire)
        self.turn = asyncio.Lock()


class AsyncTransport:
    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        self._leases: ContextVar[Mapping[str | None, _Lease]] = ContextVar("leases")
        self._loop: asyncio.AbstractEventLoop | None = None
        self._slots = asyncio.Semaphore(_REQUESTS_AT_ONCE)

    async def request(self, request: requests.Request[ReplyT]) -> ReplyT:
        leases = self._leases.get(None)
        if leases and (lease := leases.get(leased_name(request))) and not lease.is_over:
            return await self._request_on(lease, request)
        async with contextlib.nullcontext() if waiting_time(request) else self._slot():
            wire, reply = await self._request_with_retries(request)
        self.endpoint.put_idle(wire)
        return reply

    async def send_once(self, text: bytes) -> bytes:
        retries = Retries(self.endpoint)
        while True:
            try:
                wire = self.endpoint.take_idle() or self.endpoint.connect()
                reply = await _exchange(wire, text, self.endpoint.timeout)
            except TooLarge:
                self.endpoint.put_idle(wire)
                raise
            except NotSent as error:
                await asyncio.sleep(retries.pause_after(error))
            except OSError as error:
                raise self.endpoint.unavailable(error) from None
            else:
                self.endpoint.put_idle(wire)
                return reply

    @contextlib.asynccontextmanager
    async def lease(self, request: requests.Lock) -> AsyncIterator[None]:
        outer = self._leases.get({})
        if request.session in outer and not outer[request.session].is_over:
            yield
            return
        lease = _Lease(request.session, (await self._request_with_retries(request))[0])
        self._leases.set({**outer, lease.name: lease})
        try:
            yield
        finally:
            self._leases.set(outer)
            with contextlib.closing(lease.wire), contextlib.suppress(SessionMemError):
                lease.is_over = True
                await self._request_on(lease, requests.Unlock(lease.name))

    def _slot(self) -> asyncio.Semaphore:
        """A semaphore belongs to one loop, but a client may outlive several `asyncio.run` calls."""
        if self._loop is not asyncio.get_running_loop():
            self._loop = asyncio.get_running_loop()
            self._slots = asyncio.Semaphore(_REQUESTS_AT_ONCE)
        return self._slots

    async def _request_with_retries(self, request: requests.Request[ReplyT]) -> tuple[Wire, ReplyT]:
        text, retries = jsontext.encode(request), Retries(self.endpoint)
        while True:
            try:
                wire = self.endpoint.take_idle() or self.endpoint.connect()
                reply = await _exchange(wire, text, self.endpoint.patience(request))
                return wire, codec.decode_reply(request, reply)
            except Busy as error:
                wire.close()
                await asyncio.sleep(retries.pause_after(error))
            except DaemonUnavailable:
                raise
            except SessionMemError:
                self.endpoint.put_idle(wire)
                raise
            except OSError as error:
                await asyncio.sleep(retries.pause_after(error))

    async def _request_on(self, lease: _Lease, request: requests.Request[ReplyT]) -> ReplyT:
        async with lease.turn:
            lease.require()
            try:
                reply = await _exchange(lease.wire, jsontext.encode(request), self.endpoint.timeout)
                return codec.decode_reply(request, reply)
            except BaseException as error:
                lease.note_failure(error)
                raise


async def _exchange(wire: Wire, text: bytes, timeout: float | None) -> bytes:
    frame = wire.frame(text)
    loop = asyncio.get_running_loop()
    try:
        async with asyncio.timeout(timeout):
            try:
                await loop.sock_sendall(wire.socket, frame)
            except ConnectionError as error:
                raise NotSent(error.errno, error.strerror) from error
            while (reply := wire.take(await loop.sock_recv(wire.socket, RECEIVE_BYTES))) is None:
                pass
    except BaseException:
        wire.close()
        raise
    return reply
