"""`repository.json`: which repository a session was in, recorded when it is first stored.

It is data, since the folder may be gone tomorrow. It is not synced: what a crash loses is recorded
again when the catalog next reads the session, and its place is on disk before it.
"""

import contextlib
import functools
import posixpath
from collections.abc import Iterator

import msgspec
import structlog
from msgspec import Struct, structs

from sessionmem.protocol.errors import StorageError
from sessionmem.protocol.jsontext import without_surrogates
from sessionmemd.formats.agent import GitState
from sessionmemd.formats.fields import Fields, as_fields, text_field
from sessionmemd.formats.reading import record_in
from sessionmemd.projects import paths
from sessionmemd.projects.directory import MERGES, Projects
from sessionmemd.projects.places import Place
from sessionmemd.sessions import folders, rewrite, trash
from sessionmemd.sessions.commits import Change, Commit, FollowUp
from sessionmemd.sessions.erasures import Erasure
from sessionmemd.storage.disk import Disk
from sessionmemd.storage.documents import read_document
from sessionmemd.storage.scratch import replace_unsynced
from sessionmemd.transcript.envelope import read_value

log = structlog.get_logger()

REPOSITORY = "repository.json"
_FORMAT_VERSION = 1
# An agent names its repository in its first records.
_OPENING_ENTRIES = 12
_OPENING_BYTES = 256 * 1024
_LONGEST_BRANCH = 250


class Record(Struct, frozen=True, omit_defaults=True):
    """`place` is a key. The rest would find the place again in a store that lacks it."""

    version: int
    place: str
    root: str | None = None
    remote: str | None = None
    first_commit: str | None = None
    commit: str | None = None
    worktree: str | None = None
    branch: str | None = None


class _RowOfVersion1(Struct):
    project: str | None = None


class _OverviewOfVersion1(Struct):
    row: _RowOfVersion1


class _PinsOfVersion1(Struct):
    project: str


class Recorder:
    def __init__(self, disk: Disk, projects: Projects) -> None:
        self.projects = projects
        self._disk = disk

    def on_commit(self, commit: Commit) -> FollowUp | None:
        if commit.change is not Change.REPLACED:
            return None
        return functools.partial(self._record_quietly, commit.session)

    async def erase(self, erasure: Erasure) -> None:
        """A record has no word of its conversation, and goes wherever its session's folder does."""

    async def record_of(self, folder: str) -> Record | None:
        """Return the record of the session in `folder`, made now if need be. None is no project."""
        if saved := self._load(folder):
            return await self._with_place(folder, saved)
        return await self._record(folder)

    async def upgrade(self) -> None:
        """Place the sessions and pins of a release that knew a project only by its path."""
        sessions = [f"{folders.SESSIONS}/{n}" for n in self._disk.list_folder(folders.SESSIONS)]
        sessions += trash.list_trash(self._disk)
        try:
            if sessions and self._disk.stat(MERGES) is None:
                # A project is named for the clone that was used first.
                unplaced = [folder for folder in sessions if self._load(folder) is None]
                for folder in sorted(unplaced, key=self._age_of):
                    await self._record(folder, self._former_project(folder))
                await self.projects.note_upgraded()
            for name in self._disk.list_folder("memory"):
                if name.startswith("pins-"):
                    await self._place_pins(f"memory/{name}")
            await self.projects.places.save()
        except OSError as fault:
            log.warning("projects were not upgraded; the next start tries again", error=str(fault))

    async def _record_quietly(self, name: str) -> None:
        """The session is stored either way, and the catalog tries again."""
        with contextlib.suppress(OSError):
            await self.record_of(folders.folder_of(name))

    async def _record(self, folder: str, former_project: str | None = None) -> Record | None:
        header = folders.peek_header(self._disk, folder)
        record = self._inherited(header) or await self._identify(folder, header, former_project)
        if record and (record.root or paths.is_folder(record.place)):  # The header has a name.
            await self._save(folder, header, record)
        return record

    async def _identify(
        self, folder: str, header: Fields, former_project: str | None
    ) -> Record | None:
        if name := without_surrogates(text_field(header, "project")):
            return Record(_FORMAT_VERSION, await self.projects.key_for_name(name))
        cwd, recorded = self._read_opening(folder, text_field(header, "cwd"))
        if not paths.is_folder(cwd):
            return Record(_FORMAT_VERSION, without_surrogates(cwd)) if cwd else None
        cwd = paths.real_folder(cwd)
        locator = self.projects.locator
        if not (former_project and paths.is_folder(former_project)) or paths.exists(cwd):
            former_project = None
        found = await locator.locate(former_project or cwd, recorded)
        if found is None:
            return None
        if former_project and found.worktree not in paths.upwards(cwd):
            layout = paths.read_layout(cwd)
            worktree = layout.worktree if layout else cwd
            found = structs.replace(found, worktree=worktree, branch=recorded.branch or None)
        place = locator.keep(found)
        return Record(
            _FORMAT_VERSION,
            place.key,
            place.root,
            place.remote,
            place.first_commit,
            place.head,
            found.worktree,
            found.branch and without_surrogates(found.branch[:_LONGEST_BRANCH]),
        )

    def _inherited(self, header: Fields) -> Record | None:
        """A fork is where its source was, whatever has become of the folder."""
        source = posixpath.dirname(text_field(header, "parentSession"))
        folder = f"{folders.SESSIONS}/{posixpath.basename(source)}"
        if not paths.is_folder(source) or source != self._disk.absolute(folder):
            return None
        is_beside = folders.peek_header(self._disk, folder).get("cwd") == header.get("cwd")
        return self._load(folder) if is_beside else None

    async def _with_place(self, folder: str, record: Record) -> Record:
        """A session's folder may have been copied from another store, or its place lost."""
        places = self.projects.places
        place = places.get(record.place)
        if record.root is None:
            if self.projects.has_key(record.place):
                return record
            return await self._record(folder) or record
        if place and not _contradicts(record, place):
            return record
        alike = (p for p in places if p.root == record.root and not _contradicts(record, p))
        if (place := next(alike, None)) is None:
            draft = places.draft(record.root)
            restored = structs.replace(
                draft,
                key=draft.key if places.get(record.place) else record.place,
                remote=record.remote,
                first_commit=record.first_commit,
                head=record.commit,
            )
            free = [f for f in (record.root, record.worktree) if f and not places.at(f)]
            place = places.put(restored, free)
        record = structs.replace(record, place=place.key)
        await self._save(folder, folders.peek_header(self._disk, folder), record)
        return record

    def _read_opening(self, folder: str, cwd: str) -> tuple[str, GitState]:
        """If nobody told the header where the session ran, the agent's records may know."""
        untold = ("", rewrite.default_cwd())
        for entry in self._first_entries(folder):
            agent_format, record = record_in(entry)
            if agent_format is None:
                continue
            if cwd in untold:
                cwd = text_field(record, "cwd") or cwd
            if recorded := agent_format.git_state(record):
                return cwd, recorded
        return cwd, GitState()

    def _first_entries(self, folder: str) -> Iterator[Fields]:
        try:
            with self._disk.open(f"{folder}/{folders.TRANSCRIPT}") as file:
                opening = file.read_at(0, _OPENING_BYTES)
        except OSError:
            return
        for line in opening.split(b"\n", _OPENING_ENTRIES + 1)[1:-1]:
            yield as_fields(read_value(line))

    def _load(self, folder: str) -> Record | None:
        with contextlib.suppress(OSError, ValueError):
            text = self._disk.read_small_file(f"{folder}/{REPOSITORY}") or b""
            return msgspec.json.decode(text, type=Record)
        return None

    async def _save(self, folder: str, header: Fields, record: Record) -> None:
        """While git ran, the session may have been removed, or another made in its folder."""
        with contextlib.suppress(OSError):
            await self.projects.places.save()
            if folders.peek_header(self._disk, folder) == header:
                replace_unsynced(self._disk, f"{folder}/{REPOSITORY}", msgspec.json.encode(record))

    def _age_of(self, folder: str) -> tuple[str, str]:
        return text_field(folders.peek_header(self._disk, folder), "timestamp"), folder

    def _former_project(self, folder: str) -> str | None:
        """Only the old catalog's row knows the repository of a worktree that is gone."""
        with contextlib.suppress(OSError, ValueError):
            text = self._disk.read_small_file(f"{folder}/overview.json") or b""
            return msgspec.json.decode(text, type=_OverviewOfVersion1).row.project
        return None

    async def _place_pins(self, path: str) -> None:
        """They stay under their key, which the place of that folder takes on."""
        places, locator = self.projects.places, self.projects.locator
        with contextlib.suppress(StorageError):
            pins = read_document(self._disk, path, _PinsOfVersion1, 1)
            if not (pins and paths.is_folder(pins.project)) or places.get(pins.project):
                return
            if found := await locator.locate(paths.real_folder(pins.project), GitState()):
                place = locator.keep(found)
                if pins.project not in (place.key, *place.former_keys):
                    places.put(
                        structs.replace(place, former_keys=(*place.former_keys, pins.project))
                    )


def _contradicts(record: Record, place: Place) -> bool:
    """A clone may change its remote, but hardly its first commit too."""
    if record.remote and record.remote == place.remote:
        return False
    commits = (record.first_commit, place.first_commit)
    return all(commits) and commits[0] != commits[1]
