"""How much disk the data folder takes."""

import time

from sessionmem.protocol.replies import DiskFigures
from sessionmemd.search.index import INDEX_FOLDER
from sessionmemd.sessions.folders import SESSIONS, TRASH
from sessionmemd.storage.disk import Disk
from sessionmemd.storage.folder_size import measure_folder
from sessionmemd.storage.pacing import Pacer

_CHEAP_SECONDS = 0.01


class DiskUse:
    """A walk that took long stands for a while, so polling `status` costs a bounded share."""

    def __init__(self, disk: Disk) -> None:
        self._disk = disk
        self._figures: DiskFigures | None = None
        self._good_until = 0.0

    async def figures(self) -> DiskFigures:
        started, pacer = time.monotonic(), Pacer()
        if self._figures is None or started >= self._good_until:
            self._figures = DiskFigures(
                session_bytes=await measure_folder(self._disk, SESSIONS, pacer),
                trash_bytes=await measure_folder(self._disk, TRASH, pacer),
                search_bytes=await measure_folder(self._disk, INDEX_FOLDER, pacer),
                free_bytes=self._disk.free_bytes(),
            )
            took = time.monotonic() - started
            self._good_until = started + (50 * took if took > _CHEAP_SECONDS else 0)
        return self._figures
