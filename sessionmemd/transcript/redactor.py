"""Finding a redacted text and taking it out, without knowing it.

Only a *trace* of the text is kept: its length, a salted hash, and a *sketch* of two bits for each
of a few bytes. Any data is reduced to such bits and searched for the sketch at the speed of
`bytes.find`. The hash then decides on the few places that are found.
"""

import hashlib
import html
import json
import re
import unicodedata
from collections.abc import Iterable, Iterator
from urllib.parse import quote

from msgspec import Struct

from sessionmem.protocol import jsontext

STAND_IN = "[redacted]"
_SKETCH_BYTES = 8
_LINE_ENDS = ("\n", "\r\n")
# What holds a transcript together stays, whatever it spells.
_ENVELOPE = frozenset(
    {"type", "id", "parentId", "timestamp", "version", "dialect", "agent", "parent"}
    | {"customType", "targetId", "firstKeptEntryId", "fromId"}
)
_TOKEN = re.compile(
    rb"""(?P<structure> "(?:type|role)"\s*:\s*"[A-Za-z_-]*+" | "[a-z][A-Za-z_]*+"\s*: )
       | (?P<string> "(?:[^"\\]++|\\.)*+" )
       | -?\d[\d.eE+-]*+""",
    re.VERBOSE,
)


class Trace(Struct, frozen=True):
    length: int
    sketch: bytes
    digest: bytes


def spellings(text: str) -> set[bytes]:
    """Return the text as it may stand in a conversation: bare, in a link, a page, or JSON."""
    forms = {unicodedata.normalize(form, text) for form in ("NFC", "NFD")} | {text}
    forms |= {form.replace("\r\n", "\n").replace("\n", end) for form in forms for end in _LINE_ENDS}
    forms |= {quote(text, safe=""), html.escape(text), html.escape(text, quote=False)}
    for _ in range(2):  # A tool's arguments are often JSON inside a string of JSON.
        forms |= {json.dumps(each, ensure_ascii=it)[1:-1] for each in forms for it in (True, False)}
    return {form.encode() for form in forms}


class Redactor:
    def __init__(self, salt: bytes, traces: Iterable[Trace] = ()) -> None:
        self.salt = salt
        self.traces = list(dict.fromkeys(traces))
        self._two_bits = bytes(byte & 3 for byte in hashlib.shake_256(salt).digest(256))

    def also(self, text: str) -> "Redactor":
        """Return a redactor that takes out `text` too."""
        return Redactor(self.salt, [*self.traces, *map(self._trace, sorted(spellings(text)))])

    def in_text(self, text: str) -> str:
        data = self.in_bytes(text.encode(errors="surrogatepass"))
        return data.decode(errors="surrogatepass")

    def in_bytes(self, data: bytes) -> bytes:
        pieces, reached = [], 0
        for start, stop in sorted(self._find(data)):
            if start >= reached:
                pieces.append(data[reached:start])
            reached = max(reached, stop)
        return STAND_IN.encode().join([*pieces, data[reached:]])

    def in_line(self, line: bytes) -> bytes:
        """An entry stays an entry, with its place in the tree. Any other line is taken as bytes."""
        if not self.traces or not self._may_hold(line):
            return line
        try:
            members = jsontext.split_object(line)
            redacted = {
                name: value if name in _ENVELOPE else _TOKEN.sub(self._in_token, value)
                for name, value in members.items()
            }
        except (ValueError, RecursionError):
            return self.in_bytes(line)
        return line if redacted == members else jsontext.join_object(redacted)

    def _may_hold(self, line: bytes) -> bool:
        if any(self._find(line)):
            return True
        if b"\\u" not in line and b"\\/" not in line:
            return False
        try:  # Some programs escape characters that need no escape.
            return any(self._find(jsontext.encode(jsontext.decode(line))))
        except (ValueError, RecursionError):
            return True

    def _in_token(self, token: re.Match[bytes]) -> bytes:
        if token["structure"]:
            return token[0]
        if not token["string"]:
            return b"0" if (0, len(token[0])) in self._find(token[0]) else token[0]
        text = jsontext.decode(token[0])
        redacted = self.in_text(text)
        return token[0] if redacted == text else jsontext.encode(redacted)

    def _find(self, data: bytes) -> Iterator[tuple[int, int]]:
        sketched = data.translate(self._two_bits) if self.traces else b""
        for trace in self.traces:
            offset = _sketch_offset(trace.length)
            found = offset - 1
            while (found := sketched.find(trace.sketch, found + 1)) >= 0:
                start, stop = found - offset, found - offset + trace.length
                if self._digest(data[start:stop]) == trace.digest:
                    yield start, stop

    def _trace(self, spelling: bytes) -> Trace:
        middle = spelling[_sketch_offset(len(spelling)) :][:_SKETCH_BYTES]
        return Trace(len(spelling), middle.translate(self._two_bits), self._digest(spelling))

    def _digest(self, data: bytes) -> bytes:
        return hashlib.blake2b(data, key=self.salt, digest_size=12).digest()


def _sketch_offset(length: int) -> int:
    """The sketch is of the middle, since many keys start alike."""
    return max(0, (length - _SKETCH_BYTES) // 2)
