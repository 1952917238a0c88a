"""The files and folders that the conversation has touched, and what was done to each."""

import posixpath
from collections import Counter
from typing import Literal

from msgspec import Struct

from sessionmemd.notes.builtin import ranking
from sessionmemd.notes.builtin.shell import PATH_CHARS, resolve

_FILES = 400
_BASES = 8
# With fewer absolute paths than this, naming a root saves nothing.
_ROOTED_PATHS = 6


class File(Struct, array_like=True):
    """`number` stands for the path wherever a name says where it lives."""

    number: int
    source: str
    at: int
    reads: int = 0
    edits: int = 0
    writes: int = 0
    failures: int = 0
    fate: Literal["", "deleted", "moved"] = ""
    moved_to: str = ""

    @property
    def changed(self) -> bool:
        return bool(self.edits or self.writes or self.fate)

    @property
    def used(self) -> bool:
        return bool(self.changed or self.reads or self.failures)

    @property
    def activity(self) -> int:
        return self.reads + 2 * (self.edits + self.failures) + 3 * self.writes

    def count(self, action: str, times: int) -> None:
        if action == "read":
            self.reads = max(self.reads + times, 0)
        elif action == "edit":
            self.edits = max(self.edits + times, 0)
        elif action == "write":
            self.writes = max(self.writes + times, 0)

    def worth(self, now: int) -> float:
        worth = (0.1 + self.activity) ** 0.5
        return ranking.faded(worth / 5 if self.fate else worth, 4 * (now - self.at))


class Files(Struct):
    """Files by path. A folder's path ends in a slash."""

    by_path: dict[str, File] = {}
    issued: int = 0
    # Absolute folders that relative paths may start from.
    bases: list[str] = []

    def touch(self, path: str, source: str, at: int) -> File:
        """Return the record of a file that the entry `source` uses."""
        file = self.mention(path, source, at)
        file.source, file.at = source, at
        return file

    def mention(self, path: str, source: str, at: int) -> File:
        """Return the record of a file, which being mentioned does not make recent."""
        known = self._spelling(path)
        if known not in self.by_path:
            # What was changed can't be found again by looking, so it is forgotten last.
            ranking.prune(self.by_path, _FILES, lambda file: file.worth(at) + 100 * file.changed)
            self.issued += 1
            self.by_path[known] = File(self.issued, source, at)
        return self.by_path[known]

    def find(self, path: str) -> File | None:
        return self.by_path.get(self._spelling(path))

    def busier_than(self, file: File) -> set[int]:
        """Return the numbers of the code files that have seen more work than `file`."""
        activity = file.activity
        return {
            other.number
            for path, other in self.by_path.items()
            if other.activity > activity and not (other.fate or is_document(path))
        }

    def delete(self, path: str, source: str, at: int) -> None:
        used = [known for known in self._within(path) if self.by_path[known].used]
        for known in used or [path]:
            self.touch(known, source, at).fate = "deleted"

    def move(self, path: str, target: str, source: str, at: int) -> None:
        self.mention(path, source, at)
        origin = self._spelling(path)
        for known in self._within(path):
            new_path = (target + known.removeprefix(origin))[:PATH_CHARS]
            file = self.by_path.pop(known, None)
            if file is None:
                continue
            file.source = source
            self.by_path[self._spelling(new_path)] = file
            if file.changed or known == origin:
                left = self.mention(known, source, at if known == origin else file.at)
                left.fate, left.moved_to = "moved", new_path

    def enter(self, folder: str) -> None:
        if folder.startswith("/") and folder != "/" and folder not in self.bases:
            self.bases = [*self.bases, folder]
            if len(self.bases) > _BASES:
                self.bases.remove(max(self.bases, key=len))

    def root(self) -> str:
        """Return the project's folder, with a closing slash, or "" if it is not worth naming."""
        paths = [path for path in self.by_path if path.startswith("/")]
        holders: Counter[str] = Counter()
        for path in paths:
            parts = path.split("/")[:-1]
            holders.update("/".join(parts[:end]) + "/" for end in range(2, len(parts) + 1))
        enough = max(_ROOTED_PATHS, len(paths) * 0.6)
        entered = [f"{base}/" for base in self.bases if holders[f"{base}/"] >= enough]
        if entered:
            return max(entered, key=lambda base: (holders[base], len(base)))
        return max((base for base in holders if holders[base] >= enough), key=len, default="")

    def _within(self, path: str) -> list[str]:
        """Return the known files that are, or lie under, `path`."""
        known = self._spelling(path)
        return [
            other
            for other, file in self.by_path.items()
            if (other == known or other.startswith(f"{known}/")) and not file.fate
        ]

    def _spelling(self, path: str) -> str:
        """Return the path under which this file is known: agents mix absolute and relative ones."""
        if path in self.by_path:
            return path
        if path.startswith("/"):
            spellings = [path.removeprefix(f"{base}/") for base in self.bases]
            parts = path.split("/")
            spellings += ["/".join(parts[start:]) for start in range(2, len(parts) - 2)]
        else:
            spellings = [posixpath.join(base, path) for base in self.bases]
            if "/" in path.rstrip("/"):
                longer = [known for known in self.by_path if known.endswith(f"/{path}")]
                spellings += [known for known in longer if len(longer) == 1 and known[0] == "/"]
        return next((spelling for spelling in spellings if spelling in self.by_path), path)


def tidy_path(path: str) -> str:
    """Return one spelling of a path that a tool was given."""
    return resolve("", path.strip().replace("\\", "/"))[-PATH_CHARS:] or "."


def is_document(path: str) -> bool:
    return path.endswith((".md", ".mdx", ".rst", ".txt", ".adoc"))
