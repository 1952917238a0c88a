"""One search: choose the sessions, catch up with them, rank the matches, describe the hits."""

from collections.abc import Collection, Sequence

from msgspec import Struct

from sessionmem.protocol.replies import Answer, FoundMemory, Hit, Hits
from sessionmem.protocol.requests import Search
from sessionmemd.search.consulting import consult
from sessionmemd.search.indexer import Indexer
from sessionmemd.search.matching import Matcher, Matches
from sessionmemd.search.memories import find_memories
from sessionmemd.search.piece import Piece
from sessionmemd.search.query import parse_query
from sessionmemd.search.ranking import openings_of, rank
from sessionmemd.search.reading import Reading
from sessionmemd.search.shard import Indexed, Only
from sessionmemd.search.showing import Exchange, Snippets, read_excerpt
from sessionmemd.search.snippet import Sought
from sessionmemd.search.terms import fold
from sessionmemd.sessions.catalog import Catalog, Filter
from sessionmemd.storage.pacing import Pacer
from sessionmemd.workers.pool import Job, Workers

_DEFAULT_HITS = 20
_MOST_HITS = 1000
_SHORTEST_ID_CHARS = 8


class _Found(Struct, frozen=True):
    session: str
    piece: Piece
    exchange: Exchange


class Finder:
    def __init__(
        self, workers: Workers, catalog: Catalog, indexer: Indexer, snippets: Snippets
    ) -> None:
        self._workers = workers
        self._catalog = catalog
        self._indexer = indexer
        self._index = indexer.index
        self._snippets = snippets

    async def find(self, request: Search, memories: Sequence[FoundMemory]) -> Hits:
        """Return the best hits first, and those of `memories` that fit."""
        query = parse_query(request.query)
        if not query.words:
            return Hits([])
        fitting: list[FoundMemory] = []
        remembered: set[str] = set()
        if memories:
            job = Job("search", None)
            fitting, remembered = await self._workers.run(
                job, find_memories, request.query, memories
            )
        names = await self._choose_sessions(request)
        only = Only(request.role, request.from_time, request.to_time)
        limit = min(request.limit or _DEFAULT_HITS, _MOST_HITS)
        matches = Matches(query)

        async def look_up() -> list[_Found]:
            nonlocal matches
            sessions = None if names is None else list(filter(None, map(self._index.get, names)))
            matches = await Matcher(self._index, sessions, only, limit).match(query, remembered)
            searched = self._index.by_key.values() if sessions is None else sessions
            named = [] if request.session else _named_by(request.query.strip(), searched)
            reading = Reading(self._index, only, request.all_branches)
            return await _read_hits(matches, named, reading, limit, request.mask)

        found, is_complete = await consult(self._indexer, names, look_up, request.session)
        hits = await self._describe(found, matches, request.mask)
        corrections = _in_sight(matches.corrections, hits) if request.mask else matches.corrections
        return Hits(hits, is_complete, corrections, fitting)

    async def _choose_sessions(self, request: Search) -> set[str] | None:
        """Return None for all sessions."""
        catalog, name = self._catalog, request.session
        if request.project is None and request.agent is None:
            return None if name is None else {name}
        if name is not None:
            await catalog.refresh(name)
        elif request.project is not None:
            await catalog.refresh_project(request.project)
        else:
            await catalog.refresh_all()
        project = request.project and await catalog.resolve_project(request.project)
        rows = catalog.rows(Filter(project, request.agent))
        return {row.name for row in rows if name in (None, row.name)}

    async def _describe(self, found: list[_Found], matches: Matches, mask: bool) -> list[Hit]:
        """The hits of a session that has gone meanwhile go too."""
        exchanges = [each.exchange for each in found]
        shown = await self._snippets.cut(
            exchanges, mask, Sought.of(matches.query, matches.rarities)
        )
        hits = []
        for each in found:
            if (texts := shown.get(each.exchange)) and (row := self._catalog.get(each.session)):
                reply = each.exchange.reply
                hit = Hit(
                    session=each.session,
                    id=each.exchange.hit.entry_id,
                    snippet=texts.hit,
                    role=each.piece.role,
                    time=each.piece.time,
                    title=row.title if mask else row.exact_title,
                    project=row.project,
                    agent=row.agent,
                    answer=Answer(reply.entry_id, texts.reply) if reply and texts.reply else None,
                )
                hits.append(hit)
        return hits


async def _read_hits(
    matches: Matches, named: list[Indexed], reading: Reading, limit: int, mask: bool
) -> list[_Found]:
    """The sessions that the query names come first."""
    ranked = await rank(matches, reading, limit)
    spoken = {each.piece.key for each in ranked if each.piece.is_speech}
    ranked[:0] = openings_of([each for each in named[:limit] if each.key not in spoken], reading)
    found: dict[tuple[int, int], _Found] = {}
    pacer = Pacer()
    for each in ranked:
        excerpt = read_excerpt(reading, each.piece, mask)
        reply = read_excerpt(reading, each.answer, mask) if each.answer else None
        if reply is None and each.piece.is_speech and each.piece.role == "assistant":
            reply = excerpt
        hit = _Found(excerpt.session, each.piece, Exchange(excerpt, reply))
        found.setdefault((each.piece.key, each.piece.position), hit)
        await pacer.yield_if_due()
    return list(found.values())[:limit]


def _in_sight(corrections: dict[str, str], hits: list[Hit]) -> dict[str, str]:
    """A word's nearest spelling may be a password. It is told only if a snippet shows it."""
    shown = fold(" ".join(hit.snippet for hit in hits)).casefold() if corrections else ""
    return {
        typed: word
        for typed, word in corrections.items()
        if word.casefold() in shown or typed.endswith((f"/{word}", f"\\{word}"))
    }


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
