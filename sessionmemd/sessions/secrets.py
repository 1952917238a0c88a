"""Learns a session's secrets, on all its branches, so that their echoes can be masked.

Each entry is surveyed once. `secrets.json` keeps the positions of those that gave a secret away,
and never a secret. It is disposable, and counts only while the transcript starts as it did.
"""

import contextlib
import zlib
from collections.abc import Awaitable, Callable, Sequence
from typing import TypeAlias

import msgspec
from msgspec import Struct

from sessionmemd.masking import Masker
from sessionmemd.storage.disk import Disk
from sessionmemd.storage.scratch import replace_unsynced
from sessionmemd.transcript.conversation import secrets_at
from sessionmemd.transcript.reader import Reader
from sessionmemd.transcript.tree import Tree

SURVEY = "secrets.json"
# Raise it with any change to what counts as a secret.
_FORMAT_VERSION = 4
# After the first survey, less than this is not saved: it is done again in a few milliseconds.
_WORTH_SAVING_BYTES = 64 * 1024


Finder: TypeAlias = Callable[[Sequence[int]], Awaitable[dict[int, set[str]]]]
"""Runs `find_revealing` in a worker."""


class Survey(Struct, frozen=True):
    """Of the first `count` entries, whose checksum is `digest`, these gave a secret away."""

    version: int = _FORMAT_VERSION
    count: int = 0
    digest: int = 0
    revealing: tuple[int, ...] = ()


class Secrets:
    """What is known of one loaded transcript."""

    def __init__(self) -> None:
        self._survey: Survey | None = None
        self._masker = Masker()
        self._unsaved_bytes = 0

    async def masker(
        self, reader: Reader, find: Finder, count: int, disk: Disk, folder: str
    ) -> Masker:
        """Return a masker that knows at least the first `count` entries. Raises FileChanged."""
        if self._survey is None:
            saved = _load(disk, folder, reader)
            await self._learn(find, saved.revealing)
            self._survey = self._survey or saved
        old = self._survey
        if old.count < count:
            revealing = await self._learn(find, range(old.count, count))
            if self._survey.count < count:
                digest = zlib.crc32(reader.tree.digests[:count])
                self._survey = Survey(_FORMAT_VERSION, count, digest, (*old.revealing, *revealing))
                self._unsaved_bytes += sum(reader.tree.lengths[old.count : count])
        if self._unsaved_bytes >= _WORTH_SAVING_BYTES or old.count == 0 < count:
            self._unsaved_bytes = 0
            with contextlib.suppress(OSError):
                replace_unsynced(disk, f"{folder}/{SURVEY}", msgspec.json.encode(self._survey))
        return self._masker

    async def _learn(self, find: Finder, positions: Sequence[int]) -> list[int]:
        """Return those of the positions that gave a secret away."""
        found = await find(positions) if positions else {}
        if found:
            self._masker = Masker(self._masker.known.union(*found.values()))
        return list(found)


def find_revealing(reader: Reader, positions: Sequence[int]) -> dict[int, set[str]]:
    """Return the secrets of each entry that gives one away."""
    return {position: found for position in positions if (found := secrets_at(reader, position))}


def secrets_of(tree: Tree) -> Secrets:
    """They are kept with the tree, whose rows never change, and go when it does."""
    secrets: Secrets = vars(tree).setdefault("secrets", Secrets())
    return secrets


def load_survey(disk: Disk, folder: str) -> Survey:
    """Return what was saved, which may be of another version or transcript."""
    with contextlib.suppress(OSError, ValueError), disk.open(f"{folder}/{SURVEY}") as file:
        return msgspec.json.decode(file.read_at(0, file.fingerprint().size), type=Survey)
    return Survey()


def _load(disk: Disk, folder: str, reader: Reader) -> Survey:
    saved = load_survey(disk, folder)
    digests = reader.tree.digests[: saved.count]
    found = (_FORMAT_VERSION, len(digests), zlib.crc32(digests))
    return saved if found == (saved.version, saved.count, saved.digest) else Survey()
