"""The file that is imported, as far as it reached when it was opened."""

import contextlib
import errno
import os
import stat
import zlib
from collections.abc import AsyncIterator, Iterator
from itertools import chain, islice

import anyio.to_thread
import zstandard
from msgspec import Struct

from sessionmem.protocol import jsontext
from sessionmem.protocol.errors import BadRequest, InvalidSession, NotFound
from sessionmemd.formats.agent import AgentFormat, GitState, Identity, NoConversation
from sessionmemd.formats.fields import Fields, text_field
from sessionmemd.formats.reading import format_of
from sessionmemd.sessions.lease import Peer
from sessionmemd.sessions.registry import Registry
from sessionmemd.storage.posix import PosixFile, skip_sync
from sessionmemd.transcript.record_lines import RecordLines

_READ_BYTES = 1024 * 1024
_PEEK_BYTES = 32 * 1024
_CHECKED_BYTES = 4096
_TITLES_BYTES = 4 * 1024 * 1024
_ZSTANDARD_MAGIC = b"\x28\xb5\x2f\xfd"
# A file may start with this many records of types that no format knows.
_TELLING_RECORDS = 100


class Opening(Struct, frozen=True):
    """What a file's first records tell. With no `agent_format` it is pi's, or nobody's."""

    agent_format: AgentFormat | None
    identity: Identity
    time: float
    first_record: Fields
    # The session's line in the agent's file of titles.
    title_line: bytes = b""
    git: GitState | None = None


class Source:
    def __init__(self, path: str, file: PosixFile) -> None:
        self.path = path
        self.file = file
        fingerprint = file.fingerprint()
        # What an agent appends from now on is left for the next import.
        self.size = fingerprint.size
        self._modified = fingerprint.mtime_ns / 1e9
        self.is_compressed = file.read_at(0, len(_ZSTANDARD_MAGIC)) == _ZSTANDARD_MAGIC

    def checksum(self, size: int) -> int:
        """Return a checksum of both ends of the first `size` bytes."""
        length = min(size, _CHECKED_BYTES)
        start = zlib.crc32(self.file.read_at(0, length))
        return zlib.crc32(self.file.read_at(size - length, length), start)

    async def chunks(self, offset: int) -> AsyncIterator[bytes]:
        """Yield the text from `offset` on, which must be 0 if the file is compressed."""
        chunks = self._read(offset, _READ_BYTES)
        while chunk := await anyio.to_thread.run_sync(next, chunks, b""):
            yield chunk

    def read_opening(self) -> Opening:
        """This blocks. Raises NoConversation."""
        records = self._records()
        seen: list[Fields] = []
        for record in islice(records, _TELLING_RECORDS):
            seen.append(record)
            if record.get("type") == "session" or "parentId" in record:
                break
            if agent_format := format_of(record):
                return self._identify(agent_format, chain(seen, records))
        first = seen[0] if seen else {}
        identity = Identity(text_field(first, "id"), text_field(first, "cwd"))
        return Opening(None, identity, self._modified, first)

    def _identify(self, agent_format: AgentFormat, records: Iterator[Fields]) -> Opening:
        times: list[float] = []
        states: list[GitState] = []

        def take_note(record: Fields) -> Fields:
            if not times and (time := agent_format.time(record)):
                times.append(time)
            if not states and (state := agent_format.git_state(record)):
                states.append(state)
            return record

        identity = agent_format.identify(map(take_note, records), os.path.basename(self.path))
        titles = agent_format.titles_file(self.path)
        title_line = _last_line_with(titles, identity.id) if titles else b""
        time = times[0] if times else self._modified
        return Opening(agent_format, identity, time, {}, title_line, next(iter(states), None))

    def _records(self) -> Iterator[Fields]:
        lines, has_records = RecordLines(), False
        for chunk in self._read(0, _PEEK_BYTES):
            for record in lines.feed(chunk):
                has_records = True
                yield record.fields
            if len(lines.damage) > _TELLING_RECORDS and not has_records:
                return
        for record in lines.finish():
            has_records = True
            yield record.fields
        if not has_records and not lines.damage and not lines.holds_foreign_text:
            raise NoConversation("it is empty")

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


class Job(Struct, frozen=True):
    """One import. `name` is the session that was asked for, if any."""

    registry: Registry
    peer: Peer
    source: Source
    opening: Opening
    name: str | None
    is_automatic: bool


@contextlib.contextmanager
def open_source(path: str) -> Iterator[Source]:
    with _open_file(path) as file:
        yield Source(path, file)


def _last_line_with(path: str, session_id: str) -> bytes:
    try:
        with _open_file(path) as file:
            size = file.fingerprint().size
            text = file.read_at(max(0, size - _TITLES_BYTES), min(size, _TITLES_BYTES))
    except (BadRequest, NotFound):
        return b""
    found = text.rfind(jsontext.encode(session_id))
    return text[text.rfind(b"\n", 0, found) + 1 :].partition(b"\n")[0] if found >= 0 else b""


def _open_file(path: str) -> PosixFile:
    if not os.path.isabs(path):
        raise BadRequest(f"`file` must be an absolute path, which {path!r:.200} is not")
    try:
        # Looking first spares a device from being opened, which can itself have effects.
        if not stat.S_ISREG(os.stat(path).st_mode):
            raise BadRequest(f"{path} is a folder, a FIFO or a device; name a session file")
        return PosixFile(os.open(path, os.O_RDONLY | os.O_NONBLOCK), skip_sync)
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
