"""Removing a whole project, and bringing it back from the trash.

Its sessions go to the trash as any do. Its lists go into one more folder there, with the names of
those sessions. Its places stay unless it is purged, and then they go last: so its name leads to
whatever a crash has left, and the same request finishes the work.
"""

import contextlib
import secrets
import time

import anyio
import structlog
from msgspec import Struct, structs

from sessionmem.protocol.errors import StorageError
from sessionmemd.memory.lists import Lists
from sessionmemd.memory.stored import StoredList
from sessionmemd.projects.grouping import Project
from sessionmemd.sessions import deleting, folders, trash
from sessionmemd.sessions.catalog import Catalog, Filter
from sessionmemd.sessions.commits import Commit
from sessionmemd.sessions.erasures import Cause, Erasure
from sessionmemd.sessions.lease import Peer
from sessionmemd.sessions.registry import Registry
from sessionmemd.sessions.repository import Recorder
from sessionmemd.storage.documents import read_document, write_document
from sessionmemd.storage.pacing import Pacer

log = structlog.get_logger()

_FORMAT_VERSION = 1
_DOCUMENT = "project.json"
# No session's folder starts so: its slug has no underscore.
_PREFIX = f"{folders.TRASH}/_project-memories-"


class _Trashed(Struct, frozen=True):
    """What one removal took."""

    version: int
    keys: tuple[str, ...]
    sessions: list[str]
    lists: list[StoredList]


class Holdings(Struct, frozen=True):
    """All that a project has. `trashed` are folders of sessions, and `removals` those of lists."""

    project: Project
    sessions: list[str]
    subagents: list[str]
    trashed: list[str]
    removals: list[str]
    trashed_memories: int


class Remover:
    def __init__(
        self, registry: Registry, catalog: Catalog, recorder: Recorder, lists: Lists
    ) -> None:
        self._registry = registry
        self._disk = registry.disk
        self._catalog = catalog
        self._recorder = recorder
        self._lists = lists
        self._editing = anyio.Lock(fast_acquire=True)

    async def survey(self, key: str) -> Holdings:
        """A session's name may have been used in several projects, so the trash goes by folder."""
        await self._catalog.refresh_all()
        in_trash, pacer = {}, Pacer()
        for folder in trash.list_trash(self._disk):
            record = await self._recorder.record_of(folder)
            in_trash[folder] = (folders.read_nameplate(self._disk, folder), record and record.place)
            await pacer.yield_if_due()
        project = self._catalog.projects.holding(key)
        own = [row.name for row in self._catalog.rows(Filter(project.name))]
        own += [
            name
            for name, place in in_trash.values()
            if name and place in project.keys and self._catalog.get(name) is None
        ]
        # A subagent may have worked in another folder.
        family = await deleting.with_subagents(self._disk, self._catalog, own)
        strays = set(family).difference(own)
        rows = list(filter(None, map(self._catalog.get, family)))
        removals = {
            folder: removal
            for folder in self._removal_folders()
            if (removal := self._read_removal(folder)) and set(removal.keys) & set(project.keys)
        }
        lists = [part for removal in removals.values() for part in removal.lists]
        return Holdings(
            project,
            sessions=[row.name for row in rows if not deleting.parent_of(row)],
            subagents=[row.name for row in rows if deleting.parent_of(row)],
            trashed=[
                f for f, (name, at) in in_trash.items() if at in project.keys or name in strays
            ],
            removals=list(removals),
            trashed_memories=sum(m.state == "current" for part in lists for m in part.memories),
        )

    async def move_to_trash(self, holdings: Holdings, peer: Peer) -> None:
        names, keys = [*holdings.sessions, *holdings.subagents], holdings.project.keys
        async with deleting.deleting(self._registry, names, peer):
            async with self._lists.taking_out(keys) as lists:
                if names or lists:
                    await self._write_removal(_Trashed(_FORMAT_VERSION, keys, names, lists))
            await self._discard(names, peer)

    async def purge(self, holdings: Holdings, peer: Peer) -> None:
        """The places are the caller's to remove, once this has returned."""
        names = [*holdings.sessions, *holdings.subagents]
        async with deleting.deleting(self._registry, names, peer):
            discarded = await self._discard(names, peer)
            await trash.destroy(self._disk, [*discarded, *holdings.trashed, *holdings.removals])
        # Last, so that it also takes what a model had learned until the sessions went.
        await self._lists.remove(holdings.project.keys)

    async def bring_back(self, holdings: Holdings) -> None:
        """Undo its removals. A session whose name has been taken since stays in the trash."""
        for folder in sorted(holdings.removals, key=trash.time_of, reverse=True):
            if removal := self._read_removal(folder):
                for name in removal.sessions:
                    await self._restore(name, trash.time_of(folder), holdings.trashed)
                await self._lists.restore(removal.lists)
                await trash.destroy(self._disk, [folder])

    def on_commit(self, commit: Commit) -> None:
        """Only an erasure concerns the trash."""

    async def erase(self, erasure: Erasure) -> None:
        """A list in the trash quotes its sessions only for as long as they can be brought back."""
        if erasure.cause is not Cause.REMOVED:
            return
        async with self._editing:
            for folder in self._removal_folders():
                with contextlib.suppress(FileNotFoundError):  # The trash was emptied meanwhile.
                    await self._drop_purged(folder)

    async def _drop_purged(self, folder: str) -> None:
        removal = self._read_removal(folder)
        if removal is None:
            return
        kept = set(map(trash.origin_of, trash.list_trash(self._disk)))
        kept.update(filter(self._disk.stat, map(folders.folder_of, removal.sessions)))
        left = [name for name in removal.sessions if folders.folder_of(name) in kept]
        lists = removal.lists
        for name in set(removal.sessions).difference(left):
            lists = [part.without_session(name) for part in lists]
        if left != removal.sessions:
            changed = structs.replace(removal, sessions=left, lists=lists)
            await write_document(self._disk, f"{folder}/{_DOCUMENT}", changed)

    async def _discard(self, names: list[str], peer: Peer) -> list[str]:
        """Subagents go first, so that a retry still finds those that are left by their parent."""
        discarded = []
        for name in reversed(names):
            with self._registry.visit(name) as session:
                async with session.exclusive() as writer:
                    session.lease.check_write(peer)
                    discarded.append(await writer.discard())
        return list(filter(None, discarded))

    async def _restore(self, name: str, since: int, trashed: list[str]) -> None:
        with self._registry.visit(name) as session:
            async with session.exclusive():
                copies = [
                    folder
                    for folder in trashed
                    if trash.origin_of(folder) == session.folder and trash.time_of(folder) >= since
                ]
                if copies and self._disk.stat(session.folder) is None:
                    self._disk.rename(copies[0], session.folder)
                await trash.sync_moves(self._disk)
        await self._catalog.refresh(name)

    async def _write_removal(self, removal: _Trashed) -> None:
        folder = f"{_PREFIX}{secrets.token_hex(12)}.{time.time_ns()}"
        await self._disk.ensure_folder(folders.TRASH)
        await write_document(self._disk, f"{folder}/{_DOCUMENT}", removal)
        await self._disk.sync_folder(folders.TRASH)

    def _removal_folders(self) -> list[str]:
        return [folder for folder in trash.list_trash(self._disk) if folder.startswith(_PREFIX)]

    def _read_removal(self, folder: str) -> _Trashed | None:
        """One that is damaged stays until `prune`, and must not hold up every other removal."""
        try:
            return read_document(self._disk, f"{folder}/{_DOCUMENT}", _Trashed, _FORMAT_VERSION)
        except StorageError as fault:
            log.warning("a list of memories cannot be read", exc_info=fault)
            return None
