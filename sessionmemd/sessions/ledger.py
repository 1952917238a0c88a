"""A session's *ledger*: what each of its API responses spent, in the file `usage.jsonl`.

    {"version":2}
    [key, time, model, input, output, ...]   for each charge: the fields of `Charge`

The file is disposable, and is written with the session's row in the catalog. The row holds its
checksum, so one that is missing, damaged or out of step reads as "none".
"""

import contextlib
import hashlib
import zlib
from collections.abc import Iterator

import msgspec
from msgspec import Struct, structs

from sessionmemd.formats.agent import Usage
from sessionmemd.formats.fields import Fields
from sessionmemd.formats.overview import Overview
from sessionmemd.sessions.view import Readable
from sessionmemd.storage.disk import Disk
from sessionmemd.storage.fingerprint import Fingerprint
from sessionmemd.storage.scratch import replace_unsynced

LEDGER = "usage.jsonl"
EMPTY = b'{"version":2}\n'
_MODEL_CHARS = 200
_READ_ON_THE_LOOP_BYTES = 256 * 1024
_BATCH_BYTES = 64 * 1024


class Charge(Struct, array_like=True, omit_defaults=True, gc=False):
    """A `Usage`, with a 64-bit hash for its key. Of those with one key the last holds.

    With `since`, it is no response but a *running total*: all that was spent from then on. Its
    `parts` are by model.
    """

    key: int
    time: float | None
    model: str
    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    cost: float | None = None
    since: float | None = None
    parts: "list[Charge]" = []
    hour_cache_write: int = 0

    @property
    def tokens(self) -> int:
        own = self.input + self.output + self.cache_read + self.cache_write
        return own + sum(part.tokens for part in self.parts)


def add_entry(overview: Overview, entry: Fields) -> bytes:
    """Add an entry to `overview`, and return the lines that it adds to the ledger."""
    before = overview.total_tokens, overview.cost_total
    usage = overview.add(entry)
    # Claude Code repeats a response's usage in each of its records.
    is_repeat = before == (overview.total_tokens, overview.cost_total)
    if usage is None or (is_repeat and usage.cost_since is None):
        return b""
    return b"".join(msgspec.json.encode(charge) + b"\n" for charge in _charges_for(usage))


def read_charges(ledger: bytes) -> Iterator[list[Charge]]:
    """Yield the charges in batches, each of which takes well under a millisecond."""
    decoder, start = msgspec.json.Decoder(Charge), len(EMPTY)
    while start < len(ledger):
        stop = ledger.find(b"\n", start + _BATCH_BYTES) + 1 or len(ledger)
        yield decoder.decode_lines(ledger[start:stop])
        start = stop


async def load(disk: Disk, folder: str, checksum: int) -> bytes | None:
    if checksum == zlib.crc32(EMPTY):
        return EMPTY
    path, ledger = f"{folder}/{LEDGER}", b""
    with contextlib.suppress(OSError):
        with disk.open(path) as file:
            if (size := file.fingerprint().size) <= _READ_ON_THE_LOOP_BYTES:
                ledger = file.read_at(0, size)
        ledger = ledger or await disk.read_file(path)
    return ledger if ledger.startswith(EMPTY) and zlib.crc32(ledger) == checksum else None


def save(session: Readable, transcript: Fingerprint, ledger: bytes) -> None:
    """The folder may by now be another session's."""
    with contextlib.suppress(OSError):
        in_place = session.disk.stat(session.path)
        if in_place and in_place.is_same_file(transcript):
            replace_unsynced(session.disk, f"{session.folder}/{LEDGER}", ledger)


def _charges_for(usage: Usage) -> Iterator[Charge]:
    parts = [_charge(part, usage.time) for part in usage.parts]
    if usage.cost_since is not None:
        yield structs.replace(_charge(usage, usage.time), since=usage.cost_since, parts=parts)
    elif usage.total or usage.cost:  # A request that failed says nothing of what the others cost.
        yield from (_charge(usage, usage.time), *parts)


def _charge(usage: Usage, time: float | None) -> Charge:
    tokens = usage.input, usage.output, usage.cache_read, usage.cache_write
    key, model = _hashed(usage.key), usage.model[:_MODEL_CHARS]
    return Charge(key, time, model, *tokens, usage.cost, hour_cache_write=usage.hour_cache_write)


def _hashed(key: str) -> int:
    digest = hashlib.blake2b(key.encode(errors="replace"), digest_size=8).digest()
    return int.from_bytes(digest, signed=True)
