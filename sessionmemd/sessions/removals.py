"""Which of the agents' sessions the user has removed, so that no import brings them back unasked.

Each is an empty file in `removed/`, named by a hash: a purge leaves no word of it. The mark counts
only while the session does not exist, so it can be made before the removal and need never go.
"""

import contextlib
import hashlib
import posixpath
from urllib.parse import unquote

from sessionmemd.agents.claude_code.format import ClaudeCode
from sessionmemd.formats.fields import Fields, text_field
from sessionmemd.sessions import folders
from sessionmemd.storage.disk import Disk

REMOVED = "removed"
_FORMAT_VERSION = 1


def pi_key(header: Fields) -> str:
    """pi's ids are unique only within a folder. The other agents' key is the default name."""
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
    header_id, parts = text_field(header, "id"), name.split("/")
    if not header_id:
        return None
    if agent := text_field(header, "agent"):
        return f"{text_field(header, 'parent') or agent}/{header_id}"
    if parts[0] == ClaudeCode.dialect and len(parts) in (3, 4):
        # `DaemonStore` names it claude/PROJECT/SESSION, with any subagent's path after that.
        below = [posixpath.basename(unquote(part)).removeprefix("agent-") for part in parts[3:]]
        return "/".join([ClaudeCode.agent, parts[2], *below])
    return pi_key(header) if name.partition("@")[0] == header_id.partition("@")[0] else None


def parent_by_name(name: str) -> str | None:
    """`DaemonStore` tells a subagent's parent only by the name that it gives the session."""
    parts = name.split("/")
    return "/".join(parts[:3]) if parts[0] == ClaudeCode.dialect and len(parts) == 4 else None


def _mark(key: str) -> str:
    return f"{REMOVED}/{_FORMAT_VERSION}-{hashlib.sha256(key.encode()).hexdigest()[:32]}"
