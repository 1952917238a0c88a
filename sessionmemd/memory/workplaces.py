"""Whose unfinished work a new conversation is told of: that of its own worktree or branch."""

from collections.abc import Mapping
from itertools import islice

from msgspec import Struct

from sessionmem.protocol.jsontext import without_surrogates
from sessionmemd.formats.reading import record_in
from sessionmemd.projects import git, paths
from sessionmemd.transcript.envelope import read_value
from sessionmemd.transcript.reader import Reader

# So much is read of a session's end, to find the branch that it was on.
_LAST_ENTRIES, _LAST_ENTRY_BYTES = 12, 64 * 1024
_LONGEST_BRANCH = 250


class Workplace(Struct, frozen=True):
    """Either may be unknown. Outside a repository both are."""

    worktree: str | None = None
    branch: str | None = None

    @classmethod
    def at(cls, text: str) -> "Workplace":
        """`text` is what a request calls its project."""
        if paths.is_folder(text):
            for top in paths.upwards(paths.real_folder(text)):
                if checkout := git.checkout_at(top):
                    return cls(top, checkout.branch())
        return cls()


def read_last_branch(reader: Reader, leaf: int) -> str | None:
    """Return the git branch on which a session ended, if its agent records that."""
    positions = (at for run in reader.tree.runs_back(leaf) for at in reversed(run))
    for at in islice(positions, _LAST_ENTRIES):
        if reader.tree.lengths[at] <= _LAST_ENTRY_BYTES:
            agent_format, record = record_in(read_value(reader.entry(at)) or {})
            if state := agent_format and agent_format.git_state(record):
                return without_surrogates(state.branch[:_LONGEST_BRANCH]) or None
    return None


def choose_endings(here: Workplace, sessions: Mapping[str, Workplace]) -> dict[str, str]:
    """Return the sessions whose work could go on here, each with the words that say where it was.

    A branch takes its work along to another worktree. A new branch takes up its worktree's.
    """
    if here.worktree is None:
        return dict.fromkeys(sessions, "")
    unplaced = {name for name, at in sessions.items() if at.worktree is None}
    in_worktree = {name for name, at in sessions.items() if at.worktree == here.worktree}
    on_branch = {name for name, at in sessions.items() if at.branch and at.branch == here.branch}
    nearest = in_worktree & on_branch or on_branch or in_worktree
    unbranched = {name for name in in_worktree if sessions[name].branch is None}
    return {name: _words(sessions[name], here) for name in nearest | unbranched | unplaced}


def _words(at: Workplace, here: Workplace) -> str:
    if at.worktree is None:
        return ""
    worktree = "this worktree" if at.worktree == here.worktree else "another worktree"
    name = at.worktree.rpartition("/")[2] if at.worktree == here.worktree else at.worktree
    return f"In {worktree} ({name})" + (f", on branch {at.branch}" if at.branch else "")
