"""Patterns for folders, as a shell reads them: `*`, `?` and `[…]` within a name, and `**`."""

import contextlib
import os
import re
import unicodedata
from collections import deque
from collections.abc import Callable
from fnmatch import fnmatchcase

from sessionmemd import system
from sessionmemd.projects import paths

_WILD = re.compile(r"[*?[]")
# Limits on looking for the repositories in what a pattern matches.
_MOST_FOLDERS = 2000
_DEPTH_BELOW = 3


class Pattern:
    """It covers the folders that it matches, and all below them."""

    def __init__(self, text: str) -> None:
        self.text = text
        wild = _WILD.search(text)
        self._start = text[: text.rfind("/", 0, wild.start()) + 1] if wild else text
        self._rest = text.removeprefix(self._start)

    def covers(self, folder: str) -> bool:
        spellings = self._spellings()

        def matches(split: Callable[[str], list[str]]) -> bool:
            names = split(folder)
            return any(len(parts) in _advance(parts, names) for parts in map(split, spellings))

        return matches(_names) or (matches(_folded_names) and system.ignores_case(folder))

    def folders_on_disk(self) -> list[str]:
        """Return its matches and the folders just below, outside repositories. It blocks."""
        if not self._start.startswith("/"):
            return []
        split = _folded_names if system.ignores_case(self._start.rstrip("/")) else _names
        parts, found = split(self._rest), []
        queue = deque([(self._start, _advance(parts, []), 0)])
        for _ in range(_MOST_FOLDERS):
            if not queue:
                break
            folder, reached, depth = queue.popleft()
            is_covered = len(parts) in reached
            if is_covered and os.path.isdir(folder):
                found.append(paths.real_folder(folder))
                if depth == _DEPTH_BELOW or os.path.exists(f"{folder}/.git"):
                    continue
            for name in _subfolders(folder):
                if following := _advance(parts, split(name), reached):
                    queue.append((os.path.join(folder, name), following, depth + is_covered))
        return found

    def _spellings(self) -> list[str]:
        """Its start may be a link, which may be made or changed at any time."""
        real = paths.real_folder(self._start) if self._start else ""
        return [f"{start}/{self._rest}" for start in {self._start, real}]


def _advance(parts: list[str], names: list[str], start: set[int] | None = None) -> set[int]:
    """Return how many of the pattern's parts can be used up by these names. A full match stays."""

    def with_skips(counts: set[int]) -> set[int]:
        for count, part in enumerate(parts):
            if count in counts and part == "**":
                counts.add(count + 1)
        return counts

    reached = with_skips({0}) if start is None else start
    for name in names:
        following = set()
        for count in reached:
            if count == len(parts) or parts[count] == "**":
                following.add(count)
            # A folder may really be called `[old]`.
            elif name == parts[count] or fnmatchcase(name, parts[count]):
                following.add(count + 1)
        reached = with_skips(following)
    return reached


def _names(path: str) -> list[str]:
    if paths.is_folder(path) and not path.startswith("/"):
        path = path.replace("\\", "/").lower()
    # An editor and a file manager may spell the same accent differently.
    return [name for name in unicodedata.normalize("NFC", path).split("/") if name]


def _folded_names(path: str) -> list[str]:
    return _names(path.casefold())


def _subfolders(folder: str) -> list[str]:
    with contextlib.suppress(OSError), os.scandir(folder) as entries:
        return sorted(entry.name for entry in entries if entry.is_dir())
    return []
