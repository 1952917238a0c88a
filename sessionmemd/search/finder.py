"""One search: choose the sessions, catch up with them, rank the matches, describe the hits."""

import contextlib
import math
from collections.abc import Collection

import anyio
from msgspec import Struct

from sessionmem.protocol.errors import InvalidSession, StorageError
from sessionmem.protocol.replies import Answer, Hit, Hits
from sessionmem.protocol.requests import Search
from sessionmemd.masking import Masker
from sessionmemd.search.index import Index
from sessionmemd.search.indexer import Indexer
from sessionmemd.search.matching import Matcher, Matches
from sessionmemd.search.piece import Piece
from sessionmemd.search.query import Query, parse_query
from sessionmemd.search.ranking import openings_of, rank
from sessionmemd.search.reading import Reading
from sessionmemd.search.shard import Indexed, Only, Spoilt
from sessionmemd.search.showing import Excerpt, cut_snippet, read_excerpt
from sessionmemd.sessions.catalog import Catalog, Filter
from sessionmemd.sessions.registry import Registry
from sessionmemd.sessions.session import NoSession
from sessionmemd.storage.pacing import Pacer
from sessionmemd.transcript.reader import FileChanged
from sessionmemd.workers.pool import Overrun

_DEFAULT_HITS = 20
_MOST_HITS = 1000
_CATCH_UP_SECONDS = 3.0
_ATTEMPTS = 4
_SHORTEST_ID_CHARS = 8


class _Found(Struct, frozen=True):
    session: str
    piece: Piece
    excerpt: Excerpt
    answer: Excerpt | None


class Finder:
    def __init__(self, registry: Registry, catalog: Catalog, index: Index, indexer: Indexer):
        self._registry = registry
        self._catalog = catalog
        self._index = index
        self._indexer = indexer

    async def find(self, request: Search) -> Hits:
        """Return the best hits first."""
        query = parse_query(request.query)
        if not query.words:
            return Hits([])
        # A search of one session waits for as long as that takes.
        patience = _CATCH_UP_SECONDS if request.session is None else math.inf
        deadline = anyio.current_time() + patience
        for attempts_left in reversed(range(_ATTEMPTS)):
            names = await self._choose_sessions(request)
            await self._indexer.notice_changes(request.session)
            with anyio.CancelScope(deadline=deadline) as catching_up:
                await self._indexer.catch_up(names)
            try:
                async with self._index.locked():
                    is_whole = not self._indexer.has_lost(names)
                    matches, found = await self._look_up(request, query, names)
            except Spoilt as spoilt:
                await self._indexer.discard(spoilt)
                continue
            stale = {each.session for each in found if not self._indexer.is_current(each.session)}
            if (is_whole and not stale) or catching_up.cancelled_caught or not attempts_left:
                current = [each for each in found if each.session not in stale]
                hits = await self._describe(current, matches, request)
                is_complete = is_whole and not stale and not catching_up.cancelled_caught
                return Hits(hits, is_complete, matches.corrections)
        raise StorageError("the search index keeps getting lost; check the disk, and try again")

    async def _choose_sessions(self, request: Search) -> set[str] | None:
        """Return None for all sessions."""
        catalog, name = self._catalog, request.session
        if request.project is None and request.agent is None:
            return None if name is None else {name}
        await (catalog.refresh_all() if name is None else catalog.refresh(name))
        project = request.project and await catalog.resolve_project(request.project)
        rows = catalog.rows(Filter(project, request.agent))
        return {row.name for row in rows if name in (None, row.name)}

    async def _look_up(
        self, request: Search, query: Query, names: set[str] | None
    ) -> tuple[Matches, list[_Found]]:
        index, limit = self._index, min(request.limit or _DEFAULT_HITS, _MOST_HITS)
        only = Only(request.role, request.from_time, request.to_time)
        sessions = None if names is None else list(filter(None, map(index.get, names)))
        reading = Reading(index, only, request.all_branches)
        matches = await Matcher(index, sessions, only, limit).match(query)
        searched = index.by_key.values() if sessions is None else sessions
        ranked = await rank(matches, reading, limit)
        if request.session is None:
            spoken = {each.piece.key for each in ranked if each.piece.is_speech}
            named = _named_by(request.query.strip(), searched)[:limit]
            ranked[:0] = openings_of([each for each in named if each.key not in spoken], reading)
        found: dict[tuple[int, int], _Found] = {}
        pacer = Pacer()
        for each in ranked:
            excerpt = read_excerpt(reading, each.piece, request.mask)
            answer = read_excerpt(reading, each.answer, request.mask) if each.answer else None
            hit = _Found(reading.name_of(each.piece), each.piece, excerpt, answer)
            found.setdefault((each.piece.key, each.piece.position), hit)
            await pacer.yield_if_due()
        return matches, list(found.values())[:limit]

    async def _describe(self, found: list[_Found], matches: Matches, request: Search) -> list[Hit]:
        """The hits of a session that has gone meanwhile go too."""
        maskers: dict[str, Masker | None] = {}

        async def prepare(name: str) -> None:
            await self._catalog.refresh(name)
            with contextlib.suppress(NoSession, InvalidSession, FileChanged, Overrun):
                maskers[name] = await masker_of(self._registry, name) if request.mask else None

        for name in {each.session for each in found}:
            await prepare(name)
        hits, pacer = [], Pacer()
        for each in found:
            row = self._catalog.get(each.session)
            if row is None or each.session not in maskers:
                continue
            masker, answer = maskers[each.session], None
            if each.answer:
                answer = Answer(each.answer.entry_id, cut_snippet(each.answer, masker, matches))
            hit = Hit(
                session=each.session,
                id=each.excerpt.entry_id,
                snippet=cut_snippet(each.excerpt, masker, matches),
                role=each.piece.role,
                time=each.piece.time,
                title=row.title if request.mask else row.exact_title,
                project=row.project,
                agent=row.agent,
                answer=answer,
            )
            hits.append(hit)
            await pacer.yield_if_due()
        return hits


async def masker_of(registry: Registry, name: str) -> Masker:
    with registry.visit(name) as session, await session.read() as view:
        return await view.masker()


def _named_by(text: str, sessions: Collection[Indexed]) -> list[Indexed]:
    """Return the sessions whose name or id starts with `text`, if that is no plain word."""
    if len(text) < _SHORTEST_ID_CHARS or " " in text or (text.isalpha() and text.strip("abcdef")):
        return []
    named = [
        session
        for session in sessions
        if text in session.name
        and (session.name == text or session.name.rpartition("/")[2].startswith(text))
    ]
    return sorted(named, key=lambda session: (len(session.name), -session.key))
