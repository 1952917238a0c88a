"""The maskers of the sessions that hits are in.

Learning a session's secrets takes reading all of it, which for twenty sessions costs several times
the search itself. So it is done ahead, while the index rests. Few sessions have any secret, and the
saved survey of the others spares a search from opening them.
"""

import contextlib

import structlog

from sessionmem.protocol.errors import SessionMemError
from sessionmemd.masking import Masker
from sessionmemd.search.indexer import Indexer
from sessionmemd.sessions import folders, secrets
from sessionmemd.sessions.catalog import Catalog
from sessionmemd.sessions.registry import Registry
from sessionmemd.storage.pacing import Pacer
from sessionmemd.transcript.reader import FileChanged

log = structlog.get_logger()

_REST_SECONDS = 5.0


class Maskers:
    def __init__(self, registry: Registry, catalog: Catalog, indexer: Indexer) -> None:
        self._registry = registry
        self._catalog = catalog
        self._indexer = indexer

    async def of(self, name: str) -> Masker:
        """It knows the secrets of all that is indexed. The session's row must be up to date."""
        return Masker() if self._has_no_secrets(name) else await self._read(name)

    async def run(self) -> None:
        """Survey each session that has no survey, newest first, until cancelled."""
        index, seen, pacer = self._indexer.index, set[str](), Pacer()
        while True:
            await self._indexer.wait_for_rest(_REST_SECONDS)
            names = [index.by_key[key].name for key in sorted(index.by_key, reverse=True)]
            unseen = [name for name in names if name not in seen]
            seen = set(names)
            if not unseen:
                await self._indexer.wait_for_round()
            for name in unseen:
                try:
                    await self._survey(name)
                except Exception as fault:
                    log.warning("surveying for secrets failed", session=name, exc_info=fault)
                await pacer.yield_if_due()

    async def _survey(self, name: str) -> None:
        with contextlib.suppress(SessionMemError, FileChanged, OSError):  # A search tries again.
            if not self._registry.disk.stat(f"{folders.folder_of(name)}/{secrets.SURVEY}"):
                async with self._registry.workers.housekeeping():
                    await self._read(name)

    def _has_no_secrets(self, name: str) -> bool:
        """A subagent also has those of its parent."""
        indexed, row = self._indexer.index.get(name), self._catalog.get(name)
        if indexed is None or row is None or row.parent is not None:
            return False
        empty = secrets.Survey(count=indexed.entries, digest=indexed.digest)
        return secrets.load_survey(self._registry.disk, row.folder) == empty

    async def _read(self, name: str) -> Masker:
        with self._registry.visit(name) as session, await session.read() as view:
            return await view.masker()
