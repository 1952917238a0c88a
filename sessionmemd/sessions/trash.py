"""The trash: whole session folders, each renamed to `<folder>.<nanoseconds at deletion>`."""

import re
import time

import anyio.to_thread

from sessionmemd.sessions.folders import SESSIONS, TRASH
from sessionmemd.storage.disk import Disk
from sessionmemd.storage.scratch import scratch_name

_OUR_NAME = re.compile(r".+-[0-9a-f]{24}\.\d+")


async def move_to_trash(disk: Disk, folder: str) -> None:
    disk.rename(folder, f"{TRASH}/{folder.rpartition('/')[2]}.{time.time_ns()}")
    await disk.sync_folder(TRASH)
    await disk.sync_folder(SESSIONS)


def list_trash(disk: Disk) -> list[str]:
    names = filter(_OUR_NAME.fullmatch, disk.list_folder(TRASH))
    return [f"{TRASH}/{name}" for name in sorted(names)]


def trashed_copies(disk: Disk, folder: str) -> list[str]:
    prefix = f"{TRASH}/{folder.rpartition('/')[2]}."
    return [path for path in list_trash(disk) if path.startswith(prefix)]


async def destroy(disk: Disk, folder: str) -> None:
    """Remove a folder for good. It leaves in one rename, so a crash cannot leave half of it."""
    doomed = scratch_name()
    try:
        disk.rename(folder, doomed)
    except FileNotFoundError:
        return
    await disk.sync_folder(folder.rpartition("/")[0])
    await anyio.to_thread.run_sync(disk.remove, doomed)
