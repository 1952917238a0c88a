"""The index files of earlier releases. They hold words, and no erasure would reach them."""

import contextlib

from sessionmemd.search.index import INDEX_FOLDER
from sessionmemd.sessions.folders import SESSIONS, TRASH
from sessionmemd.storage.disk import Disk, StrayFile

# Both releases remove or replace the folder, so going back to one also takes this mark away.
_MARK = f"{INDEX_FOLDER}/format-3"
_FILE_OF_FORMAT_2 = "search.index"


async def remove_earlier_indexes(disk: Disk) -> None:
    """Format 1 was a folder of this name, and format 2 a file in each session's folder."""
    if disk.stat_directly(_MARK):
        return
    disk.remove(INDEX_FOLDER)
    for top in (SESSIONS, TRASH):
        for folder in disk.list_folder(top):
            with contextlib.suppress(StrayFile):
                disk.remove(f"{top}/{folder}/{_FILE_OF_FORMAT_2}")
    with contextlib.suppress(OSError):  # On a full disk, the next start looks again.
        await disk.ensure_folder(INDEX_FOLDER)
        disk.create(_MARK).close()
