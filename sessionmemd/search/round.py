"""What one round adds to a shard: the next entries of some sessions, made into rows by workers.

A trip to a worker is a large part of what a short session costs. So the short sessions that
are new to the index, of which an import brings thousands, all go in one.
"""

import contextlib
from collections.abc import Container
from functools import partial

from msgspec.structs import replace

from sessionmemd.formats.fields import text_field
from sessionmemd.search.batches import Rows, Task, Whole, make_rows, make_rows_together
from sessionmemd.search.coverage import branch_of
from sessionmemd.search.index import Index
from sessionmemd.search.shard import Indexed
from sessionmemd.sessions.view import View
from sessionmemd.transcript.context import epoch_milliseconds
from sessionmemd.transcript.envelope import read_value
from sessionmemd.transcript.reader import FileChanged
from sessionmemd.transcript.tree import NeedsRepair
from sessionmemd.workers.pool import Overrun, Workers

# A round ends with the entry that brings it to so many bytes of transcript.
_ROUND_BYTES = 2 * 1024 * 1024
SHORT_BYTES = _ROUND_BYTES // 4


class Diverged(Exception):
    """The transcript is gone, or no longer starts with the entries that were indexed."""


class Round:
    """After `finish`, `sessions` has by key how far each is indexed once `rows` are stored.

    `suspects` were on a shared trip that failed. Each now goes alone, which shows who is to blame.
    """

    def __init__(self, index: Index, workers: Workers, suspects: Container[str]) -> None:
        self.sessions: dict[int, Indexed] = {}
        self.rows: list[Rows] = []
        self._index = index
        self._workers = workers
        self._suspects = suspects
        self._short: list[Whole] = []
        self._room = _ROUND_BYTES

    @property
    def is_full(self) -> bool:
        return self._room <= 0

    async def take_from(self, view: View) -> bool:
        """Return whether that leaves nothing of the session to index. Raises Diverged."""
        name = view.session.name
        before = self._index.get(name)
        is_short = before is None and view.index.size <= SHORT_BYTES and name not in self._suspects
        if before is None:
            before = Indexed(name, self._index.new_key(name, _start_time(view), self.sessions))
        elif before.entries > view.count or view.digest_of_first(before.entries) != before.digest:
            raise Diverged
        stop = self._measure_off(view, before.entries, view.index.size if is_short else self._room)
        task = Task(before.key, before.counts, range(before.entries, stop), view.find_forgotten())
        # Appends go on meanwhile, so what belongs together is taken before the first pause.
        fingerprint, after = view.loaded.fingerprint, _reaching(view, before, stop)
        if is_short:
            self._short.append(Whole(task, view.tree, view.file.read_at(0, view.index.size)))
            self.sessions[after.key] = after
            return True
        try:
            rows = await view.work("indexing", make_rows, task)
        except Overrun:  # The session is left as it is, until its transcript next changes.
            self.sessions[before.key] = replace(before, edges=after.edges, fingerprint=fingerprint)
            return True
        self.sessions[after.key] = after
        self._keep(rows)
        return stop == view.count

    async def finish(self) -> set[str]:
        """Make the shared trip. If it fails, its sessions are left out, and returned."""
        with contextlib.suppress(FileChanged):
            work = partial(make_rows_together, self._short)
            if self._short and (rows := await self._workers.attempt(work)):
                self._keep(rows)
                return set()
        return {self.sessions.pop(each.task.key).name for each in self._short}

    def _measure_off(self, view: View, start: int, room: int) -> int:
        """Return the position after the entry that fills `room`."""
        stop, size = start, 0
        while stop < view.count and size < room:
            size += view.tree.lengths[stop]
            stop += 1
        self._room -= size
        return stop

    def _keep(self, rows: Rows) -> None:
        self.rows.append(rows)
        for key, counts in rows.counts.items():
            self.sessions[key] = replace(self.sessions[key], counts=counts)


def _start_time(view: View) -> float:
    header = read_value(view.index.header or b"") or {}
    return (epoch_milliseconds(text_field(header, "timestamp")) or 0) / 1000


def _reaching(view: View, before: Indexed, stop: int) -> Indexed:
    try:
        edges = tuple(edge for run in branch_of(view.tree, view.leaf) for edge in run)
    except NeedsRepair:
        edges = ()
    # While an append is being synced, its bytes are in the file but not yet in the view.
    is_all = stop == view.count and view.index.size == view.loaded.fingerprint.size
    fingerprint = view.loaded.fingerprint if is_all else None
    digest = view.digest_of_first(stop)
    return replace(before, entries=stop, digest=digest, edges=edges, fingerprint=fingerprint)
