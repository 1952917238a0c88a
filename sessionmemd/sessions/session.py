"""The one owner of a session: its write lock, its lease, and the index that it trusts.

Every request opens the file and compares its fingerprint with the index's, so no descriptor is kept
between requests and no stale entry is served. Readers take the write lock only to load.
"""

import asyncio
import contextlib
import shlex
from collections.abc import Callable
from typing import TYPE_CHECKING, Self

import structlog
from msgspec import UNSET

from sessionmem.protocol.errors import InvalidSession, NotFound, TooLarge
from sessionmem.protocol.requests import LeafChoice
from sessionmemd.sessions import folders, saved_index
from sessionmemd.sessions.lease import Lease
from sessionmemd.sessions.loading import Loaded, can_extend, scan_file, still_stands
from sessionmemd.sessions.wakeup import Wakeup
from sessionmemd.storage.disk import Disk, File
from sessionmemd.storage.fingerprint import Fingerprint
from sessionmemd.transcript.index import Index
from sessionmemd.transcript.reader import FileChanged, Reader
from sessionmemd.transcript.tree import NO_ENTRY, NeedsRepair

if TYPE_CHECKING:
    from sessionmemd.sessions.commit import Write

log = structlog.get_logger()


class NoSession(NotFound):
    def __init__(self, name: str) -> None:
        super().__init__(f'there is no session "{name}"; `sessionmemd ls` lists them')


class Session:
    def __init__(self, disk: Disk, name: str) -> None:
        self.disk = disk
        self.name = name
        self.folder = f"{folders.SESSIONS}/{folders.folder_name(name)}"
        self.path = f"{self.folder}/{folders.TRANSCRIPT}"
        self.lock = asyncio.Lock()  # Every append takes it, and anyio's costs more.
        self.lease = Lease()
        self.changed = Wakeup()
        self.writes: list[Write] = []
        self.loaded: Loaded | None = None
        # A sync failed. Linux then marks the pages clean, so a second try would lie: nothing more
        # is added until the file has been written anew.
        self.tainted = False

    def exists(self) -> bool:
        return self.disk.stat(self.path) is not None

    async def read(self) -> "View":
        """Return the session as it is on disk now. Raises NoSession or InvalidSession."""
        if view := self._open_if_cached():
            return view
        async with self.lock:
            view = await self.load(self.disk.open)
        if view is None:
            raise NoSession(self.name)
        return view

    async def load(self, open_file: Callable[[str], File]) -> "View | None":
        """With the lock held, return a view of the file, or None if there is none."""
        try:
            file = open_file(self.path)
        except FileNotFoundError:
            if self.loaded is not None:
                self.lease.disturb()
            self.loaded, self.tainted = None, False
            return None
        try:
            fingerprint = file.fingerprint()
            if self.loaded is None or self.loaded.fingerprint != fingerprint:
                self.loaded = await self._catch_up(file, fingerprint)
        except BaseException:
            file.close()
            raise
        return View(self, file, self.loaded)

    async def notice_changes(self) -> None:
        """With the lock held, let the lease learn of an outside change. The file may be spoilt."""
        with contextlib.suppress(InvalidSession):
            if view := await self.load(self.disk.open):
                view.file.close()

    def save_index(self, loaded: Loaded) -> None:
        if loaded.index.size >= saved_index.WORTH_SAVING_BYTES and not self.tainted:
            saved_index.save_index(self.disk, self.folder, loaded)

    def taint(self, error: OSError) -> None:
        """Note a failed sync, for the next daemon too.

        The mark needs no sync: it has to last only as long as the page cache that it warns of.
        """
        log.error("sync failed", session=self.name, error=str(error))
        self.tainted = True
        with contextlib.suppress(OSError):
            self.disk.create(f"{self.folder}/{folders.TAINT}").close()

    def distrust(self, loaded: Loaded) -> None:
        """Drop an index that the file's bytes have proved wrong."""
        if self.loaded is loaded:
            self.loaded = None
            self.lease.disturb()
            saved_index.discard_index(self.disk, self.folder)

    def _open_if_cached(self) -> "View | None":
        if self.loaded is None:
            return None
        try:
            file = self.disk.open(self.path)
        except FileNotFoundError:
            return None
        view = None
        try:
            if file.fingerprint() == self.loaded.fingerprint:
                view = View(self, file, self.loaded)
        finally:
            if view is None:
                file.close()
        return view

    async def _catch_up(self, file: File, fingerprint: Fingerprint) -> Loaded:
        known = self.loaded
        if known is None:
            # A lease keeps its session loaded, so under one this file has only just appeared.
            self.lease.disturb()
            if self.disk.stat(f"{self.folder}/{folders.TAINT}"):
                self.tainted = True
            if fingerprint.size >= saved_index.WORTH_SAVING_BYTES:
                known = await saved_index.load_index(self.disk, self.folder)
            if known and known.fingerprint == fingerprint:
                return known
        await self._sync_before_showing(file)
        stands = known is not None and await still_stands(known.index, file, fingerprint.size)
        if known and stands and known.index.size == fingerprint.size:
            index = known.index
        else:
            self.lease.disturb()
            self.loaded = None
            index = known.index if known and stands and can_extend(known.index) else Index()
            await self._scan(index, file, fingerprint.size)
            self.changed.fire()
        loaded = Loaded(index, fingerprint)
        self.save_index(loaded)
        return loaded

    async def _sync_before_showing(self, file: File) -> None:
        """A killed daemon or another program may have left bytes that only the page cache holds."""
        if self.tainted:
            return
        try:
            await file.sync()
        except OSError as error:
            self.taint(error)
            return
        await self.disk.sync_folder(self.folder)

    async def _scan(self, index: Index, file: File, size: int) -> None:
        try:
            await scan_file(index, file, size)
        except (InvalidSession, TooLarge) as error:
            message = f"{self.disk.absolute(self.path)}: {error}"
            raise InvalidSession(message, error.details) from None


class View:
    """A session at one moment, with its file open. Use it in a `with` block.

    The tree may grow meanwhile, but what it held stays readable, even if the file is replaced.
    """

    def __init__(self, session: Session, file: File, loaded: Loaded) -> None:
        self.session = session
        self.file = file
        self.loaded = loaded
        self.index = loaded.index
        self.tree = loaded.index.tree
        self.leaf = self.tree.leaf
        self.reader = Reader(self.tree, file.read_at)

    def find(self, entry_id: str) -> int:
        position = self.tree.positions.get(entry_id)
        if position is None:
            raise NotFound(f'session "{self.session.name}" has no entry "{entry_id:.80}"')
        return position

    def choose_leaf(self, choice: LeafChoice) -> int:
        if choice is UNSET:
            return self.leaf
        return NO_ENTRY if choice is None else self.find(choice)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self.file.close()
        if error is not None:
            self.answer_for(error)

    def answer_for(self, error: BaseException) -> None:
        """Draw the consequence of an error that came of reading, or raise it with its remedy."""
        if isinstance(error, FileChanged):
            self.session.distrust(self.loaded)
        elif isinstance(error, NeedsRepair):
            command = f"sessionmemd repair {shlex.quote(self.session.name)}"
            raise InvalidSession(f'{error}; run "{command}"', error.details) from None
