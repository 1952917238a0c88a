"""From pieces of the index to the snippets that are shown, with or without their secrets."""

import contextlib
from collections.abc import Collection, Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from sessionmem.protocol.errors import InvalidSession
from sessionmemd.masking import MASK, Masker, visible
from sessionmemd.search.maskers import Maskers
from sessionmemd.search.piece import Piece
from sessionmemd.search.query import Word
from sessionmemd.search.reading import Reading
from sessionmemd.search.snippet import Text
from sessionmemd.sessions.catalog import Catalog
from sessionmemd.sessions.session import NoSession
from sessionmemd.transcript.reader import FileChanged
from sessionmemd.workers.pool import Job, Overrun, Workers
from sessionmemd.workers.side_by_side import for_each

_LONGEST_SECRET = 8192


class Excerpt(Struct, frozen=True):
    """A piece's text, with that around it, which may reveal a secret in it."""

    session: str
    entry_id: str
    text: str
    before: str = ""
    after: str = ""


def read_excerpt(reading: Reading, piece: Piece, will_be_masked: bool) -> Excerpt:
    passage = reading.passage(piece)
    around = reading.around(piece, _LONGEST_SECRET) if will_be_masked else ()
    return Excerpt(reading.name_of(piece), passage.entry_id, passage.text, *around)


class Snippets:
    def __init__(self, workers: Workers, catalog: Catalog, maskers: Maskers) -> None:
        self._workers = workers
        self._maskers = maskers
        self._catalog = catalog

    async def cut(
        self,
        excerpts: Collection[Excerpt],
        mask: bool,
        words: Sequence[Word] = (),
        worths: Sequence[float] = (),
    ) -> dict[Excerpt, str]:
        """Bring the sessions' rows up to date too. A session that has gone gets no snippet."""
        maskers: dict[str, Masker | None] = {}

        async def prepare(name: str) -> None:
            await self._catalog.refresh(name)
            with contextlib.suppress(NoSession, InvalidSession, FileChanged, Overrun):
                maskers[name] = await self._maskers.of(name) if mask else None

        await for_each(list({excerpt.session for excerpt in excerpts}), prepare)
        shown = [excerpt for excerpt in excerpts if excerpt.session in maskers]
        if not shown:
            return {}
        spelt = [replace(word, forms=None) for word in words]  # A stemmer cannot be pickled.
        job = Job("search", None)
        snippets = await self._workers.run(job, _cut_all, shown, maskers, spelt, worths)
        return dict(zip(shown, snippets, strict=True))


def _cut_all(
    excerpts: list[Excerpt],
    maskers: Mapping[str, Masker | None],
    words: Sequence[Word],
    worths: Sequence[float],
) -> list[str]:
    """Text is masked before it is cut, as half a key has no shape."""
    texts = (_masked(excerpt, maskers[excerpt.session]) for excerpt in excerpts)
    return [Text(text).snippet(words, worths).text for text in texts]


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
