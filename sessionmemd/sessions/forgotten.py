"""The entries that the user has told us to forget. They stay in their transcripts.

An entry is known by its id and a hash of what it holds, and not by its session. So its copy in a
fork is forgotten too, and so is the same entry when it is imported again. A stranger that only
shares its id is not.
"""

import hashlib
from collections.abc import Callable

import anyio
import msgspec
from msgspec import Struct

from sessionmemd.formats.fields import as_fields, text_field
from sessionmemd.storage.disk import Disk
from sessionmemd.storage.documents import read_document, write_document
from sessionmemd.transcript.conversion import original_of, repeats_of
from sessionmemd.transcript.envelope import read_value
from sessionmemd.transcript.reader import Reader

FORGOTTEN = "memory/forgotten.json"
_FORMAT_VERSION = 1


class _Stored(Struct, frozen=True):
    version: int
    entries: dict[str, list[str]]


class Forgotten:
    def __init__(self, disk: Disk) -> None:
        self._disk = disk
        self._entries: dict[str, list[str]] | None = None
        self._writing = anyio.Lock()

    def find(self, session: str, reader: Reader) -> frozenset[int]:
        """Return the positions of the session's forgotten entries."""
        entries, positions = self._load(), reader.tree.positions
        return frozenset(
            positions[entry_id]
            for known, hashes in entries.items()
            for entry_id in (known, *repeats_of(known))
            if entry_id in positions
            and not _hashes(session, reader.entry(positions[entry_id])).isdisjoint(hashes)
        )

    async def add(self, session: str, reader: Reader, position: int) -> None:
        """Return once it is on disk. What was made from the entry is the caller's to remove."""
        entry_id = original_of(reader.tree.ids[position])
        await self._add(entry_id, _hashes(session, reader.entry(position)))

    async def remove(self, session: str, reader: Reader, position: int) -> None:
        """Bring an entry back, with its copies."""
        hashes = _hashes(session, reader.entry(position))
        await self._change(original_of(reader.tree.ids[position]), lambda known: known - hashes)

    async def carry_over(self, session: str, old: bytes, new: bytes) -> None:
        """If the line `old` is a forgotten entry, then so is its redacted form `new`."""
        entry_id = original_of(text_field(as_fields(read_value(old)), "id"))
        if entry_id in self._load() and _hashes(session, old) & set(self._load()[entry_id]):
            await self._add(entry_id, _hashes(session, new))

    async def _add(self, entry_id: str, hashes: set[str]) -> None:
        await self._change(entry_id, hashes.union)

    async def _change(self, entry_id: str, edit: Callable[[set[str]], set[str]]) -> None:
        with anyio.CancelScope(shield=True):
            async with self._writing:
                entries = dict(self._load())
                if hashes := edit(set(entries.pop(entry_id, ()))):
                    entries[entry_id] = sorted(hashes)
                await write_document(self._disk, FORGOTTEN, _Stored(_FORMAT_VERSION, entries))
                self._entries = entries

    def _load(self) -> dict[str, list[str]]:
        if self._entries is None:
            stored = read_document(self._disk, FORGOTTEN, _Stored, _FORMAT_VERSION)
            self._entries = stored.entries if stored else {}
        return self._entries


def _hashes(session: str, entry: bytes) -> set[str]:
    """A copy has the same content, and either the same time or the same session name.

    An agent's own fork changes fields of the records that it copies. But there the id was made from
    the record's, so with the time it is proof enough.
    """
    fields = read_value(entry) or {}
    fields.pop("parentId", None)
    time = fields.pop("timestamp", None)
    proofs = [[fields, {"time": time}], [fields, {"session": session}]]
    if "dialect" in fields:
        written = as_fields(fields.get("message")).get("timestamp", time)
        proofs.append([{"dialect": fields["dialect"]}, {"time": written}])
    return {
        hashlib.sha256(msgspec.json.encode(proof, order="sorted")).hexdigest()[:16]
        for proof in proofs
    }
