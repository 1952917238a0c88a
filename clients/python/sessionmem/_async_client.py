"""The asyncio client."""

import os
from typing import Any, Self

from sessionmem import _writes
from sessionmem._async_session import AsyncSession
from sessionmem._async_transport import AsyncTransport
from sessionmem._endpoint import Endpoint
from sessionmem.protocol import codec, jsontext, replies, requests


class AsyncClient:
    """Mirrors `Client`, which has the contracts. Tasks may share it."""

    def __init__(
        self,
        socket_path: str | os.PathLike[str] | None = None,
        *,
        timeout: float | None = 120,
        retry_seconds: float = 15,
    ) -> None:
        self._transport = AsyncTransport(Endpoint(socket_path, timeout, retry_seconds))

    def session(self, name: str) -> AsyncSession:
        return AsyncSession(self._transport, name)

    async def list_sessions(
        self,
        *,
        prefix: str | None = None,
        cwd: str | None = None,
        limit: int | None = None,
        cursor: str | None = None,
    ) -> replies.SessionPage:
        return await self._transport.request(requests.List(prefix, cwd, limit, cursor))

    async def import_file(
        self, file: str | os.PathLike[str], session: str | None = None
    ) -> replies.Imported:
        return await self._transport.request(_writes.import_request(file, session))

    async def search(
        self, query: str, *, all_branches: bool = False, limit: int | None = None
    ) -> list[replies.Hit]:
        return (
            await self._transport.request(requests.Search(query, None, all_branches, limit))
        ).hits

    async def prune(self, older_than: float, *, dry_run: bool = False) -> replies.Pruned:
        return await self._transport.request(requests.Prune(older_than, dry_run))

    async def status(self) -> replies.Status:
        return await self._transport.request(requests.Status())

    async def call(self, op: str, /, **fields: Any) -> replies.JsonObject:
        reply = await self.call_raw(jsontext.encode({"op": op, **fields}))
        codec.raise_for_error(reply)
        decoded: replies.JsonObject = jsontext.decode(reply)
        return decoded

    async def call_raw(self, request: bytes) -> bytes:
        return await self._transport.send_once(request)

    async def close(self) -> None:
        self._transport.endpoint.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()
