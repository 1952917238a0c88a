"""Finding the sessions that no hook could leave a record of, as on a full disk.

Each agent's folder is searched for the files that were made since the last search. That is done at
a session's start, so it looks only where a folder's own time says that something is new.
"""

from __future__ import annotations

import contextlib
import os
import time
from pathlib import Path

from sessionmemd.integration import records
from sessionmemd.integration.records import OpenSession

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator

    from sessionmemd.integration.dialect import Event

_FIRST_SEARCH_SECONDS = 30 * 86_400
# A file's time comes from a coarser clock than ours, and on some disks is rounded.
_SLACK_SECONDS = 2


def find_missed(agent: str, event: Event) -> list[OpenSession]:
    """Return those that could not be recorded now either. The others count as behind."""
    searches, began = records.read_searches(), time.time()
    if event.history:
        shape = {"folder": str(event.history), "suffix": event.source.suffix}
        depth = len(event.source.relative_to(event.history).parts) - 1
        searches[agent] = searches.get(agent, {}) | shape | {"depth": depth}
    unrecorded = []
    for name, search in searches.items():
        if "folder" not in search:
            continue
        since = search.get("time", began - _FIRST_SEARCH_SECONDS) - _SLACK_SECONDS
        files = _new_files(search["folder"], search["depth"], since)
        found = (OpenSession(Path(file)) for file in files if file.endswith(search["suffix"]))
        failed = [session for session in found if not session.note_found()]
        if not failed:
            records.note_search(name, search | {"time": began})
        unrecorded += failed
    return unrecorded


def note_imported(agents: Iterable[str], began: float) -> None:
    """Spare the first search the files of these agents, which an import has just gone through."""
    searches = records.read_searches()
    for agent in agents:
        if "time" not in searches.get(agent, {}):
            records.note_search(agent, searches.get(agent, {}) | {"time": began})


def _new_files(folder: str, depth: int, since: float) -> Iterator[str]:
    """Sessions lie `depth` folders down, and their subagents maybe further."""
    with contextlib.suppress(OSError):
        is_changed = os.stat(folder).st_mtime >= since
        for entry in list(os.scandir(folder)) if is_changed or depth > 0 else ():
            with contextlib.suppress(OSError):
                # Further down, a link could lead in a circle.
                if entry.is_dir(follow_symlinks=depth > 0):
                    yield from _new_files(entry.path, depth - 1, since)
                elif is_changed and entry.stat().st_mtime >= since:
                    yield entry.path
