"""Noticing that a context has lost what we gave it, for the agents that send no event for that.

Their dialects look for the last compaction in the session's file, at each prompt and tool call.
"""

from __future__ import annotations

from pathlib import Path

from sessionmemd.integration import records

_BEGINNING = -1


def is_new_loss(file: Path, mark: int) -> bool:
    """Tell of a loss once. `mark` tells it from the others in `file`, as its position would."""
    return records.read_loss(file) != mark and records.note_loss(file, mark)


def is_first_to_begin(file: Path) -> bool:
    """Where a start and the first prompt run their hooks at once, this picks the one to brief."""
    return is_new_loss(file, _BEGINNING)
