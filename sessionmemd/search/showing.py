"""From pieces of the index to the snippets that are shown, with or without their secrets."""

import contextlib
import functools
from collections.abc import Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from sessionmem.protocol.errors import InvalidSession
from sessionmemd.masking import MASK, Masker, visible
from sessionmemd.search.maskers import Maskers
from sessionmemd.search.piece import Piece
from sessionmemd.search.reading import Reading
from sessionmemd.search.snippet import Sought, Text
from sessionmemd.sessions.catalog import Catalog
from sessionmemd.sessions.session import NoSession
from sessionmemd.transcript.reader import FileChanged
from sessionmemd.workers.pool import Job, Overrun, Workers
from sessionmemd.workers.side_by_side import for_each

_LONGEST_SECRET = 8192


class Excerpt(Struct, frozen=True):
    """Text to cut snippets from, with that around it, which may reveal a secret in it."""

    session: str
    entry_id: str
    text: str
    is_opening: bool
    before: str = ""
    after: str = ""


class Exchange(Struct, frozen=True):
    """A hit, and the reply that settled it. A hit on that very reply has itself there."""

    hit: Excerpt
    reply: Excerpt | None = None


class Shown(Struct, frozen=True):
    hit: str
    reply: str | None


def read_excerpt(reading: Reading, piece: Piece, will_be_masked: bool) -> Excerpt:
    stretch = reading.stretch_with(piece)
    passage = reading.joined(stretch)
    excerpt = Excerpt(reading.name_of(piece), passage.entry_id, passage.text, not passage.start)
    if not will_be_masked:
        return excerpt
    before, after = reading.before(stretch[0], _LONGEST_SECRET), reading.after(stretch[-1])
    return replace(excerpt, before=before, after=after)


class Snippets:
    def __init__(self, workers: Workers, catalog: Catalog, maskers: Maskers) -> None:
        self._workers = workers
        self._maskers = maskers
        self._catalog = catalog

    async def cut(
        self, exchanges: Sequence[Exchange], mask: bool, sought: Sought
    ) -> dict[Exchange, Shown]:
        """Bring the sessions' rows up to date too. A session that has gone gets no snippet."""
        maskers: dict[str, Masker | None] = {}

        async def prepare(name: str) -> None:
            await self._catalog.refresh(name)
            with contextlib.suppress(NoSession, InvalidSession, FileChanged, Overrun):
                maskers[name] = await self._maskers.of(name) if mask else None

        await for_each(list({each.hit.session for each in exchanges}), prepare)
        shown = [each for each in dict.fromkeys(exchanges) if each.hit.session in maskers]
        if not shown:
            return {}
        job = Job("search", None)
        snippets = await self._workers.run(job, _cut_all, shown, maskers, sought)
        return dict(zip(shown, snippets, strict=True))


def _cut_all(
    exchanges: list[Exchange], maskers: Mapping[str, Masker | None], sought: Sought
) -> list[Shown]:
    """Of a reply that comes up again, the part is shown that adds the most."""

    @functools.cache
    def text_of(excerpt: Excerpt) -> Text:
        """It is masked before it is cut, as half a key has no shape."""
        return Text(_masked(excerpt, maskers[excerpt.session]), excerpt.is_opening)

    def show(exchange: Exchange) -> Shown:
        hit, reply = text_of(exchange.hit).snippet(sought), None
        if exchange.reply:
            reply = text_of(exchange.reply).next_snippet(sought)
            if reply is None and exchange.reply != exchange.hit:
                reply = text_of(exchange.reply).snippet(sought)
        return Shown(hit, reply)

    return list(map(show, exchanges))


def _masked(excerpt: Excerpt, masker: Masker | None) -> str:
    if masker is None:
        return excerpt.text
    before, text, after = map(visible, (excerpt.before, excerpt.text, excerpt.after))
    parts, shown_from = [], 0
    for start, end in masker.find(before + text + after):
        start, end = max(start - len(before), 0), end - len(before)
        if start < len(text) and end > 0:
            parts += [text[shown_from:start], MASK]
            shown_from = end
    return "".join([*parts, text[shown_from:]])
