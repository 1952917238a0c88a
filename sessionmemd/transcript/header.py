"""Line one of a transcript, and the clock format of its lines."""

import functools
import time
from collections.abc import Mapping
from datetime import datetime, timedelta

from sessionmem.protocol import jsontext
from sessionmemd.transcript.index import VERSION

_EPOCH = datetime(1970, 1, 1)


def now() -> str:
    seconds, milliseconds = divmod(time.time_ns() // 1_000_000, 1000)
    return f"{_iso_second(seconds)}{milliseconds:03}Z"


@functools.lru_cache(maxsize=1)
def _iso_second(seconds: int) -> str:
    return iso_time(seconds).removesuffix("000Z")


def iso_time(seconds: float) -> str:
    return (_EPOCH + timedelta(0, seconds)).isoformat("T", "milliseconds") + "Z"


def make_header(
    header_id: str, timestamp: str, cwd: str, extras: Mapping[str, bytes] | None = None
) -> bytes:
    fields = {
        "type": "session",
        "version": VERSION,
        "id": header_id,
        "timestamp": timestamp,
        "cwd": cwd,
    }
    members = {name: jsontext.encode(value) for name, value in fields.items()}
    return one_line(jsontext.join_object(members | dict(extras or {})))


def complete_header(header: bytes | None, fallback: bytes) -> bytes:
    """Return `header` as version 3, taking from `fallback` whatever pi needs and it lacks."""
    if header is None:
        return fallback
    needed = jsontext.split_object(fallback)
    members = jsontext.split_object(header)
    usable = {
        name: text
        for name, text in members.items()
        if name not in needed or (name != "version" and text.startswith(b'"') and text != b'""')
    }
    completed = jsontext.join_object(needed | usable)
    return header if jsontext.same_value(header, completed) else completed


def one_line(text: bytes) -> bytes:
    """JSON can break a line only between its tokens, where the break means nothing."""
    return text.translate(None, b"\r\n") if b"\n" in text or b"\r" in text else text
