"""Writing a transcript whole: a new session, a mend or a repair. The caller holds the write lock.

Each builds in scratch space and takes effect with one rename, so a crash or an error leaves the old
state or the new one. Bytes that a rewrite drops are safely in `backups/` before it takes effect.
"""

import contextlib
import uuid
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path

from sessionmem.protocol.errors import Busy
from sessionmemd.sessions import folders, saved_index
from sessionmemd.sessions.loading import Loaded, feed_paced
from sessionmemd.sessions.session import Session, View
from sessionmemd.sessions.trash import move_to_trash
from sessionmemd.storage.disk import File
from sessionmemd.storage.pacing import Pacer
from sessionmemd.storage.scratch import scratch_path, write_synced
from sessionmemd.transcript.envelope import read_envelope, text_in
from sessionmemd.transcript.header import complete_header, make_header, now
from sessionmemd.transcript.index import Index
from sessionmemd.transcript.reader import FileChanged, Reader
from sessionmemd.transcript.scanner import Scanner

_PIECE_BYTES = 32 * 1024


def new_header_id() -> str:
    return str(uuid.uuid4())


def default_cwd() -> str:
    return str(Path.home())


async def install(session: Session, lines: Iterable[bytes]) -> None:
    """Make the session's folder, with these lines as its transcript."""
    disk = session.disk
    with scratch_path(disk) as folder:
        disk.make_folder(folder)
        nameplate = folders.encode_nameplate(session.name)
        await write_synced(disk, f"{folder}/{folders.NAMEPLATE}", nameplate)
        with disk.create(f"{folder}/{folders.TRANSCRIPT}") as file:
            loaded = Loaded(await _write_lines(file, lines), file.fingerprint())
        await disk.sync_folder(folder)
        if session.exists():
            raise FileChanged
        # If someone removed a transcript, its notes must not pass to the new session.
        move_to_trash(disk, session.folder)
        disk.rename(folder, session.folder)
        session.loaded = None
        try:
            await disk.sync_folder(folders.SESSIONS)
        except OSError:
            session.tainted = True
            with contextlib.suppress(OSError):
                disk.rename(session.folder, folder)
                session.tainted = False
            raise
    _adopt(session, loaded)


async def mend(view: View) -> None:
    """Rewrite the file without its safe damage. What takes a guess stays as it is."""
    entries = map(view.reader.entry, range(len(view.tree)))
    await replace(view, chain([clean_header(view.index, view.reader)], entries))


async def repair(view: View) -> None:
    """Rewrite the file clean, guesses and all, and keep the whole original."""
    await _replace(view, clean_lines(view.index, view.reader), [(0, view.index.size)], "original")


async def replace(view: View, lines: Iterable[bytes]) -> None:
    """Put `lines`, which must hold all of the file's entries, in its place."""
    await _replace(view, lines, view.index.damaged_spans, "damaged-lines")


def clean_lines(index: Index, reader: Reader) -> Iterator[bytes]:
    yield clean_header(index, reader)
    yield from map(reader.repaired_entry, range(len(index.tree)))


def clean_header(index: Index, reader: Reader) -> bytes:
    """What has to be made up comes from the file where it can, so a second import agrees."""
    if index.tree.ids:
        first = read_envelope(reader.entry(0))
        header_id = str(uuid.uuid5(uuid.NAMESPACE_OID, f"{index.tree.digests[0]}"))
        timestamp = (first and text_in(first.timestamp)) or now()
    elif index.header is not None:
        header_id, timestamp = str(uuid.uuid5(uuid.NAMESPACE_OID, f"{index.checksum}")), now()
    else:
        header_id, timestamp = new_header_id(), now()
    return complete_header(index.header, make_header(header_id, timestamp, default_cwd()))


async def _replace(
    view: View, lines: Iterable[bytes], spans: Sequence[tuple[int, int]], backup: str
) -> None:
    session, disk = view.session, view.session.disk
    with scratch_path(disk) as scratch, disk.create(scratch) as file:
        index = await _write_lines(file, lines)
        if spans:
            await _back_up(view, spans, backup)
        if disk.stat(session.path) != view.loaded.fingerprint:
            # The index stays: by it, the next load tells a takeover from a mere chmod.
            raise Busy("another program touched the file while it was being rewritten; try again")
        saved_index.discard_index(disk, session.folder)
        disk.rename(scratch, session.path)
        # Until the rename is synced, a crash could bring the old file back.
        session.tainted = True
        loaded = Loaded(index, file.fingerprint())
    try:
        await disk.sync_folder(session.folder)
        await disk.sync_folder(folders.SESSIONS)
    finally:
        session.loaded = loaded
    with contextlib.suppress(OSError):
        disk.remove(f"{session.folder}/{folders.TAINT}")
    _adopt(session, loaded)


def _adopt(session: Session, loaded: Loaded) -> None:
    session.loaded, session.tainted = loaded, False
    session.save_index(loaded)
    session.changed.fire()


async def _write_lines(file: File, lines: Iterable[bytes]) -> Index:
    """Write and sync a transcript, scanning it as it goes by."""
    index, pacer = Index(), Pacer()
    scanner = Scanner(index, file.read_at)
    for piece in _pieces(lines):
        file.write_all(piece)
        await pacer.breathe()
        await feed_paced(scanner, piece, pacer)
        await pacer.breathe()
    await file.sync()
    return index


def _pieces(lines: Iterable[bytes]) -> Iterator[bytes]:
    piece = bytearray()
    for line in lines:
        piece += line
        piece += b"\n"
        if len(piece) >= _PIECE_BYTES:
            yield bytes(piece)
            piece.clear()
    yield bytes(piece)


async def _back_up(view: View, spans: Sequence[tuple[int, int]], label: str) -> None:
    """The backup is named after the file that it came from, so a second attempt adds none."""
    disk, pacer = view.session.disk, Pacer()
    folder = f"{view.session.folder}/{folders.BACKUPS}"
    with scratch_path(disk) as scratch:
        with disk.create(scratch) as backup:
            for start, stop in spans:
                for offset in range(start, stop, _PIECE_BYTES):
                    backup.write_all(view.file.read_at(offset, min(_PIECE_BYTES, stop - offset)))
                    await pacer.breathe()
            await backup.sync()
        disk.make_folder(folder)
        disk.rename(scratch, f"{folder}/{label}-{view.index.size}-{view.index.checksum:08x}.jsonl")
    await disk.sync_folder(folder)
    await disk.sync_folder(view.session.folder)
