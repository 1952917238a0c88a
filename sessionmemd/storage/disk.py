"""The one interface to the data folder. Tests swap in a twin that can fail or crash at any call.

Only the pid file and the fetched vocabulary go around it.

Paths are relative to the data folder, with "/" between parts. Any call may raise OSError. Only
`sync` makes a file's bytes outlive the machine, and only `sync_folder` its name.
"""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Sequence
from typing import Self

from sessionmemd.storage.fingerprint import Fingerprint


class StrayFile(OSError):
    """A symbolic link, a FIFO or the like stands where a file or a folder of ours belongs."""


class File(ABC):
    @abstractmethod
    def fingerprint(self) -> Fingerprint:
        """Raises StrayFile unless this is a regular file."""

    @abstractmethod
    def read_at(self, offset: int, length: int) -> bytes: ...

    @abstractmethod
    def write(self, data: bytes | memoryview) -> int:
        """Add to the end, and return how many bytes were taken. That may not be all."""

    @abstractmethod
    def truncate(self, size: int) -> None: ...

    @abstractmethod
    def sync(self) -> Awaitable[None]: ...

    @abstractmethod
    def close(self) -> None: ...

    def write_all(self, data: bytes) -> None:
        rest = memoryview(data)
        while rest:
            rest = rest[self.write(rest) :]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class Disk(ABC):
    def __init__(self) -> None:
        self._synced_folders: dict[str, Fingerprint] = {}

    @abstractmethod
    def absolute(self, path: str) -> str:
        """Return the name by which other programs find `path`."""

    @abstractmethod
    def open(self, path: str) -> File:
        """Open a regular file to read and to sync."""

    @abstractmethod
    def open_to_append(self, path: str) -> File: ...

    @abstractmethod
    def create(self, path: str) -> File:
        """Make a new file, open to read and to append."""

    @abstractmethod
    async def read_file(self, path: str) -> bytes:
        """Read a whole file without holding up the event loop."""

    @abstractmethod
    def stat(self, path: str) -> Fingerprint | None:
        """Return None if there is nothing at `path`."""

    @abstractmethod
    def stat_directly(self, path: str) -> Fingerprint | None:
        """Like `stat`, but None also if the way to `path` leads through a symbolic link."""

    @abstractmethod
    def list_folder(self, path: str) -> list[str]:
        """A folder that is not there is empty."""

    @abstractmethod
    def make_folder(self, path: str) -> None:
        """Make a folder in one that exists, unless it is there."""

    @abstractmethod
    def rename(self, source: str, target: str) -> None: ...

    @abstractmethod
    def remove(self, path: str) -> None:
        """Remove a file, or a folder with all in it, if it is there."""

    @abstractmethod
    async def sync_folder(self, path: str) -> None: ...

    @abstractmethod
    def free_bytes(self) -> int: ...

    async def sync_new_folder(self, path: str, files: Sequence[File]) -> None:
        """Sync these files, and then the folder that they are in."""
        for file in files:
            await file.sync()
        await self.sync_folder(path)

    async def ensure_folder(self, name: str) -> None:
        """See to it that this folder at the top is there, and that its name is synced."""
        found, synced = self.stat(name), self._synced_folders.get(name)
        if found and synced and found.is_same_file(synced):
            return
        self._synced_folders.pop(name, None)  # A new folder may get the old one's inode number.
        self.make_folder(name)
        found = self.stat(name)
        await self.sync_folder("")
        if found:
            self._synced_folders[name] = found

    def read_small_file(self, path: str) -> bytes | None:
        """Read a file of a few kilobytes on the spot, or return None if it is not there."""
        try:
            with self.open(path) as file:
                return file.read_at(0, min(file.fingerprint().size, 64 * 1024))
        except FileNotFoundError:
            return None
