"""A session for the OpenAI Agents SDK (`openai-agents`), in place of its `SQLiteSession`.

Items are stored unchanged. What a caller gets is its own copy. As with `SQLiteSession`, a write
that has begun is finished before a cancellation is passed on.
"""

import contextlib
import logging
import os
import weakref
from typing import Any

import msgspec
from agents import RunContextWrapper, TResponseInputItem, Usage
from agents.memory import SessionSettings, await_session_mutation, resolve_session_limit
from agents.memory.session_settings import coerce_session_settings

from sessionmem._async_session import AsyncSession
from sessionmem._async_transport import AsyncTransport
from sessionmem._endpoint import Endpoint
from sessionmem._naming import fit_name
from sessionmem._openai_items import entry_for, holds_item, items_on
from sessionmem.protocol.errors import Conflict, NotFound, SessionMemError
from sessionmem.protocol.replies import JsonObject

__all__ = ["DaemonSession"]

_log = logging.getLogger(__name__)


class DaemonSession:
    """One conversation, kept by the daemon under the name `name`.

    With `compact_at_tokens`, a conversation of that size is compacted to its notes and its last
    `keep_tokens` (by default a quarter of that size). The next run starts from the result.
    """

    def __init__(
        self,
        session_id: str,
        socket: str | os.PathLike[str] | None = None,
        *,
        session_settings: SessionSettings | dict[str, Any] | None = None,
        compact_at_tokens: int | None = None,
        keep_tokens: int | None = None,
    ) -> None:
        if compact_at_tokens is None and keep_tokens is not None:
            raise ValueError("keep_tokens has no effect without compact_at_tokens; set both")
        if compact_at_tokens is not None:
            keep_tokens = compact_at_tokens // 4 if keep_tokens is None else keep_tokens
            if not 0 <= keep_tokens < compact_at_tokens:
                raise ValueError("compact_at_tokens must be above keep_tokens, which is 0 or more")
        self.session_id = session_id
        self.session_settings: SessionSettings | None = coerce_session_settings(
            session_settings or {}
        )
        self.name = fit_name(str(session_id))
        self._compact_at_tokens = compact_at_tokens
        self._keep_tokens = keep_tokens
        self._compacted_run: Usage | None = None
        self._endpoint = Endpoint(socket, timeout=120, retry_seconds=15)
        self._chat = AsyncSession(AsyncTransport(self._endpoint), self.name)
        # Servers make a session for each request, and need not close an SQLiteSession either.
        weakref.finalize(self, self._endpoint.close)

    # The SDK passes `wrapper` to none of these four methods unless all of them accept it.

    async def get_items(
        self, limit: int | None = None, *, wrapper: RunContextWrapper[Any] | None = None
    ) -> list[TResponseInputItem]:
        """Return the latest `limit` items, oldest first. Only what changed is fetched."""
        try:
            items = items_on(await self._chat.path())
        except NotFound:
            return []
        limit = resolve_session_limit(limit, self.session_settings)
        if limit is not None and limit >= 0:
            items = items[max(len(items) - limit, 0) :]
        return [_copy(item) for item in items]

    async def add_items(
        self, items: list[TResponseInputItem], *, wrapper: RunContextWrapper[Any] | None = None
    ) -> None:
        """Store all of the items or none, and return once they are on disk."""
        if not items:
            return
        await await_session_mutation(self._chat.append_many(map(entry_for, items)))
        try:
            await self._keep_up(items[-1].get("role"), wrapper.usage if wrapper else None)
        except SessionMemError as error:
            # The items are stored, so an exception would invite a retry that stores them twice.
            _log.warning("session %r was not noted or compacted: %s", self.name, error)

    async def pop_item(
        self, *, wrapper: RunContextWrapper[Any] | None = None
    ) -> TResponseInputItem | None:
        """Take back the last stored item, and with it any compaction that came after it."""
        return await await_session_mutation(self._pop())

    async def clear_session(self, *, wrapper: RunContextWrapper[Any] | None = None) -> None:
        """Purge the conversation, with its notes and its rows in the search index."""
        await await_session_mutation(self._chat.delete(purge=True))

    def close(self) -> None:
        """Close the connections. A later call opens another."""
        self._endpoint.close()

    async def _keep_up(self, last_role: object, run: Usage | None) -> None:
        requests = run.request_usage_entries if run else []
        if run and not requests and last_role == "user":
            # The daemon's own count lacks instructions and tools, and would look like a shrinking.
            return
        reported = requests[-1].input_tokens + requests[-1].output_tokens if requests else 0
        size = (await self._chat.notify_sample(reported or None)).context_tokens
        if self._compact_at_tokens is None or size < self._compact_at_tokens:
            return
        # A run keeps its own history, so its requests stay large after a compaction.
        if run is None or run is not self._compacted_run or last_role == "assistant":
            await self._chat.compact(self._keep_tokens)
            self._compacted_run = run

    async def _pop(self) -> TResponseInputItem | None:
        with contextlib.suppress(NotFound):
            while path := await self._chat.path():
                entry = await self._last_item_entry(path)
                if entry is None:
                    break
                try:
                    await self._chat.set_leaf(entry["parentId"], expect_leaf=path[-1]["id"])
                except Conflict:
                    continue
                return _copy(entry["message"])
        return None

    async def _last_item_entry(self, path: list[JsonObject]) -> JsonObject | None:
        """Look behind the path's start if need be: a compaction may have kept no item."""
        while path:
            if entry := next(filter(holds_item, reversed(path)), None):
                return entry
            path = await self._chat.path(path[0]["parentId"])
        return None


def _copy(item: JsonObject) -> TResponseInputItem:
    copy: TResponseInputItem = msgspec.to_builtins(item)
    return copy
