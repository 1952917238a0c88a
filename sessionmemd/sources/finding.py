"""Finding the sessions to import. Each is found once, however many links lead to it."""

import os
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from pathlib import Path

from msgspec import Struct

from sessionmem.protocol.errors import BadRequest, NotFound, SessionMemError
from sessionmemd.formats.fields import text_field
from sessionmemd.sources.database import is_database, open_database
from sessionmemd.sources.history import histories, read_object

_TRANSCRIPT = "transcript.jsonl"


class Found(Struct, frozen=True):
    """One session. `agent` is known if it is in that agent's own folder."""

    file: Path
    agent: str | None = None
    conversation: str | None = None


class Finder:
    """In `found`, a session comes before its subagents. What can't be read goes to `fail`."""

    def __init__(self, fail: Callable[[Path, SessionMemError], None]) -> None:
        self.found: list[Found] = []
        self._fail = fail
        self._files: set[str] = set()

    def search_histories(self, agents: Container[str] | None, works: Iterable[Path]) -> None:
        """Search the folders of these agents or of all, also those for the working folders."""
        works = [work for work in works if work.is_absolute()]
        for agent, history in histories().items():
            if agents is not None and agent not in agents:
                continue
            self._add(history.databases(), agent)
            for folder in filter(os.path.isdir, history.folders()):
                self._add(self._walk(folder, history.patterns), agent)
            for folder in {folder for work in works for folder in history.project_folders(work)}:
                if os.path.isdir(folder):
                    self._add(self._walk(folder, history.patterns, descends=False), agent)

    def search_path(self, path: Path) -> None:
        patterns = [pattern for history in histories().values() for pattern in history.patterns]
        files = list(self._walk(path, patterns)) if os.path.isdir(path) else [path]
        if not files:
            self._fail(path, NotFound("this folder holds no *.jsonl file, nor any other session"))
        self._add(files, None)

    def _add(self, files: Iterable[Path], agent: str | None) -> None:
        for real in map(os.path.realpath, sorted(files, key=str)):
            if real in self._files:
                continue
            self._files.add(real)
            file = Path(real)
            if file.suffix == ".jsonl" or not is_database(file):
                self.found.append(Found(file, agent))
                continue
            try:
                with open_database(file) as (owner, history, database):
                    self.found += [
                        Found(file, owner, id_) for id_ in history.conversations(database)
                    ]
            except SessionMemError as error:
                self._fail(file, error)

    def _walk(self, top: Path, patterns: Sequence[str], *, descends: bool = True) -> Iterator[Path]:
        def note_unreadable(error: OSError) -> None:
            self._fail(Path(error.filename), BadRequest(error.strerror or str(error)))

        # A link to a folder that was entered, or to one above, would lead in a circle.
        entered = set(map(str, Path(os.path.realpath(top)).parents))
        for folder, subfolders, names in os.walk(top, onerror=note_unreadable, followlinks=True):
            if (real := os.path.realpath(folder)) in entered:
                subfolders.clear()
                continue
            entered.add(real)
            # The backups of a stored session hold damaged versions of it.
            if not descends or (_TRANSCRIPT in names and stored_name(Path(folder, _TRANSCRIPT))):
                subfolders.clear()
            files = (Path(folder, name) for name in names)
            yield from (file for file in files if any(map(file.match, patterns)))


def stored_name(file: Path) -> str | None:
    """Return the session's name if `file` is a transcript in a copy of a daemon's own folder."""
    if file.name != _TRANSCRIPT:
        return None
    return text_field(read_object(file.with_name("session.json")), "session") or None
