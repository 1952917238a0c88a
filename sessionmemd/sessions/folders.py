"""Where a session lives. docs/storage.md draws the data folder."""

import contextlib
import functools
import hashlib
import re

import msgspec

from sessionmem.protocol.errors import BadRequest, InvalidSession, TooLarge
from sessionmem.protocol.limits import NAME_BYTES, NOT_IN_A_NAME
from sessionmemd.sessions.lost_names import guess_names
from sessionmemd.storage.disk import Disk, StrayFile
from sessionmemd.storage.scratch import clear_scratch
from sessionmemd.transcript.envelope import read_value
from sessionmemd.transcript.index import Index
from sessionmemd.transcript.scanner import Scanner

SESSIONS = "sessions"
TRASH = "trash"

TRANSCRIPT = "transcript.jsonl"
NAMEPLATE = "session.json"
IMPORT_CURSOR = "import.json"
BACKUPS = "backups"
TAINT = "sync-failed"

_PEEK_BYTES = 1024
_NOT_IN_A_SLUG = re.compile(r"[^a-z0-9]+")


class _Nameplate(msgspec.Struct):
    version: int
    session: str


async def prepare_data_folder(disk: Disk) -> None:
    clear_scratch(disk)
    for folder in (SESSIONS, TRASH):
        await disk.ensure_folder(folder)
        # A killed daemon may have moved a folder and not synced the move.
        await disk.sync_folder(folder)


@functools.lru_cache(maxsize=64)
def folder_name(session: str) -> str:
    """Return the session's own folder name, which is safe whatever the session is called."""
    if NOT_IN_A_NAME.search(session) or not 0 < len(session.encode()) <= NAME_BYTES:
        raise BadRequest(
            f"a session name is 1 to {NAME_BYTES} bytes of text without control characters, "
            f"which {session!r:.80} is not"
        )
    slug = _NOT_IN_A_SLUG.sub("-", session[:48].lower()).strip("-") or "session"
    return f"{slug}-{hashlib.sha256(session.encode()).hexdigest()[:24]}"


def folder_of(session: str) -> str:
    return f"{SESSIONS}/{folder_name(session)}"


def encode_nameplate(session: str) -> bytes:
    return msgspec.json.encode(_Nameplate(version=1, session=session)) + b"\n"


def written_name(disk: Disk, folder: str) -> str | None:
    try:
        text = disk.read_small_file(f"{folder}/{NAMEPLATE}") or b""
        return msgspec.json.decode(text.decode("utf-8-sig"), type=_Nameplate).session
    except (StrayFile, ValueError):
        return None


def read_nameplate(disk: Disk, folder: str) -> str | None:
    """Return the name of the session in `folder`, also in the trash, or None if none is known."""
    written = written_name(disk, folder)
    if written and _is_named(folder, written):
        return written
    guesses = guess_names(disk, folder, peek_header(disk, folder))
    return next((guess for guess in guesses if _is_named(folder, guess)), written)


def read_name(disk: Disk, folder: str) -> str | None:
    """A folder that was copied under another name is no session: no request could reach it."""
    name = read_nameplate(disk, folder)
    return name if name and "." not in folder and _is_named(folder, name) else None


def _is_named(folder: str, session: str) -> bool:
    try:
        return folder.rpartition("/")[2].partition(".")[0] == folder_name(session)
    except (BadRequest, UnicodeError):
        return False


def peek_header(disk: Disk, folder: str) -> dict[str, object]:
    """Return the transcript's header without reading the rest, or nothing if it has none."""
    index = Index()
    unreadable = contextlib.suppress(FileNotFoundError, StrayFile, InvalidSession, TooLarge)
    with unreadable, disk.open(f"{folder}/{TRANSCRIPT}") as file:
        scanner, size = Scanner(index, file.read_at), file.fingerprint().size
        chunks = (file.read_at(offset, _PEEK_BYTES) for offset in range(0, size, _PEEK_BYTES))
        for line in (line for chunk in chunks for line in chunk.splitlines(keepends=True)):
            scanner.feed(line)
            if index.header or index.tree.ids:
                break
        else:
            scanner.finish()
    return read_value(index.header or b"") or {}
