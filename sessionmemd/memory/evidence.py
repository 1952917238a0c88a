"""Keeps the stored lists true to the transcripts: a line goes with the last of its sources."""

from sessionmem.protocol.errors import InvalidSession
from sessionmemd.memory.lists import Lists
from sessionmemd.memory.stored import StoredList
from sessionmemd.sessions.commits import Commit
from sessionmemd.sessions.erasures import Cause, Erasure
from sessionmemd.sessions.registry import Registry
from sessionmemd.sessions.session import NoSession


class Evidence:
    def __init__(self, registry: Registry, lists: Lists) -> None:
        self._registry = registry
        self._lists = lists

    def on_commit(self, commit: Commit) -> None:
        """Only an erasure takes evidence away."""

    async def erase(self, erasure: Erasure) -> None:
        async with self._lists.changing_all() as change_each:
            cited = {name for stored in self._lists.stored() for name in stored.sessions()}
            left = {name: await self._entries(name) for name in cited & set(erasure.sessions)}
            await change_each(lambda stored: _kept(stored, left))
            if erasure.cause is Cause.REDACTED:
                await change_each(lambda stored: stored.redacted(self._registry.redactions.apply))

    async def _entries(self, name: str) -> set[str] | None:
        """Return the ids that may still be cited, or None if the session is gone."""
        try:
            with self._registry.visit(name) as session, await session.read() as view:
                forgotten = view.find_forgotten()
                return {key for key, at in view.tree.positions.items() if at not in forgotten}
        except (NoSession, InvalidSession):
            return None


def _kept(stored: StoredList, left: dict[str, set[str] | None]) -> StoredList:
    for name, entries in left.items():
        stored = stored.without_session(name) if entries is None else stored.citing(name, entries)
    return stored
