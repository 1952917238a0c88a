"""Which sessions there are, with a row of facts on each. The folder is the truth.

Commits mark a row as stale, and it is made again when asked for or once the session is quiet. A
*survey* looks at every transcript's fingerprint, to find what other programs have changed.
"""

import errno
import itertools
import time
from bisect import bisect_left, bisect_right, insort
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import TypeAlias, get_args
from weakref import WeakValueDictionary

import anyio
import structlog
from msgspec import Struct, structs

from sessionmem.protocol.requests import Clock
from sessionmemd.formats.fields import text_field
from sessionmemd.sessions import catalog_row, folders
from sessionmemd.sessions.catalog_row import Row
from sessionmemd.sessions.commits import Change, Commit
from sessionmemd.sessions.erasures import Erasure
from sessionmemd.sessions.registry import Registry
from sessionmemd.sessions.repository import Recorder
from sessionmemd.sessions.session import NoSession, Session
from sessionmemd.sessions.wakeup import Wakeup
from sessionmemd.storage.fingerprint import Fingerprint
from sessionmemd.storage.pacing import Pacer
from sessionmemd.storage.scratch import remove_synced
from sessionmemd.transcript.reader import FileChanged
from sessionmemd.workers.pool import Overrun
from sessionmemd.workers.side_by_side import for_each

log = structlog.get_logger()

# A larger store is surveyed behind the request, not before it, and only so often.
SURVEYED_AT_ONCE = 256
_SURVEY_SECONDS = 30.0
_QUIET_SECONDS = 2.0
_SMALL_BYTES = 1024 * 1024
_NOT_THE_FILES_FAULT = (errno.EMFILE, errno.ENFILE, errno.ESTALE)

Place: TypeAlias = tuple[int, str]
"""A row's place in an order: its time in nanoseconds, negated for newest first, and its name."""


class Found(Struct, frozen=True, gc=False):
    name: str
    folder: str
    fingerprint: Fingerprint


class Filter(Struct, frozen=True):
    """`project` is a resolved one. A session is in a span of time if any of it is."""

    project: str | None = None
    agent: str | None = None
    from_time: float | None = None
    to_time: float | None = None

    def admits(self, row: Row) -> bool:
        return (
            self.project in (None, row.project)
            and self.agent in (None, row.agent)
            and (self.from_time is None or row.updated >= self.from_time)
            and (self.to_time is None or row.started <= self.to_time)
        )


def place_of(row: Row, clock: Clock) -> Place:
    return -(row.fingerprint.mtime_ns if clock == "modified" else int(row.updated * 1e9)), row.name


class Catalog:
    def __init__(self, registry: Registry, recorder: Recorder) -> None:
        self.projects = recorder.projects
        self._recorder = recorder
        self._projects_revision = self.projects.revision
        self._registry = registry
        self._disk = registry.disk
        self._rows: dict[str, Row] = {}
        self._orders: dict[Clock, list[Place]] = {clock: [] for clock in get_args(Clock)}
        self._projects: Counter[str | None] = Counter()
        self._sharing: dict[str, set[str]] = {}  # The sessions with each running total.
        self._revisions: dict[str | None, int] = {}
        self._changes = itertools.count(1)
        # The sessions whose rows are missing or out of date, each with when that was last seen.
        self._stale: dict[str, float] = {}
        # Where those without a row are. Each request for a project would look them all up again.
        self._places: dict[str, str] = {}
        # A folder's name holds the hash of its session's, so what is learned here stays true.
        self._names: dict[str, str] = {}
        self._unnamed: set[str] = set()
        self._listed: Fingerprint | None = None
        self._surveyed: float | None = None
        self._survey_is_due = True
        self._work = Wakeup()
        self._locks: WeakValueDictionary[str, anyio.Lock] = WeakValueDictionary()

    def on_commit(self, commit: Commit) -> None:
        self._mark_stale(commit.session)
        if commit.loaded is None:
            self._drop(commit.session)
        elif commit.change is Change.REPLACED:
            self._name(folders.folder_of(commit.session), commit.session)

    def get(self, name: str) -> Row | None:
        """Return the row as of the last refresh."""
        self._follow_projects()
        return self._rows.get(name)

    def rows(
        self, wanted: Filter, clock: Clock = "updated", after: Place | None = None
    ) -> Iterator[Row]:
        """Yield rows as of the last refresh, newest first. Do not await between two of them."""
        self._follow_projects()
        order = self._orders[clock]
        for index in range(bisect_right(order, after) if after else 0, len(order)):
            if wanted.admits(row := self._rows[order[index][1]]):
                yield row

    def sharing_total(self, row: Row) -> list[Row]:
        """Return the rows whose agent counts their cost on from one start, as it does for forks."""
        return [self._rows[name] for name in self._sharing.get(row.running_total or "", ())]

    def revision(self, project: str) -> int:
        """Return a number that changes whenever a row of the project does, or 0 if it has none."""
        self._follow_projects()
        return self._revisions.get(project, 0)

    async def resolve_project(self, text: str) -> str:
        """Return the name of the project that is called so, or that holds this folder."""
        project = await self.projects.find(text)
        return project.name if project else text

    def is_current(self, row: Row) -> bool:
        """Look at the row's file. If another program has changed it, the next refresh reads it."""
        if self._disk.stat(f"{row.folder}/{folders.TRANSCRIPT}") == row.fingerprint:
            return True
        self._mark_stale(row.name)
        return False

    async def refresh(self, name: str) -> None:
        """Bring one row up to date with its file, or drop it if there is none."""
        if name not in self._stale and name in self._rows and self.is_current(self._rows[name]):
            return
        async with self._lock_of(name):
            noticed = self._stale.get(name)
            with self._registry.visit(name) as session:
                try:
                    row = await self._read_row(session)
                except FileChanged:
                    return  # It stays stale, for the next attempt.
            self._drop(name)
            if row and session.exists():
                self._add(row)
            if self._stale.get(name) == noticed:
                self._stale.pop(name, None)
                self._places.pop(name, None)

    async def refresh_all(self, prefix: str = "") -> None:
        """Take in every commit so far, and every session folder that has come or gone."""
        if self._surveyed is None or len(self._names) <= SURVEYED_AT_ONCE:
            await self.scan()
        else:
            await self._notice_folders()
        await self._refresh_each([name for name in self._stale if name.startswith(prefix)])

    async def refresh_project(self, text: str) -> None:
        """Like `refresh_all`, for the sessions that may be in the project which `text` stands for.

        Small transcripts come first, then the newest, for a caller who can't wait for all.
        """
        await self._notice_folders()
        if not self._stale:
            return
        keys, pacer = {}, Pacer()
        for name in list(self._stale):
            keys[name] = await self._place_of(name)
            await pacer.yield_if_due()
        project = await self.projects.find(text)
        wanted = {None, *(project.keys if project else ())}
        due = []
        for name, key in keys.items():
            if key in wanted:
                due.append((self._urgency(name), name))
                await pacer.yield_if_due()
        await self._refresh_each([name for _, name in sorted(due, reverse=True)])

    async def erase(self, erasure: Erasure) -> None:
        """Make the rows again from their transcripts, with nothing of the saved ones."""
        for name in erasure.sessions:
            async with self._lock_of(name):
                await remove_synced(self._disk, folders.folder_of(name), catalog_row.OVERVIEW)
                self._drop(name)
                self._mark_stale(name)
            await self.refresh(name)

    async def scan(self, expected: Iterable[str] = ()) -> list[Found]:
        """Survey the store, and return every session, in no order.

        `expected` are names that were there before. Their folders need not be opened to learn them.
        """
        self._list_folders()
        for name in expected if self._unnamed else ():
            if (folder := folders.folder_of(name)) in self._unnamed:
                self._name(folder, name)
        await self._read_names()
        found, pacer = [], Pacer()
        for folder, name in list(self._names.items()):
            fingerprint = self._disk.stat(f"{folder}/{folders.TRANSCRIPT}")
            if fingerprint:
                found.append(Found(name, folder, fingerprint))
            row = self._rows.get(name)
            if fingerprint != (row and row.fingerprint) and name not in self._stale:
                self._mark_stale(name)
            await pacer.yield_if_due()
        self._surveyed, self._survey_is_due = time.monotonic(), False
        return found

    async def names(self) -> set[str]:
        """Return the name of every session that has a folder."""
        await self._notice_folders()
        return set(self._names.values())

    async def run(self) -> None:
        """Keep the rows up in the background, so that requests seldom wait. No failure ends it."""
        while True:
            if not (self._stale or self._survey_is_due):
                await self._work.wait()
            await anyio.sleep(_QUIET_SECONDS)
            try:
                await self._work_off()
            except Exception as fault:
                log.warning("cataloguing failed", exc_info=fault)
                await anyio.sleep(_SURVEY_SECONDS)

    def _lock_of(self, name: str) -> anyio.Lock:
        """Held while the row is read or erased. A search must not wait for others' rows."""
        return self._locks.setdefault(name, anyio.Lock(fast_acquire=True))

    async def _refresh_each(self, names: list[str]) -> None:
        pacer = Pacer()

        async def refresh(name: str) -> None:
            await self.refresh(name)
            await pacer.yield_if_due()

        await for_each(names, refresh)

    async def _work_off(self) -> None:
        if self._survey_is_due:
            await self.scan()
        quiet, pacer = time.monotonic() - _QUIET_SECONDS, Pacer()
        for name in [name for name, noticed in self._stale.items() if noticed <= quiet]:
            if name in self._stale:
                async with self._registry.workers.housekeeping():
                    await self.refresh(name)
            await pacer.yield_if_due()

    async def _notice_folders(self) -> None:
        """Find the folders that have come or gone, and leave the survey to the background."""
        if self._disk.stat(folders.SESSIONS) != self._listed:
            self._list_folders()
        await self._read_names()
        if self._surveyed is None or time.monotonic() - self._surveyed > _SURVEY_SECONDS:
            self._survey_is_due = True
            self._work.fire()

    async def _place_of(self, name: str) -> str | None:
        if (row := self._rows.get(name)) and row.place:
            return row.place
        if name in self._places:
            return self._places[name]
        noticed = self._stale.get(name)
        record = await self._recorder.record_of(folders.folder_of(name))
        if record and noticed and self._stale.get(name) == noticed:
            self._places[name] = record.place
        return record.place if record else None

    def _urgency(self, name: str) -> tuple[bool, str]:
        if name in self._rows:
            return True, ""
        folder = folders.folder_of(name)
        header = folders.peek_header(self._disk, folder)
        is_saved = self._disk.stat(f"{folder}/{catalog_row.OVERVIEW}") is not None
        found = self._disk.stat(f"{folder}/{folders.TRANSCRIPT}")
        return is_saved or not found or found.size <= _SMALL_BYTES, text_field(header, "timestamp")

    def _list_folders(self) -> None:
        listed = self._disk.stat(folders.SESSIONS)
        present = {f"{folders.SESSIONS}/{n}" for n in self._disk.list_folder(folders.SESSIONS)}
        for folder in self._names.keys() - present:
            self._mark_stale(self._names.pop(folder))
        self._unnamed = present - self._names.keys()
        self._listed = listed

    async def find_nameless(self) -> list[str]:
        """Return the transcripts that no listing shows, because their sessions' names are lost."""
        await self._notice_folders()
        files = (f"{folder}/{folders.TRANSCRIPT}" for folder in sorted(self._unnamed))
        return [self._disk.absolute(file) for file in files if self._disk.stat(file)]

    async def _read_names(self) -> None:
        """A folder with no name is tried again each time: it may be halfway through a copy."""
        pacer = Pacer()
        for folder in list(self._unnamed):
            if folder in self._unnamed and (name := folders.read_name(self._disk, folder)):
                self._name(folder, name)
            await pacer.yield_if_due()

    def _name(self, folder: str, name: str) -> None:
        self._names[folder] = name
        self._unnamed.discard(folder)
        self._mark_stale(name)

    async def _read_row(self, session: Session) -> Row | None:
        fingerprint = self._disk.stat(session.path)
        if fingerprint is None:
            return None
        saved = catalog_row.load_saved(self._disk, session.folder)
        if saved and saved.row.name != session.name:
            saved = None
        if saved and saved.covers(fingerprint):
            is_placed = saved.row.place is None or self.projects.has_key(saved.row.place)
            return saved.row if is_placed else await self._with_place(saved.row)
        try:
            saved = await catalog_row.read_on(session, fingerprint, saved)
        except NoSession:
            return None
        except Overrun:  # It is not saved, so that the next daemon tries again.
            return await self._with_place(catalog_row.row_from_header(session, fingerprint))
        except OSError as error:
            if error.errno in _NOT_THE_FILES_FAULT:
                raise
            modified = fingerprint.mtime_ns / 1e9  # One unreadable file must not hide the rest.
            return Row(session.name, session.folder, fingerprint, modified, modified)
        saved.row = await self._with_place(saved.row)
        catalog_row.save(session, saved)
        return saved.row

    async def _with_place(self, row: Row) -> Row:
        record = await self._recorder.record_of(row.folder)
        if record is None:
            return structs.replace(row, place=None)
        return structs.replace(
            row, place=record.place, worktree=record.worktree, branch=record.branch
        )

    def _with_project(self, row: Row) -> Row:
        project = row.place and self.projects.name_of(row.place)
        return row if project == row.project else structs.replace(row, project=project)

    def _follow_projects(self) -> None:
        """Projects may have been joined, parted or renamed since the rows were made."""
        if self._projects_revision == self.projects.revision:
            return
        self._projects_revision = self.projects.revision
        for row in [row for row in self._rows.values() if self._with_project(row) is not row]:
            self._drop(row.name)
            self._add(row)

    def _mark_stale(self, name: str) -> None:
        self._stale[name] = time.monotonic()
        self._places.pop(name, None)
        self._work.fire()

    def _add(self, row: Row) -> None:
        row = self._rows[row.name] = self._with_project(row)
        self._projects[row.project] += 1
        self._revisions[row.project] = next(self._changes)
        if row.running_total:
            self._sharing.setdefault(row.running_total, set()).add(row.name)
        for clock, order in self._orders.items():
            insort(order, place_of(row, clock))

    def _drop(self, name: str) -> None:
        if row := self._rows.pop(name, None):
            if row.running_total:
                self._sharing[row.running_total].remove(name)
                if not self._sharing[row.running_total]:
                    del self._sharing[row.running_total]
            self._projects[row.project] -= 1
            self._revisions[row.project] = next(self._changes)
            if not self._projects[row.project]:
                del self._projects[row.project], self._revisions[row.project]
            for clock, order in self._orders.items():
                del order[bisect_left(order, place_of(row, clock))]
