"""Answers `brief`, `changes` and `memories` in time, from as many sessions as could be read.

A `project` is a project's name, or EVERYWHERE outside any. A `text` is what a request calls it.
"""

import math
from collections import OrderedDict
from typing import TypeAlias

import anyio
import structlog
from msgspec import Struct, structs

from sessionmem.protocol import requests
from sessionmem.protocol.replies import Brief, Memories
from sessionmemd.memory.brief import compose
from sessionmemd.memory.changes import (
    Cursor,
    cursor_at,
    cursor_back_at,
    tell_changes,
    tell_own_ended,
)
from sessionmemd.memory.collector import Collector
from sessionmemd.memory.listing import Listing, PastSession, assemble
from sessionmemd.memory.lists import Lists
from sessionmemd.memory.markers import Markers
from sessionmemd.memory.page import Room
from sessionmemd.memory.stored import EVERYWHERE
from sessionmemd.memory.takeaways import Takeaways
from sessionmemd.memory.workplaces import Workplace, choose_endings
from sessionmemd.notes.tokens import TokenCounter
from sessionmemd.sessions.catalog import Catalog, Filter
from sessionmemd.sessions.catalog_row import Row
from sessionmemd.sessions.commits import Commit
from sessionmemd.sessions.erasures import Erasure
from sessionmemd.sessions.wakeup import Wakeup
from sessionmemd.storage.fingerprint import Fingerprint
from sessionmemd.storage.pacing import Pacer
from sessionmemd.workers.pool import Job

log = structlog.get_logger()

# The catalog leaves half of a caller's time for reading the sessions, but no more than this.
_READING_SECONDS = 1.0
_BYTES_PER_TOKEN = 5
_TASK = "project memory"
_KEPT_BRIEFS = 64
_QUIET_SECONDS = 3.0

# The catalog's revision, the file of the project's list, and that of what holds everywhere.
_Sources: TypeAlias = tuple[int, tuple[Fingerprint | None, ...]]


class _Asked(Struct, frozen=True):
    """All that a brief depends on, beside its sources."""

    project: str
    exclude: str | None
    reader: str | None
    room: Room
    standing: bool
    here: Workplace


class _Gathered(Struct, frozen=True):
    """Use it before the next await, so that nothing in it can have been deleted meanwhile."""

    listing: Listing
    sessions: list[PastSession]
    complete: bool


class Briefing:
    def __init__(
        self,
        catalog: Catalog,
        collector: Collector,
        lists: Lists,
        markers: Markers,
        counter: TokenCounter,
    ) -> None:
        self._workers = collector.workers
        self._catalog = catalog
        self._collector = collector
        self._lists = lists
        self._markers = markers
        self._counter = counter
        self._briefs: OrderedDict[_Asked, tuple[_Sources, Brief]] = OrderedDict()
        self._expected: set[str] = set()
        self._work = Wakeup()
        self._awaited: set[str] = set()
        self._hurry = Wakeup()

    def on_commit(self, commit: Commit) -> None:
        row = self._catalog.get(commit.session)
        if row is None:
            self._markers.note_change(EVERYWHERE, commit.session)  # Its project is not yet known.
        elif row.project and not row.parent:
            self._markers.note_change(row.project, commit.session)

    async def erase(self, erasure: Erasure) -> None:
        self._briefs.clear()
        self._markers.note_change(EVERYWHERE)

    async def resolve(self, text: str) -> str | None:
        """Return the project that has this name or holds this folder. Home and `/` have none."""
        await self._catalog.refresh_project(text)
        return await self._resolve(text)

    async def memories(self, project: str, timeout: float) -> Memories:
        """Return the whole list, with the lines that were replaced or forgotten."""
        deadline = anyio.current_time() + timeout
        has_all_rows = await self._refresh(project, timeout)
        gathered = await self._gather(project, None, deadline, has_all_rows)
        return Memories([line.memory for line in gathered.listing.lines], gathered.complete)

    async def brief(self, request: requests.Brief) -> Brief:
        deadline = anyio.current_time() + request.timeout
        project, has_all_rows, marker = await self._open(request)
        room = Room(request.max_tokens, request.max_bytes or _BYTES_PER_TOKEN * request.max_tokens)
        exclude, reader = (self._if_in(project, name) for name in (request.exclude, request.reader))
        asked = _Asked(
            project, exclude, reader, room, request.standing, Workplace.at(request.project)
        )
        sources, brief = self._briefs.get(asked, (None, None))
        if not (brief and sources == self._sources(project) and has_all_rows):
            gathered = await self._gather(project, exclude, deadline, has_all_rows)
            with self._workers.on_the_loop(Job(_TASK, project)):
                brief = self._compose(asked, gathered)
                if request.standing:
                    brief = _beside_notes(brief, gathered.listing, asked)
            self._keep(asked, brief)
        if request.reader is None:
            return structs.replace(brief, cursor=None)
        return structs.replace(brief, marker=marker if brief.complete else None)

    async def changes(self, request: requests.Changes) -> Brief:
        deadline, reader = anyio.current_time() + request.timeout, request.reader
        since = Cursor.parse(request.since) if request.since else None
        project, has_all_rows, marker = await self._open(request)
        # The reader's own session is read only if a line of it may have been forgotten or replaced.
        stored, heard = self._lists.of(project), since.ended if since else frozenset()
        is_own_needed = any(stored.get(key) is None for key in stored.verdicts.keys() - heard)
        gathered = await self._gather(
            project, None if is_own_needed else reader, deadline, has_all_rows
        )
        listing, complete = gathered.listing, gathered.complete
        if since is None:
            if not complete:
                return Brief("", [], complete)
            row = self._catalog.get(reader or "")
            since = cursor_back_at(row.updated if row else math.inf, listing, reader)
        with self._workers.on_the_loop(Job(_TASK, project)):
            told = tell_changes(listing, since, reader, request.max_bytes, complete=complete)
        return structs.replace(told, marker=marker if told.complete else None)

    def expect(self, project: str) -> None:
        """Get ready for this project's brief, once imports and the like have come to an end."""
        self._expected.add(project)
        self._work.fire()

    def note_missed(self, text: str) -> None:
        """A caller has left without its whole brief, and will soon ask again."""
        self._awaited.add(text)
        self._hurry.fire()

    async def run(self) -> None:
        """Read the sessions of expected projects until cancelled. No failure ends it."""
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(self._prepare_expected)
            tasks.start_soon(self._prepare_awaited)

    async def _prepare_expected(self) -> None:
        while True:
            if not self._expected:
                await self._work.wait()
            with anyio.move_on_after(_QUIET_SECONDS):
                await self._work.wait()
                continue
            while self._expected:
                await self._prepare(self._expected.pop())

    async def _prepare_awaited(self) -> None:
        while True:
            while not self._awaited:
                await self._hurry.wait()
            await self._prepare(self._awaited.pop())

    async def _prepare(self, text: str) -> None:
        try:
            if text != EVERYWHERE and (project := await self.resolve(text)):
                await self._request(self._rows(project, None))
        except Exception as fault:
            log.warning("preparing a brief failed", exc_info=fault)

    async def _resolve(self, text: str) -> str | None:
        project = await self._catalog.projects.find(text)
        return project.name if project else None

    async def _open(
        self, request: requests.Brief | requests.Changes
    ) -> tuple[str, bool, str | None]:
        """Return the project, whether the catalog has all its rows, and the reader's marker."""
        has_all_rows = await self._refresh(request.project, request.timeout)
        project = await self._resolve(request.project) or EVERYWHERE
        if request.reader is None or not has_all_rows:
            return project, has_all_rows, None
        # From now on a commit removes the marker. One during the refresh is taken in by another.
        marker = self._markers.place(project, request.reader)
        return project, await self._refresh(request.project, request.timeout), marker

    async def _refresh(self, text: str, timeout: float) -> bool:
        with anyio.move_on_after(timeout - min(timeout / 2, _READING_SECONDS)) as cataloguing:
            if text != EVERYWHERE:
                await self._catalog.refresh_project(text)
        return not cataloguing.cancelled_caught

    async def _gather(
        self, project: str, exclude: str | None, deadline: float, has_all_rows: bool
    ) -> _Gathered:
        with anyio.CancelScope(deadline=deadline):
            await self._collector.wait_for(await self._request(self._rows(project, exclude)))
        rows = self._rows(project, exclude)
        sessions = [
            _past(row, takeaways) for row in rows if (takeaways := self._collector.get(row))
        ]
        complete = has_all_rows and len(sessions) == len(rows)
        if not complete:
            self.note_missed(project)
        is_a_folder = not self._catalog.projects.is_named(project)
        everywhere = self._lists.of(EVERYWHERE) if is_a_folder else None
        with self._workers.on_the_loop(Job(_TASK, project)):
            listing = assemble(self._lists.of(project), everywhere, sessions)
        return _Gathered(listing, sessions, complete)

    def _compose(self, asked: _Asked, gathered: _Gathered) -> Brief:
        brief = compose(
            gathered.listing,
            _placed(gathered.sessions, asked.here),
            asked.room,
            self._counter,
            complete=gathered.complete,
            standing=asked.standing,
        )
        return structs.replace(brief, cursor=str(cursor_at(gathered.listing, asked.reader)))

    def _keep(self, asked: _Asked, brief: Brief) -> None:
        if brief.complete:
            self._briefs[asked] = (self._sources(asked.project), brief)
        if len(self._briefs) > _KEPT_BRIEFS:
            self._briefs.popitem(last=False)

    def _if_in(self, project: str, name: str | None) -> str | None:
        """A new conversation has no session yet, so it can share the brief of the last one."""
        row = self._catalog.get(name or "")
        return name if row and row.project == project else None

    def _sources(self, project: str) -> _Sources:
        files = self._lists.fingerprint(project) + self._lists.fingerprint(EVERYWHERE)
        return self._catalog.revision(project), files

    def _rows(self, project: str, exclude: str | None) -> list[Row]:
        """No person speaks in a subagent's session, and its parent has its results."""
        rows = self._catalog.rows(Filter(project))
        return [row for row in rows if row.message_count and not row.parent and row.name != exclude]

    async def _request(self, rows: list[Row]) -> list[Row]:
        """Ask for the takeaways that are missing, and return their rows."""
        missing, pacer = [], Pacer()
        for row in rows:
            if self._collector.get(row) is None:
                missing.append(row)
            await pacer.yield_if_due()
        self._collector.request(missing)
        return missing


def _beside_notes(brief: Brief, listing: Listing, asked: _Asked) -> Brief:
    """A conversation's notes still quote those of its own lines that have since been ended."""
    if not brief.memories:
        brief = structs.replace(brief, brief="", sessions=[])
    room = min(asked.room.bytes - len(brief.brief.encode()) - 1, asked.room.bytes // 4)
    ended = tell_own_ended(listing, asked.reader, room)
    return structs.replace(brief, brief="\n".join(filter(None, [brief.brief, ended])))


def _past(row: Row, takeaways: Takeaways) -> PastSession:
    workplace = Workplace(row.worktree, takeaways.branch or row.branch)
    return PastSession(row.name, row.agent, row.title, row.updated, takeaways, workplace)


def _placed(sessions: list[PastSession], here: Workplace) -> list[PastSession]:
    ended = {each.name: each.workplace for each in sessions if each.takeaways.ending}
    places = choose_endings(here, ended)
    return [structs.replace(each, place=places.get(each.name)) for each in sessions]
