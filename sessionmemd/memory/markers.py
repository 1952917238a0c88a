"""Empty files that say "nothing has changed for you", so that a hook need not ask the daemon.

A conversation gets one with its brief. It is removed as soon as the project's list may have
changed. Losing one costs a request and nothing else, so none is synced or outlives its daemon.
"""

import contextlib
import hashlib
from collections import OrderedDict

from sessionmemd.memory.stored import EVERYWHERE
from sessionmemd.storage.disk import Disk

_FOLDER = "unchanged"
_KEPT = 256


class Markers:
    def __init__(self, disk: Disk) -> None:
        self._disk = disk
        # By project and session.
        self._paths: OrderedDict[tuple[str, str], str] = OrderedDict()

    def remove_stale(self) -> None:
        """Call it at the start: the files may have been changed while no daemon ran."""
        if self._disk.stat(_FOLDER):
            self._disk.remove(_FOLDER)

    def place(self, project: str, reader: str) -> str:
        """Return its absolute path. If it cannot be made, its reader will only ask each time."""
        digest = hashlib.sha256(f"{project}\n{reader}".encode(errors="replace")).hexdigest()
        path = self._paths[project, reader] = f"{_FOLDER}/{digest[:24]}"
        with contextlib.suppress(OSError):
            self._disk.make_folder(_FOLDER)
            self._disk.create(path).close()
        if len(self._paths) > _KEPT:
            self.remove(*next(iter(self._paths)))
        return self._disk.absolute(path)

    def remove(self, project: str, reader: str) -> None:
        if path := self._paths.pop((project, reader), None):
            with contextlib.suppress(OSError):
                self._disk.remove(path)

    def note_change(self, project: str, by_session: str | None = None) -> None:
        """A session's own words are no news to it. A change in EVERYWHERE concerns all."""
        for watched, reader in list(self._paths):
            if project in (EVERYWHERE, watched) and reader != by_session:
                self.remove(watched, reader)
