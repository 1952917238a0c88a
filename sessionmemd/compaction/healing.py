"""Gives back what an earlier cut parted from the messages that it kept.

A compaction of version 1, or of another program, may have dropped a message's reasoning, or a call
whose result came later. The API then refuses every request, and the agent never gets far enough
to compact again. So the context is mended as it is read, and the file stays as it is.
"""

from collections.abc import Iterable
from itertools import chain, islice

from msgspec import structs

from sessionmemd.compaction import entry
from sessionmemd.compaction.ties import Ties, find_structure, read_ties
from sessionmemd.formats.fields import count_field
from sessionmemd.notes.weighing import sent_part
from sessionmemd.sessions.view import View
from sessionmemd.transcript import context
from sessionmemd.transcript.envelope import Kind, read_value
from sessionmemd.transcript.reader import Reader
from sessionmemd.transcript.tree import NO_ENTRY

# How many messages are looked at on each side of the cut.
_REACH = 2000


async def select_healed(view: View, leaf: int) -> context.Selection:
    """As `context.select`, but mended. Few contexts need it, and only those take a worker."""
    selection = context.select(view.tree, leaf)
    if not _may_be_cut_badly(view.reader, selection):
        return selection
    return await view.work("healing", heal, selection, leaf)


def heal(reader: Reader, selection: context.Selection, leaf: int) -> context.Selection:
    """Put the dropped entries that the others need before the kept."""
    if not _may_be_cut_badly(reader, selection):
        return selection
    tree = reader.tree
    first_kept = selection.kept[0].start if selection.kept else selection.compaction
    dropped = context.Selection(tree.ancestry(tree.parents[first_kept]))
    edits = context.find_edits(tree, tree.ancestry(leaf))
    before = _read(reader, context.speakers_backwards(tree, dropped), edits)
    after = _read(reader, context.speakers(tree, selection), edits)
    cut, positions = len(before), [*reversed(before), *after]
    structure = find_structure([*reversed(before.values()), *after.values()])
    needed = {link.earlier for link in structure.links if link.earlier < cut <= link.later}
    needed |= {call for call, answer in structure.outstanding.items() if call < cut <= answer}
    groups = (group for group in structure.groups if not needed.isdisjoint(group))
    restored = [positions[index] for index in chain.from_iterable(groups) if index < cut]
    runs = [range(position, position + 1) for position in restored]
    return structs.replace(selection, kept=runs + selection.kept)


def _may_be_cut_badly(reader: Reader, selection: context.Selection) -> bool:
    tree, runs = reader.tree, selection.kept + selection.later
    # Every item at risk has no role. pi reads its files by itself, and must see the same context.
    if tree.last(selection.compaction, Kind.OTHER_MESSAGE) == NO_ENTRY:
        return False
    if tree.holds(Kind.TOOL_RESULT, runs) or tree.holds(Kind.METERED, runs):
        return False
    details = entry.read_details(reader, selection.compaction)
    # Another program's compaction that keeps nothing starts afresh, on that program's terms.
    return count_field(details, "version") < entry.VERSION and bool(selection.kept or details)


def _read(reader: Reader, positions: Iterable[int], edits: dict[int, int]) -> dict[int, Ties]:
    found = {}
    for position in islice(positions, _REACH):
        if text := context.message_at(reader, position, edits):
            found[position] = read_ties(sent_part(read_value(text)))
    return found
