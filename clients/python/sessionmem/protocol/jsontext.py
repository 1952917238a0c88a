"""JSON text that keeps every value.

pi writes a lone surrogate escape when it cuts an emoji in half. msgspec refuses those, even in a
field that it skips, so each function here takes a slower route when the fast one fails.
"""

import json
import re
from array import array
from collections.abc import Iterator, Mapping
from decimal import Decimal
from itertools import accumulate, compress
from typing import Any, TypeVar

import msgspec

T = TypeVar("T")

# An odd run of backslashes starts an escape. A whole pair matches too, so that neither of its
# halves is taken for a lone one.
_SURROGATES = re.compile(
    rb"\\(?<!\\\\)(?P<backslashes>(?:\\\\)*+)"
    rb"u(?:[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w|(?P<lone>[dD][89a-fA-F][0-9a-fA-F]{2}))"
)
_NOT_NESTING = bytes(set(range(256)) - set(b'"[]{}'))
_NOT_STRUCTURE = _NOT_NESTING.replace(b",", b"")
_DEPTH_STEPS = bytes.maketrans(b"[{]},", b"\x01\x01\xff\xff\x00")
_IS_COMMA = b"\x01".ljust(256, b"\x00")
_SLICE_BYTES = 256 * 1024
_MEMBERS = msgspec.json.Decoder(dict[str, msgspec.Raw])
_ELEMENTS = msgspec.json.Decoder(list[msgspec.Raw])
_ANY = msgspec.json.Decoder()


def encode(value: object) -> bytes:
    try:
        return msgspec.json.encode(value)
    except UnicodeEncodeError:
        plain = msgspec.to_builtins(value, enc_hook=lambda raw: decode(bytes(raw)))
        return json.dumps(plain, separators=(",", ":")).encode()


def decode(text: bytes) -> Any:
    """Return the exact value. Raises ValueError for text that is not JSON."""
    try:
        return _ANY.decode(text)
    except msgspec.DecodeError:
        return json.loads(text.decode(), parse_int=lambda digits: int(Decimal(digits)))


def decode_lossy(text: bytes, decoder: msgspec.json.Decoder[T]) -> T:
    """Decode with each lone surrogate read as U+FFFD, for a reader that stores nothing."""
    try:
        return decoder.decode(text)
    except msgspec.DecodeError:
        return decoder.decode(_replace_lone(text, rb"\ufffd"))


def split_object(text: bytes) -> dict[str, bytes]:
    """Return an object's members, each value as its own untouched text."""
    try:
        return {key: bytes(raw) for key, raw in _MEMBERS.decode(text).items()}
    except msgspec.DecodeError:
        shielded, mark = _shield(text)
        return {
            decode(encode(key).replace(mark, rb"\u")): bytes(raw).replace(mark, rb"\u")
            for key, raw in _MEMBERS.decode(shielded).items()
        }


def split_array(text: bytes) -> list[bytes]:
    """Return an array's elements, each as its own untouched text."""
    try:
        return [bytes(raw) for raw in _ELEMENTS.decode(text)]
    except msgspec.DecodeError:
        shielded, mark = _shield(text)
        return [bytes(raw).replace(mark, rb"\u") for raw in _ELEMENTS.decode(shielded)]


def join_object(members: Mapping[str, bytes]) -> bytes:
    try:
        return msgspec.json.encode({key: msgspec.Raw(value) for key, value in members.items()})
    except UnicodeEncodeError:
        return b"{%s}" % b",".join(encode(key) + b":" + value for key, value in members.items())


def same_value(left: bytes, right: bytes) -> bool:
    """Tell whether two texts spell one JSON value. `1` equals `1.0`, and neither equals `true`."""
    return left == right or _comparable(left) == _comparable(right)


def nests_deeper(text: bytes, limit: int) -> bool:
    if text.count(b"{") + text.count(b"[") <= limit:
        return False
    return any(max(depths) > limit for _, depths in _outline(text, _NOT_NESTING))


def spreads_wider(text: bytes, limit: int) -> bool:
    """Tell whether the outer two levels have more than `limit` commas, without decoding them."""
    if text.count(b",") <= limit:
        return False
    commas = 0
    for steps, depths in _outline(text, _NOT_STRUCTURE):
        comma_depths = list(compress(depths, steps.translate(_IS_COMMA)))
        commas += comma_depths.count(1) + comma_depths.count(2)
        if commas > limit:
            return True
    return False


def _outline(text: bytes, ignored: bytes) -> Iterator[tuple[bytes, list[int]]]:
    """Yield the punctuation outside strings, as steps in depth, and the depth before each step.

    It goes by slices, to bound the memory and let the caller stop early.
    """
    unescaped = text.replace(b"\\\\", b"").replace(b'\\"', b"")
    depth, in_string = 0, 0
    for start in range(0, len(unescaped), _SLICE_BYTES):
        structure = unescaped[start : start + _SLICE_BYTES].translate(_DEPTH_STEPS, ignored)
        parts = structure.replace(b'""', b"").split(b'"')
        steps = b"".join(parts[in_string::2])
        depths = list(accumulate(array("b", steps), initial=depth))
        yield steps, depths
        depth, in_string = depths[-1], (in_string + len(parts) - 1) % 2


def _comparable(text: bytes) -> object:
    # Tuples keep numbers apart from booleans, which Python holds equal to them.
    return json.loads(
        text.decode(errors="replace"),
        parse_int=lambda digits: (Decimal(digits),),
        parse_float=lambda digits: (float(digits),),
    )


def _replace_lone(text: bytes, template: bytes) -> bytes:
    """Replace each lone surrogate escape by `template`, with its digits in place of any `*`."""

    def replacement(match: re.Match[bytes]) -> bytes:
        if not match["lone"]:
            return match[0]
        return match["backslashes"] + template.replace(b"*", match["lone"])

    return _SURROGATES.sub(replacement, text)


def _shield(text: bytes) -> tuple[bytes, bytes]:
    """Hide the `\\u` of each lone surrogate behind a mark that the text does not hold."""
    mark = b"<lone%x>" % abs(hash(text))
    return _replace_lone(text, mark + b"*"), mark
