"""Which of the agents' own files hold a text. We never change those, so the user has to."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

import zstandard

from sessionmemd.formats.reading import history_folders
from sessionmemd.transcript.redactor import spellings

_PIECE_BYTES = 4 * 1024 * 1024


def files_that_hold(text: str) -> list[Path]:
    wanted = spellings(text)
    return sorted({file for file in _history_files() if _holds(file, wanted)})


def _history_files() -> Iterator[Path]:
    for folders in history_folders(os.environ, os.path.expanduser("~")).values():
        for top in (Path(folder).expanduser() for folder in folders):
            # Agents keep a list of all typed prompts beside their sessions.
            yield from top.parent.glob("*.jsonl")
            for folder, _, names in os.walk(top, followlinks=True):
                yield from (Path(folder, name) for name in names)


def _holds(file: Path, wanted: set[bytes]) -> bool:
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
