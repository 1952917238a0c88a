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
import stat
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import TypeAlias, TypeVar

import anyio.to_thread
import msgspec
import structlog

from sessionmemd.search import tables

log = structlog.get_logger()

T = TypeVar("T")
Job: TypeAlias = Callable[[sqlite3.Connection], T]

FOLDER = "search"
_SHARDS = 32
# These failures are not the file's fault, and a new file would fare no better.
_OUTSIDE_CAUSES = (
    sqlite3.SQLITE_BUSY,
    sqlite3.SQLITE_CANTOPEN,
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_PERM,
)


class Shard:
    """Any method may raise OSError. `lock` is for those who change the file by what they read."""

    def __init__(
        self, file: Path, thread: anyio.CapacityLimiter, on_loss: Callable[[], None]
    ) -> None:
        self.lock = anyio.Lock()
        self.losses = 0
        self._file = file
        self._thread = thread
        self._on_loss = on_loss

    async def read(self, job: Job[T]) -> T | None:
        """Return the job's result, or None if there is no usable file."""
        return await self._run(job, 0)

    async def write(self, job: Job[None]) -> None:
        """Run the job, on a new file if need be. A spoilt file is removed in place of that."""
        await self._run(job, os.O_CREAT)

    async def erase(self) -> None:
        await anyio.to_thread.run_sync(self._remove, limiter=self._thread)
        self._on_loss()

    async def _run(self, job: Job[T], flags: int) -> T | None:
        losses = self.losses
        result = await anyio.to_thread.run_sync(self._try, job, flags, limiter=self._thread)
        if self.losses != losses:
            self._on_loss()
        return result

    def _try(self, job: Job[T], flags: int) -> T | None:
        if not self._prepare(flags):
            return None
        try:
            with contextlib.closing(
                sqlite3.connect(self._file, 0, isolation_level=None)
            ) as database:
                _set_up(database)
                return job(database)
        except (sqlite3.DatabaseError, msgspec.DecodeError, tables.Outdated) as error:
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            if code in _OUTSIDE_CAUSES:
                number = errno.ENOSPC if code == sqlite3.SQLITE_FULL else errno.EIO
                raise OSError(number, str(error), str(self._file)) from None
            log.warning("search index discarded", file=self._file.name, cause=type(error).__name__)
            self._remove()
            return None

    def _prepare(self, flags: int) -> bool:
        """Tell whether the file is there. SQLite would follow links, and make it with mode 0644."""
        folder = self._file.parent
        with contextlib.suppress(FileExistsError):
            folder.mkdir(0o700)
        if not stat.S_ISDIR(folder.lstat().st_mode):
            raise OSError(
                errno.ENOTDIR, "A symbolic link or a stray file is in the way", str(folder)
            )
        try:
            os.close(os.open(self._file, flags | os.O_RDWR | os.O_NOFOLLOW | os.O_NONBLOCK, 0o600))
        except FileNotFoundError:
            return False
        return True

    def _remove(self) -> None:
        self.losses += 1
        if self._file.parent.is_symlink():
            return
        for path in (self._file, f"{self._file}-journal"):
            with contextlib.suppress(FileNotFoundError, NotADirectoryError):
                os.unlink(path)


class Shards:
    """`on_loss` is called when a file has been removed, and so its sessions need indexing."""

    def __init__(self, folder: Path, on_loss: Callable[[], None]) -> None:
        thread = anyio.CapacityLimiter(1)
        self.all = [Shard(folder / f"{n:02}.db", thread, on_loss) for n in range(_SHARDS)]

    def of(self, session: str) -> Shard:
        return self.all[zlib.crc32(session.encode()) % _SHARDS]


def _set_up(database: sqlite3.Connection) -> None:
    # Sorting in memory keeps every byte inside the data folder.
    database.executescript("PRAGMA synchronous = OFF; PRAGMA temp_store = MEMORY")
    (version,) = database.execute("PRAGMA user_version").fetchone()
    if version == 0 and database.execute("PRAGMA page_count").fetchone() == (0,):
        database.executescript(tables.SCHEMA)
    elif version != tables.VERSION:
        raise tables.Outdated
