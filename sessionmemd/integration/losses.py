"""Noticing that a context has lost what we gave it, for the agents that send no event for that.

Their dialects look for the last compaction in the session's file, at each prompt and tool call.
"""

from __future__ import annotations

import contextlib
import mmap
from pathlib import Path

from sessionmemd.integration import records

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

_BEGINNING = -1


@contextlib.contextmanager
def map_file(file: Path) -> Iterator[mmap.mmap | bytes]:
    """Searched from its end, it is read only as far as need be. A missing file is empty."""
    if not file.is_file() or not file.stat().st_size:
        yield b""
        return
    with file.open("rb") as stream, mmap.mmap(stream.fileno(), 0, prot=mmap.PROT_READ) as text:
        yield text


def is_new_loss(file: Path, mark: int) -> bool:
    """Tell of a loss once. `mark` tells it from the others in `file`, as its position would."""
    return records.read_loss(file) != mark and records.note_loss(file, mark)


def is_first_to_begin(file: Path) -> bool:
    """Where a start and the first prompt run their hooks at once, this picks the one to brief."""
    return is_new_loss(file, _BEGINNING)
