"""Atomic replacement: build a file or folder in `scratch/`, sync it, and rename it into place.

Whatever a crash leaves in `scratch/` was never acknowledged, and is cleared at the next start.
"""

import contextlib
import re
import secrets
from collections.abc import Iterator

from sessionmemd.storage.disk import Disk

SCRATCH = "scratch"
_OUR_NAME = re.compile("[0-9a-f]{16}")


def clear_scratch(disk: Disk) -> None:
    disk.make_folder(SCRATCH)
    for name in filter(_OUR_NAME.fullmatch, disk.list_folder(SCRATCH)):
        disk.remove(f"{SCRATCH}/{name}")


@contextlib.contextmanager
def scratch_path(disk: Disk) -> Iterator[str]:
    """Lend an unused path, and remove whatever is still there afterwards."""
    if disk.stat(SCRATCH) is None:
        disk.make_folder(SCRATCH)
    path = f"{SCRATCH}/{secrets.token_hex(8)}"
    try:
        yield path
    finally:
        with contextlib.suppress(OSError):
            if disk.stat(path):
                disk.remove(path)


async def write_synced(disk: Disk, path: str, data: bytes) -> None:
    with disk.create(path) as file:
        file.write_all(data)
        await file.sync()


def replace_unsynced(disk: Disk, path: str, data: bytes) -> None:
    """Replace a file that can be made again. A crash may leave it old, cut short or empty."""
    if disk.stat(path) is None:
        _write_new(disk, path, data)
        return
    with scratch_path(disk) as scratch:
        with disk.create(scratch) as file:
            file.write_all(data)
        disk.rename(scratch, path)


def _write_new(disk: Disk, path: str, data: bytes) -> None:
    """With nothing to keep, the way through `scratch/` would only double the cost."""
    with disk.create(path) as file:
        try:
            file.write_all(data)
        except OSError:
            disk.remove(path)
            raise


async def remove_synced(disk: Disk, folder: str, name: str) -> None:
    """Remove a file if it is there, so that no crash brings its words back."""
    if disk.stat(f"{folder}/{name}"):
        disk.remove(f"{folder}/{name}")
        await disk.sync_folder(folder)
