"""Cursors for delta reads.

A cursor is a Mark of the leaf that a reply ended at. The daemon keeps nothing about it, so it
outlives eviction and restarts, and it is void once any entry before it has changed.
"""

import re
from enum import StrEnum

from sessionmemd.transcript.envelope import Kind
from sessionmemd.transcript.tree import Mark, Tree

_CURSOR = re.compile(r"([a-z]+):(-1|\d{1,12}):([0-9a-f]{8})")


class Result(StrEnum):
    PATH = "path"
    CONTEXT = "context"


def make_cursor(result: Result, tree: Tree, leaf: int) -> str:
    return f"{result}:{leaf}:{tree.digest_at(leaf):08x}"


def find_delta(result: Result, tree: Tree, leaf: int, cursor: str | None) -> list[range] | None:
    """Return the runs that extend the cursor's result, or None if it must be replaced."""
    match = _CURSOR.fullmatch(cursor or "")
    if match is None or match[1] != result:
        return None
    runs = Mark(int(match[2]), int(match[3], 16)).runs_to(tree, leaf)
    if runs is None or tree.holds(Kind.COMPACTION, runs):
        return None
    if result is Result.CONTEXT and tree.holds(Kind.CONTEXT_EDIT, runs):
        return None
    return runs
