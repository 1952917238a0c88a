"""Writing a transcript whole, in scratch space. The session's writer renames it into place."""

import uuid
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from sessionmemd.sessions import folders
from sessionmemd.sessions.loading import Loaded, feed_paced
from sessionmemd.sessions.view import View
from sessionmemd.storage.disk import Disk, File
from sessionmemd.storage.pacing import Pacer
from sessionmemd.storage.scratch import scratch_path
from sessionmemd.transcript.envelope import read_envelope, text_in
from sessionmemd.transcript.header import complete_header, make_header, now
from sessionmemd.transcript.index import Index
from sessionmemd.transcript.reader import Reader
from sessionmemd.transcript.scanner import Scanned, Scanner

_PIECE_BYTES = 32 * 1024


def new_header_id() -> str:
    return str(uuid.uuid4())


def default_cwd() -> str:
    return str(Path.home())


async def build_folder(disk: Disk, folder: str, name: str, lines: Iterable[bytes]) -> Loaded:
    """Make and sync a session's folder, with these lines as its transcript."""
    disk.make_folder(folder)
    with (
        disk.create(f"{folder}/{folders.NAMEPLATE}") as nameplate,
        disk.create(f"{folder}/{folders.TRANSCRIPT}") as file,
    ):
        nameplate.write_all(folders.encode_nameplate(name))
        index = await write_lines(file, lines)
        await disk.sync_new_folder(folder, [nameplate, file])
        return Loaded(index, file.fingerprint())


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


async def write_lines(file: File, lines: Iterable[bytes]) -> Index:
    """Write a transcript, scanning it as it goes by unless that has been done."""
    if isinstance(lines, Scanned):
        file.write_all(lines.text)
        return lines.index
    index, pacer = Index(), Pacer()
    scanner = Scanner(index, file.read_at)
    for piece in _pieces(lines):
        file.write_all(piece)
        await pacer.yield_if_due()
        await feed_paced(scanner, piece, pacer)
        await pacer.yield_if_due()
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


async def back_up(view: View, spans: Sequence[tuple[int, int]], label: str) -> None:
    """Put the bytes that a rewrite will drop safely in `backups/`.

    The backup is named after the file that it came from, so a second attempt adds none.
    """
    disk, pacer = view.session.disk, Pacer()
    folder = f"{view.session.folder}/{folders.BACKUPS}"
    with scratch_path(disk) as scratch:
        with disk.create(scratch) as backup:
            for start, stop in spans:
                for offset in range(start, stop, _PIECE_BYTES):
                    backup.write_all(view.file.read_at(offset, min(_PIECE_BYTES, stop - offset)))
                    await pacer.yield_if_due()
            await backup.sync()
        disk.make_folder(folder)
        disk.rename(scratch, f"{folder}/{label}-{view.index.size}-{view.index.checksum:08x}.jsonl")
    await disk.sync_folder(folder)
    await disk.sync_folder(view.session.folder)
