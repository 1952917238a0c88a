"""The two ways to cut a byte stream into messages.

    frames   | length: 4 bytes, big-endian | JSON |  ...
    lines    | JSON | 0x0A |  ...

A message that is refused, for its size or by `abandon`, is dropped as it arrives. The stream stays
in step, so the connection goes on with the message after it.
"""

import re
from abc import ABC, abstractmethod

from sessionmem.protocol.errors import TooLarge
from sessionmem.protocol.limits import REQUEST_BYTES

FRAME_BYTES = 2**32 - 1
_HEADER_BYTES = 4
_NOT_BLANK = re.compile(rb"\S")


class Framing(ABC):
    def __init__(self, limit: int = REQUEST_BYTES) -> None:
        self._limit = limit
        self._buffer = bytearray()

    @property
    def buffered(self) -> int:
        return len(self._buffer)

    def feed(self, data: bytes) -> None:
        self._buffer += data

    def take(self, data: bytes) -> bytes | None:
        """Feed `data`, and return the next message."""
        self.feed(data)
        return self.next_message()

    @abstractmethod
    def next_message(self) -> bytes | None:
        """Return the next whole message, or None until more is fed. Raises TooLarge."""

    @abstractmethod
    def abandon(self) -> None:
        """Drop the unfinished message, and the rest of it when that comes."""

    @abstractmethod
    def finish(self) -> bytes | None:
        """At the end of the stream, return what there is of an unfinished message."""

    @abstractmethod
    def wrapping(self, length: int) -> tuple[bytes, bytes]:
        """Return what goes before and after a message of `length` bytes."""

    def wrap(self, message: bytes) -> bytes:
        before, after = self.wrapping(len(message))
        return b"".join((before, message, after))

    def _cut(self, start: int, stop: int, consumed: int) -> bytes:
        with memoryview(self._buffer) as view:
            message = bytes(view[start:stop])
        del self._buffer[:consumed]
        return message


class Frames(Framing):
    _unwanted = 0

    def take(self, data: bytes) -> bytes | None:
        # Nearly always `data` is one whole frame, which need not go through the buffer.
        length = int.from_bytes(data[:_HEADER_BYTES])
        if self._buffer or self._unwanted or not len(data) - _HEADER_BYTES == length <= self._limit:
            return super().take(data)
        return data[_HEADER_BYTES:]

    def next_message(self) -> bytes | None:
        if self._unwanted:
            dropped = min(self._unwanted, len(self._buffer))
            del self._buffer[:dropped]
            self._unwanted -= dropped
        if len(self._buffer) < _HEADER_BYTES:
            return None
        end = self._frame_end()
        if end - _HEADER_BYTES > self._limit:
            self._unwanted = end
            raise too_large(self._limit)
        if len(self._buffer) < end:
            return None
        return self._cut(_HEADER_BYTES, end, end)

    def abandon(self) -> None:
        self._unwanted = self._frame_end() - len(self._buffer)
        self._buffer.clear()

    def finish(self) -> bytes | None:
        # Even if its start parses, a cut frame is not the request that was meant.
        unfinished = bool(self._buffer)
        self._buffer.clear()
        return b"" if unfinished else None

    def wrapping(self, length: int) -> tuple[bytes, bytes]:
        return length.to_bytes(_HEADER_BYTES), b""

    def wrap(self, message: bytes) -> bytes:
        return len(message).to_bytes(_HEADER_BYTES) + message

    def _frame_end(self) -> int:
        return _HEADER_BYTES + int.from_bytes(self._buffer[:_HEADER_BYTES])


class Lines(Framing):
    _searched = 0
    _unwanted = False

    def next_message(self) -> bytes | None:
        while (end := self._buffer.find(b"\n", self._searched)) >= 0:
            self._searched = 0
            line = self._cut(0, end, end + 1)
            if self._unwanted:
                self._unwanted = False
            elif end > self._limit:
                raise too_large(self._limit)
            elif line and not line.isspace():
                return line
            else:
                self._drop_blank_lines()
        if self._unwanted:
            self._buffer.clear()
        elif len(self._buffer) > self._limit:
            self.abandon()
            raise too_large(self._limit)
        self._searched = len(self._buffer)
        return None

    def abandon(self) -> None:
        self._unwanted = True
        self._searched = 0
        self._buffer.clear()

    def finish(self) -> bytes | None:
        self.feed(b"\n")
        return self.next_message()

    def wrapping(self, length: int) -> tuple[bytes, bytes]:
        return b"", b"\n"

    def _drop_blank_lines(self) -> None:
        """All at once: one by one, a flood of them would hold up the event loop."""
        text = _NOT_BLANK.search(self._buffer)
        blank = text.start() if text else len(self._buffer)
        del self._buffer[: self._buffer.rfind(b"\n", 0, blank) + 1]


def framing_for(first_byte: int) -> Framing:
    """Choose by a connection's first byte: the length of an allowed frame starts low."""
    return Frames() if first_byte <= REQUEST_BYTES >> 24 else Lines()


def too_large(limit: int) -> TooLarge:
    return TooLarge(
        f"a request holds at most {limit} bytes; send fewer or smaller entries", {"limit": limit}
    )
