"""One search: choose the sessions, catch up with them, rank the matches, describe the hits."""

import contextlib
import errno
import math
from collections.abc import Iterator

import anyio
import structlog
import zstandard
from msgspec.structs import replace

from sessionmem.protocol.errors import StorageError
from sessionmem.protocol.replies import Hit, Hits
from sessionmem.protocol.requests import Search
from sessionmemd.search.coverage import Passage
from sessionmemd.search.index_file import IndexFile
from sessionmemd.search.indexer import Indexer
from sessionmemd.search.matching import EntryFilter, SessionMatches
from sessionmemd.search.query import Query, parse_query
from sessionmemd.search.scoring import Match, Scorer
from sessionmemd.search.segment import ROLES, Spoilt
from sessionmemd.search.selection import HitSelector
from sessionmemd.search.snippet import cut_snippet, mask_passage
from sessionmemd.sessions import folders
from sessionmemd.sessions.catalog import Catalog, Filter, Found
from sessionmemd.storage.disk import Disk
from sessionmemd.storage.pacing import Pacer

log = structlog.get_logger()

_DEFAULT_HITS = 20
_MOST_HITS = 1000
_CATCH_UP_SECONDS = 3.0
_ATTEMPTS = 4


class Finder:
    def __init__(self, disk: Disk, catalog: Catalog, indexer: Indexer) -> None:
        self._disk = disk
        self._catalog = catalog
        self._indexer = indexer

    async def find(self, request: Search) -> Hits:
        """Return the best hits first."""
        query = parse_query(request.query)
        if not query.words:
            return Hits([])
        # A search of one session waits for as long as that takes.
        patience = _CATCH_UP_SECONDS if request.session is None else math.inf
        deadline = anyio.current_time() + patience
        for _ in range(_ATTEMPTS):
            sessions = await self._choose_sessions(request)
            behind = await self._indexer.find_behind(sessions)
            with anyio.CancelScope(deadline=deadline) as catching_up:
                for name in behind:
                    if not await self._catch_up(name):
                        sessions = [found for found in sessions if found.name != name]
            attempt = _Attempt(request, query)
            with self._indexer.searching():
                hits = await attempt.find(self._open(sessions, request))
            if not attempt.lost:
                return Hits(await self._describe(hits, request), not catching_up.cancelled_caught)
            await self._discard_spoilt(attempt.lost)
        if request.session is not None:
            raise StorageError("the search index keeps getting lost; check the disk, and try again")
        return Hits(await self._describe(hits, request), complete=False)

    async def _choose_sessions(self, request: Search) -> list[Found]:
        catalog, name = self._catalog, request.session
        if request.project is None and request.agent is None:
            return await catalog.scan() if name is None else self._look_at([name])
        await (catalog.refresh_all() if name is None else catalog.refresh(name))
        project = request.project and await catalog.resolve_project(request.project)
        rows = catalog.rows(Filter(project, request.agent))
        return self._look_at([row.name for row in rows if name in (None, row.name)])

    def _look_at(self, names: list[str]) -> list[Found]:
        sessions = []
        for name in names:
            folder = f"{folders.SESSIONS}/{folders.folder_name(name)}"
            if fingerprint := self._disk.stat(f"{folder}/{folders.TRANSCRIPT}"):
                sessions.append(Found(name, folder, fingerprint))
        return sessions

    async def _catch_up(self, name: str) -> bool:
        """One transcript that cannot be opened must not hide the others."""
        try:
            await self._indexer.catch_up(name)
        except OSError as error:
            if error.errno in (errno.EMFILE, errno.ENFILE):
                raise
            return False
        return True

    def _open(self, sessions: list[Found], request: Search) -> Iterator[SessionMatches]:
        only = EntryFilter(request.all_branches, request.role, request.from_time, request.to_time)
        for found in sorted(sessions, key=lambda found: -found.fingerprint.mtime_ns):
            manifest = self._indexer.manifest_of(found.name)
            if manifest and manifest.segments:
                file = IndexFile(self._disk, found.folder)
                yield SessionMatches(found.name, file, manifest, only)

    async def _discard_spoilt(self, lost: list[SessionMatches]) -> None:
        """A file that was replaced or deleted during the search is not at fault."""
        for session in lost:
            if self._indexer.manifest_of(session.name) is session.manifest:
                log.warning("search index discarded", session=session.name)
                await self._indexer.discard(session.name)

    async def _describe(self, hits: list[Hit], request: Search) -> list[Hit]:
        """Add the sessions' facts. The hits of a session that has gone meanwhile go too."""
        for name in {hit.session for hit in hits}:
            await self._catalog.refresh(name)
        described = []
        for hit in hits:
            if row := self._catalog.get(hit.session):
                title = row.title if request.mask else row.exact_title
                described.append(replace(hit, title=title, project=row.project, agent=row.agent))
        return described


class _Attempt:
    """One pass over the index. `lost` has the sessions whose files failed it."""

    def __init__(self, request: Search, query: Query) -> None:
        self.lost: list[SessionMatches] = []
        self._request = request
        self._query = query
        self._sessions: list[SessionMatches] = []
        self._decompressor = zstandard.ZstdDecompressor()
        self._pacer = Pacer()

    async def find(self, sessions: Iterator[SessionMatches]) -> list[Hit]:
        for session in sessions:
            try:
                await session.look_up(self._query.words, self._pacer)
                self._sessions.append(session)
            except Spoilt:
                self.lost.append(session)
        scorer = Scorer(self._query, self._sessions)
        limit = min(self._request.limit or _DEFAULT_HITS, _MOST_HITS)
        matches = await scorer.score_all(limit, self._pacer)
        hits = []
        with contextlib.suppress(Spoilt):
            for match in await HitSelector(scorer, self._read).choose(matches, limit, self._pacer):
                hits.append(self._hit_of(match))
                await self._pacer.yield_if_due()
        return hits

    def _hit_of(self, match: Match) -> Hit:
        session = self._sessions[match.session]
        segment, passage = session.segments[match.segment], self._read(match)
        text = passage.text
        if self._request.mask:
            text = mask_passage(passage, self._read_on(match, -1), self._read_on(match, 1))
        time = segment.times[match.piece]
        return Hit(
            session.name,
            passage.entry_id,
            cut_snippet(text, self._query.words),
            ROLES[segment.roles[match.piece]],
            None if math.isnan(time) else time,
        )

    def _read_on(self, match: Match, step: int) -> Iterator[Passage]:
        """Yield the session's further passages in one direction."""
        segments = self._sessions[match.session].segments
        index, piece = match.segment, match.piece
        while True:
            piece += step
            if not 0 <= piece < len(segments[index]):
                index += step
                if not 0 <= index < len(segments):
                    return
                piece = 0 if step > 0 else len(segments[index]) - 1
            yield self._read(replace(match, segment=index, piece=piece))

    def _read(self, match: Match) -> Passage:
        session = self._sessions[match.session]
        try:
            with session.file.open() as file:
                segment = session.segments[match.segment]
                return segment.read_passage(match.piece, file.read_at, self._decompressor)
        except Spoilt:
            self.lost.append(session)
            raise
