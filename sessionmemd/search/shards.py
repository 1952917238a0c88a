"""The index's files: `search/00.db` to `search/31.db`, with each session in one, by its name.

Terms are only ever added to a file. To take any out, the file is removed and its other sessions
are indexed anew. No tombstone, free page or journal can then keep a word of a purged session, on
any version of SQLite, and it works on a full disk.

A file is open only during one job, and jobs run one at a time in a thread. Nothing is synced: a
file that proves to be spoilt, or of another version, is removed like any other.
"""

import contextlib
import errno
import os
import sqlite3
import zlib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TypeAlias, TypeVar

import anyio.from_thread
import anyio.lowlevel
import anyio.to_thread
import structlog
from msgspec import DecodeError

from sessionmem.protocol.errors import StorageError
from sessionmemd.search import tables

log = structlog.get_logger()

T = TypeVar("T")
Job: TypeAlias = Callable[[sqlite3.Connection], T]

FOLDER = "search"
_SHARDS = 32
_STEPS_BETWEEN_CHECKS = 500_000
_OUTSIDE_CAUSES = (
    sqlite3.SQLITE_BUSY,
    sqlite3.SQLITE_CANTOPEN,
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_INTERRUPT,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_PERM,
)


class Shard:
    """Any method may raise StorageError. Hold `lock` to change the file by what was read."""

    def __init__(self, file: Path, on_loss: Callable[[], None]) -> None:
        self.lock = anyio.Lock()
        self.losses = 0
        self._file = file
        self._thread = anyio.CapacityLimiter(1)
        self._on_loss = on_loss

    async def read(self, job: Job[T]) -> T | None:
        """Return the job's result, or None if there is no usable file."""
        return await self._in_thread(partial(self._attempt, job, 0))

    async def write(self, job: Job[None]) -> None:
        """Run the job, on a new file if there is none. A spoilt one is only removed."""
        await self._in_thread(partial(self._attempt, job, os.O_CREAT))

    async def erase(self) -> None:
        await self._in_thread(self._remove)

    async def _in_thread(self, call: Callable[[], T]) -> T:
        losses = self.losses
        try:
            return await anyio.to_thread.run_sync(call, limiter=self._thread)
        except (OSError, sqlite3.DatabaseError) as error:
            await anyio.lowlevel.checkpoint_if_cancelled()
            cause = error.strerror if isinstance(error, OSError) else error
            raise StorageError(
                f"the search index {self._file} cannot be used: {cause}; "
                "see to that (`sessionmemd prune` frees space) and retry"
            ) from None
        finally:
            if self.losses != losses:
                self._on_loss()

    def _attempt(self, job: Job[T], flags: int) -> T | None:
        size = self._prepare(flags)
        if size is None:
            return None
        try:
            database = sqlite3.connect(self._file, timeout=0, isolation_level=None)
            with contextlib.closing(database):
                _set_up(database)
                return job(database)
        except (sqlite3.DatabaseError, UnicodeDecodeError, DecodeError, tables.Outdated) as error:
            if isinstance(error, sqlite3.DatabaseError) and (size == 0 or _is_outside_cause(error)):
                raise  # A new file would fare no better.
            log.warning("search index discarded", file=self._file.name, cause=type(error).__name__)
            self._remove()
            return None

    def _prepare(self, flags: int) -> int | None:
        """Return the file's size, if it is there. SQLite would follow links, and use mode 0644."""
        with contextlib.suppress(FileExistsError):
            self._file.parent.mkdir(0o700)
        if not self._has_folder():
            raise OSError(errno.ENOTDIR, "A symbolic link or a stray file is in the way")
        try:
            descriptor = os.open(self._file, flags | os.O_RDWR | os.O_NOFOLLOW, 0o600)
        except FileNotFoundError:
            return None
        size = os.fstat(descriptor).st_size
        os.close(descriptor)
        return size

    def _has_folder(self) -> bool:
        return self._file.parent.is_dir() and not self._file.parent.is_symlink()

    def _remove(self) -> None:
        if self._has_folder():
            self.losses += 1
            # In this order, a crash in between leaves a file that the next start looks into.
            Path(f"{self._file}-journal").unlink(missing_ok=True)
            self._file.unlink(missing_ok=True)


class Shards:
    """`on_loss` is called when a file has been removed, and so its sessions need indexing."""

    def __init__(self, folder: Path, on_loss: Callable[[], None]) -> None:
        self.all = [Shard(folder / f"{n:02}.db", on_loss) for n in range(_SHARDS)]

    def of(self, session: str) -> Shard:
        return self.all[zlib.crc32(session.encode()) % _SHARDS]


def _set_up(database: sqlite3.Connection) -> None:
    # A long query ends with its task: when the client leaves, or the daemon stops.
    database.set_progress_handler(anyio.from_thread.check_cancelled, _STEPS_BETWEEN_CHECKS)
    # Sorting in memory keeps every byte inside the data folder.
    database.executescript("PRAGMA synchronous = OFF; PRAGMA temp_store = MEMORY")
    (version,) = database.execute("PRAGMA user_version").fetchone()
    if version == 0 and database.execute("PRAGMA page_count").fetchone() == (0,):
        database.executescript(tables.SCHEMA)
    elif version != tables.VERSION:
        raise tables.Outdated


def _is_outside_cause(error: sqlite3.DatabaseError) -> bool:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF in _OUTSIDE_CAUSES
