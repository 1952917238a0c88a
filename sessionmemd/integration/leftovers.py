"""Which of the agents' own files hold a text. We never change those, so the user has to."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

import zstandard

from sessionmem.protocol import jsontext
from sessionmem.protocol.errors import SessionMemError
from sessionmemd.sources.database import is_database, open_database
from sessionmemd.sources.history import histories
from sessionmemd.transcript.redactor import spellings

_PIECE_BYTES = 4 * 1024 * 1024
_JOURNALS = ("-wal", "-shm")  # They are read through their database.


def files_that_hold(text: str) -> list[Path]:
    wanted = spellings(text)
    found = {file for file in _other_files() if _bytes_hold(file, wanted)}
    for file in _history_files():
        if (_rows_hold if is_database(file) else _bytes_hold)(file, wanted):
            found.add(file)
    return sorted(found)


def _other_files() -> set[Path]:
    folders = ((history, top) for history in histories().values() for top in history.folders())
    return {file for history, top in folders for file in history.other_files(top)}


def _history_files() -> Iterator[Path]:
    for history in histories().values():
        yield from history.databases()
        for top in history.folders():
            for folder, _, names in os.walk(top, followlinks=True):
                yield from (Path(folder, name) for name in names if not name.endswith(_JOURNALS))


def _bytes_hold(file: Path, wanted: set[bytes]) -> bool:
    overlap, tail = max(map(len, wanted)), b""
    if not file.is_file():
        return False
    opener = zstandard.open if file.suffix == ".zst" else open
    with contextlib.suppress(OSError, zstandard.ZstdError), opener(file, "rb") as stream:
        while piece := stream.read(_PIECE_BYTES):
            piece = tail + piece
            if any(spelling in piece for spelling in wanted):
                return True
            tail = piece[-overlap:]
    return False


def _rows_hold(file: Path, wanted: set[bytes]) -> bool:
    with contextlib.suppress(SessionMemError), open_database(file) as (_, history, database):
        for conversation in list(history.conversations(database)):
            for line in map(jsontext.encode, history.records(database, conversation)):
                if any(spelling in line for spelling in wanted):
                    return True
    return False
