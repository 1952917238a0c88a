"""What is imported, as it was when it was opened: a file, or a snapshot of a source read whole."""

import contextlib
import errno
import os
import stat
import zlib
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Iterable, Iterator

import anyio.to_thread
import zstandard

from sessionmem.protocol import jsontext
from sessionmem.protocol.errors import BadRequest, InvalidSession, NotFound, TooLarge
from sessionmemd.formats.agent import NoConversation
from sessionmemd.formats.fields import Fields
from sessionmemd.storage.posix import PosixFile, skip_sync
from sessionmemd.transcript.record_lines import RecordLines

_READ_BYTES = 1024 * 1024
_PEEK_BYTES = 32 * 1024
_CHECKED_BYTES = 4096
_SNAPSHOT_BYTES = 256 * 1024 * 1024
_ZSTANDARD_MAGIC = b"\x28\xb5\x2f\xfd"
_MOST_DAMAGED_LINES = 100


class Source(ABC):
    """A session's records, as `size` bytes of lines."""

    path: str
    size: int
    is_compressed = False
    # The lines were made from a source that is read whole, whose earlier records may change.
    is_snapshot = False

    @abstractmethod
    def checksum(self, size: int) -> int:
        """Return what vouches for the first `size` bytes."""

    @abstractmethod
    def _read(self, offset: int, step: int) -> Iterator[bytes]: ...

    async def chunks(self, offset: int) -> AsyncIterator[bytes]:
        """Yield the text from `offset` on, which must be 0 if the file is compressed."""
        chunks = self._read(offset, _READ_BYTES)
        if self.size - offset <= _READ_BYTES and not self.is_compressed:
            for chunk in chunks:  # So little is read sooner than it is handed to a thread.
                yield chunk
            return
        while chunk := await anyio.to_thread.run_sync(next, chunks, b""):
            yield chunk

    def records(self) -> Iterator[Fields]:
        """This blocks, and reads no further than it is asked to. Raises NoConversation."""
        lines, has_records = RecordLines(), False
        for chunk in self._read(0, _PEEK_BYTES):
            for record in lines.feed(chunk):
                has_records = True
                yield record.fields
            if len(lines.damage) > _MOST_DAMAGED_LINES and not has_records:
                return
        for record in lines.finish():
            has_records = True
            yield record.fields
        if not has_records and not lines.damage and not lines.holds_foreign_text:
            raise NoConversation("it is empty")


class Snapshot(Source):
    is_snapshot = True

    def __init__(self, path: str, records: Iterable[Fields]) -> None:
        self.path = path
        self._text = bytearray()
        for record in records:
            self._text += jsontext.encode(record) + b"\n"
            require_bounded(path, len(self._text))
        self.size = len(self._text)

    def checksum(self, size: int) -> int:
        return zlib.crc32(memoryview(self._text)[:size])

    def _read(self, offset: int, step: int) -> Iterator[bytes]:
        return (bytes(self._text[at : at + step]) for at in range(offset, self.size, step))


class FileSource(Source):
    def __init__(self, path: str, file: PosixFile) -> None:
        self.path = path
        self.file = file
        # What an agent appends from now on is left for the next import.
        self.size = file.fingerprint().size
        self.is_compressed = file.read_at(0, len(_ZSTANDARD_MAGIC)) == _ZSTANDARD_MAGIC

    def checksum(self, size: int) -> int:
        """Both ends will do for a file that only grows."""
        length = min(size, _CHECKED_BYTES)
        start = zlib.crc32(self.file.read_at(0, length))
        return zlib.crc32(self.file.read_at(size - length, length), start)

    def _read(self, offset: int, step: int) -> Iterator[bytes]:
        if self.is_compressed:
            yield from self._decompress(step)
            return
        while chunk := self.file.read_at(offset, max(0, min(step, self.size - offset))):
            offset += len(chunk)
            yield chunk

    def _decompress(self, step: int) -> Iterator[bytes]:
        with open(self.file.descriptor, "rb", buffering=0, closefd=False) as packed:
            packed.seek(0)
            text = zstandard.ZstdDecompressor().stream_reader(packed, read_across_frames=True)
            try:
                yield from iter(lambda: text.read(step), b"")
            except zstandard.ZstdError as error:
                raise InvalidSession(f"{self.path}: it cannot be decompressed: {error}") from None


def require_bounded(path: str, size: int) -> None:
    if size > _SNAPSHOT_BYTES:
        cause = f"{path}: a session that is read whole may have at most {_SNAPSHOT_BYTES} bytes"
        raise TooLarge(cause, {"limit": _SNAPSHOT_BYTES})


def open_file(path: str) -> PosixFile:
    with _regular_file(path):
        return PosixFile(os.open(path, os.O_RDONLY | os.O_NONBLOCK), skip_sync)


def file_size(path: str) -> int:
    with _regular_file(path) as status:
        return status.st_size


def modification_time(path: str) -> float:
    with _regular_file(path) as status:
        return status.st_mtime


@contextlib.contextmanager
def _regular_file(path: str) -> Iterator[os.stat_result]:
    if not os.path.isabs(path):
        raise BadRequest(f"`file` must be an absolute path, which {path!r:.200} is not")
    try:
        # Looking first spares a device from being opened, which can itself have effects.
        if not stat.S_ISREG((status := os.stat(path)).st_mode):
            raise BadRequest(f"{path} is a folder, a FIFO or a device; name a session file")
        yield status
    except (FileNotFoundError, NotADirectoryError):
        raise NotFound(f"there is no file {path}") from None
    except PermissionError:
        raise BadRequest(f"the daemon may not read {path}; check its permissions") from None
    except OSError as error:
        if error.errno not in (errno.ELOOP, errno.ENAMETOOLONG):
            raise
        raise BadRequest(f"{path!r:.200}: {error.strerror}; name a session file") from None
    except ValueError:
        raise BadRequest(f"{path!r:.200} is not a possible file name") from None
