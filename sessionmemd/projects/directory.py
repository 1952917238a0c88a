"""The projects, as the rest of the daemon asks about them."""

import contextlib
from collections.abc import Iterable

import anyio
import structlog
from msgspec import Struct, structs

from sessionmem.protocol.errors import StorageError
from sessionmem.protocol.jsontext import without_surrogates
from sessionmemd.formats.agent import GitState
from sessionmemd.projects import grouping, paths
from sessionmemd.projects.grouping import Merge, Project
from sessionmemd.projects.locator import Location, Locator
from sessionmemd.projects.places import FOLDER, Place, Places
from sessionmemd.storage.disk import Disk
from sessionmemd.storage.documents import read_document, write_document

log = structlog.get_logger()

MERGES = f"{FOLDER}/merges.json"
_FORMAT_VERSION = 1


class _StoredMerges(Struct, frozen=True):
    version: int
    merges: list[Merge] = []


class _Grouped(Struct, frozen=True):
    revision: int
    # By name, as they would be with no merge.
    unmerged: dict[str, Project]
    by_key: dict[str, Project]


class Projects:
    def __init__(self, disk: Disk) -> None:
        self.places = Places(disk)
        self.locator = Locator(self.places)
        self._disk = disk
        self._merges: list[Merge] = []
        self._merging = anyio.Lock()
        self._grouped = _Grouped(-1, {}, {})
        try:
            self._merges = self._read_merges()
        except (StorageError, OSError) as fault:
            log.warning("merges cannot be read", error=str(fault))

    @property
    def revision(self) -> int:
        """It changes whenever a project's name or keys may have."""
        return self.places.revision

    def holding(self, key: str) -> Project:
        return self._current().by_key.get(key) or Project(key, (key,))

    def named(self, name: str) -> Project:
        unmerged = self._current().unmerged.get(name)
        if unmerged is None and paths.is_folder(name):
            key = self.places.draft(name).key
            return Project(name, (key,))
        return self.holding(unmerged.keys[0] if unmerged else name)

    def name_of(self, key: str) -> str:
        return self.holding(key).name

    def keys_of(self, name: str) -> tuple[str, ...]:
        return self.named(name).keys

    def is_named(self, name: str) -> bool:
        """Tell whether it is an application's project, and not a repository or a folder."""
        project = self.named(name)
        places = self.places_of(project)
        if paths.exists(project.name) and places and not places[0].is_named:
            return False
        return not paths.is_folder(project.name) or any(place.is_named for place in places)

    def has_key(self, key: str) -> bool:
        return self.places.get(key) is not None or not paths.is_folder(key)

    def places_of(self, project: Project) -> list[Place]:
        return list(filter(None, map(self.places.get, project.keys)))

    async def find(self, text: str) -> Project | None:
        """Return the project that has this name or holds this folder. Home and `/` have none.

        Its first key is that of the very place which was asked about.
        """
        found = await self._look_up(text)
        if isinstance(found, Location) and self._displaces_another(found.place):
            self.locator.keep(found)
        with contextlib.suppress(OSError):  # A full disk must not keep anybody from reading.
            await self.places.save()
        if isinstance(found, Location):
            if self.places.get(found.place.key) is None:
                return Project(found.place.root, (found.place.key,))
            found = found.place.key
        return self._seen_from(found) if found else None

    async def enter(self, text: str) -> Project | None:
        """Like `find`, for storing something under the first key, which is then on disk."""
        found = await self._look_up(text)
        key = self.locator.keep(found).key if isinstance(found, Location) else found
        await self.places.save()
        return self._seen_from(key) if key else None

    async def key_for_name(self, name: str) -> str:
        """Return the key for a name that `create` was given. A project's top folder means that."""
        if not paths.is_folder(name):
            return name
        if known := next((p for p in self.places if p.is_named and p.root == name), None):
            return known.key
        folder = paths.real_folder(name)
        found = await self.locator.locate(folder, GitState()) if paths.exists(folder) else None
        if found and found.worktree == folder:
            return self.locator.keep(found).key
        return self.places.put(structs.replace(self.places.draft(name), is_named=True)).key

    async def merge(self, source: Project, target: Project) -> bool:
        """Return whether they were apart."""
        async with self._merging:
            merges = self._read_merges()
            source, target = self.holding(source.keys[0]), self.holding(target.keys[0])
            if source != target:
                merges.append(Merge(source.keys[0], target.keys[0]))
            await self._write_merges(merges)
            return source != target

    async def unmerge(self, key: str) -> bool:
        """Take the project with this key out of another. Return whether it was in one."""
        async with self._merging:
            unmerged = (each for each in self._current().unmerged.values() if key in each.keys)
            own = next(unmerged, Project(key, (key,)))
            merges = self._read_merges()
            kept = [each for each in merges if each.source not in own.keys]
            await self._write_merges(kept)
            return kept != merges

    def merged_into(self, project: Project) -> list[str]:
        """Return the names of the projects that were merged into this one."""
        sources = [each.source for each in self._merges if each.source in project.keys]
        names = {k: p.name for p in self._current().unmerged.values() for k in p.keys if sources}
        return [name for key in sources if (name := names.get(key, key)) != project.name]

    async def remove(self, project: Project) -> None:
        """Erase all that is known of its folders and remotes."""
        async with self._merging:
            if any(each.source in project.keys for each in self._merges):
                await self._write_merges(m for m in self._merges if m.source not in project.keys)
        for key in project.keys:
            self.places.remove(key)
        await self.places.save()

    async def note_upgraded(self) -> None:
        """The file of merges is also the sign that every older session has been given its place."""
        await self._write_merges(self._merges)

    async def _look_up(self, text: str) -> Location | str | None:
        """Return where a folder is, or the key for a name."""
        text = without_surrogates(text)
        if not paths.is_folder(text):
            return text
        if unmerged := self._by_name_alone(text):
            return unmerged.keys[0]
        folder = paths.real_folder(text)
        found = await self.locator.locate(folder, GitState())
        if found is None or self.places.get(found.place.key) or found.worktree != found.place.root:
            return found
        # A plain folder that is no project itself belongs to the nearest that is.
        for above in paths.upwards(folder):
            if (place := self.places.at(above)) and not place.is_repository:
                return place.key
        return found

    def _displaces_another(self, place: Place) -> bool:
        """Tell whether a new folder lies where a repository was, which must give up that name."""
        is_new = self.places.get(place.key) is None
        return is_new and paths.exists(place.root) and self.places.at(place.root) is not None

    def _by_name_alone(self, name: str) -> Project | None:
        """Return the project that is called so, unless it is for the folder to say."""
        project = self._current().unmerged.get(name)
        place = project and self.places.get(project.keys[0])
        return project if place and (place.is_named or not paths.exists(name)) else None

    def _seen_from(self, key: str) -> Project:
        project = self.holding(key)
        return Project(project.name, tuple(dict.fromkeys([key, *project.keys])))

    def _current(self) -> _Grouped:
        if self._grouped.revision != self.revision:
            projects = grouping.group(list(self.places))
            by_name = {project.name: project for project in projects}
            self._grouped = _Grouped(self.revision, by_name, grouping.merge(projects, self._merges))
        return self._grouped

    def _read_merges(self) -> list[Merge]:
        stored = read_document(self._disk, MERGES, _StoredMerges, _FORMAT_VERSION)
        return list(stored.merges) if stored else []

    async def _write_merges(self, merges: Iterable[Merge]) -> None:
        stored = _StoredMerges(_FORMAT_VERSION, list(merges))
        with anyio.CancelScope(shield=True):
            await write_document(self._disk, MERGES, stored)
            self._merges = stored.merges
            self.places.note_change()
