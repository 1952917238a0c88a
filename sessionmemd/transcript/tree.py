"""The entries of one transcript as columns, one row for each, in file order.

A row's number is the entry's *position*. Rows are only ever added, and a parent always has a lower
position than its child, so the tree has no cycles and a position stays good while the tree lives.

Most entries follow the one before them. The tree records where such a *run* starts, and a walk goes
run by run: its cost follows the number of branch points, not the length of the conversation.
"""

import functools
from array import array
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any, Final, TypeAlias

from msgspec import Struct, field, msgpack, structs

from sessionmem.protocol.errors import InvalidSession
from sessionmem.protocol.replies import Damage
from sessionmemd.transcript.envelope import Kind

NO_ENTRY: Final = -1


class Quirk:
    """Bits for how an entry's stored bytes differ from those of a clean version 3 file."""

    UNLINKED: Final = 1  # It lacks an id or a link that the tree knows for certain.
    GUESSED: Final = 2  # The tree guessed its id or a link; only repair may write the guess.
    GARBLED: Final = 4  # It is not valid UTF-8.
    OLD_ROLE: Final = 8  # Its role is version 2's `hookMessage`.
    HOLLOW: Final = 16  # Its message has no content, which a context must fill in.
    REWOUND: Final = 32  # It is a prompt that took an earlier one's place, and so has its parent.


if TYPE_CHECKING:
    Column: TypeAlias = array[int]
else:
    Column = array  # It takes no subscript before Python 3.12.


def new_column(data: bytes = b"") -> Column:
    return array("q", data)


class Tree(Struct, dict=True):
    ids: list[str] = field(default_factory=list)
    kinds: bytearray = field(default_factory=bytearray)
    quirks: bytearray = field(default_factory=bytearray)
    parents: Column = field(default_factory=new_column)
    offsets: Column = field(default_factory=new_column)
    lengths: Column = field(default_factory=new_column)
    # The CRC of an entry's bytes, seeded with its parent's: it vouches for the whole ancestry.
    digests: Column = field(default_factory=new_column)
    run_starts: Column = field(default_factory=new_column)
    # A compaction's first kept entry (itself if it keeps none), or a leaf's or an edit's target.
    links: dict[int, int] = field(default_factory=dict)
    unknown_types: dict[int, str] = field(default_factory=dict)
    # Entries that no walk may go on from, because their place in the tree is a guess.
    broken: dict[int, Damage] = field(default_factory=dict)
    lost_header: Damage | None = None
    leaf: int = NO_ENTRY

    def __len__(self) -> int:
        return len(self.ids)

    def __reduce__(self) -> tuple[object, ...]:
        """Pickle is ten times slower than msgpack on so many strings."""
        return _unpickle, (structs.asdict(self) | {"ids": msgpack.encode(self.ids)},)

    @functools.cached_property
    def positions(self) -> dict[str, int]:
        return dict(zip(self.ids, range(len(self.ids)), strict=True))

    def id_at(self, position: int) -> str | None:
        return None if position == NO_ENTRY else self.ids[position]

    def digest_at(self, position: int) -> int:
        return 0 if position == NO_ENTRY else self.digests[position]

    def lacks_links(self) -> bool:
        return any(quirks & Quirk.UNLINKED for quirks in set(self.quirks))

    def runs_back(self, leaf: int) -> Iterator[range]:
        """Yield the ancestry as runs, newest first. Raises InvalidSession on crossing damage."""
        if self.lost_header:
            raise unreadable(self.lost_header)
        while leaf != NO_ENTRY:
            start = self.run_starts[bisect_right(self.run_starts, leaf) - 1]
            yield range(start, leaf + 1)
            if start in self.broken:
                raise unreadable(self.broken[start])
            leaf = self.parents[start]

    def ancestry(self, leaf: int) -> list[range]:
        """Return the runs from the root to `leaf`."""
        return list(self.runs_back(leaf))[::-1]

    def since(self, ancestor: int, leaf: int) -> list[range] | None:
        """Return the runs after `ancestor` up to `leaf`, or None if it is not in the ancestry."""
        if 0 <= ancestor <= leaf and self.run_starts[-1] <= ancestor and not self.lost_header:
            return [range(ancestor + 1, leaf + 1)]  # As in each turn: both are in the newest run.
        runs = []
        for run in self.runs_back(leaf):
            if ancestor >= run.stop:
                return None
            if ancestor in run:
                runs.append(range(ancestor + 1, run.stop))
                return runs[::-1]
            runs.append(run)
        return runs[::-1] if ancestor == NO_ENTRY else None

    def descends(self, ancestor: int, leaf: int) -> bool:
        return self.since(ancestor, leaf) is not None

    def newest_descendant(self, ancestor: int) -> int:
        """Return the end of the newest branch that passes through `ancestor`."""
        first = bisect_right(self.run_starts, ancestor) - 1
        descending = {first}
        for run in range(first + 1, len(self.run_starts)):
            parent = self.parents[self.run_starts[run]]
            if parent >= ancestor and bisect_right(self.run_starts, parent) - 1 in descending:
                descending.add(run)
        following = max(descending) + 1
        return (self.run_starts[following] if following < len(self.run_starts) else len(self)) - 1

    def last(self, leaf: int, *kinds: Kind) -> int:
        """Return the newest entry of these kinds in the ancestry, or NO_ENTRY."""
        for run in self.runs_back(leaf):
            found = max(self.kinds.rfind(kind, run.start, run.stop) for kind in kinds)
            if found != NO_ENTRY:
                return found
        return NO_ENTRY

    def find(self, kind: Kind, runs: Iterable[range]) -> Iterator[int]:
        """Yield the entries of one kind in `runs`, in order."""
        for run in runs:
            position = self.kinds.find(kind, run.start, run.stop)
            while position != NO_ENTRY:
                yield position
                position = self.kinds.find(kind, position + 1, run.stop)

    def holds(self, kind: Kind, runs: Iterable[range]) -> bool:
        return any(self.kinds.find(kind, run.start, run.stop) != NO_ENTRY for run in runs)

    def turns_from(self, position: int) -> bool:
        """Tell whether the entries from `position` on do more than extend the branch before it."""
        added = self.kinds[position:]
        branches = self.run_starts[-1] >= (position or 1)
        return branches or Kind.LEAF in added or Kind.CONTEXT_EDIT in added


def _unpickle(fields: dict[str, Any]) -> Tree:
    return Tree(**fields | {"ids": msgpack.decode(fields["ids"])})


class Mark(Struct, frozen=True, array_like=True):
    """A place in a conversation that can be stored, and found again only with the same past."""

    position: int = NO_ENTRY
    digest: int = 0

    @classmethod
    def at(cls, tree: Tree, position: int) -> "Mark":
        return cls(position, tree.digest_at(position))

    def stands_in(self, tree: Tree) -> bool:
        in_range = NO_ENTRY <= self.position < len(tree.ids)
        return in_range and tree.digest_at(self.position) == self.digest

    def runs_to(self, tree: Tree, leaf: int) -> list[range] | None:
        """Return what follows the mark up to `leaf`, or None if it is not in the ancestry."""
        return tree.since(self.position, leaf) if self.stands_in(tree) else None


class NeedsRepair(InvalidSession):
    """Damage that `repair` can mend. Whoever knows the session's name adds the command."""


def unreadable(damage: Damage) -> NeedsRepair:
    return NeedsRepair(f"line {damage.line}: {damage.message}", {"line": damage.line})
