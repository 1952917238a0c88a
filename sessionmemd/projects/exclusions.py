"""The projects of which nothing is to be stored: `projects.exclude` in the settings.

Unlike the other settings, this one is read again whenever its file changes. Whoever excludes a
project expects that to hold from the next turn, and may not even know that a daemon is running.
What is stored can't be unstored, so every doubt counts as an exclusion.
"""

import contextlib
import ntpath
import os
import time
from pathlib import Path

import anyio.to_thread

from sessionmem.protocol.errors import Excluded, StorageError
from sessionmemd.formats.agent import GitState
from sessionmemd.projects import git, paths
from sessionmemd.projects.directory import Projects
from sessionmemd.projects.locator import Location
from sessionmemd.projects.patterns import Pattern
from sessionmemd.projects.places import Place
from sessionmemd.settings import StartError, load_settings

_SURVEY_SECONDS = 30.0


class Exclusions:
    def __init__(self, file: Path | None, projects: Projects) -> None:
        self._file = file
        self._projects = projects
        self._version: object = None
        self._fault: str | None = None
        self._patterns: list[Pattern] = []
        self._exceptions: list[Pattern] = []
        # What the patterns matched on disk, with links followed; and when that was found.
        self._matches: dict[str, list[str]] = {}
        self._surveyed: tuple[int, float] | None = None

    def require_settings(self) -> None:
        """Raise StorageError while the settings don't load: the fault may hide an exclusion."""
        self._read()
        if self._fault:
            raise StorageError(f"nothing is stored until the settings are mended: {self._fault}")

    async def check(self, folder: str | None, recorded: GitState | None = None) -> None:
        """Raise Excluded for a working folder or a project's name, or else StorageError."""
        self._read()
        if not ((self._patterns or self._fault) and folder and paths.is_folder(folder)):
            self.require_settings()
            return
        real = paths.real_folder(folder)
        found = await self._projects.locator.locate(real, recorded or GitState())
        cause = await self._cause([folder, real], found)
        if cause or self._fault:
            # Once this worktree is gone, only its place can tell whose it was.
            with contextlib.suppress(OSError):
                await self._projects.places.save()
        self.require_settings()
        if cause:
            through = "" if cause in (folder, real) else f", as part of {cause},"
            raise Excluded(f"{folder} is excluded{through} by `projects.exclude` in {self._file}")

    async def covers(self, folder: str | None, key: str | None, worktree: str | None) -> bool:
        """Tell whether what was stored for the place `key`, from that folder, is now excluded."""
        self._read()
        if self._fault or not self._patterns:
            return self._fault is not None
        place = self._projects.places.get(key or "")
        found = Location(place, worktree or place.root) if place else None
        folders = [folder, paths.real_folder(folder)] if folder and paths.is_folder(folder) else []
        return await self._cause(folders, found) is not None

    async def problems(self) -> list[str]:
        """Return what `doctor` should say."""
        try:
            self.require_settings()
        except StorageError as fault:
            return [fault.message]
        await self._survey()
        return [
            f"`projects.exclude` has {pattern.text}, which matches no folder; "
            f"check its spelling in {self._file}"
            for pattern in self._patterns
            if not self._matches.get(pattern.text)
        ]

    async def _cause(self, folders: list[str], found: Location | None) -> str | None:
        """Return the folder that gets a session excluded. The last of `folders` is its real one."""
        own = [*folders, *(_counterparts(folders, found, [found.place]) if found else ())]
        if any(pattern.covers(folder) for pattern in self._exceptions for folder in own):
            return None
        surveyed = self._surveyed
        is_known = found is None or self._projects.places.get(found.place.key)
        is_fresh = surveyed and surveyed[0] == self._projects.revision and is_known
        if not (is_fresh and surveyed and time.monotonic() - surveyed[1] < _SURVEY_SECONDS):
            await self._survey()
        others = _counterparts(folders, found, self._relatives(found)) if found else []
        return next(filter(self._is_listed, [*own, *others]), None)

    def _is_listed(self, folder: str) -> bool:
        if any(pattern.covers(folder) for pattern in self._patterns):
            return True
        matches = {match for matches in self._matches.values() for match in matches}
        return not matches.isdisjoint(paths.upwards(folder))

    def _relatives(self, found: Location) -> list[Place]:
        """Return the places of its project, and those that it may be a lost worktree of."""
        projects, place = self._projects, found.place
        related = [
            place,
            *(p for p in projects.places if place.remote and p.remote == place.remote),
        ]
        if not place.is_repository and paths.is_shared_root(place.root):
            name = ntpath.basename(place.root)
            related += [p for p in projects.places if p.is_repository and name in _names_of(p)]
        members = (projects.places_of(projects.holding(each.key)) for each in related)
        return [
            each for places in members for each in places if not paths.is_shared_root(each.root)
        ]

    async def _survey(self) -> None:
        """Get to know the excluded repositories, so that their clones and worktrees are too."""
        patterns, matches = self._patterns, {}
        for pattern in patterns:
            matches[pattern.text] = await anyio.to_thread.run_sync(pattern.folders_on_disk)
            for folder in matches[pattern.text]:
                tops = paths.upwards(folder) if folder == matches[pattern.text][0] else [folder]
                if checkout := next(filter(None, map(git.checkout_at, tops)), None):
                    await self._projects.locator.visit(checkout)
        with contextlib.suppress(OSError):
            await self._projects.places.save()
        if patterns is self._patterns:
            self._matches, self._surveyed = matches, (self._projects.revision, time.monotonic())

    def _read(self) -> None:
        if self._file is None:
            return
        try:
            found = os.stat(self._file)
        except OSError as error:
            if not isinstance(error, FileNotFoundError) or os.path.islink(self._file):
                self._version, self._fault = None, f"{self._file}: {error.strerror}"
            else:
                self._version, self._fault = None, None  # An editor may be replacing it just now.
            return
        version = (found.st_ino, found.st_size, found.st_ctime_ns)
        if version == self._version:
            return
        # A second change within the same tick of the clock would go unseen.
        self._version = version if time.time() - found.st_ctime > 0.02 else None
        try:
            entries = load_settings(self._file).projects.exclude
        except StartError as error:
            self._fault = str(error)
            return
        self._patterns = [Pattern(entry) for entry in entries if not entry.startswith("!")]
        self._exceptions = [Pattern(entry[1:]) for entry in entries if entry.startswith("!")]
        self._fault, self._matches, self._surveyed = None, {}, None


def _counterparts(folders: list[str], found: Location, places: list[Place]) -> list[str]:
    """Return where the folder is, or once was, in the main worktree of each of the places."""
    is_inside = folders and folders[-1].startswith(found.worktree)
    inner = folders[-1].removeprefix(found.worktree) if is_inside else ""
    return [root + inner for place in places for root in (place.root, *place.former_roots)]


def _names_of(place: Place) -> set[str]:
    return {ntpath.basename(each) for each in (place.root, *place.former_roots, place.remote or "")}
