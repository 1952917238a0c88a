"""Blocking requests. Each takes a connection of its own from the pool, so none holds up another."""

import contextlib
import threading
import time
from collections.abc import Iterator, Mapping
from contextvars import ContextVar
from typing import TypeVar

from msgspec import Struct

from sessionmem._endpoint import (
    Endpoint,
    NotSent,
    Retries,
    Wire,
)
from sessionmem._failures import DaemonUnavailable
from sessionmem._lease import HeldLease, leased_name
from sessionmem.protocol import codec, jsontext, requests
from sessionmem.protocol.errors import Busy, SessionMemError, TooLarge
from sessionmem.sockets import RECEIVE_BYTES

ReplyT = TypeVar("ReplyT", bound=Struct)

_LONGEST_POLL_SECONDS = 2**31 // 1000


class _Lease(HeldLease):
    def __init__(self, name: str, wire: Wire) -> None:
        super().__init__(name, wire)
        self.turn = threading.Lock()


class Transport:
    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        self._leases: ContextVar[Mapping[str | None, _Lease]] = ContextVar("leases")

    def request(self, request: requests.Request[ReplyT]) -> ReplyT:
        """Send a request that is safe to repeat, until it is answered or patience runs out."""
        leases = self._leases.get(None)
        if leases and (lease := leases.get(leased_name(request))) and not lease.is_over:
            return self._request_on(lease, request)
        wire, reply = self._request_with_retries(request)
        self.endpoint.put_idle(wire)
        return reply

    def send_once(self, text: bytes) -> bytes:
        """Send any request, but never again once the daemon may have received it."""
        retries = Retries(self.endpoint)
        while True:
            try:
                wire = self.endpoint.take_idle() or self.endpoint.connect()
                reply = _exchange(wire, text, self.endpoint.timeout)
            except TooLarge:
                self.endpoint.put_idle(wire)
                raise
            except NotSent as error:
                time.sleep(retries.pause_after(error))
            except OSError as error:
                raise self.endpoint.unavailable(error) from None
            else:
                self.endpoint.put_idle(wire)
                return reply

    @contextlib.contextmanager
    def lease(self, request: requests.Lock) -> Iterator[None]:
        outer = self._leases.get({})
        if request.session in outer and not outer[request.session].is_over:
            yield
            return
        lease = _Lease(request.session, self._request_with_retries(request)[0])
        self._leases.set({**outer, lease.name: lease})
        try:
            yield
        finally:
            self._leases.set(outer)
            # Closing alone would end it too, but perhaps not before the caller's next write.
            with contextlib.closing(lease.wire), contextlib.suppress(SessionMemError):
                lease.is_over = True
                self._request_on(lease, requests.Unlock(lease.name))

    def _request_with_retries(self, request: requests.Request[ReplyT]) -> tuple[Wire, ReplyT]:
        text, retries = jsontext.encode(request), Retries(self.endpoint)
        while True:
            try:
                wire = self.endpoint.take_idle() or self.endpoint.connect()
                reply = _exchange(wire, text, self.endpoint.patience(request))
                return wire, codec.decode_reply(request, reply)
            except Busy as error:
                wire.close()
                time.sleep(retries.pause_after(error))
            except DaemonUnavailable:
                raise
            except SessionMemError:
                self.endpoint.put_idle(wire)
                raise
            except OSError as error:
                time.sleep(retries.pause_after(error))

    def _request_on(self, lease: _Lease, request: requests.Request[ReplyT]) -> ReplyT:
        with lease.turn:
            lease.require()
            try:
                reply = _exchange(lease.wire, jsontext.encode(request), self.endpoint.timeout)
                return codec.decode_reply(request, reply)
            except BaseException as error:
                lease.note_failure(error)
                raise


def _exchange(wire: Wire, text: bytes, timeout: float | None) -> bytes:
    frame = wire.frame(text)
    try:
        if wire.timeout != timeout:
            _block_for(wire, timeout)
        try:
            wire.socket.sendall(frame)
        except ConnectionError as error:
            raise NotSent(error.errno, error.strerror) from error
        while (reply := wire.take(wire.socket.recv(RECEIVE_BYTES))) is None:
            pass
    except BaseException as error:
        wire.close()
        if isinstance(error, BlockingIOError):
            raise TimeoutError from None
        raise
    return reply


def _block_for(wire: Wire, timeout: float | None) -> None:
    """With a timeout Python waits in `poll`. In `recv`, the daemon's reading would wake us too."""
    seconds = None if timeout is None else min(max(0, timeout), _LONGEST_POLL_SECONDS)
    wire.socket.settimeout(seconds)
    wire.timeout = timeout
