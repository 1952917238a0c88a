"""Bytes to an Index: cut them into lines, and each line into records and damage.

Lines end at 0x0A alone. The result does not depend on how the bytes are split between calls.
"""

import codecs
import zlib
from collections.abc import Iterable, Iterator

from msgspec import Struct

from sessionmem.protocol.errors import InvalidSession, TooLarge
from sessionmem.protocol.limits import REQUEST_BYTES
from sessionmem.protocol.replies import Damage
from sessionmemd.transcript.envelope import Envelope, read_envelope, read_value
from sessionmemd.transcript.index import Index
from sessionmemd.transcript.linker import Linker, Record
from sessionmemd.transcript.reader import ReadAt, in_memory
from sessionmemd.transcript.salvage import find_records

LINE_BYTES = 2 * REQUEST_BYTES
_MOST_LEADING_JUNK = 1000
_PADDING = b"\0 \t\r\n"


class Scanner:
    """Extends `index` with the bytes that follow those it covers. `read_at` reads earlier ones.

    Raises InvalidSession for a file that is no transcript of ours, and TooLarge for a line past
    LINE_BYTES. The index is of no use after either.
    """

    def __init__(self, index: Index, read_at: ReadAt) -> None:
        self._index = index
        self._linker = Linker(index, read_at)
        self._line_start = index.size
        self._unfinished: list[bytes] = []
        self._foreign_lines = 0
        self._last_fault = ("", 0)

    def feed(self, chunk: bytes) -> None:
        index = self._index
        index.size += len(chunk)
        index.checksum = zlib.crc32(chunk, index.checksum)
        start = 0
        while stop := chunk.find(b"\n", start) + 1:
            line = chunk[start:stop]
            if self._unfinished:
                line = b"".join((*self._unfinished, line))
                self._unfinished.clear()
            self._scan_line(line)
            start = stop
        if start < len(chunk):
            self._unfinished.append(chunk[start:])
        if index.size - self._line_start > LINE_BYTES:
            raise _too_long(index.lines + 1)

    def add_parsed(self, text: bytes, envelope: Envelope) -> None:
        """Take one clean record and its newline, as `feed` would, but without parsing it."""
        index = self._index
        if not index.terminated:
            self.feed(b"\n")
        start = index.size
        index.size = self._line_start = start + len(text) + 1
        index.checksum = zlib.crc32(b"\n", zlib.crc32(text, index.checksum))
        index.lines += 1
        for fault in self._linker.add(Record(envelope, text, start, garbled=False)):
            self._report(fault, (start, index.size))

    def finish(self) -> None:
        """Take what was fed as the whole file."""
        if self._unfinished:
            self._scan_line(b"".join(self._unfinished))
            self._unfinished.clear()
        if self._foreign_lines and not self._linker.has_begun:
            raise _not_a_transcript()

    def _scan_line(self, line: bytes) -> None:
        index = self._index
        if index.terminated:
            index.lines += 1
        if len(line) > LINE_BYTES:
            raise _too_long(index.lines)
        index.terminated = line.endswith(b"\n")
        span = (self._line_start, self._line_start + len(line))
        self._line_start = span[1]
        if line.startswith(codecs.BOM_UTF8):
            index.has_bom = True
            line = line.removeprefix(codecs.BOM_UTF8)
        text = line.strip()
        if not text:
            return
        offset = span[1] - len(line)
        if record := _read_record(text, offset + line.index(text[0])):
            self._linker.count_line()
            faults = self._linker.add(record)
        else:
            faults = self._salvage(line, offset)
        for fault in faults:
            self._report(fault, span)

    def _salvage(self, line: bytes, offset: int) -> list[Damage]:
        if read_value(line) is not None or line.strip() == b"null":
            self._linker.count_line()
            return [self._junk(line, "not_an_entry", "this is JSON, but not a session entry")]
        faults = []
        rest, position, found = [], 0, 0
        for start, stop in find_records(line):
            if record := _read_record(line[start:stop], offset + start):
                faults += self._linker.add(record)
                rest.append(line[position:start])
                position = stop
                found += 1
        debris = b"".join((*rest, line[position:]))
        return [self._name_debris(debris, found), *faults]

    def _name_debris(self, debris: bytes, records: int) -> Damage:
        line = self._index.lines
        if not debris.strip():
            return Damage("glued_records", line, f"{records} records share one line")
        if not debris.strip(_PADDING):
            return Damage("nul_padding", line, "NUL bytes stand where a write did not arrive")
        if not debris.endswith(b"\n") and not records:
            return self._junk(debris, "torn_tail", "the last line was cut short")
        if records:
            return Damage("fragment", line, "a broken piece shares the line with a whole record")
        return self._junk(debris, "unreadable_line", "this is not a whole JSON record")

    def _junk(self, text: bytes, kind: str, message: str) -> Damage:
        begun = text.strip(_PADDING).replace(b" ", b"")
        torn_header = begun[:17] == b'{"type":"session"'[: len(begun)]
        if not self._linker.has_begun and not torn_header:
            self._foreign_lines += 1
            if self._foreign_lines > _MOST_LEADING_JUNK:
                raise _not_a_transcript()
        return Damage(kind, self._index.lines, message)

    def _report(self, fault: Damage, span: tuple[int, int]) -> None:
        """Record a fault. Neighbouring lines with the same safe fault are reported once."""
        index = self._index
        if fault.guess or self._last_fault != (fault.kind, index.lines - 1):
            index.damage.append(fault)
        self._last_fault = (fault.kind, index.lines)
        if fault.guess:
            return
        if index.damaged_spans and index.damaged_spans[-1][1] >= span[0]:
            span = (index.damaged_spans.pop()[0], span[1])
        index.damaged_spans.append(span)


class Scanned(Struct, frozen=True):
    """A whole transcript in memory, with its index."""

    text: bytes
    index: Index

    @classmethod
    def of(cls, lines: Iterable[bytes]) -> "Scanned":
        text, index = b"\n".join([*lines, b""]), Index()
        scanner = Scanner(index, in_memory(text))
        scanner.feed(text)
        scanner.finish()
        return cls(text, index)

    def __iter__(self) -> Iterator[bytes]:
        """Yield its lines."""
        return iter(self.text.split(b"\n")[:-1])


def _read_record(stored: bytes, offset: int) -> Record | None:
    text = stored if stored.isascii() else stored.decode(errors="replace").encode()
    envelope = read_envelope(text)
    if envelope is None or not (envelope.is_entry() or envelope.type == "session"):
        return None
    return Record(envelope, stored, offset, garbled=text != stored)


def _too_long(line: int) -> TooLarge:
    return TooLarge(
        f"line {line} is longer than the limit of {LINE_BYTES} bytes",
        {"line": line, "limit": LINE_BYTES},
    )


def _not_a_transcript() -> InvalidSession:
    return InvalidSession(
        "this is not a pi session file: it has no session header and no entry "
        '(expected JSON lines in UTF-8, the first with "type":"session")',
        {"line": 1},
    )
