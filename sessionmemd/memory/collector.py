"""Makes each session's takeaways in the background, and saves them in its `takeaways.json`.

They start from the state in the session's notes, if it has any, and never change those. The file is
disposable, and goes with the session's folder. It counts only for the transcript's fingerprint.
"""

import contextlib
from collections import OrderedDict
from collections.abc import Iterable

import anyio
import msgspec
import structlog
from msgspec import Struct, structs

from sessionmem.protocol.errors import InvalidSession
from sessionmemd.extract import state as builtin
from sessionmemd.extract.state import ExtractorState, UnreadableState
from sessionmemd.memory.takeaways import Takeaways, take_away
from sessionmemd.memory.workplaces import read_last_branch
from sessionmemd.notes.builder import Span, choose_piece, read_span
from sessionmemd.notes.checkpoints import load_checkpoint
from sessionmemd.sessions.catalog_row import Row
from sessionmemd.sessions.commits import Change, Commit
from sessionmemd.sessions.erasures import Erasure
from sessionmemd.sessions.folders import folder_of
from sessionmemd.sessions.registry import Registry
from sessionmemd.sessions.session import NoSession, Session
from sessionmemd.sessions.view import View
from sessionmemd.sessions.wakeup import Wakeup
from sessionmemd.storage.fingerprint import Fingerprint
from sessionmemd.storage.scratch import remove_synced, replace_unsynced
from sessionmemd.transcript.reader import Reader
from sessionmemd.transcript.tree import NO_ENTRY
from sessionmemd.workers.pool import Overrun
from sessionmemd.workers.side_by_side import AT_ONCE

log = structlog.get_logger()

TAKEAWAYS = "takeaways.json"
# Raise it with any change to what `take_away` chooses.
_FORMAT_VERSION = 4
_TASK = "brief"
_KEPT_IN_MEMORY = 4096
_PIECE_BYTES = 2 * 1024 * 1024
# Larger transcripts have a queue of their own, so that a small one never waits behind them.
_SMALL_BYTES = 1024 * 1024


class _Saved(Struct, frozen=True):
    version: int
    extractor: int
    fingerprint: Fingerprint
    takeaways: Takeaways


class Collector:
    def __init__(self, registry: Registry) -> None:
        self.workers = registry.workers
        self._registry = registry
        self._disk = registry.disk
        self._known: OrderedDict[str, _Saved] = OrderedDict()
        self._small: OrderedDict[str, None] = OrderedDict()
        self._large: OrderedDict[str, None] = OrderedDict()
        self._under_way: set[str] = set()
        self._work = Wakeup()
        self._progress = Wakeup()

    def on_commit(self, commit: Commit) -> None:
        if commit.change is not Change.APPENDED:
            self._known.pop(commit.session, None)

    def get(self, row: Row) -> Takeaways | None:
        """Return the takeaways of all that the row covers, or None if they are yet to be made."""
        saved = self._known.get(row.name) or self._load(row)
        if saved is None:
            return None
        self._keep(row.name, saved)
        made_from, wanted = saved.fingerprint, row.fingerprint
        is_ahead = made_from.is_same_file(wanted) and made_from.size > wanted.size
        return saved.takeaways if made_from == wanted or is_ahead else None

    def request(self, rows: Iterable[Row]) -> None:
        """Have these made next, in this order."""
        for row in reversed(list(rows)):
            queue = self._small if row.fingerprint.size <= _SMALL_BYTES else self._large
            queue[row.name] = None
            queue.move_to_end(row.name, last=False)
        self._work.fire()

    async def wait_for(self, rows: Iterable[Row]) -> None:
        for row in rows:
            while row.name in self._small or row.name in self._large:
                await self._progress.wait()

    async def erase(self, erasure: Erasure) -> None:
        for name in erasure.sessions:
            self._known.pop(name, None)
            await remove_synced(self._disk, folder_of(name), TAKEAWAYS)

    async def run(self) -> None:
        """Work off the requests until cancelled. No failure ends it."""
        async with anyio.create_task_group() as tasks:
            for _ in range(AT_ONCE):
                tasks.start_soon(self._work_off, self._small)
            tasks.start_soon(self._work_off, self._large)

    async def _work_off(self, queue: OrderedDict[str, None]) -> None:
        while True:
            while (name := next((n for n in queue if n not in self._under_way), None)) is None:
                await self._work.wait()
            self._under_way.add(name)
            try:
                with self._registry.visit(name) as session, contextlib.suppress(NoSession):
                    await self._collect(session)
            except Exception as fault:
                log.warning("reading for the brief failed", session=name, exc_info=fault)
            del queue[name]
            self._under_way.remove(name)
            self._work.fire()  # It may have grown, and be in the other queue too.
            self._progress.fire()
            await anyio.lowlevel.checkpoint()

    async def _collect(self, session: Session) -> None:
        fingerprint, is_set_aside = self._disk.stat(session.path), False
        try:
            with await session.read() as view:
                fingerprint, forgotten = view.loaded.fingerprint, view.find_forgotten()
                # While an append is being synced, its bytes are in the file but not in the view.
                shows_all = view.index.size == fingerprint.size
                takeaways = await _read(view)
                if view.find_forgotten() != forgotten or not shows_all:
                    return
        except InvalidSession:
            takeaways = Takeaways()
        except Overrun:
            takeaways, is_set_aside = Takeaways(), True
        # No await from here on, or a purged session's words could land in a new one's folder.
        in_place = self._disk.stat(session.path)
        if fingerprint and in_place and in_place.is_same_file(fingerprint):
            saved = _Saved(_FORMAT_VERSION, builtin.VERSION, fingerprint, takeaways)
            self._keep(session.name, saved)
            if is_set_aside:
                return  # The next daemon tries again.
            with contextlib.suppress(OSError):
                path = f"{session.folder}/{TAKEAWAYS}"
                replace_unsynced(self._disk, path, msgspec.json.encode(saved))
                del self._known[session.name]  # Most are made ahead, and never asked for.

    def _load(self, row: Row) -> _Saved | None:
        with contextlib.suppress(OSError, ValueError):
            with self._disk.open(f"{row.folder}/{TAKEAWAYS}") as file:
                saved = msgspec.json.decode(file.read_at(0, file.fingerprint().size), type=_Saved)
            if (saved.version, saved.extractor) == (_FORMAT_VERSION, builtin.VERSION):
                return saved
        return None

    def _keep(self, name: str, saved: _Saved) -> None:
        self._known[name] = saved
        self._known.move_to_end(name)
        if len(self._known) > _KEPT_IN_MEMORY:
            self._known.popitem(last=False)


async def _read(view: View) -> Takeaways:
    """Go on from the extractor's state in the branch's notes, if there is a usable one."""
    through, checkpoint = await load_checkpoint(view, view.leaf)
    if through != NO_ENTRY and checkpoint.rebuilt_through is None:
        with contextlib.suppress(UnreadableState):
            return await _read_on(view, through, bytes(checkpoint.state), checkpoint.withdrawn)
    return await _read_on(view, NO_ENTRY, None, ())


async def _read_on(
    view: View, reached: int, state: bytes | None, withdrawn: Iterable[str]
) -> Takeaways:
    while True:
        span = await choose_piece(view, reached, view.leaf, view.leaf, _PIECE_BYTES)
        if span.end in (view.leaf, reached):
            return await view.work(_TASK, _finish, state, withdrawn, span)
        state = await view.work(_TASK, _go_on, state, withdrawn, span)
        reached, withdrawn = span.end, ()


def _go_on(reader: Reader, saved: bytes | None, withdrawn: Iterable[str], span: Span) -> bytes:
    return _absorb(reader, saved, withdrawn, span).dump()


def _finish(reader: Reader, saved: bytes | None, withdrawn: Iterable[str], span: Span) -> Takeaways:
    takeaways = take_away(_absorb(reader, saved, withdrawn, span))
    return structs.replace(takeaways, branch=read_last_branch(reader, span.end))


def _absorb(
    reader: Reader, saved: bytes | None, withdrawn: Iterable[str], span: Span
) -> ExtractorState:
    state = ExtractorState() if saved is None else ExtractorState.load(saved)
    state.forget(withdrawn)
    state.set_folder(span.cwd)
    for message in read_span(reader, span).messages:
        state.absorb(message)
    return state
