"""The trash: whole session folders, each renamed to `<folder>.<nanoseconds at deletion>`.

What goes for good passes through here too. It leaves `sessions/` in one rename, and whatever an
error or a crash leaves of it is found by the next attempt.
"""

import re
import time
from collections.abc import Iterable

import anyio.to_thread

from sessionmemd.sessions.folders import SESSIONS, TRASH
from sessionmemd.storage.disk import Disk

_OUR_NAME = re.compile(r".+-[0-9a-f]{24}\.\d+")


def move_to_trash(disk: Disk, folder: str) -> str | None:
    if disk.stat(folder) is None:
        return None
    trashed = f"{TRASH}/{folder.rpartition('/')[2]}.{time.time_ns()}"
    disk.rename(folder, trashed)
    return trashed


async def sync_moves(disk: Disk) -> None:
    await disk.sync_folder(TRASH)
    await disk.sync_folder(SESSIONS)


def list_trash(disk: Disk) -> list[str]:
    names = filter(_OUR_NAME.fullmatch, disk.list_folder(TRASH))
    return [f"{TRASH}/{name}" for name in sorted(names)]


def origin_of(trashed: str) -> str:
    return SESSIONS + trashed.removeprefix(TRASH).rpartition(".")[0]


def time_of(trashed: str) -> int:
    return int(trashed.rpartition(".")[2])


def trashed_copies(disk: Disk, folder: str) -> list[str]:
    return [path for path in list_trash(disk) if origin_of(path) == folder]


async def destroy(disk: Disk, trashed: Iterable[str]) -> None:
    for folder in trashed:
        await anyio.to_thread.run_sync(disk.remove, folder)
    await disk.ensure_folder(TRASH)
    await disk.sync_folder(TRASH)
