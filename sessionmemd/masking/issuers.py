"""Finds keys by the shapes that their issuers give them.

The shapes are Betterleaks' (see `update_issuers.py`). They are written for RE2, which takes linear
time. A pattern is compiled when a text first holds one of its cues.
"""

import functools
import math
import re
from collections import Counter
from collections.abc import Iterator, Set
from pathlib import Path
from typing import Any

import msgspec

RULES_FILE = Path(__file__).with_name("issuers.jsonl")

# Issuers change a key's length and keep its prefix, and people paste keys cut short. So a prefix
# is enough, if what follows it is random. A cue that ends in "_" or "-" is taken for a prefix.
# These others end otherwise, or the rules know them only beside their issuer's name.
_MORE_PREFIXES = (
    "1//0 aiza akia asia dp.st. eyj fm2_ fo1_ fw_ gocspx- hvs. nfp_ nrak- re_ secret_ sk- "
    "sk_live_ sk_test_ sntrys_ tskey- tvly- whsec_ xoxa- xoxb- xoxp- xoxs- ya29."
)
_NAME = re.compile(r"[\w.-]*", re.ASCII)
# All that may belong to one key. A dot counts unless it ends a sentence.
_REST_OF_KEY = re.compile(r"[\w+/=-]*+(?:\.[\w-]{2,}+)*+", re.ASCII)
_RANDOM_RUN = re.compile(r"[A-Za-z0-9]{16,}")
_RANDOM_REACH = 64
_SHORTEST_KEY = 20
_ESCAPED_SPACE = re.compile(r"\\[nrt]")


class Rule(msgspec.Struct, frozen=True, array_like=True):
    """The key is the pattern's `group`, or if that is 0, its first group that matches."""

    name: str
    cues: tuple[str, ...]
    pattern: str
    group: int
    least_entropy: float


def cues() -> list[str]:
    """Return the words, in lower case, of which a text with a key holds at least one."""
    return [*_rules_by_cue(), *_MORE_PREFIXES.split()]


def find_keys(text: str, present: Set[str]) -> Iterator[tuple[int, int]]:
    """Yield where each key is. `present` are the cues that the text holds."""
    rules = {rule for cue in present for rule in _rules_by_cue().get(cue, ())}
    prefixes = present & _prefixes()
    if not rules and not prefixes:
        return
    # One byte for each character. In JSON, the "n" of a "\n" would pass for a part of the key.
    data = _ESCAPED_SPACE.sub("  ", text).encode("ascii", errors="replace")
    plain = data.decode()
    for rule in rules:
        yield from _find_by_rule(rule, data, plain)
    lowered = plain.lower() if prefixes else ""
    for prefix in prefixes:
        yield from _find_by_prefix(prefix, plain, lowered)


def _find_by_rule(rule: Rule, data: bytes, text: str) -> Iterator[tuple[int, int]]:
    pattern, position = _compiled(rule.pattern), 0
    while position < len(data) and (match := pattern.search(data, position)):
        groups = (group for group in range(1, pattern.groups + 1) if match.group(group))
        start, end = match.span(rule.group or next(groups, 0))
        if _entropy(text[start:end]) > rule.least_entropy and not _is_words(text[start:end]):
            end = _end_of_key(text, end)
            yield start, end
        position = max(end, match.start() + 1)


def _find_by_prefix(prefix: str, text: str, lowered: str) -> Iterator[tuple[int, int]]:
    position = 0
    while (start := lowered.find(prefix, position)) >= 0:
        position = start + len(prefix)
        if start and (text[start - 1].isalnum() or text[start - 1] in "_-"):
            continue
        name = _NAME.match(text, position, position + _RANDOM_REACH)
        if name and _is_random(name[0]):
            position = _end_of_key(text, position)
            yield start, position


def _is_random(value: str) -> bool:
    """It has a long run of characters that are no words, or changes its case all the time."""
    if not all(map(_is_words, _RANDOM_RUN.findall(value))):
        return True
    part = max(value.split("."), key=len)
    rarer_case = min(sum(map(str.isupper, part)), sum(map(str.islower, part)))
    return len(part) >= _SHORTEST_KEY and rarer_case >= len(part) / 4


def _end_of_key(text: str, position: int) -> int:
    rest = _REST_OF_KEY.match(text, position)
    return rest.end() if rest else position


def _is_words(value: str) -> bool:
    """Tell a name in code from random characters, by how seldom digits and capitals come."""
    if any(map(str.isdigit, value)):
        return False
    capitals = sum(map(str.isupper, value))
    return capitals < len(value) / 4 or (value.isupper() and "_" in value)


def _entropy(value: str) -> float:
    shares = (count / len(value) for count in Counter(value).values())
    return -sum(share * math.log2(share) for share in shares)


@functools.cache
def _rules_by_cue() -> dict[str, list[Rule]]:
    by_cue: dict[str, list[Rule]] = {}
    for rule in msgspec.json.Decoder(Rule).decode_lines(RULES_FILE.read_bytes()):
        for cue in rule.cues:
            by_cue.setdefault(cue, []).append(rule)
    return by_cue


@functools.cache
def _prefixes() -> frozenset[str]:
    return frozenset(cue for cue in _rules_by_cue() if cue.endswith(("_", "-"))).union(
        _MORE_PREFIXES.split()
    )


@functools.cache
def _compiled(pattern: str) -> Any:
    import re2

    options = re2.Options()
    options.encoding = re2.Options.Encoding.LATIN1
    options.log_errors = False
    return re2.compile(pattern.encode(), options)
