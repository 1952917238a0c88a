"""The places that the daemon has seen: one file each in `memory/`."""

import hashlib
import itertools
import time
from collections.abc import Callable, Iterable, Iterator

import anyio
import structlog
from msgspec import Struct, structs

from sessionmem.protocol.errors import StorageError
from sessionmemd.projects.paths import comparable
from sessionmemd.storage.disk import Disk
from sessionmemd.storage.documents import read_document, write_document

log = structlog.get_logger()

FOLDER = "memory"
_PREFIX = "place-"
_FORMAT_VERSION = 1


class Place(Struct, frozen=True, omit_defaults=True):
    """One clone with its worktrees, or a plain folder, as it was last seen."""

    # The first `root`, with a number if another place had that key.
    key: str
    root: str
    # The top folders that lead here: roots and worktrees, even former ones.
    folders: tuple[str, ...] = ()
    former_roots: tuple[str, ...] = ()
    remote: str | None = None
    first_commit: str | None = None
    # A late commit. Repositories from one template share their first commit, but not this.
    head: str | None = None
    # Set once the clone has been seen on this disk.
    stamp: str | None = None
    # It is a name that `create` was given, and only looks like a folder.
    is_named: bool = False
    # Keys under which an earlier release stored pins for it.
    former_keys: tuple[str, ...] = ()
    since: float = 0

    @property
    def is_repository(self) -> bool:
        return bool(self.remote or self.first_commit or self.stamp)

    @property
    def is_displaced(self) -> bool:
        """Tell whether something else now lies at its root."""
        return self.root not in self.folders


class _Stored(Struct, frozen=True):
    version: int
    place: Place


class Places:
    """A change holds at once, and is on disk after `save`."""

    def __init__(self, disk: Disk) -> None:
        # It grows with each change that can join, part or rename projects.
        self.revision = 0
        self._disk = disk
        self._subscribers: list[Callable[[], None]] = []
        self._by_key: dict[str, Place] = {}
        self._by_folder: dict[str, str] = {}
        self._unsaved: set[str] = set()
        self._saving = anyio.Lock(fast_acquire=True)
        for place in sorted(self._load(), key=lambda place: place.since):
            self._by_key[place.key] = place
            self._by_folder |= {comparable(folder): place.key for folder in place.folders}

    def __iter__(self) -> Iterator[Place]:
        """Yield the oldest first."""
        return iter(list(self._by_key.values()))

    def subscribe(self, subscriber: Callable[[], None]) -> None:
        self._subscribers.append(subscriber)

    def note_change(self) -> None:
        self.revision += 1
        for subscriber in self._subscribers:
            subscriber()

    def get(self, key: str) -> Place | None:
        return self._by_key.get(key)

    def at(self, folder: str) -> Place | None:
        return self._by_key.get(self._by_folder.get(comparable(folder), ""))

    def draft(self, root: str) -> Place:
        """Return a new place, which is not yet one of these."""
        keys = itertools.chain([root], (f"{root}#{number}" for number in itertools.count(2)))
        key = next(key for key in keys if key not in self._by_key)
        return Place(key, root, since=time.time())

    def put(self, place: Place, taking: Iterable[str] = ()) -> Place:
        """Add or change a place. From now on the folders in `taking` lead to it."""
        for folder in taking:
            if (owner := self.at(folder)) and owner.key != place.key:
                kept = (each for each in owner.folders if comparable(each) != comparable(folder))
                self.put(structs.replace(owner, folders=tuple(kept)))
            if not (owner and owner.key == place.key):
                place = structs.replace(place, folders=(*place.folders, folder))
                self._by_folder[comparable(folder)] = place.key
        known = self._by_key.get(place.key)
        if place != known:
            self._by_key[place.key] = place
            self._unsaved.add(place.key)
            if known is None or place != structs.replace(known, head=place.head):
                self.note_change()
        return place

    def remove(self, key: str) -> None:
        if place := self._by_key.pop(key, None):
            for folder in place.folders:
                self._by_folder.pop(comparable(folder), None)
            self._unsaved.add(key)
            self.note_change()

    async def save(self) -> None:
        """What fails is tried again by the next call."""
        with anyio.CancelScope(shield=True):
            async with self._saving:
                for key in list(self._unsaved):
                    place = self._by_key.get(key)
                    await self._write(key, place)
                    if self._by_key.get(key) is place:
                        self._unsaved.discard(key)

    async def _write(self, key: str, place: Place | None) -> None:
        path = f"{FOLDER}/{_PREFIX}{hashlib.sha256(key.encode()).hexdigest()[:24]}.json"
        if place:
            await write_document(self._disk, path, _Stored(_FORMAT_VERSION, place))
        elif self._disk.stat(path):
            self._disk.remove(path)
            await self._disk.sync_folder(FOLDER)

    def _load(self) -> Iterator[Place]:
        """A place that is lost comes back from the records of its sessions."""
        for name in self._disk.list_folder(FOLDER):
            if not (name.startswith(_PREFIX) and name.endswith(".json")):
                continue
            try:
                if stored := read_document(
                    self._disk, f"{FOLDER}/{name}", _Stored, _FORMAT_VERSION
                ):
                    yield stored.place
            except (StorageError, OSError) as fault:
                log.warning("a place cannot be read", error=str(fault))
