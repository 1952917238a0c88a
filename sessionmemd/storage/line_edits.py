"""Changing some lines of a file of any size and any content, as one atomic replacement."""

import contextlib
import posixpath
from collections.abc import AsyncIterator, Callable
from typing import TypeAlias

from sessionmem.protocol.errors import Busy
from sessionmemd.storage.disk import Disk, File, StrayFile
from sessionmemd.storage.pacing import Pacer
from sessionmemd.storage.scratch import scratch_path

Edit: TypeAlias = Callable[[bytes], bytes]
"""Given a line without its newline, it returns what is to stand in its place."""

_PIECE_BYTES = 64 * 1024


async def lines_changed(disk: Disk, path: str, edit: Edit) -> AsyncIterator[tuple[bytes, bytes]]:
    """Yield each line that `edit` would change, and what to. What is no file has none."""
    with contextlib.suppress(FileNotFoundError, StrayFile), disk.open(path) as file:
        async for piece in _pieces(file):
            for line in piece.split(b"\n"):
                if (edited := edit(line)) != line:
                    yield line, edited


async def edit_lines(disk: Disk, path: str, edit: Edit) -> None:
    """A crash leaves the old file or the new one."""
    with disk.open(path) as old, scratch_path(disk) as scratch, disk.create(scratch) as new:
        before = old.fingerprint()
        async for piece in _pieces(old):
            new.write_all(b"\n".join(map(edit, piece.split(b"\n"))))
        await new.sync()
        if disk.stat(path) != before:
            raise Busy(f"{disk.absolute(path)} was changed during its rewrite; try again")
        disk.rename(scratch, path)
    await disk.sync_folder(posixpath.dirname(path))


async def _pieces(file: File) -> AsyncIterator[bytes]:
    """Yield the file in pieces that part no line."""
    pacer, unfinished = Pacer(), list[bytes]()
    for offset in range(0, file.fingerprint().size, _PIECE_BYTES):
        head, newline, rest = file.read_at(offset, _PIECE_BYTES).rpartition(b"\n")
        if newline:
            yield b"".join([*unfinished, head, newline])
            unfinished = []
        unfinished.append(rest)
        await pacer.yield_if_due()
    yield b"".join(unfinished)
