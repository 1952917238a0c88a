"""Looking at a session's file from a hook, while its agent may still be writing it."""

from __future__ import annotations

import contextlib
import mmap
import time
from pathlib import Path

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

_POLL_SECONDS = 0.01


@contextlib.contextmanager
def map_file(file: Path) -> Iterator[mmap.mmap | bytes]:
    """Searched from its end, it is read only as far as need be. A missing file is empty."""
    if not file.is_file() or not file.stat().st_size:
        yield b""
        return
    with file.open("rb") as stream, mmap.mmap(stream.fileno(), 0, prot=mmap.PROT_READ) as text:
        yield text


def wait_for_file(
    file: Path, is_written: Callable[[mmap.mmap | bytes], bool], seconds: float
) -> None:
    """Return once `is_written` holds of its content, or after so long."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with map_file(file) as text:
            if is_written(text):
                return
        time.sleep(_POLL_SECONDS)
