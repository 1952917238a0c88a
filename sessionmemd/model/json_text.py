"""JSON to and from a model: lines in which conversation text stays text, schemas, and loops."""

import json
import re
from typing import Any

# "<" could close a tag of the prompt, or spell a chat template's `<|...|>`. An agent's program
# would load the file for "@path" and the skill for "$name". The rest are line breaks.
_ACTIVE = re.compile(r"[<$\x85\u2028\u2029]|(?<![A-Za-z0-9])@|(?<=\\[nrt])@")
_SURROGATE = re.compile("[\ud800-\udfff]")
# One phrase, letter for letter and back to back. A list of things that are much alike is no loop.
_LOOP = re.compile(r"(.{1,120}?)\1{3,}+")
_SHORTEST_LOOP = 60
_LOOP_REACH = 500


def json_line(value: object, separators: tuple[str, str] | None = None) -> str:
    text = _SURROGATE.sub("\ufffd", json.dumps(value, ensure_ascii=False, separators=separators))
    return _ACTIVE.sub(lambda char: f"\\u{ord(char[0]):04x}", text)


def repeats_itself(text: str) -> bool:
    """Tell whether a model got stuck in a loop as it wrote this."""
    start = text[:_LOOP_REACH]
    longest = max((len(loop[0]) for loop in _LOOP.finditer(start)), default=0)
    return longest >= max(_SHORTEST_LOOP, len(start) // 2)


def closed_object(**properties: object) -> dict[str, Any]:
    """The schema of an object with just these members, as the vendors' strict modes require."""
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }
