"""The symbols and file names of the conversation: where each lives and how much it is used.

Symbols are told by their spelling (camelCase, snake_case) or by the keyword that defines them,
so that no language needs a parser.
"""

import re
from collections.abc import Container, Iterator
from enum import IntEnum

from msgspec import Struct

from sessionmemd.notes.builtin import ranking

NOWHERE = 0
_NAMES = 1600
_PER_TEXT = 700
_SHORTEST = 5
_NAME_CHARS = 60
# A variable that was only read counts if it occurs this often.
_LOCAL_USES = 3

_EXTENSIONS = (
    "[cm]?[jt]sx?|pyi?|rs|go|java|kts?|swift|rb|php|cs|cc|[ch]pp|scala|exs?|lua|zig|dart|vue|svelte"
    "|s?css|html|sql|proto|sh|mdx?|rst|txt|jsonl?|ya?ml|toml|ini|cfg|xml|csv|tf|gradle|ipynb"
)
# A word, or a chain such as `self.store.load(` or `user-menu.test.ts`.
_CHAIN = re.compile(r"(?<![\w\\])[A-Za-z_]\w{0,200}+(?:[.-]\w++){0,8}+\(?", re.ASCII)
_FILE = re.compile(rf".*\.(?:{_EXTENSIONS})")
_WORD = re.compile(r"\w+", re.ASCII)
_COMPOUND = re.compile(r"[a-z][A-Z]|[A-Za-z\d]_[A-Za-z\d]|[A-Z]{2}[a-z]{2}")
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
    r"|(?:lastI|i)ndexOf|find(?:Index|Last)|ReturnType"
    r"|NodeJS|charCodeAt|Hash(?:Map|Set)|\w+_(?:mut|else)|ok_or|map_err|assert_(?:eq|ne)"
    r"|ArrayList|ReadonlyArray"
)
# In these, the module is the group `module`, and the names that are taken from it are `names`.
_IMPORTS = (
    re.compile(
        r"import (?:type )?\{(?P<names>[^{}]{1,600}+)\} from .(?:\.\.?/){0,9}+"
        r"(?P<module>[\w@/:.-]{1,60})"
    ),
    re.compile(r"from (?P<module>[\w.]{1,60}+) import (?P<names>\([^()]{1,600}|[\w ,]{1,300})"),
    re.compile(r"use (?P<module>[\w:]{1,60})::(?P<names>\{[^{}]{1,600}|\w{1,60};)"),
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
    MEMBER = 2
    REMOVED = 3
    DEFINES = 4


# How much each tie counts, in the order of Tie.
_TIE_FACTORS = (0.8, 1.0, 1.0, 0.6, 1.7)


class Name(Struct, array_like=True, gc=False):
    """`home` numbers the file that holds a symbol, or the folder that holds a file.

    A symbol is reached by importing it from `module`, or as a member of `owner`.
    """

    weight: int
    at: int
    home: int = NOWHERE
    tie: Tie = Tie.USES
    module: str = ""
    owner: str = ""

    def worth(self, now: int) -> float:
        return ranking.faded(self.weight**0.6 * _TIE_FACTORS[self.tie], now - self.at)


class Names(Struct):
    by_name: dict[str, Name] = {}

    def scan_code(self, text: str, use: Use, home: int, busier: Container[int], at: int) -> None:
        """Count each name in text from the file `home`.

        A symbol lives where it is defined; failing that, in the busiest file that uses it.
        """
        owners = _find(text)
        ties = dict.fromkeys(_LOCAL.findall(text), Tie.LOCAL)
        ties |= {word: Tie.MEMBER for word, owner in owners.items() if owner in ("this", "self")}
        defined = dict.fromkeys(_definitions(text)[:_PER_TEXT], Tie.DEFINES)
        ties |= defined
        for spelling in defined | owners:
            tie = ties.get(spelling, Tie.USES)
            is_new = use is Use.SEEN and spelling not in self.by_name
            if is_new and tie is Tie.LOCAL and text.count(spelling) < _LOCAL_USES:
                continue
            name = self._count(spelling, use, at)
            is_settled = name.tie >= Tie.REMOVED or name.home in busier
            if "." not in spelling and (tie is Tie.DEFINES or not is_settled):
                name.tie = max(tie, name.tie) if name.home == home and name.tie else tie
                name.home = home
            if tie is Tie.USES and len(owners[spelling]) > 1:
                name.owner = owners[spelling]
        for spelling, module in _imports(text):
            if spelling in self.by_name:
                self.by_name[spelling].module = module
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


def _find(text: str) -> dict[str, str]:
    """Return the telling names in `text`, each with what it is a member of, or with ""."""
    found: dict[str, str] = {}
    for chain in dict.fromkeys(_CHAIN.findall(text)):
        # Most words are plain, and this is the cheapest way to see it.
        if len(chain) < _SHORTEST or (chain.isalpha() and chain[1:].islower()):
            continue
        if len(found) >= _PER_TEXT:
            break
        if "." in chain and _FILE.fullmatch(chain):
            if _is_telling(chain):
                found[chain] = ""
        elif chain.isidentifier():
            if _COMPOUND.search(chain) and _is_telling(chain):
                found.setdefault(chain, "")
        elif _COMPOUND.search(chain):
            owner = ""
            for word in _WORD.findall(chain):
                if not found.get(word) and _COMPOUND.search(word) and _is_telling(word):
                    found[word] = "" if "-" in chain else owner
                owner = word[:_NAME_CHARS]
    return found


def _imports(text: str) -> Iterator[tuple[str, str]]:
    for pattern in _IMPORTS:
        for statement in pattern.finditer(text):
            for word in _WORD.findall(statement["names"]):
                yield word, statement["module"]


def _is_telling(word: str) -> bool:
    if not _SHORTEST <= len(word) <= _NAME_CHARS:
        return False
    return not (_COMMONPLACE.fullmatch(word) or _RANDOM.search(word))


def _definitions(text: str) -> list[str]:
    words = map("".join, _DEFINITION.findall(text))
    return [word for word in words if 3 <= len(word) <= _NAME_CHARS and not word.startswith("__")]
