"""What the worker remembers of one session between extractions, and its file `progress.json`."""

import contextlib
from collections import OrderedDict
from weakref import WeakValueDictionary

import anyio
import msgspec

from sessionmem.protocol.replies import Outcome
from sessionmemd.notes.checkpoints import NOTES, Stamp
from sessionmemd.notes.sizing import Tally
from sessionmemd.notes.trigger import Progress
from sessionmemd.sessions.view import Readable, View
from sessionmemd.storage.scratch import replace_unsynced

_RECENT_STATUSES = 1024


class SavedStatus(msgspec.Struct):
    """Losing this costs one extraction too many, so it is written without a sync."""

    version: int = 1
    progress: Progress = Progress()
    error: str | None = None
    model_error: str | None = None
    # The CRCs of what we last wrote to session-memory.md, which tell it from a hand's edit.
    shown: list[int] = []


class NotesStatus:
    def __init__(self, session: Readable, header_id: str | None) -> None:
        self._disk = session.disk
        self._folder = f"{session.folder}/{NOTES}"
        self.header_id = header_id
        self.saved = self._load()
        # Runs ahead of `saved.progress` while an extraction is under way.
        self.progress = self.saved.progress
        self.tally = Tally()
        self.drawn: int | None = None  # The hash of the notes that were last made.
        self.shown_stamp: Stamp | None = None
        self.builtin_outcome: Outcome = "idle"
        self.model_outcome: Outcome = "done"
        self.outcome_is_news = False
        # Its session is gone, and the folder may by now be another's.
        self.is_retired = False
        # Held from loading a checkpoint to committing the next, so that none overtakes another.
        self.committing = anyio.Lock(fast_acquire=True)
        self.showing = anyio.Lock(fast_acquire=True)

    @property
    def last_error(self) -> str | None:
        return self.saved.error or self.saved.model_error

    @property
    def outcome(self) -> Outcome:
        return self.model_outcome if self.builtin_outcome == "done" else self.builtin_outcome

    def save(self) -> None:
        if self.is_retired:
            return
        with contextlib.suppress(OSError):
            self._disk.make_folder(self._folder)
            text = msgspec.json.encode(self.saved)
            replace_unsynced(self._disk, f"{self._folder}/progress.json", text)

    def _load(self) -> SavedStatus:
        try:
            text = self._disk.read_small_file(f"{self._folder}/progress.json")
            return msgspec.json.decode(text or b"", type=SavedStatus)
        except ValueError:
            return SavedStatus()


class StatusCache:
    """One status for each session: those in use, and a bounded number of recent ones."""

    def __init__(self) -> None:
        self._alive: WeakValueDictionary[str, NotesStatus] = WeakValueDictionary()
        self._recent: OrderedDict[str, NotesStatus] = OrderedDict()

    def open(self, view: View) -> NotesStatus:
        name, header_id = view.session.name, view.index.header_id
        status = self._alive.get(name)
        if status is None or status.header_id != header_id:
            self.forget(name)
            status = self._alive[name] = NotesStatus(view.session, header_id)
        self._recent[name] = status
        self._recent.move_to_end(name)
        if len(self._recent) > _RECENT_STATUSES:
            self._recent.popitem(last=False)
        return status

    def forget(self, name: str) -> None:
        if status := self._alive.pop(name, None):
            status.is_retired = True
        self._recent.pop(name, None)
