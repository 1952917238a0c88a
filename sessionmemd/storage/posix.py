"""The real disk. It follows no symbolic link below the data folder, so no path leads out of it."""

import contextlib
import errno
import os
import shutil
import stat
from collections.abc import Awaitable, Callable, Iterator, Sequence
from pathlib import Path
from typing import TypeAlias

import aiofiles
import anyio

from sessionmemd import system
from sessionmemd.storage.disk import Disk, File, StrayFile
from sessionmemd.storage.fingerprint import Fingerprint

Sync: TypeAlias = Callable[[Callable[[int], None], int], Awaitable[None]]
"""Runs a blocking sync call on a descriptor, or declines to."""

_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
_PASSAGE = _FOLDER | system.PASSING_THROUGH
# Without O_NONBLOCK, a FIFO in a file's place would hang the daemon in open().
_FILE = os.O_NOFOLLOW | os.O_NONBLOCK
_APPEND = os.O_RDWR | os.O_APPEND
# So little is read sooner than it is handed to a thread, and on a busy loop much sooner.
_READ_AT_ONCE_BYTES = 1024 * 1024


async def skip_sync(call: Callable[[int], None], descriptor: int) -> None:
    """For `fsync = false`: the page cache outlives the daemon, though not the machine."""


class PosixFile(File):
    def __init__(self, descriptor: int, sync: Sync) -> None:
        self.descriptor = descriptor
        self._sync = sync

    def fingerprint(self) -> Fingerprint:
        status = os.fstat(self.descriptor)
        if not stat.S_ISREG(status.st_mode):
            raise StrayFile(errno.EINVAL, "Not a regular file")
        return Fingerprint.of(status)

    def read_at(self, offset: int, length: int) -> bytes:
        return os.pread(self.descriptor, length, offset)

    def write(self, data: bytes | memoryview) -> int:
        return os.write(self.descriptor, data)

    def truncate(self, size: int) -> None:
        os.ftruncate(self.descriptor, size)

    def sync(self) -> Awaitable[None]:
        return self._sync(system.sync_data, self.descriptor)

    def close(self) -> None:
        descriptor, self.descriptor = self.descriptor, -1
        if descriptor >= 0:
            os.close(descriptor)


class PosixDisk(Disk):
    """`descriptor` is the open data folder, and stays its caller's to close.

    Once `root` no longer names that folder, nothing opens: no one would find what was stored.
    """

    def __init__(self, root: Path, descriptor: int, sync: Sync) -> None:
        super().__init__()
        self._root = root
        self._prefix = f"{root}/"
        self._identity = os.fstat(descriptor)
        self._descriptor = descriptor
        self._sync = sync

    def absolute(self, path: str) -> str:
        return self._prefix + path if path else str(self._root)

    def open(self, path: str) -> File:
        return PosixFile(self._open(path, _FILE | os.O_RDONLY), self._sync)

    def open_to_append(self, path: str) -> File:
        return PosixFile(self._open(path, _FILE | _APPEND), self._sync)

    def create(self, path: str) -> File:
        return PosixFile(self._open(path, _FILE | _APPEND | os.O_CREAT | os.O_EXCL), self._sync)

    async def read_file(self, path: str) -> bytes:
        file = PosixFile(self._open(path, _FILE | os.O_RDONLY), self._sync)
        with file, anyio.CancelScope(shield=True):  # aiofiles' thread would outlive the file.
            if (size := os.fstat(file.descriptor).st_size) <= _READ_AT_ONCE_BYTES:
                return file.read_at(0, size)
            async with aiofiles.open(file.descriptor, "rb", closefd=False) as stream:
                content = await stream.read()
        return content

    def stat(self, path: str) -> Fingerprint | None:
        try:
            return Fingerprint.of(os.lstat(self._prefix + path))
        except (FileNotFoundError, NotADirectoryError):
            return None

    def stat_directly(self, path: str) -> Fingerprint | None:
        folder = path
        try:
            while folder := folder.rpartition("/")[0]:
                if not stat.S_ISDIR(os.lstat(folder, dir_fd=self._descriptor).st_mode):
                    return None
            return Fingerprint.of(os.lstat(self._prefix + path))
        except (FileNotFoundError, NotADirectoryError):
            return None

    def list_folder(self, path: str) -> list[str]:
        with contextlib.suppress(FileNotFoundError), self._folder(path) as folder:
            return os.listdir(folder)
        return []

    def make_folder(self, path: str) -> None:
        parent, _, name = path.rpartition("/")
        with self._folder(parent) as folder, contextlib.suppress(FileExistsError):
            os.mkdir(name, 0o700, dir_fd=folder)

    def rename(self, source: str, target: str) -> None:
        old_parent, _, old_name = source.rpartition("/")
        new_parent, _, new_name = target.rpartition("/")
        with self._folder(old_parent) as old, self._folder(new_parent) as new:
            os.rename(old_name, new_name, src_dir_fd=old, dst_dir_fd=new)

    def remove(self, path: str) -> None:
        parent, _, name = path.rpartition("/")
        with contextlib.suppress(FileNotFoundError), self._folder(parent) as folder:
            if stat.S_ISDIR(os.lstat(name, dir_fd=folder).st_mode):
                shutil.rmtree(name, dir_fd=folder)
            else:
                os.unlink(name, dir_fd=folder)

    async def sync_folder(self, path: str) -> None:
        with self._folder(path) as folder:
            await self._sync(system.sync_all, folder)

    async def sync_new_folder(self, path: str, files: Sequence[File]) -> None:
        """Each trip to a thread costs the loop dearly, so these syncs share one."""

        def sync_each(folder: int) -> None:
            for file in files:
                assert isinstance(file, PosixFile)
                system.sync_data(file.descriptor)
            system.sync_all(folder)

        with self._folder(path) as folder:
            await self._sync(sync_each, folder)

    def free_bytes(self) -> int:
        volume = os.fstatvfs(self._descriptor)
        return volume.f_bavail * volume.f_frsize

    @contextlib.contextmanager
    def _folder(self, path: str) -> Iterator[int]:
        descriptor = self._open(path or ".", _FOLDER)
        try:
            yield descriptor
        finally:
            os.close(descriptor)

    def _require_in_place(self) -> None:
        with contextlib.suppress(FileNotFoundError, NotADirectoryError):
            if os.path.samestat(os.stat(self._prefix), self._identity):
                return
        reason = "The data folder was moved or replaced under the daemon, which needs a restart"
        raise OSError(errno.ESTALE, reason, str(self._root))

    def _open(self, path: str, flags: int) -> int:
        self._require_in_place()
        *folders, name = path.split("/")
        parent = self._descriptor
        try:
            for folder in folders:
                child = os.open(folder, _PASSAGE, dir_fd=parent)
                if parent != self._descriptor:
                    os.close(parent)
                parent = child
            return os.open(name, flags, 0o600, dir_fd=parent)
        except OSError as error:
            if error.errno in (errno.ELOOP, errno.ENOTDIR, errno.ENXIO, errno.EOPNOTSUPP):
                reason = "A symbolic link or a stray file is in the way"
                raise StrayFile(error.errno, reason, self.absolute(path)) from None
            raise OSError(error.errno, error.strerror, self.absolute(path)) from None
        finally:
            if parent != self._descriptor:
                os.close(parent)
