"""Files and System: what was changed and read, and where the names that matter live.

A name appears once. Files has those of the files at hand. System is a map of the rest: what
found no room there, what other files hold, and the folders in which files were seen.
"""

import posixpath
from collections import defaultdict
from collections.abc import Iterator

from msgspec import Struct

from sessionmemd.notes.builtin.files import File, is_document
from sessionmemd.notes.builtin.names import NOWHERE, Tie, Use
from sessionmemd.notes.builtin.prose import code
from sessionmemd.notes.builtin.workspace import Workspace
from sessionmemd.notes.layout import Item, Part

_NAME_SHARE = 320
_FILE_SHARE = 7
_NAMES_SHOWN = 900
# About what Files has room for at the default limit, and how many names one more path displaces.
_NAMES_IN_FILES = 340
_NAMES_PER_PATH = 3
_OWN_LINES = 14
_PATHS_PER_LINE = 8
_CHANGED_RANK = 0.8
# A line's label and citation cost about as much as this many names.
_NAMES_PER_LABEL = 4
# No file may take all the room: this many of its names halve the worth of its next one.
_CROWD = 50


class _Entry(Struct, frozen=True, gc=False):
    spelling: str
    tie: Tie
    rank: float


class CodeMap:
    def __init__(self, workspace: Workspace, now: int) -> None:
        files = workspace.files.by_path
        self.root = workspace.files.root()
        self._places = {file.number: (path, file) for path, file in files.items()}
        self._worths = {file.number: file.worth(now) for file in files.values() if file.used}
        by_worth = sorted(self._worths, key=self._worths.__getitem__)
        self._used = [self._places[number][1] for number in reversed(by_worth)]
        self._featured = self._used[:_OWN_LINES]
        self._mapped = self._entries(workspace, now)
        self._beside = self._take_featured()

    def files(self) -> list[Item]:
        items = []
        for place, file in enumerate(self._featured, start=1):
            entries = self._beside[file.number]
            rank = max(_FILE_SHARE / place, _line_rank(entries), _CHANGED_RANK)
            label = f"{code(self._path(file))} ({self._history(file)})"
            items.append(Item(label, rank, file.source, self._phrases(file, entries)))
        rest = self._used[_OWN_LINES:]
        changed = [file for file in rest if not file.fate and (file.changed or file.failures)]
        gone = [file for file in rest if file.fate]
        read = [file for file in rest if not (file.changed or file.failures)]
        items += self._path_lines("Also changed", changed, _CHANGED_RANK)
        items += self._path_lines("Gone", gone, _CHANGED_RANK * 0.9)
        items += self._path_lines("Also read", read, _CHANGED_RANK / 2)
        if self.root and items:
            rank = max(item.rank for item in items)
            items.insert(0, Item(f"Paths are relative to {code(self.root)}", rank))
        return items

    def system(self) -> list[Item]:
        folders, holders = [], []
        for number, entries in self._mapped.items():
            if number == NOWHERE or not entries:
                continue
            path, file = self._places[number]
            if path.endswith("/"):
                label = f"Seen in {code(self._path(file) or './')}"
                folders.append(_line(label, _listed(": ", entries), _line_rank(entries), file))
            else:
                label = code(self._short_path(file)) + (f" ({file.fate})" if file.fate else "")
                phrases = self._phrases(file, entries)
                holders.append(_line(label, phrases, _line_rank(entries), file))
        return [*sorted(folders, key=lambda item: item.text), *holders, *self._homeless()]

    def _homeless(self) -> Iterator[Item]:
        entries = self._mapped.get(NOWHERE, [])
        files = [entry for entry in entries if "." in entry.spelling]
        symbols = [entry for entry in entries if "." not in entry.spelling]
        for label, group in (("Files imported or named", files), ("Also came up", symbols)):
            if group:
                first, *rest = _listed(": ", group)
                yield Item(label + first.text, _line_rank(group), "", tuple(rest))

    def _entries(self, workspace: Workspace, now: int) -> defaultdict[int, list[_Entry]]:
        """Rank the names, and return them by home, best first."""
        names = workspace.names.by_name
        # In a busy session only the first few are sure of a line of their own.
        sure = self._featured[:_FILE_SHARE] if self._used[_OWN_LINES:] else self._featured
        shown = {posixpath.basename(self._path(file)) for file in sure}
        worths = {}
        for spelling, name in names.items():
            if name.home == NOWHERE and name.weight <= Use.SEEN and "." not in spelling:
                continue
            if "." not in spelling:
                # What lives in a file that is being worked on is needed sooner than the rest.
                worths[spelling] = name.worth(now) * (1 + 0.25 * self._worths.get(name.home, 0))
            elif spelling not in shown:
                worths[spelling] = name.worth(now) * 1.5
        crowds: defaultdict[int, int] = defaultdict(int)
        for spelling in sorted(worths, key=worths.__getitem__, reverse=True):
            home = names[spelling].home
            worths[spelling] /= 1 + crowds[home] / _CROWD
            crowds[home] += 1
        by_home = defaultdict(list)
        best = sorted(worths, key=worths.__getitem__, reverse=True)[:_NAMES_SHOWN]
        for place, spelling in enumerate(best, start=20):
            name = names[spelling]
            home = name.home if name.home in self._places else NOWHERE
            by_home[home].append(_Entry(spelling, name.tie, _NAME_SHARE / place))
        return by_home

    def _take_featured(self) -> dict[int, list[_Entry]]:
        """Take from the map what Files has room for: definitions first, then whole files."""
        room = max(_NAMES_IN_FILES - _NAMES_PER_PATH * len(self._used[_OWN_LINES:]), 0)
        featured = [self._mapped[file.number] for file in self._featured]
        own = [entry for entries in featured for entry in entries if entry.tie >= Tie.REMOVED]
        taken = set(sorted(own, key=lambda entry: -entry.rank)[:room])
        for entries in sorted(featured, key=len):
            if len(taken.union(entries)) <= room:
                taken.update(entries)
        beside = {}
        for file, entries in zip(self._featured, featured, strict=True):
            beside[file.number] = [entry for entry in entries if entry in taken]
            self._mapped[file.number] = [entry for entry in entries if entry not in taken]
        return beside

    def _phrases(self, file: File, entries: list[_Entry]) -> tuple[Part, ...]:
        """Return parts that read "defines a, b; uses c; no longer has d"."""
        uses = "mentions" if is_document(self._path(file)) else "uses"
        groups = {
            "defines": [entry for entry in entries if entry.tie is Tie.DEFINES],
            uses: [entry for entry in entries if entry.tie < Tie.REMOVED],
            "no longer has": [entry for entry in entries if entry.tie is Tie.REMOVED],
        }
        if file.fate:
            groups = {"had": entries}
        parts: list[Part] = []
        for verb, group in groups.items():
            if group and not parts:
                # The later phrases lean on the first, so it must not be the one to go.
                first, *rest = _listed(f" {verb} ", group)
                parts = [Part(first.text, entries[0].rank), *rest]
            elif group:
                parts += _listed(f"; {verb} ", group)
        return tuple(parts)

    def _path_lines(self, label: str, files: list[File], rank: float) -> Iterator[Item]:
        for start in range(0, len(files), _PATHS_PER_LINE):
            group = files[start : start + _PATHS_PER_LINE]
            own_rank = rank / (1 + start / 200)
            entries = [_Entry(self._mention(file), Tie.USES, own_rank) for file in group]
            latest = max(group, key=lambda file: file.at)
            yield _line(label, _listed(": ", entries), own_rank, latest)

    def _mention(self, file: File) -> str:
        is_plain = not file.fate and (file.changed or not file.failures)
        return code(self._path(file)) + ("" if is_plain else f" ({self._history(file)})")

    def _history(self, file: File) -> str:
        if file.fate == "moved":
            return f"moved to {code(file.moved_to.removeprefix(self.root))}"
        if file.fate:
            return file.fate
        facts = ["written"] if file.writes else []
        if file.edits:
            facts.append("edited" if file.edits == 1 else f"{file.edits} edits")
        return ", ".join(facts) or ("change failed" if file.failures else "read")

    def _path(self, file: File) -> str:
        return self._places[file.number][0].removeprefix(self.root)

    def _short_path(self, file: File) -> str:
        """Return the end of a path that Files gives in full, or else all of it."""
        path = self._path(file)
        return "/".join(path.split("/")[-2:]) if file in self._featured else path


def _line_rank(entries: list[_Entry]) -> float:
    """Return the rank from which a line has names enough to be worth its label."""
    if not entries:
        return 0
    count = min(len(entries), _NAMES_PER_LABEL)
    return entries[count - 1].rank * count / _NAMES_PER_LABEL


def _line(label: str, parts: tuple[Part, ...], rank: float, cited: File) -> Item:
    return Item(label + parts[0].text, rank, cited.source, parts[1:])


def _listed(opening: str, entries: list[_Entry]) -> tuple[Part, ...]:
    first, *rest = entries
    others = [Part(f", {entry.spelling}", entry.rank) for entry in rest]
    return (Part(opening + first.spelling, first.rank), *others)
