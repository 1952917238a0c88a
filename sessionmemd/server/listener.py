"""Accepting clients, turning away those that may not or cannot be served, and winding down."""

import contextlib
import os
import socket

import anyio
import structlog
from anyio.abc import TaskGroup

from sessionmem.protocol.errors import BadRequest, Busy, SessionMemError
from sessionmem.sockets import identify_peer
from sessionmemd.server.channel import Channel, Stalled
from sessionmemd.server.connection import Connection, out_of_descriptors, send_refusal
from sessionmemd.server.daemon import Daemon

log = structlog.get_logger()

_REFUSAL_SECONDS = 0.5
_MOST_REFUSALS = 128
_RETRY_SECONDS = 0.05
_GRACE_SECONDS = 5


async def serve_clients(daemon: Daemon, listener: socket.socket, stop: anyio.Event) -> None:
    """Serve until `stop`. Requests in hand then get a few seconds, and commits all they need."""
    listener.setblocking(False)
    async with anyio.create_task_group() as connections:
        async with anyio.create_task_group() as accepting:
            accepting.start_soon(_Door(daemon, listener, connections).run)
            await stop.wait()
            accepting.cancel_scope.cancel()
        daemon.waits.stop()
        for channel in daemon.channels:
            channel.stop_receiving()
        connections.cancel_scope.deadline = anyio.current_time() + _GRACE_SECONDS


class _Door:
    def __init__(self, daemon: Daemon, listener: socket.socket, connections: TaskGroup) -> None:
        self._daemon = daemon
        self._listener = listener
        self._connections = connections
        self._refusals = 0

    async def run(self) -> None:
        while True:
            # With no descriptor left, giving up this one makes room to tell a client so.
            with contextlib.suppress(OSError), self._listener.dup():
                while True:
                    await anyio.wait_readable(self._listener)
                    with contextlib.suppress(BlockingIOError, ConnectionError):
                        self._admit(self._accept())
            try:
                await self._turn_away(self._accept(), out_of_descriptors())
            except OSError:
                await anyio.sleep(_RETRY_SECONDS)

    def _accept(self) -> Channel:
        client, _ = self._listener.accept()
        client.setblocking(False)
        return Channel(client, self._daemon.budget)

    def _admit(self, channel: Channel) -> None:
        pid, uid = identify_peer(channel.socket)
        refusal = self._find_refusal(uid)
        if refusal is None:
            self._daemon.channels.add(channel)
            self._connections.start_soon(self._serve, channel, pid)
        elif self._refusals < _MOST_REFUSALS:
            self._connections.start_soon(self._turn_away, channel, refusal)
        else:
            channel.close()

    def _find_refusal(self, uid: int) -> SessionMemError | None:
        if uid != os.geteuid():
            return BadRequest(f"this daemon serves uid {os.geteuid()} only; start one of your own")
        limit = self._daemon.settings.limits.connections
        if len(self._daemon.channels) >= limit:
            return Busy(
                f"the daemon is at its limit of {limit} connections (limits.connections); "
                "close some, or try again shortly",
                {"limit": limit},
            )
        return None

    async def _serve(self, channel: Channel, pid: int) -> None:
        try:
            await Connection(self._daemon, channel, pid).serve()
        except Exception:
            log.exception("connection raised", pid=pid)
        finally:
            self._daemon.channels.remove(channel)
            channel.close()

    async def _turn_away(self, channel: Channel, refusal: SessionMemError) -> None:
        """The refusal must be in the client's framing, so it waits a moment for the request."""
        log.warning("connection refused", reason=refusal.message)
        self._refusals += 1
        try:
            with anyio.move_on_after(_REFUSAL_SECONDS), contextlib.suppress(Stalled, OSError):
                if await channel.receive_start():
                    await send_refusal(channel, refusal)
        finally:
            self._refusals -= 1
            channel.close()
