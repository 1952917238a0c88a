"""Files and System: what was changed and read, and where the names that matter live.

A name appears once, in a short list whose label says something about it. Files has the files at
hand with what they hold, and the other files by folder. System has the rest of the map.
"""

import math
import posixpath
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import pairwise

from sessionmemd.notes.builtin.files import File, is_document
from sessionmemd.notes.builtin.names import NOWHERE, Name, Tie, Use
from sessionmemd.notes.builtin.prose import code
from sessionmemd.notes.builtin.workspace import Workspace
from sessionmemd.notes.layout import Item, Part

_NAME_SHARE = 400
_NAMES_SHOWN = 800
_OWN_LINES = 8
_FILE_SHARE = 16
_CHANGED_SHARE = 90
# No changed file ranks lower, so that all of them are named before the hundredth symbol.
_CHANGED_RANK = 4
_LIST_NAMES = 30
# A label and a citation cost about as much as this many names.
_NAMES_PER_LABEL = 3
# No file may take all the room: this many of its names halve the worth of its next one.
_CROWD = 80
# The name of a file is worth more than a symbol, above all if its folder is known.
_FILE_FACTOR = 2
_PLACED_FILE_FACTOR = 4
# A variable matters little outside the files at hand.
_FAR_VARIABLE_FACTOR = 0.8
_COMPILED = "Imports spell TypeScript files as"
_OWN_TIES = (Tie.DEFINES, Tie.MEMBER, Tie.REMOVED)
_LOOSE_TIES = (Tie.USES, Tie.LOCAL)
_VERBS = {
    Tie.DEFINES: "defines",
    Tie.REMOVED: "no longer has",
    Tie.MEMBER: "has members",
    Tie.USES: "uses",
    Tie.LOCAL: "uses variables",
}


class CodeMap:
    def __init__(self, workspace: Workspace, now: int) -> None:
        files = workspace.files.by_path
        self.root = workspace.files.root()
        self._files = {file.number: file for file in files.values()}
        self._paths = {file.number: path.removeprefix(self.root) for path, file in files.items()}
        used = [file for file in reversed(files.values()) if file.used]
        self._used = sorted(used, key=lambda file: -file.worth(now))
        self._at_hand = {file.number for file in self._used[:_OWN_LINES]}
        self._bases = Counter(posixpath.basename(self._paths[file.number]) for file in used)
        # The names, best first: by the number of their home, or by the label of their origin.
        self._by_home: defaultdict[int, list[Part]] = defaultdict(list)
        self._by_origin: defaultdict[str, list[Part]] = defaultdict(list)
        self._sort(workspace.names.by_name, self._ranks(workspace.names.by_name, now))

    def files(self) -> list[Item]:
        items = []
        for place, file in enumerate(self._used[:_OWN_LINES], start=1):
            text = f"{code(self._paths[file.number])} ({self._history(file)})"
            first, *rest = self._lists(file.number, _OWN_TIES)
            items.append(Item(text, _FILE_SHARE / place, file.source, _tidy(first)))
            items += _lines(f"{self._short_path(file)} also", rest)
        items += self._folders()
        if self.root and items:
            items.insert(0, Item(f"Paths are relative to {code(self.root)}", _FILE_SHARE))
        return items

    def system(self) -> list[Item]:
        items = []
        for number in sorted(self._by_home.keys() - {NOWHERE}, key=self._paths.__getitem__):
            file = self._files[number]
            ties = _LOOSE_TIES if number in self._at_hand else _OWN_TIES + _LOOSE_TIES
            # Files cites the entry of a file that it names.
            source = "" if file.used else file.source
            items += _lines(self._short_path(file), self._lists(number, ties), source)
        for label, parts in sorted(self._by_origin.items()):
            lists = [parts[:_LIST_NAMES]] if label == _COMPILED else _chunks(parts)
            items += [Item("", each[0].rank, "", _tidy(each), introduces=True) for each in lists]
        return items

    def _ranks(self, names: dict[str, Name], now: int) -> dict[str, float]:
        """Return the names that are worth showing, best first."""
        worths = {}
        for spelling, name in names.items():
            if spelling not in self._bases and (factor := _factor(spelling, names, self._at_hand)):
                worths[spelling] = name.worth(now) * factor
        crowds: defaultdict[int, int] = defaultdict(int)
        for spelling in sorted(worths, key=worths.__getitem__, reverse=True):
            home = names[spelling].home
            worths[spelling] /= 1 + crowds[home] / _CROWD
            crowds[home] += 1
        best = sorted(worths, key=worths.__getitem__, reverse=True)[:_NAMES_SHOWN]
        return {spelling: _NAME_SHARE / place for place, spelling in enumerate(best, start=20)}

    def _sort(self, names: dict[str, Name], ranks: dict[str, float]) -> None:
        origins = {spelling: _origin(names[spelling]) for spelling in ranks}
        sizes = Counter(origins.values())
        for spelling, rank in ranks.items():
            name, origin = names[spelling], origins[spelling]
            # A file that labels a line of its own has been named there.
            if "." in spelling and sizes[_imported_from(spelling)] >= _NAMES_PER_LABEL:
                continue
            if origin and sizes[origin] >= _NAMES_PER_LABEL:
                self._by_origin[origin].append(Part(spelling, rank, origin))
            elif name.home in self._files:
                self._by_home[name.home].append(Part(spelling, rank, _VERBS[name.tie]))
            else:
                label = "Other files named:" if "." in spelling else "Other terms:"
                if _is_compiled(spelling, names):
                    label = _COMPILED
                self._by_origin[label].append(Part(spelling, rank, label))

    def _lists(self, home: int, ties: tuple[Tie, ...]) -> list[list[Part]]:
        """Return the names that have one of `ties` to a file, in lists of a readable length."""
        path = self._paths[home]
        held = self._by_home.get(home, ())
        labels = [_VERBS[tie] for tie in ties]
        parts = [part for part in held if part.label in labels]
        if path.endswith("/") or not path:
            return [[]]
        if self._files[home].fate or is_document(path):
            verb = "had" if self._files[home].fate else "mentions"
            parts = [Part(part.text, part.rank, verb) for part in parts]
        return _chunks(parts)

    def _folders(self) -> Iterator[Item]:
        """Yield the files that have no line of their own, folder by folder."""
        parts: defaultdict[str, list[Part]] = defaultdict(list)
        sources: dict[str, str] = {}
        for place, file in enumerate(self._used[_OWN_LINES:], start=_OWN_LINES):
            folder, base = posixpath.split(self._paths[file.number])
            parts[folder].append(self._mention(file, base, _CHANGED_SHARE / place))
            sources.setdefault(folder, file.source)
        for number, seen in self._by_home.items():
            path = self._paths[number]
            if path.endswith("/") or not path:
                folder = posixpath.dirname(path)
                parts[folder] += [Part(part.text, part.rank, "seen") for part in seen[:_LIST_NAMES]]
                sources.setdefault(folder, self._files[number].source)
        for folder, files in sorted(parts.items()):
            for chunk in _chunks(files):
                rank = max(part.rank for part in chunk)
                if all(part.label == "seen" for part in chunk):
                    rank = _line_rank(chunk)
                text = f"In {code(posixpath.join(folder or '.', ''))}:"
                yield Item(text, rank, sources[folder], _tidy(chunk), introduces=True)

    def _mention(self, file: File, base: str, rank: float) -> Part:
        if file.fate == "moved":
            return Part(base, rank / 3, "moved away")
        if file.fate:
            return Part(base, rank, file.fate)
        if file.changed:
            return Part(base, max(rank, _CHANGED_RANK), "changed")
        return Part(base, rank / 2, "failed to change" if file.failures else "read")

    def _history(self, file: File) -> str:
        if file.fate == "moved":
            return f"moved to {code(file.moved_to.removeprefix(self.root))}"
        if file.fate:
            return file.fate
        facts = ["written"] if file.writes else []
        if file.edits:
            facts.append("edited" if file.edits == 1 else f"{file.edits} edits")
        return ", ".join(facts) or ("change failed" if file.failures else "read")

    def _short_path(self, file: File) -> str:
        """Return a file's name if Files gives its folder and no other has it, or else its path."""
        path = self._paths[file.number]
        base = posixpath.basename(path)
        return code(base if file.used and self._bases[base] == 1 else path)


def _factor(spelling: str, names: dict[str, Name], at_hand: set[int]) -> float:
    """Return how much a name of this kind counts, which is 0 if it would only fill room."""
    name = names[spelling]
    if "." in spelling:
        if _is_compiled(spelling, names):
            return _FILE_FACTOR if name.weight >= Use.TYPED else 0
        return _FILE_FACTOR if name.home == NOWHERE else _PLACED_FILE_FACTOR
    if name.home == NOWHERE:
        return 1 if name.weight >= Use.SAID else 0
    return _FAR_VARIABLE_FACTOR if name.tie is Tie.LOCAL and name.home not in at_hand else 1


def _is_compiled(spelling: str, names: dict[str, Name]) -> bool:
    """Say whether this is only how TypeScript spells a known file in an import."""
    stem = spelling.removesuffix(".js")
    return stem != spelling and (f"{stem}.ts" in names or f"{stem}.tsx" in names)


def _origin(name: Name) -> str:
    """Return the label that says how to reach a name whose definition has not been seen, or ""."""
    if name.tie >= Tie.REMOVED:
        return ""
    if name.module:
        return _imported_from(name.module)
    return f"On {code(name.owner)}:" if name.owner and name.tie is not Tie.MEMBER else ""


def _imported_from(module: str) -> str:
    return f"From {code(module)}:"


def _chunks(parts: list[Part]) -> list[list[Part]]:
    """Split a list evenly, so that no line is left with a name or two."""
    count = math.ceil(len(parts) / _LIST_NAMES) or 1
    ends = [len(parts) * line // count for line in range(count + 1)]
    return [parts[start:end] for start, end in pairwise(ends)]


def _lines(subject: str, lists: list[list[Part]], source: str = "") -> list[Item]:
    return [
        Item(subject, _line_rank(parts), source, _tidy(parts), introduces=True)
        for parts in lists
        if parts
    ]


def _line_rank(parts: list[Part]) -> float:
    """Return the rank from which a line has names enough to be worth its label."""
    best = enumerate(parts[:_NAMES_PER_LABEL], start=1)
    return max(part.rank * (count + 1) for count, part in best) / (_NAMES_PER_LABEL + 1)


def _tidy(parts: list[Part]) -> tuple[Part, ...]:
    """Alphabetical order brings a family of names, such as `get…` or `show…`, together."""
    return tuple(sorted(parts, key=lambda part: (part.label, part.text)))
