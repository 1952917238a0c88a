"""Taking one text out of the whole store.

Its trace is saved first, and from then on no write lets the text in. A *sweep* then rewrites what
holds it already. The sweep needs only the trace, so the next daemon can finish it after a crash.
"""

import contextlib
from collections.abc import Iterator
from fnmatch import fnmatch

import anyio
import structlog

from sessionmem.protocol.errors import BadRequest, SessionMemError, TooLarge
from sessionmem.protocol.jsontext import without_surrogates
from sessionmem.protocol.replies import Redacted
from sessionmemd.sessions import folders, trash
from sessionmemd.sessions.erasures import Cause, Erasure
from sessionmemd.sessions.redactions import REDACTED
from sessionmemd.sessions.registry import Registry
from sessionmemd.storage.disk import Disk
from sessionmemd.storage.line_edits import edit_lines, lines_changed
from sessionmemd.transcript.redactor import STAND_IN, Redactor

log = structlog.get_logger()

# A shorter text would be found by chance in ids, signatures and images.
_FEWEST_CHARACTERS = 6
_MOST_BYTES = 64 * 1024
# What was made from a transcript may hold the text cut short or in other letters.
_DERIVED = ("notes", "session-memory.md", "*.index", "overview.json", "takeaways.json")


async def preview(registry: Registry, text: str) -> Redacted:
    """Tell what holds the text, and change nothing."""
    disk = registry.disk
    redactor = Redactor(registry.redactions.redactor.salt).also(_checked(text))
    holders = await _count_by_folder(disk, _session_folders(disk), redactor)
    others = [path for path in _other_files(disk) if await _count(disk, path, redactor)]
    names = [folders.read_nameplate(disk, folder) or folder for folder in holders]
    return Redacted(len(holders), sum(holders.values()), len(others), names)


async def redact(registry: Registry, text: str) -> Redacted:
    """Return what held the text."""
    async with registry.redactions.sweeping:
        found = await preview(registry, text)
        with anyio.CancelScope(shield=True):
            await registry.redactions.add(_checked(text))
        await _sweep(registry)
    return found


async def finish_cut_short(registry: Registry) -> None:
    try:
        async with registry.redactions.sweeping:
            if registry.redactions.needs_sweep():
                await _sweep(registry)
    except (OSError, SessionMemError) as error:
        log.error("redacting failed", error=str(error))


def _checked(text: str) -> str:
    text = without_surrogates(text).strip()
    if len(text.encode()) > _MOST_BYTES:
        raise TooLarge(f"a text to redact has at most {_MOST_BYTES} bytes; redact it in parts")
    if len(text) < _FEWEST_CHARACTERS:
        raise BadRequest(
            f"a text to redact has at least {_FEWEST_CHARACTERS} characters; "
            "give it with the words around it"
        )
    if text in STAND_IN:
        raise BadRequest(f"that text is part of {STAND_IN}, which would take its place")
    return text


async def _sweep(registry: Registry) -> None:
    disk, redactor = registry.disk, registry.redactions.redactor
    await registry.finish_writes()
    holders = await _count_by_folder(disk, _session_folders(disk), redactor)
    names = [name for folder in holders if (name := folders.read_name(disk, folder))]
    async with registry.erasures.announcing(Erasure(Cause.REDACTED, tuple(names))):
        for name in names:
            with registry.visit(name) as session:
                async with session.exclusive() as writer:
                    await _keep_forgotten(registry, session.folder)
                    await writer.redact()
    # What is left has no writer. A session that was deleted meanwhile is in the trash by now.
    unowned = [folder for folder in _session_folders(disk) if not folders.read_name(disk, folder)]
    for folder in await _count_by_folder(disk, unowned, redactor):
        with contextlib.suppress(FileNotFoundError):
            await _redact_unowned(registry, folder)
    for path in _other_files(disk):
        if await _count(disk, path, redactor):
            with contextlib.suppress(FileNotFoundError):
                await edit_lines(disk, path, redactor.in_line)
    await registry.redactions.note_swept()


async def _redact_unowned(registry: Registry, folder: str) -> None:
    disk = registry.disk
    for name in disk.list_folder(folder):
        if any(fnmatch(name, pattern) for pattern in _DERIVED):
            disk.remove(f"{folder}/{name}")
    await disk.sync_folder(folder)
    await _keep_forgotten(registry, folder)
    await edit_lines(disk, f"{folder}/{folders.TRANSCRIPT}", registry.redactions.redactor.in_line)


async def _keep_forgotten(registry: Registry, folder: str) -> None:
    """A forgotten entry is known by what it holds, which is about to change."""
    disk, edit = registry.disk, registry.redactions.redactor.in_line
    name = folders.read_nameplate(disk, folder) or ""
    async for old, new in lines_changed(disk, f"{folder}/{folders.TRANSCRIPT}", edit):
        await registry.forgotten.carry_over(name, old, new)


async def _count_by_folder(disk: Disk, searched: list[str], redactor: Redactor) -> dict[str, int]:
    """Return how many entries hold the text, for each folder in which any does."""
    counts = {f: await _count(disk, f"{f}/{folders.TRANSCRIPT}", redactor) for f in searched}
    return {folder: count for folder, count in counts.items() if count}


async def _count(disk: Disk, path: str, redactor: Redactor) -> int:
    return sum([1 async for _ in lines_changed(disk, path, redactor.in_line)])


def _session_folders(disk: Disk) -> list[str]:
    live = [f"{folders.SESSIONS}/{name}" for name in sorted(disk.list_folder(folders.SESSIONS))]
    return live + trash.list_trash(disk)


def _other_files(disk: Disk) -> Iterator[str]:
    """Yield the memories' files, and all that lies beside the transcripts, such as backups."""
    unlisted = [*_session_folders(disk), REDACTED.partition("/")[0]]
    while unlisted:
        path = unlisted.pop()
        try:
            unlisted += [f"{path}/{name}" for name in disk.list_folder(path)]
        except OSError:
            if not path.endswith((f"/{folders.TRANSCRIPT}", f"/{folders.NAMEPLATE}", REDACTED)):
                yield path
