"""Finding the whole records in a line that is not one: glued, padded, or behind a fragment."""

import json
import re
from collections.abc import Iterator

from sessionmemd.transcript.envelope import KINDS_BY_TYPE

# Inside a JSON string every quote is escaped, so this matches no conversation text.
_OBJECT_START = re.compile(r'\{\s*"\w+"\s*:')
_INSIDE_A_VALUE = re.compile(r"\s*[,\]}]")
_BLANK = re.compile(r"\s*")
_LINE_END = re.compile(r"\s*\n")
# Each failed parse costs up to the length of the line.
_MOST_FRAGMENTS = 256


def find_records(line: bytes) -> Iterator[tuple[int, int]]:
    """Yield the start and stop of each object that may be a record.

    `line` keeps its newline if it has one. An object that is nested in a fragment is no record,
    however much it looks like one, or a torn write could add an entry that nobody wrote.
    """
    text = line.decode("latin-1")  # One character for each byte, so that offsets carry over.
    decoder = json.JSONDecoder(parse_int=str)
    position = fragments = whole_up_to = 0
    while fragments < _MOST_FRAGMENTS and (match := _OBJECT_START.search(text, position)):
        start = match.start()
        try:
            value, position = decoder.raw_decode(text, start)
        except (ValueError, RecursionError):
            fragments += 1
            position = start + 1
            continue
        if _BLANK.fullmatch(text, whole_up_to, start) or _stands_alone(
            value, text, start, position
        ):
            whole_up_to = position
            yield start, position


def _stands_alone(value: dict[str, object], text: str, start: int, stop: int) -> bool:
    if not isinstance(value.get("timestamp"), str) or _INSIDE_A_VALUE.match(text, stop):
        return False
    if not text[max(start - 16, 0) : start].rstrip().endswith((":", "[", ",")):
        return True
    # The fragment was cut either just before this record, or just after this part of itself.
    # Only a record was written with a newline.
    is_pis = "parentId" in value or value.get("type") in ("session", "message", *KINDS_BY_TYPE)
    return is_pis and bool(_LINE_END.match(text, stop))
