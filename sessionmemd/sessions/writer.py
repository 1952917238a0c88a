"""A session's writer: the only code that changes its transcript, or the state in state.py.

Each coroutine here needs the session's write lock. Each change ends in one published commit.
"""

import asyncio
import contextlib
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import chain

import structlog
from msgspec import Struct

from sessionmem.protocol.errors import Busy, InvalidSession, SessionMemError, TooLarge
from sessionmem.protocol.replies import Appended
from sessionmemd.sessions import folders, removals, rewrite, saved_index, trash
from sessionmemd.sessions.commits import Change, Commit, Publisher
from sessionmemd.sessions.lease import Lease, Peer
from sessionmemd.sessions.loading import Loaded, add_lines, can_extend, scan_file, still_stands
from sessionmemd.sessions.state import State
from sessionmemd.sessions.view import Readable, View
from sessionmemd.sessions.wakeup import Wakeup
from sessionmemd.storage.disk import File
from sessionmemd.storage.fingerprint import Fingerprint
from sessionmemd.storage.line_edits import edit_lines
from sessionmemd.storage.open_files import OpenFiles, SharedFile
from sessionmemd.storage.scratch import scratch_path
from sessionmemd.storage.tail import Tail
from sessionmemd.transcript.header import make_header, now
from sessionmemd.transcript.index import Index
from sessionmemd.transcript.reader import FileChanged, Reader, in_memory
from sessionmemd.transcript.stage import Batch, Stage
from sessionmemd.transcript.tree import Tree, unreadable

log = structlog.get_logger()

_ATTEMPTS = 4


class Write(Struct):
    """One client's batch on its way into a commit."""

    peer: Peer
    batch: Batch
    outcome: Appended | Exception | None = None
    follow_ups: Sequence[asyncio.Task[None]] = ()
    settled: asyncio.Future[None] | None = None

    def settle(self, follow_ups: Sequence[asyncio.Task[None]]) -> None:
        self.follow_ups = follow_ups
        if self.settled:
            self.settled.set_result(None)

    def result(self) -> Appended:
        if isinstance(self.outcome, Appended):
            return self.outcome
        raise self.outcome or RuntimeError("the commit was abandoned")


class _StartOver(FileChanged):
    """The file is no longer the one that was checked, and nothing has been added to it."""


class Writer:
    def __init__(
        self, session: Readable, lease: Lease, state: State, files: OpenFiles, publisher: Publisher
    ) -> None:
        self.committed = Wakeup()
        self._session = session
        self._disk, self._folder, self._path = session.disk, session.folder, session.path
        self._lease = lease
        self._files = files
        self._publisher = publisher
        self._state = state
        self._follow_ups: list[asyncio.Task[None]] = []

    @property
    def is_tainted(self) -> bool:
        return self._state.is_tainted

    def take_follow_ups(self) -> list[asyncio.Task[None]]:
        """Return what subscribers are still doing about the latest commits."""
        taken, self._follow_ups = self._follow_ups, []
        return taken

    # Loading

    def view_if_current(self) -> View | None:
        """Return a view if the index needs no work. This takes no lock."""
        loaded = self._state.loaded
        if loaded is None:
            return None
        shared = self._files.borrow(self._path, loaded.fingerprint)
        if shared is None:
            shared = self._open_if_unchanged(loaded.fingerprint)
        return View(self._session, shared, loaded) if shared else None

    async def load(self) -> View | None:
        """Return a view of the file as it is now, or None if there is none."""
        opened = await self._open_and_catch_up(self._disk.open)
        return opened and View(self._session, *opened)

    async def notice_changes(self) -> None:
        """Tell the lease if another program has changed the file, even into no transcript."""
        with contextlib.suppress(InvalidSession):
            if view := await self.load():
                view.close()

    def distrust(self, loaded: Loaded) -> None:
        if self._state.loaded is loaded:
            self._state.invalidate()
            saved_index.discard_index(self._disk, self._folder)

    def save_index(self) -> None:
        loaded = self._state.loaded
        if loaded and loaded.index.size >= saved_index.WORTH_SAVING_BYTES and not self.is_tainted:
            saved_index.save_index(self._disk, self._folder, loaded)

    def evict(self) -> None:
        self._state.unload()
        self._files.drop(self._path)

    def _open_if_unchanged(self, expected: Fingerprint) -> SharedFile | None:
        with contextlib.suppress(FileNotFoundError), contextlib.ExitStack() as closing:
            file = closing.enter_context(self._disk.open(self._path))
            if file.fingerprint() == expected:
                closing.pop_all()
                return SharedFile(file)
        return None

    async def _open_and_catch_up(
        self, open_file: Callable[[str], File]
    ) -> tuple[SharedFile, Loaded] | None:
        try:
            file = open_file(self._path)
        except FileNotFoundError:
            if self._state.loaded is not None:
                self._state.invalidate()
                self._publish(Change.REMOVED)
            self._state.vanish()
            return None
        try:
            loaded, fingerprint = self._state.loaded, file.fingerprint()
            if loaded is None or loaded.fingerprint != fingerprint:
                loaded = await self._catch_up(file, fingerprint)
        except BaseException:
            file.close()
            raise
        return SharedFile(file), loaded

    async def _catch_up(self, file: File, fingerprint: Fingerprint) -> Loaded:
        known = self._state.loaded
        was_loaded = known is not None
        if not was_loaded:
            # A lease keeps its session loaded, so under one this file has only just appeared.
            self._state.invalidate()
            if self._disk.stat(f"{self._folder}/{folders.TAINT}"):
                self._state.taint()
            if fingerprint.size >= saved_index.WORTH_SAVING_BYTES:
                known = await saved_index.load_index(self._disk, self._folder)
            if known and known.fingerprint == fingerprint:
                self._state.adopt(known)
                return known
        await self._sync_before_showing(file)
        stands = known is not None and await still_stands(known.index, file, fingerprint.size)
        if known and stands and known.index.size == fingerprint.size:
            index = known.index
        else:
            self._state.invalidate()
            index = known.index if known and stands and can_extend(known.index) else Index()
            await self._scan(index, file, fingerprint.size)
        loaded = Loaded(index, fingerprint)
        self._state.adopt(loaded)
        self.save_index()
        if was_loaded:
            self._publish(Change.REPLACED, loaded)
        return loaded

    async def _sync_before_showing(self, file: File) -> None:
        """A killed daemon or another program may have left bytes that only the page cache holds."""
        if self.is_tainted:
            return
        try:
            await file.sync()
        except OSError as error:
            self._note_failed_sync(error)
            return
        await self._disk.sync_folder(self._folder)

    async def _scan(self, index: Index, file: File, size: int) -> None:
        try:
            await scan_file(index, file, size)
        except (InvalidSession, TooLarge) as error:
            message = f"{self._disk.absolute(self._path)}: {error}"
            raise InvalidSession(message, error.details) from None

    # Appending

    async def append(self, peer: Peer, batch: Batch) -> Appended:
        write = Write(peer, batch)
        await self.commit([write])
        return write.result()

    async def commit(self, writes: list[Write]) -> None:
        """Store the batches with one write and one sync, and give each its outcome."""
        for attempts_left in reversed(range(_ATTEMPTS)):
            try:
                await self._try_commit(writes)
            except Exception as error:
                # A refusal stands, but an acceptance has come to nothing.
                writes = [write for write in writes if not isinstance(write.outcome, Exception)]
                if isinstance(error, _StartOver) and attempts_left:
                    continue
                for write in writes:
                    write.outcome = error
            return

    async def _try_commit(self, writes: list[Write]) -> None:
        loaded = self._state.loaded
        shared = loaded and self._files.borrow(self._path, loaded.fingerprint)
        if loaded and shared:
            view = View(self._session, shared, loaded)
        elif opened := await self._open_and_catch_up(self._disk.open_to_append):
            view = View(self._session, *opened)
            self._files.keep(self._path, opened[0], view.loaded.fingerprint)
        else:
            await self._begin_session(writes)
            return
        with view:
            if view.tree.lost_header:
                raise unreadable(view.tree.lost_header)
            stage = self._stage(view.reader, writes)
            is_unfit = self._state.is_tainted or (stage.lines and view.index.needs_mend)
            if stage.has_accepted and is_unfit:
                await self.mend(view)
                faults = len(view.index.damage)
                log.info("transcript mended", session=self._session.name, faults=faults)
            elif not stage.lines:
                return
            elif view.file.fingerprint() == view.loaded.fingerprint:
                await self._extend(view, stage)
                return
        raise _StartOver

    async def _begin_session(self, writes: list[Write]) -> None:
        stage = self._stage(Reader(Tree(), in_memory(b"")), writes)
        if stage.has_accepted:
            header = make_header(rewrite.new_header_id(), now(), rewrite.default_cwd())
            await self.install([header, *(line.text for line in stage.lines.values())])

    def _stage(self, reader: Reader, writes: list[Write]) -> Stage:
        stage = Stage(reader, now())
        for write in writes:
            try:
                batch = Batch(list(self._redacted(write.batch.entries)), write.batch.expect_leaf)
                write.outcome = stage.add(batch, partial(self._lease.check_write, write.peer))
            except FileChanged:
                raise
            except SessionMemError as refusal:
                write.outcome = refusal
        return stage

    def _redacted(self, lines: Iterable[bytes]) -> Iterable[bytes]:
        """A text that the user has redacted gets in by no write."""
        redactor = self._session.redactions.redactor
        return map(redactor.in_line, lines) if redactor.traces else lines

    async def _extend(self, view: View, stage: Stage) -> None:
        index, size_before = view.index, view.index.size
        # If another program wrote too, the next request finds out by checksum what stands.
        if await self._write_and_sync(view, stage.text(index.terminated)):
            is_trusted = self._state.loaded is view.loaded  # A reader may have found it wrong.
            self._state.unload()
            await add_lines(index, view.file, stage.lines.values())
            if is_trusted:
                self._state.adopt(view.loaded)
        in_place = self._disk.stat(self._path)
        if in_place is None or not in_place.is_same_file(view.loaded.fingerprint):
            raise FileChanged  # It was replaced meanwhile, and the entries went to the old one.
        if saved_index.is_due(size_before, index.size):
            self.save_index()
        self._publish(Change.APPENDED, view.loaded, view.count)

    async def _write_and_sync(self, view: View, data: bytes) -> bool:
        """Return whether the file is just what the index and `data` add up to."""
        file = view.file
        tail = Tail(file, view.index.size)
        try:
            tail.write(data)
            fingerprint = file.fingerprint()
        except OSError:
            self._take_back(file, tail)
            raise
        alone = tail.is_all_ours(fingerprint.size)
        if alone:
            self._state.expect(fingerprint)
        try:
            await file.sync()
        except OSError as error:
            self._note_failed_sync(error)
            self._take_back(file, tail)
            raise
        return alone

    def _take_back(self, file: File, tail: Tail) -> None:
        if not tail.cut_back():
            self._state.taint()
        with contextlib.suppress(OSError):
            fingerprint = file.fingerprint()
            if tail.is_all_ours(fingerprint.size):
                self._state.expect(fingerprint)

    def _note_failed_sync(self, error: OSError) -> None:
        """The mark, for the next daemon, needs no sync: it warns only of the page cache."""
        log.error("sync failed", session=self._session.name, error=str(error))
        self._state.taint()
        with contextlib.suppress(OSError):
            self._disk.create(f"{self._folder}/{folders.TAINT}").close()

    # Whole files. Each is built in scratch space and takes effect with one rename, so a crash or
    # an error leaves the old state or the new one.

    async def install(self, lines: Iterable[bytes]) -> None:
        """Make the session's folder, with these lines as its transcript."""
        disk = self._disk
        with scratch_path(disk) as built:
            loaded = await rewrite.build_folder(
                disk, built, self._session.name, self._redacted(lines)
            )
            await disk.ensure_folder(folders.SESSIONS)
            if disk.stat(self._folder):
                await disk.ensure_folder(folders.TRASH)
            if disk.stat(self._path):
                raise FileChanged
            # If someone removed a transcript, its notes must not pass to the new session.
            trash.move_to_trash(disk, self._folder)
            disk.rename(built, self._folder)
            self._state.unload()
            try:
                await disk.sync_folder(folders.SESSIONS)
            except OSError:
                self._state.taint()
                with contextlib.suppress(OSError):
                    disk.rename(self._folder, built)
                    self._state.vanish()
                raise
        self._adopt_written(loaded)

    async def mend(self, view: View) -> None:
        """Rewrite the file without its safe damage. What takes a guess stays as it is."""
        entries = map(view.reader.entry, range(view.count))
        await self.replace(view, chain([rewrite.clean_header(view.index, view.reader)], entries))

    async def repair(self, view: View) -> None:
        """Rewrite the file clean, guesses and all, and keep the whole original."""
        lines = rewrite.clean_lines(view.index, view.reader)
        await self._replace(view, lines, [(0, view.index.size)], "original")

    async def replace(self, view: View, lines: Iterable[bytes]) -> None:
        """Put `lines`, which must hold all of the file's entries, in its place."""
        await self._replace(view, lines, view.index.damaged_spans, "damaged-lines")

    async def redact(self) -> None:
        """Take the redacted texts out of the file, damaged lines and all, and keep no backup."""
        if self._disk.stat(self._path):
            saved_index.discard_index(self._disk, self._folder)
            await edit_lines(self._disk, self._path, self._session.redactions.redactor.in_line)
            await self.notice_changes()

    async def discard(self) -> str | None:
        """Move the session's folder to the trash, and return where it went."""
        await self._disk.ensure_folder(folders.TRASH)
        await self._disk.ensure_folder(folders.SESSIONS)
        await removals.note_removal(self._disk, self._session.name, self._folder)
        trashed = trash.move_to_trash(self._disk, self._folder)
        self._state.vanish()
        # Also with nothing to move: an earlier attempt may have moved it, and failed after that.
        self._publish(Change.REMOVED)
        await trash.sync_moves(self._disk)
        return trashed

    async def _replace(
        self, view: View, lines: Iterable[bytes], dropped: Sequence[tuple[int, int]], label: str
    ) -> None:
        disk = self._disk
        with scratch_path(disk) as scratch, disk.create(scratch) as file:
            index = await rewrite.write_lines(file, self._redacted(lines))
            await file.sync()
            if dropped:
                await rewrite.back_up(view, dropped, label)
            if disk.stat(self._path) != view.loaded.fingerprint:
                # The index stays: by it, the next load tells a takeover from a mere chmod.
                raise Busy("another program touched the file during its rewrite; try again")
            saved_index.discard_index(disk, self._folder)
            disk.rename(scratch, self._path)
            # Until the rename is synced, a crash could bring the old file back.
            self._state.taint()
            loaded = Loaded(index, file.fingerprint())
        try:
            await disk.sync_folder(self._folder)
            await disk.sync_folder(folders.SESSIONS)
        except OSError:
            self._state.adopt(loaded)
            self._publish(Change.REPLACED, loaded)
            raise
        with contextlib.suppress(OSError):
            disk.remove(f"{self._folder}/{folders.TAINT}")
        self._adopt_written(loaded)

    def _adopt_written(self, loaded: Loaded) -> None:
        self._state.adopt(loaded)
        self._state.cleanse()
        self.save_index()
        self._publish(Change.REPLACED, loaded)

    def _publish(self, change: Change, loaded: Loaded | None = None, first: int = 0) -> None:
        if change is not Change.APPENDED:
            self._files.drop(self._path)
        self.committed.fire()
        commit = Commit(self._session.name, change, loaded, first)
        if started := self._publisher.publish(commit):
            self._follow_ups = [task for task in self._follow_ups if not task.done()] + started
