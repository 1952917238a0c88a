"""Erasures, and those who subscribe to them.

Whatever keeps words that it took from transcripts subscribes here, so that no removal, forgetting
or redaction can leave it out. An erasure is noted on disk before the transcripts change, and
struck off once every subscriber has finished. What a crash cuts short, the next daemon finishes.
"""

import contextlib
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable
from enum import StrEnum
from typing import TypeAlias

import anyio
import structlog
from msgspec import Struct

from sessionmem.protocol.errors import StorageError
from sessionmemd.storage.disk import Disk
from sessionmemd.storage.documents import read_document, write_document

log = structlog.get_logger()

ERASING = "erasing"
_FORMAT_VERSION = 1


class Cause(StrEnum):
    REMOVED = "removed"  # The sessions went to the trash, or for good.
    FORGOTTEN = "forgotten"  # Entries of theirs were forgotten, or brought back.
    REDACTED = "redacted"  # A text was taken out of them. Other stores may hold it too.


class Erasure(Struct, frozen=True):
    cause: Cause
    sessions: tuple[str, ...]


Eraser: TypeAlias = Callable[[Erasure], Awaitable[None]]
"""It drops what it took from those sessions, and takes again only what they hold now.

Once it returns, no erased word is in its files or its memory, and no work under way will put one
back. It may hear of an erasure twice, or of one that never came about. No write lock is held.
"""


class _Noted(Struct, frozen=True):
    version: int
    erasure: Erasure


class Erasures:
    def __init__(self, disk: Disk) -> None:
        self._disk = disk
        self._erasers: list[Eraser] = []
        self._cut_short = [f"{ERASING}/{name}" for name in disk.list_folder(ERASING)]

    def subscribe(self, eraser: Eraser) -> None:
        """Subscribers are called one at a time, in this order."""
        self._erasers.append(eraser)

    @contextlib.asynccontextmanager
    async def announcing(self, erasure: Erasure) -> AsyncIterator[None]:
        """Change the transcripts in the block. It runs to its end even if the task is cancelled."""
        path = f"{ERASING}/{secrets.token_hex(8)}.json"
        with anyio.CancelScope(shield=True):
            with contextlib.suppress(OSError):  # A full disk must not prevent what would free it.
                await write_document(self._disk, path, _Noted(_FORMAT_VERSION, erasure))
            try:
                yield
            finally:
                await self._finish(path, erasure)

    async def finish_cut_short(self) -> None:
        """Finish what an earlier daemon began. What fails again stays noted for the next."""
        for path in self._cut_short:
            try:
                if noted := read_document(self._disk, path, _Noted, _FORMAT_VERSION):
                    await self._finish(path, noted.erasure)
            except (OSError, StorageError) as error:
                log.error("erasing failed", error=str(error))

    async def _finish(self, path: str, erasure: Erasure) -> None:
        """One subscriber's failure does not keep the others from erasing."""
        failures = []
        for eraser in self._erasers:
            try:
                await eraser(erasure)
            except Exception as failure:
                failures.append(failure)
        if failures:
            raise failures[0]
        self._disk.remove(path)
