"""Keeps each session's index in step with its transcript: in the background, or for a search.

How far a session is indexed is stored with its terms, so a lost file, a restart and an outside
change are all found the same way. A batch is written in one step of the event loop, and only if
the transcript that it came from is still in the folder. No purged word can thus be written late.
"""

import contextlib
import time
from collections.abc import Iterator
from weakref import WeakValueDictionary

import anyio
import structlog

from sessionmem.protocol.errors import InvalidSession, StorageError
from sessionmemd.search.batches import IndexBatch, read_batch, split_off_tail, stands_in
from sessionmemd.search.index_file import IndexFile, Manifest
from sessionmemd.search.segment import Output, Spoilt
from sessionmemd.sessions.catalog import Catalog, Found
from sessionmemd.sessions.commits import Change, Commit
from sessionmemd.sessions.erasures import Erasure
from sessionmemd.sessions.registry import Registry
from sessionmemd.sessions.session import NoSession, Session
from sessionmemd.sessions.view import View
from sessionmemd.sessions.wakeup import Wakeup
from sessionmemd.storage.pacing import Pacer
from sessionmemd.transcript.reader import FileChanged

log = structlog.get_logger()

_GATHER_SECONDS = 1.0
_LONGEST_RETRY_SECONDS = 60.0
# While clients are at work, background indexing rests this many times as long as it works.
_REST_FACTOR = 19
_LONGEST_REST_SECONDS = 2.0
_LONG_BACKLOG_BYTES = 1024 * 1024


class Indexer:
    def __init__(self, registry: Registry, catalog: Catalog) -> None:
        self._registry = registry
        self._disk = registry.disk
        self._catalog = catalog
        self._manifests: dict[str, Manifest] = {}
        self._locks: WeakValueDictionary[str, anyio.Lock] = WeakValueDictionary()
        self._searches = 0
        self._pending: dict[str, None] = {}
        self._survey_is_due = True
        self._work = Wakeup()

    def on_commit(self, commit: Commit) -> None:
        """A write pays only for this note. A removal has taken the index along with the folder."""
        if commit.change is Change.REMOVED:
            self._manifests.pop(commit.session, None)
        else:
            self._schedule(commit.session)

    def manifest_of(self, name: str) -> Manifest | None:
        """Return what the session's file holds, as of `find_behind` or `catch_up`."""
        return self._manifests.get(name)

    async def find_behind(self, sessions: list[Found]) -> list[str]:
        """Return those whose index is behind, in the best order to catch up in."""
        behind, pacer = [], Pacer()
        for found in sessions:
            manifest = self._load(found.name, found.folder)
            if manifest.fingerprint != found.fingerprint:
                behind.append((_urgency(found, manifest), found.name))
            await pacer.yield_if_due()
        names = [name for _, name in sorted(behind)]
        for name in names:
            self._schedule(name)
        return names

    async def catch_up(self, name: str) -> None:
        """Index all that the session holds now. A cancellation keeps the batches that are done."""
        with self._registry.visit(name) as session:
            while not await self._advance(session):
                pass

    async def erase(self, erasure: Erasure) -> None:
        for name in erasure.sessions:
            await self.discard(name)

    async def discard(self, name: str) -> None:
        """Remove the session's index, with any batch under way. It is made again as needed."""
        with self._registry.visit(name) as session:
            async with self._lock_of(name):
                self._remove(session)
                if session.exists():
                    await self._disk.sync_folder(session.folder)
                    self._schedule(name)

    @contextlib.contextmanager
    def searching(self) -> Iterator[None]:
        """Meanwhile no batch sets out to redo a segment, which the search may be reading."""
        self._searches += 1
        try:
            yield
        finally:
            self._searches -= 1

    async def run(self) -> None:
        """Index in the background until cancelled. No failure ends it."""
        delay = _GATHER_SECONDS
        while True:
            if not (self._pending or self._survey_is_due):
                await self._work.wait()
            await anyio.sleep(delay)
            try:
                await self._work_off()
                delay = _GATHER_SECONDS
            except Exception as fault:
                _report(fault, None)
                self._survey_is_due = True
                delay = min(2 * delay, _LONGEST_RETRY_SECONDS)

    def _schedule(self, name: str) -> None:
        self._pending[name] = None
        self._work.fire()

    async def _work_off(self) -> None:
        if self._survey_is_due:
            self._survey_is_due = False
            await self.find_behind(await self._catalog.scan())
        names, self._pending = self._pending, {}
        for name in names:
            try:
                await self._catch_up_gently(name)
            except StorageError:
                raise
            except Exception as fault:
                _report(fault, name)  # The fault is this session's, and the next survey finds it.

    async def _catch_up_gently(self, name: str) -> None:
        with self._registry.visit(name) as session:
            done = False
            while not done:
                started, uses = time.monotonic(), self._count_uses()
                done = await self._advance(session)
                is_busy = self._count_uses() != uses or self._registry.is_any_in_use()
                rest = _REST_FACTOR * (time.monotonic() - started) if is_busy else 0
                await anyio.sleep(min(rest, _LONGEST_REST_SECONDS))

    def _count_uses(self) -> int:
        cache = self._registry.figures()
        return cache.hits + cache.misses

    async def _advance(self, session: Session) -> bool:
        """Index one batch, and tell whether that was all."""
        async with self._lock_of(session.name):
            fingerprint = self._disk.stat(session.path)
            manifest = self._load(session.name, session.folder)
            if fingerprint and manifest.fingerprint == fingerprint:
                return True
            try:
                with await session.read() as view:
                    batch = await self._read_on(view, manifest)
                    now = self._disk.stat(session.path)
                    if now is None or not now.is_same_file(view.loaded.fingerprint):
                        return False
                    if batch.manifest != manifest:
                        self._write(session, batch)
                    return batch.is_last
            except (FileChanged, Spoilt):
                return False
            except NoSession:
                self._remove(session)
            except InvalidSession:
                # Recorded as empty, it is not read again until it changes.
                self._write(session, IndexBatch(Output(0), Manifest(fingerprint=fingerprint), True))
            return True

    async def _read_on(self, view: View, manifest: Manifest) -> IndexBatch:
        if not stands_in(manifest, view):
            manifest = Manifest()
        if self._searches:
            return await read_batch(view, manifest.segments, manifest.end)
        return await read_batch(view, *split_off_tail(manifest, view))

    def _load(self, name: str, folder: str) -> Manifest:
        manifest = self._manifests.get(name) or IndexFile(self._disk, folder).load()
        if manifest is None:
            return Manifest()
        self._manifests[name] = manifest
        return manifest

    def _write(self, session: Session, batch: IndexBatch) -> None:
        file = IndexFile(self._disk, session.folder)
        self._manifests.pop(session.name, None)
        try:
            file.update(batch.output, batch.manifest)
        except OSError as error:
            with contextlib.suppress(OSError):
                file.remove()
            raise StorageError(
                f"the search index {self._disk.absolute(file.path)} cannot be written: "
                f"{error.strerror}; see to that (`sessionmemd prune` frees space) and retry"
            ) from None
        self._manifests[session.name] = batch.manifest

    def _remove(self, session: Session) -> None:
        self._manifests.pop(session.name, None)
        IndexFile(self._disk, session.folder).remove()

    def _lock_of(self, name: str) -> anyio.Lock:
        return self._locks.setdefault(name, anyio.Lock())


def _urgency(found: Found, manifest: Manifest) -> tuple[bool, int]:
    """What was just said is the likeliest to be looked for, and must not wait behind an import."""
    indexed = manifest.fingerprint.size if manifest.fingerprint else 0
    return found.fingerprint.size - indexed > _LONG_BACKLOG_BYTES, -found.fingerprint.mtime_ns


def _report(fault: Exception, session: str | None) -> None:
    if isinstance(fault, OSError | StorageError):
        log.warning("indexing failed", session=session, error=str(fault))
    else:
        log.error("indexing raised", session=session, exc_info=fault)
