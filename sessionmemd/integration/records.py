"""What one hook leaves for the next and for `doctor`, in $XDG_STATE_HOME/sessionmemd.

    open/<source's name and hash>   a session that has not been seen to end, or to be stored
    open/<the same>.owed            what it has yet to be given
    told/<hash of a session name>   how much of the project's list it has been told
    told/<hash of a source>.loss    the last compaction or rewind that took that away
    searches.json                   each agent's folder, and when it was searched for missed files
    <agent>.json                    when a turn last arrived, and the last problem
    setup.json                      what `setup --undo` can't tell from the files themselves

They hold no conversation, and all may be lost: a record that can't be read counts as absent, and
one that can't be written is skipped.
"""

from __future__ import annotations

import contextlib
import json
import os
import time
from binascii import crc32
from pathlib import Path

TYPE_CHECKING = False  # Importing `typing` would take a tenth of the hook's time.
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

_VERSION = 1
_RECORD_BYTES = 2048
_PROBLEM_CHARACTERS = 600
_OPEN_SECONDS = 30 * 86_400


def folder() -> Path:
    # The XDG specification has an empty or relative value ignored.
    named = Path(os.environ.get("XDG_STATE_HOME", ""))
    return (named if named.is_absolute() else Path.home() / ".local/state") / "sessionmemd"


class OpenSession:
    """Any session's hook may import it. Only its own hooks deal with what it is owed.

    `conversation` and `agent` are the fields of the `import` request that go with the source.
    """

    def __init__(
        self, source: Path, conversation: str | None = None, agent: str | None = None
    ) -> None:
        self.source, self.conversation, self.agent = source, conversation, agent
        place = crc32(os.fsencode(f"{source}\n{conversation}"))
        self._progress = folder() / "open" / f"{source.name[-100:]}-{place:08x}"
        self._debt = Path(f"{self._progress}.owed")

    def request(self) -> dict[str, str]:
        fields = {"file": str(self.source), "conversation": self.conversation, "agent": self.agent}
        return {name: value for name, value in fields.items() if value}

    def size(self) -> int | None:
        """None if there is no source. A database's size tells nothing of one conversation."""
        if not self.source.is_file():
            return None
        return 1 if self.conversation else self.source.stat().st_size

    def note_open(self) -> None:
        self._note(0 if self.conversation else _read(self._progress).get("imported", 0))

    def note_found(self) -> bool:
        """Keep it only until it is imported, unless it is open. Return whether it is on record."""
        return bool(_read(self._progress)) or self._note(0, has_ended=True)

    def note_import(self, size: int) -> None:
        if _read(self._progress).get("ended"):
            self.note_end()
        else:
            self._note(size)

    def note_end(self) -> None:
        _remove(self._progress)
        _remove(self._debt)

    def read_owed(self) -> str | None:
        """What it has yet to be given: "brief" or "notes"."""
        return _read(self._debt).get("owed")

    def owed_since(self) -> float:
        try:
            return self._debt.stat().st_mtime
        except OSError:
            return time.time()

    def note_owed(self, owed: str, part: str = "") -> None:
        """`part` is what it was given for the time being."""
        _write(self._debt, {"owed": owed, "part": _checksum(part)})

    def was_given_as_part(self, text: str) -> bool:
        return _read(self._debt).get("part") == _checksum(text)

    def note_given(self) -> None:
        _remove(self._debt)

    def _note(self, imported: int, *, has_ended: bool = False) -> bool:
        place = {"transcript": str(self.source), "conversation": self.conversation}
        progress = {"agent": self.agent, "imported": imported, "ended": has_ended}
        return _write(self._progress, place | progress)


class Reader:
    """A session that follows its project's list. The record outlives it, for when it is resumed.

    `cursor` and `marker` are the daemon's, from its last reply. `project` is "" with no record.
    """

    def __init__(self, name: str) -> None:
        encoded = name.encode(errors="replace")
        self._file = folder() / "told" / f"{encoded[-12:].hex()}-{crc32(encoded):08x}"
        record = _read(self._file)
        self.project: str = record.get("project", "")
        self.cursor: str | None = record.get("cursor")
        self._marker: str | None = record.get("marker")

    def is_up_to_date(self) -> bool:
        return self._marker is not None and os.path.exists(self._marker)

    def note(self, project: str, cursor: str | None = None, marker: str | None = None) -> None:
        self.project, self.cursor, self._marker = project, cursor, marker
        _write(self._file, {"project": project, "cursor": cursor, "marker": marker})

    def drop(self) -> None:
        _remove(self._file)


def read_loss(source: Path) -> int | None:
    return _read(_loss_file(source)).get("mark")


def note_loss(source: Path, mark: int) -> bool:
    return _write(_loss_file(source), {"mark": mark})


def _loss_file(source: Path) -> Path:
    return folder() / "told" / f"{crc32(os.fsencode(source)):08x}.loss"


def forget_readers_in(folders: Sequence[str]) -> None:
    """Leave no record that names one of these folders or projects."""
    for file in folder().glob("told/*"):
        project = _read(file).get("project", "")
        real = Path(os.path.realpath(project) if os.path.isabs(project) else project)
        if any(map(real.is_relative_to, folders)):
            _remove(file)


def forget_old_readers() -> None:
    for file in folder().glob("told/*"):
        with contextlib.suppress(OSError):
            if time.time() - file.stat().st_mtime > _OPEN_SECONDS:
                file.unlink()


def sessions_behind() -> list[OpenSession]:
    """The open sessions that have changed since their last import, the latest first."""
    behind = []
    for file in folder().glob("open/*"):
        with contextlib.suppress(OSError):
            record = _read(file)
            source = Path(record.get("transcript", ""))
            session = OpenSession(source, record.get("conversation"), record.get("agent"))
            if session.size() not in (None, record.get("imported")):
                session._progress = file
                behind.append((source.stat().st_mtime, session))
            elif time.time() - file.stat().st_mtime > _OPEN_SECONDS:
                file.unlink()
    return [session for _, session in sorted(behind, key=lambda pair: pair[0], reverse=True)]


def read_searches() -> dict[str, dict[str, Any]]:
    searches: dict[str, dict[str, Any]] = _read(folder() / "searches.json").get("agents", {})
    return searches


def note_search(agent: str, search: dict[str, Any]) -> None:
    _write(folder() / "searches.json", {"agents": read_searches() | {agent: search}})


def read_health(agent: str) -> dict[str, Any]:
    """May have the times `arrived` and `failed`, and with the latter a `problem`."""
    return _read(folder() / f"{agent}.json")


def note_arrival(agent: str) -> None:
    _write(folder() / f"{agent}.json", read_health(agent) | {"arrived": time.time()})


def note_problem(agent: str, problem: str) -> None:
    news = {"failed": time.time(), "problem": problem[:_PROBLEM_CHARACTERS]}
    _write(folder() / f"{agent}.json", read_health(agent) | news)


def read_setup() -> dict[str, Any]:
    return _read(folder() / "setup.json")


def note_setup(subject: str, fact: object) -> None:
    _write(folder() / "setup.json", read_setup() | {subject: fact})


def _read(file: Path) -> dict[str, Any]:
    try:
        record = json.loads(file.read_bytes())
    except (OSError, ValueError):
        return {}
    return record if isinstance(record, dict) and record.get("version") == _VERSION else {}


def _remove(file: Path) -> None:
    with contextlib.suppress(OSError):
        file.unlink()


def _write(file: Path, record: dict[str, Any]) -> bool:
    """One write over the old bytes, padded to cover them: that works on a full disk too."""
    text = json.dumps(record | {"version": _VERSION}).encode()
    with contextlib.suppress(OSError):
        folder().mkdir(0o700, parents=True, exist_ok=True)
        file.parent.mkdir(0o700, exist_ok=True)
        with open(os.open(file, os.O_WRONLY | os.O_CREAT, 0o600), "wb") as stream:
            stream.write(text.ljust(max(_RECORD_BYTES, os.fstat(stream.fileno()).st_size)))
        return True
    return False


def _checksum(text: str) -> int:
    return crc32(text.encode(errors="replace"))
