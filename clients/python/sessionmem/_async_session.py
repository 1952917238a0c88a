"""One conversation, through the asyncio client."""

import contextlib
from collections.abc import Iterable, Mapping
from contextlib import AbstractAsyncContextManager
from typing import Any

from msgspec import UNSET

from sessionmem import _writes
from sessionmem._async_transport import AsyncTransport
from sessionmem._replica import Replica
from sessionmem.protocol import replies, requests
from sessionmem.protocol.errors import InvalidSession, NotFound
from sessionmem.protocol.replies import JsonObject
from sessionmem.protocol.requests import LeafChoice


class AsyncSession:
    """Mirrors `Session`, which has the contracts. A cancelled write lands whole or not at all."""

    def __init__(self, transport: AsyncTransport, name: str) -> None:
        self.name = name
        self._transport = transport
        self._path = Replica()
        self._context = Replica()

    async def append(self, entry: Mapping[str, Any], *, expect_leaf: LeafChoice = UNSET) -> str:
        return (await self.append_many([entry], expect_leaf=expect_leaf))[0]

    async def append_many(
        self, entries: Iterable[Mapping[str, Any]], *, expect_leaf: LeafChoice = UNSET
    ) -> list[str]:
        request = _writes.append_request(self.name, entries, expect_leaf)
        return (await self._transport.request(request)).ids

    async def append_message(
        self,
        role: str,
        content: str | list[JsonObject],
        *,
        expect_leaf: LeafChoice = UNSET,
        **fields: Any,
    ) -> str:
        return await self.append(
            _writes.message_entry(role, content, fields), expect_leaf=expect_leaf
        )

    async def set_label(self, entry_id: str, label: str | None) -> None:
        await self.append(_writes.label_entry(entry_id, label))

    async def set_name(self, name: str | None) -> None:
        await self.append(_writes.name_entry(name))

    async def set_leaf(self, leaf: str | None, *, expect_leaf: LeafChoice = UNSET) -> None:
        entry_id = _writes.new_entry_id()
        await self._transport.request(requests.SetLeaf(self.name, leaf, entry_id, expect_leaf))

    async def path(self, leaf: LeafChoice = UNSET) -> list[JsonObject]:
        base = self._path.latest
        update = await self._transport.request(requests.ReadPath(self.name, leaf, base.cursor))
        return self._path.apply(base, update).copy(0)

    async def context(self, leaf: LeafChoice = UNSET) -> list[JsonObject]:
        base = self._context.latest
        update = await self._transport.request(requests.ReadContext(self.name, leaf, base.cursor))
        return self._context.apply(base, update).copy(0)

    async def read_context(self, leaf: LeafChoice = UNSET) -> replies.Context:
        base = self._context.latest
        update = await self._transport.request(requests.ReadContext(self.name, leaf, base.cursor))
        whole = self._context.apply(base, update)
        return replies.Context(
            whole.copy(0), whole.copy(1), update.leaf, update.model, update.thinking_level
        )

    async def get_entry(self, entry_id: str) -> replies.LabelledEntry:
        return await self._transport.request(requests.GetEntry(self.name, entry_id))

    async def list_entries(
        self,
        after: int = 0,
        *,
        limit: int | None = None,
        type: str | None = None,
        wait: float | None = None,
    ) -> replies.EntryPage:
        return await self._transport.request(
            requests.ListEntries(self.name, after, limit, type, wait)
        )

    async def notify_sample(self, context_tokens: int | None = None) -> replies.Sampled:
        return await self._transport.request(requests.NotifySample(self.name, context_tokens))

    async def extract(self) -> replies.Sampled:
        return await self._transport.request(requests.Extract(self.name))

    async def wait_for_extraction(self, timeout: float = 15) -> replies.Extraction:
        return await self._transport.request(requests.WaitForExtraction(self.name, timeout))

    async def notes(self, leaf: LeafChoice = UNSET) -> str:
        return (await self.read_notes(leaf)).notes

    async def read_notes(self, leaf: LeafChoice = UNSET) -> replies.Notes:
        return await self._transport.request(requests.ReadNotes(self.name, leaf))

    async def compact(
        self,
        keep_tokens: int | None = None,
        *,
        dry_run: bool = False,
        leaf: LeafChoice = UNSET,
        expect_leaf: LeafChoice = UNSET,
    ) -> replies.Compaction:
        entry_id = _writes.new_entry_id()
        return await self._transport.request(
            requests.Compact(self.name, keep_tokens, dry_run, leaf, entry_id, expect_leaf)
        )

    async def search(
        self, query: str, *, all_branches: bool = False, limit: int | None = None
    ) -> list[replies.Hit]:
        return (
            await self._transport.request(requests.Search(query, self.name, all_branches, limit))
        ).hits

    async def create(
        self,
        *,
        cwd: str | None = None,
        metadata: Mapping[str, Any] | None = None,
        id: str | None = None,
    ) -> replies.Description:
        return await self._transport.request(_writes.create_request(self.name, cwd, metadata, id))

    async def describe(self) -> replies.Description:
        return await self._transport.request(requests.Describe(self.name))

    async def fork(self, to: str, leaf: LeafChoice = UNSET) -> "AsyncSession":
        await self._transport.request(requests.Fork(self.name, to, leaf, _writes.new_header_id()))
        return AsyncSession(self._transport, to)

    async def delete(self, *, purge: bool = False) -> None:
        header_id = None
        with contextlib.suppress(NotFound, InvalidSession):
            header_id = _writes.header_id_of(await self.describe())
        await self._transport.request(requests.Delete(self.name, purge, header_id))

    async def check(self) -> list[replies.Damage]:
        return (await self._transport.request(requests.Check(self.name))).damage

    async def repair(self) -> list[replies.Damage]:
        return (await self._transport.request(requests.Repair(self.name))).damage

    def lock(self, timeout: float = 30, *, ttl: float = 600) -> AbstractAsyncContextManager[None]:
        return self._transport.lease(requests.Lock(self.name, timeout, ttl))
