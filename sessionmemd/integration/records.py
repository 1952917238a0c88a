"""What one hook leaves for the next and for `doctor`, in $XDG_STATE_HOME/sessionmemd.

    open/<transcript's file name>   a session that has not been seen to end
    open/<the same>.owed            what it has yet to be given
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
from pathlib import Path

TYPE_CHECKING = False  # Importing `typing` would take a tenth of the hook's time.
if TYPE_CHECKING:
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
    """Any session's hook may import it. Only its own hooks deal with what it is owed."""

    def __init__(self, transcript: Path) -> None:
        self.transcript = transcript
        self._progress = folder() / "open" / transcript.name
        self._debt = folder() / "open" / f"{transcript.name}.owed"

    def note_open(self) -> None:
        self.note_import(_read(self._progress).get("imported", 0))

    def note_import(self, size: int) -> None:
        _write(self._progress, {"transcript": str(self.transcript), "imported": size})

    def note_end(self) -> None:
        _remove(self._progress)
        _remove(self._debt)

    def read_owed(self) -> str | None:
        """What it has yet to be given: "brief" or "notes"."""
        return _read(self._debt).get("owed")

    def note_owed(self, owed: str) -> None:
        _write(self._debt, {"owed": owed})

    def note_given(self) -> None:
        _remove(self._debt)


def sessions_behind() -> list[OpenSession]:
    """The open sessions that have grown since their last import, the latest first."""
    behind = []
    for file in folder().glob("open/*"):
        with contextlib.suppress(OSError):
            record, touched = _read(file), file.stat().st_mtime
            transcript = record.get("transcript", "")
            if os.path.isfile(transcript) and os.path.getsize(transcript) != record["imported"]:
                behind.append((touched, transcript))
            elif time.time() - touched > _OPEN_SECONDS:
                file.unlink()
    return [OpenSession(Path(transcript)) for _, transcript in sorted(behind, reverse=True)]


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


def _write(file: Path, record: dict[str, Any]) -> None:
    """One write over the old bytes, padded to cover them: that works on a full disk too."""
    text = json.dumps(record | {"version": _VERSION}).encode()
    with contextlib.suppress(OSError):
        folder().mkdir(0o700, parents=True, exist_ok=True)
        file.parent.mkdir(0o700, exist_ok=True)
        with open(os.open(file, os.O_WRONLY | os.O_CREAT, 0o600), "wb") as stream:
            stream.write(text.ljust(max(_RECORD_BYTES, os.fstat(stream.fileno()).st_size)))
