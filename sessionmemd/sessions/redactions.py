"""The traces of the texts that the user has redacted, by which those are kept out of the store."""

import secrets

import anyio
from msgspec import Struct

from sessionmemd.storage.disk import Disk
from sessionmemd.storage.documents import read_document, write_document
from sessionmemd.transcript.redactor import Redactor, Trace

REDACTED = "memory/redacted.json"
_FORMAT_VERSION = 1


class _Stored(Struct, frozen=True):
    version: int
    salt: bytes
    traces: list[Trace] = []
    # False while files from before the newest trace may still hold its text.
    swept: bool = True


class Redactions:
    def __init__(self, disk: Disk) -> None:
        self._disk = disk
        self._redactor: Redactor | None = None
        self._is_swept = True
        self.sweeping = anyio.Lock()

    @property
    def redactor(self) -> Redactor:
        """Raises StorageError if the file is damaged, so that nothing is stored unchecked."""
        if self._redactor is None:
            stored = read_document(self._disk, REDACTED, _Stored, _FORMAT_VERSION)
            stored = stored or _Stored(_FORMAT_VERSION, secrets.token_bytes(16))
            self._redactor, self._is_swept = Redactor(stored.salt, stored.traces), stored.swept
        return self._redactor

    def needs_sweep(self) -> bool:
        return bool(self.redactor.traces) and not self._is_swept

    def apply(self, text: str) -> str:
        """Return `text` with a stand-in for every text that was ever redacted."""
        return self.redactor.in_text(text)

    async def add(self, text: str) -> None:
        await self._save(self.redactor.also(text), swept=False)

    async def note_swept(self) -> None:
        await self._save(self.redactor, swept=True)

    async def _save(self, redactor: Redactor, *, swept: bool) -> None:
        stored = _Stored(_FORMAT_VERSION, redactor.salt, redactor.traces, swept)
        await write_document(self._disk, REDACTED, stored)
        self._redactor, self._is_swept = redactor, swept
