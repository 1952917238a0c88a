"""Reading decoded JSON of no promised shape. Nothing here raises, whatever the value."""

import json
import re
from collections.abc import Iterator, Mapping

Fields = Mapping[str, object]

_DATA_URL = re.compile(r";base64,[A-Za-z0-9+/=]{64,}")


def as_fields(value: object) -> Fields:
    return value if isinstance(value, dict) else {}


def as_list(value: object) -> list[object]:
    if isinstance(value, list):
        return value
    return [value] if value else []


def text_field(fields: Fields, *keys: str) -> str:
    """Return the first of the named fields that holds some text."""
    for key in keys:
        value = fields.get(key)
        if isinstance(value, str) and value:
            return value
    return ""


def strings_in(value: object, omit: re.Pattern[str] | None = None) -> Iterator[str]:
    """Yield the strings in `value` in order, however deep they lie."""
    stack = [value]
    while stack:
        top = stack.pop()
        if isinstance(top, str):
            yield without_base64(top)
        elif isinstance(top, dict):
            stack.extend(top[key] for key in reversed(top) if not (omit and omit.search(key)))
        elif isinstance(top, list):
            stack.extend(reversed(top))


def decode_object(text: str) -> object:
    """Return the object that `text` spells in JSON, or else `text`."""
    if not text.lstrip().startswith("{"):
        return text
    try:
        value = json.loads(text)
        if "\\ud" in text or "\\uD" in text:
            # Escapes inside a string can bring lone surrogates back.
            spelled = json.dumps(value, ensure_ascii=False)
            value = json.loads(re.sub("[\ud800-\udfff]", "\ufffd", spelled))
    except (ValueError, RecursionError):
        return text
    return value


def without_base64(text: str) -> str:
    """Return `text` without the payloads of its data URLs."""
    return _DATA_URL.sub(";base64,", text)
