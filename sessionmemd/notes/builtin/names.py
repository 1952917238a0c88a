"""The symbols and file names of the conversation: where each lives and how much it is used.

Symbols are told by their spelling (camelCase, snake_case) or by the keyword that defines them,
so that no language needs a parser.
"""

import re
from collections.abc import Container
from enum import IntEnum

from msgspec import Struct

from sessionmemd.notes.builtin import ranking

NOWHERE = 0
_NAMES = 1600
_PER_TEXT = 700
_NAME_CHARS = 60

_EXTENSIONS = (
    "[cm]?[jt]sx?|pyi?|rs|go|java|kts?|swift|rb|php|cs|cc|[ch]pp|scala|exs?|lua|zig|dart|vue|svelte"
    "|s?css|html|sql|proto|sh|mdx?|rst|txt|jsonl?|ya?ml|toml|ini|cfg|xml|csv|tf|gradle|ipynb"
)
_WORD = re.compile(
    rf"(?<![\w\\])[A-Za-z_]\w*+(?:(?:[.-]\w++){{0,5}}?\.(?:{_EXTENSIONS})\b(?!\.\w|\())?", re.ASCII
)
_COMPOUND = re.compile(r"[a-z][A-Z]|[A-Za-z\d]_[A-Za-z\d]|[A-Z]{2}[a-z]{2}|\.")
# Hashes, ids and encoded data.
_RANDOM = re.compile(r"(?:\d++\D++){3}|\d{5}|(?:[A-Z]++[a-z\d]?){7}")
_DEFINITION = re.compile(
    r"^[ \t\d:|→+-]{0,24}+(?:(?:export|default|pub(?:\(\w++\))?|public|private|protected|static"
    r"|abstract|async|final|unsafe) ){0,4}+(?:"
    r"(?:class|struct|enum|trait|interface|type) ([A-Z]\w++)(?!,| as )"
    r"|(?:def|fn|fun|function|func(?: \([^)\n]{1,80}\))?) (\w++)[(<\[]"
    r"|(?:const )?([A-Z][A-Z\d]*+_[A-Z\d_]++)(?: =|: .{1,60}=)"
    r"|(?:[\w<>\[\]]{2,30}+ )?([a-z_]++[A-Z]\w*+)\([^\n()]{0,160}+\)[^\n=;]{0,80}\{$)",
    re.MULTILINE | re.ASCII,
)
# What every program in a language uses says nothing about this one.
_COMMONPLACE = re.compile(
    r"to(?:String|Fixed|\w+Case|\w+String)|(?:starts|ends)With|is(?:Array|NaN)|parse(?:Int|Float)"
    r"|forEach|\w+Sync|trim(?:Start|End)|pad(?:Start|End)|localeCompare|(?:Java|Type)Script|GitHub"
    r"|macOS|Node\.js|to_(?:string|owned|vec)|as_(?:str|ref)|into_iter|is_empty|unwrap_\w+"
    r"|(?:Value|Type|Key|Index|OS|Assertion|Runtime|Attribute|Import)Error|PosixPath|getLogger"
)
_LOCAL = re.compile(r"^[ \t]++(?:const|let|var) (?:mut )?(\w++)", re.MULTILINE | re.ASCII)


class Use(IntEnum):
    """How a name came up, and what that adds to its weight."""

    SEEN = 2
    SAID = 4
    TYPED = 6


class Tie(IntEnum):
    """What a name's home does with it."""

    LOCAL = 0
    USES = 1
    REMOVED = 2
    DEFINES = 3


# How much each tie counts, in the order of Tie.
_TIE_FACTORS = (0.8, 1.0, 0.6, 1.5)


class Name(Struct, array_like=True, gc=False):
    """`home` numbers the file that holds a symbol, or the folder that holds a file."""

    weight: int
    at: int
    home: int = NOWHERE
    tie: Tie = Tie.USES

    def worth(self, now: int) -> float:
        return ranking.faded(self.weight**0.6 * _TIE_FACTORS[self.tie], now - self.at)


class Names(Struct):
    by_name: dict[str, Name] = {}

    def scan_code(self, text: str, use: Use, home: int, busier: Container[int], at: int) -> None:
        """Count each name in text from the file `home`.

        A symbol lives where it is defined; failing that, in the busiest file that uses it.
        """
        for spelling, tie in _find(text).items():
            name = self._count(spelling, use, at)
            is_settled = name.tie >= Tie.REMOVED or name.home in busier
            if "." not in spelling and (tie is Tie.DEFINES or not is_settled):
                name.home, name.tie = home, tie
        self._prune(at)

    def scan_prose(self, text: str, use: Use, home: int, at: int) -> None:
        """Count each name in text that only speaks of code. `home` may be NOWHERE."""
        for spelling in _find(text):
            name = self._count(spelling, use, at)
            if name.home == NOWHERE and "." not in spelling:
                name.home = home
        self._prune(at)

    def remove(self, before: str, after: str, home: int) -> None:
        """Note the definitions that an edit took out of the file `home`."""
        remaining = set(_WORD.findall(after))
        for spelling in _definitions(before):
            name = self.by_name.get(spelling)
            if name and name.home == home and spelling not in remaining:
                name.tie = Tie.REMOVED

    def _count(self, spelling: str, use: Use, at: int) -> Name:
        name = self.by_name.get(spelling)
        if name is None:
            name = self.by_name[spelling] = Name(0, at)
        name.weight += use
        name.at = at
        return name

    def _prune(self, at: int) -> None:
        ranking.prune(self.by_name, _NAMES, lambda name: name.worth(at))


def _find(text: str) -> dict[str, Tie]:
    found = dict.fromkeys(_definitions(text)[:_PER_TEXT], Tie.DEFINES)
    variables = set(_LOCAL.findall(text))
    for word in dict.fromkeys(_WORD.findall(text)):
        if len(found) >= _PER_TEXT:
            break
        if _COMPOUND.search(word) and _is_telling(word):
            found.setdefault(word, Tie.LOCAL if word in variables else Tie.USES)
    return found


def _is_telling(word: str) -> bool:
    if not 5 <= len(word) <= _NAME_CHARS:
        return False
    return not (_COMMONPLACE.fullmatch(word) or _RANDOM.search(word))


def _definitions(text: str) -> list[str]:
    words = map("".join, _DEFINITION.findall(text))
    return [word for word in words if 3 <= len(word) <= _NAME_CHARS and not word.startswith("__")]
