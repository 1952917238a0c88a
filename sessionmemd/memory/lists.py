"""The stored lists: a file in `memory/` for each project key, synced before a change returns."""

import contextlib
import hashlib
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Sequence
from typing import TypeAlias

import anyio
import structlog
from msgspec import Struct

from sessionmem.protocol.errors import StorageError
from sessionmem.protocol.replies import Memory
from sessionmem.protocol.requests import Author
from sessionmemd.memory.stored import FORMAT_VERSION, StoredList, Verdict, pin_kind
from sessionmemd.memory.union import distribute, union
from sessionmemd.projects.directory import Projects
from sessionmemd.storage.disk import Disk
from sessionmemd.storage.documents import read_document, write_document
from sessionmemd.storage.fingerprint import Fingerprint

log = structlog.get_logger()

_FOLDER = "memory"

Edit: TypeAlias = Callable[[StoredList], StoredList]


class _PinOfVersion1(Struct, frozen=True):
    id: str
    text: str
    time: float
    by: Author


class _PinsOfVersion1(Struct, frozen=True):
    project: str
    pins: list[_PinOfVersion1] = []
    forgotten: list[str] = []


class Lists:
    def __init__(self, disk: Disk, projects: Projects) -> None:
        self._projects = projects
        self._disk = disk
        self._writing = anyio.Lock()
        self._known: dict[str, tuple[Fingerprint, StoredList]] = {}
        self._subscribers: list[Callable[[str], None]] = []

    def subscribe(self, subscriber: Callable[[str], None]) -> None:
        """Have it called with each project whose list may have changed."""
        self._subscribers.append(subscriber)

    def of(self, project: str) -> StoredList:
        """Raises StorageError if the file is damaged, or from a later release."""
        return union(project, self._parts(project))

    def fingerprint(self, project: str) -> tuple[Fingerprint | None, ...]:
        """It changes whenever the list does, and has only None if the project has no list."""
        return tuple(self._disk.stat(_path(key)) for key in self._projects.keys_of(project))

    def stored(self) -> list[StoredList]:
        """Return every key's part that can be read."""
        found = []
        for path in self._files("list-"):
            try:
                found.append(self._read(path))
            except StorageError as fault:
                log.warning("a list of memories cannot be read", exc_info=fault)
        return [each for each in found if each]

    async def change(self, project: str, edit: Edit, key: str | None = None) -> None:
        """`edit` sees the latest list, and may refuse by raising. A crash leaves old or new.

        It is written even if nothing changed: an earlier attempt may have failed at its last sync.
        New lines are stored under `key`, if that is one of the project's.
        """
        async with self._writing:
            parts = self._parts(project)
            home = key if key and key in self._projects.keys_of(project) else parts[0].project
            changed = distribute(parts, edit(union(project, parts)), home)
            # A new line is on disk before the one that it replaces has ended.
            for part in sorted(changed, key=lambda part: part.project != home):
                if part.project == home or part not in parts:
                    await self._write(part)

    @contextlib.asynccontextmanager
    async def changing_all(self) -> AsyncIterator[Callable[[Edit], Awaitable[None]]]:
        """Hold off all other changes, and give a function that edits every list."""
        async with self._writing:
            yield self._change_each

    async def remove(self, keys: Iterable[str]) -> None:
        """Erase the parts under these keys, with their pins."""
        async with self._writing:
            await self._remove_parts(keys)

    @contextlib.asynccontextmanager
    async def taking_out(self, keys: Sequence[str]) -> AsyncIterator[list[StoredList]]:
        """Give the parts under these keys, and erase them once the block has put them elsewhere."""
        async with self._writing:
            yield list(filter(None, (self._read(_path(key)) for key in keys)))
            await self._remove_parts(keys)

    async def restore(self, parts: Iterable[StoredList]) -> None:
        """Put back what was taken out, beside what has come since. It is safe to repeat."""
        async with self._writing:
            for part in parts:
                await self._write(self._part(part.project).merged_with(part))

    async def upgrade(self) -> None:
        """Turn version 1's files of pins into lists. After a crash, the next start goes on."""
        for path in self._files("pins-"):
            try:
                if old := read_document(self._disk, path, _PinsOfVersion1, 1):
                    project = old.project
                    pins = [Memory(p.id, p.text, pin_kind(p.by), p.by, p.time) for p in old.pins]
                    gone = set(old.forgotten) - {pin.id for pin in pins}
                    verdicts = dict.fromkeys(sorted(gone), Verdict("forgotten", 0))
                    upgraded = StoredList(FORMAT_VERSION, project, pins, verdicts)
                    await self._write(self._part(project).merged_with(upgraded))
                    await self._remove(path)
            except (StorageError, OSError) as fault:
                log.warning("pins were not upgraded; the next start tries again", exc_info=fault)

    def _parts(self, project: str) -> list[StoredList]:
        return [self._part(key) for key in self._projects.keys_of(project)]

    def _part(self, key: str) -> StoredList:
        return self._read(_path(key)) or StoredList(FORMAT_VERSION, key)

    async def _change_each(self, edit: Edit) -> None:
        for stored in self.stored():
            if (edited := edit(stored)) != stored:
                await self._write(edited)

    def _files(self, prefix: str) -> list[str]:
        names = sorted(self._disk.list_folder(_FOLDER))
        return [f"{_FOLDER}/{n}" for n in names if n.startswith(prefix) and n.endswith(".json")]

    def _read(self, path: str) -> StoredList | None:
        fingerprint = self._disk.stat(path)
        if path in self._known and self._known[path][0] == fingerprint:
            return self._known[path][1]
        self._known.pop(path, None)
        stored = read_document(self._disk, path, StoredList, FORMAT_VERSION)
        if stored and fingerprint:
            self._known[path] = (fingerprint, stored)
        return stored

    async def _write(self, stored: StoredList) -> None:
        path = _path(stored.project)
        try:
            with anyio.CancelScope(shield=True):
                await write_document(self._disk, path, stored)
        finally:
            self._known.pop(path, None)
            self._announce(self._projects.name_of(stored.project))

    async def _remove_parts(self, keys: Iterable[str]) -> None:
        for key in keys:
            await self._remove(_path(key))
            self._announce(self._projects.name_of(key))

    async def _remove(self, path: str) -> None:
        self._known.pop(path, None)
        with anyio.CancelScope(shield=True):
            await self._disk.ensure_folder(_FOLDER)
            self._disk.remove(path)
            await self._disk.sync_folder(_FOLDER)

    def _announce(self, project: str) -> None:
        for subscriber in self._subscribers:
            subscriber(project)


def _path(project: str) -> str:
    return f"{_FOLDER}/list-{hashlib.sha256(project.encode()).hexdigest()[:24]}.json"
