"""Which of the agents' sessions the user has removed, so that no import brings them back unasked.

Each is an empty file in `removed/`, named by a hash: a purge leaves no word of it. The mark counts
only while the session does not exist, so it can be made before the removal and need never go.
"""

import contextlib
import hashlib

from sessionmemd.formats.fields import Fields, text_field
from sessionmemd.formats.reading import formats
from sessionmemd.sessions import folders
from sessionmemd.storage.disk import Disk

REMOVED = "removed"
_FORMAT_VERSION = 1


def native_key(header: Fields) -> str:
    """A native id is unique only within a folder. The other agents' key is the default name."""
    return f"{text_field(header, 'id')}\n{text_field(header, 'cwd')}"


def is_removed(disk: Disk, key: str) -> bool:
    return disk.stat(_mark(key)) is not None


async def note_removal(disk: Disk, name: str, folder: str) -> None:
    """Call it before the session goes. One that no agent's file can hold leaves no mark."""
    key = key_of(name, folders.peek_header(disk, folder))
    if key is None:
        return
    await disk.ensure_folder(REMOVED)
    with contextlib.suppress(FileExistsError):
        disk.create(_mark(key)).close()
    await disk.sync_folder(REMOVED)


def key_of(name: str, header: Fields) -> str | None:
    header_id = text_field(header, "id")
    if not header_id:
        return None
    if agent := text_field(header, "agent"):
        return f"{text_field(header, 'parent') or agent}/{header_id}"
    for agent_format in formats().values():
        if imported := agent_format.imported_name(name):
            return imported
    return native_key(header) if name.partition("@")[0] == header_id.partition("@")[0] else None


def parent_by_name(name: str) -> str | None:
    """`DaemonStore` tells a subagent's parent only by the name that it gives the session."""
    parent = name.rpartition("/")[0]
    is_below = any(
        each.imported_name(name) and each.imported_name(parent) for each in formats().values()
    )
    return parent if is_below else None


def _mark(key: str) -> str:
    return f"{REMOVED}/{_FORMAT_VERSION}-{hashlib.sha256(key.encode()).hexdigest()[:32]}"
