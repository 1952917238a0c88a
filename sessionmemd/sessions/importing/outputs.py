"""Tools' outputs that an agent keeps in files of their own, with only a preview in the record.

The conversion lists them in an entry's `outputs`, and here each gains its `text`. So the text is
part of the transcript, and is redacted, purged and forked with it.
"""

import os
from collections.abc import Iterator
from pathlib import Path

import msgspec

from sessionmem.protocol import jsontext
from sessionmem.protocol.errors import SessionMemError
from sessionmemd.formats.agent import Output
from sessionmemd.sessions.importing.source import open_file
from sessionmemd.sources.history import History

# For all of one entry. Even if every byte needs an escape, the entry stays within its limit.
_MOST_BYTES = 8 * 1024 * 1024
_BATCH_BYTES = 16 * 1024 * 1024


def may_lack_outputs(entry: bytes) -> bool:
    return b'"outputs":[' in entry


def with_outputs(entries: list[bytes], history: History, source: Path) -> Iterator[list[bytes]]:
    """Yield the entries in batches of a bounded size. This blocks."""
    batch: list[bytes] = []
    size = 0
    for entry in entries:
        batch.append(_filled(entry, history, source) if may_lack_outputs(entry) else entry)
        size += len(batch[-1])
        if size >= _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _filled(entry: bytes, history: History, source: Path) -> bytes:
    members = jsontext.split_object(entry)
    if "outputs" not in members:
        return entry
    outputs = msgspec.json.decode(members["outputs"], type=list[Output])
    room = max(0, _MOST_BYTES - len(entry) // 6) // len(outputs)
    for output in outputs:
        if output.text is None and (file := history.output_file(source, output.path)):
            output.text = _read(file, room)
    return jsontext.join_object(members | {"outputs": msgspec.json.encode(outputs)})


def _read(path: Path, most: int) -> str | None:
    """Of a longer one both ends are kept, as whole lines. A link could lead to any private file."""
    if os.path.islink(path) or os.path.islink(path.parent):
        return None
    try:
        with open_file(str(path)) as file:
            size = file.fingerprint().size
            if size <= most:
                return file.read_at(0, size).decode(errors="replace")
            start, end = file.read_at(0, most // 2), file.read_at(size - most // 2, most // 2)
    except (OSError, SessionMemError):
        return None
    start, end = start.rpartition(b"\n")[0] or start, end.partition(b"\n")[2] or end
    gap = f"\n[{size - len(start) - len(end)} bytes were not stored]\n".encode()
    return (start + gap + end).decode(errors="replace")
