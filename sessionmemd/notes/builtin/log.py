"""Log: the commits, the changes between them, and the branches that were left."""

from msgspec import Struct

from sessionmemd.notes.builtin import ranking
from sessionmemd.notes.builtin.prose import Said, leading, statements
from sessionmemd.notes.layout import Item

_COMMIT_SHARE = 18
_CHANGE_SHARE = 2.5
_PROGRESS_RANK = 20
_BRANCH_SHARE = 6
_STINTS = 50
_BRANCHES = 5
_FILES_PER_STINT = 6


class Stint(Struct, array_like=True):
    """A run of changes, which a commit or the user's next message ends."""

    source: str
    request: str
    files: list[str] = []
    more: bool = False
    commit: str = ""

    @property
    def changes(self) -> str:
        return ", ".join(self.files) + (" and more" if self.more else "")

    def item(self, rank: float, label: str = "") -> Item:
        if self.commit:
            return Item(f"{label}Committed “{self.commit}”", rank, self.source)
        reason = f" after “{self.request}”" if self.request else ""
        return Item(f"{label}Changed {self.changes}{reason}", rank, self.source)


class Log(Struct):
    stints: list[Stint] = []
    stint: Stint | None = None
    # The last commit, if it was made since the user spoke.
    commit: Stint | None = None
    branches: list[Said] = []

    def hear_branch(self, source: str, summary: str) -> None:
        if found := statements(summary):
            self.branches = [*self.branches, Said(source, leading(found, 900))][-_BRANCHES:]

    def note_change(self, source: str, name: str, request: str) -> None:
        stint = self.stint = self.stint or Stint(source, request)
        if name in stint.files:
            return
        if len(stint.files) < _FILES_PER_STINT:
            stint.files.append(name)
        else:
            stint.more = True

    def note_commit(self, source: str, subject: str) -> None:
        self.commit = Stint(source, "", self.stint.files if self.stint else [], commit=subject)
        self._add(self.commit)

    def end_turn(self) -> None:
        if self.stint:
            self._add(self.stint)
        self.commit = None

    def progress(self) -> list[Item]:
        """Return, for Now, what has been done since the user spoke, or else what was done last."""
        done = [f"committed “{self.commit.commit}”"] if self.commit else []
        if self.stint:
            done.append(f"changed {self.stint.changes}")
        if last := self.stint or self.commit:
            return [Item(f"Since then: {', then '.join(done)}", _PROGRESS_RANK, last.source)]
        return [stint.item(_PROGRESS_RANK, "Last work: ") for stint in self.stints[-1:]]

    def items(self) -> list[Item]:
        ranks = ranking.newest_first(len(self.branches), _BRANCH_SHARE)
        label = "On a branch that was left: "
        items = [said.item(rank, label) for said, rank in zip(self.branches, ranks, strict=True)]
        stints = [*self.stints, self.stint] if self.stint else self.stints
        count = sum(bool(stint.commit) for stint in stints)
        commits = iter(ranking.newest_first(count, _COMMIT_SHARE))
        changes = iter(ranking.newest_first(len(stints) - count, _CHANGE_SHARE))
        return items + [stint.item(next(commits if stint.commit else changes)) for stint in stints]

    def _add(self, stint: Stint) -> None:
        # Going over the same files again continues a stint.
        while self.stints and not self.stints[-1].commit:
            if not set(self.stints[-1].files).issubset(stint.files):
                break
            self.stints.pop()
        self.stints = [*self.stints, stint][-_STINTS:]
        self.stint = None
