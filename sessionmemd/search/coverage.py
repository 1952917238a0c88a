"""What of a transcript can be found: each entry's text, and the entries of the current branch."""

import contextlib
import zlib
from bisect import bisect_left

from sessionmemd.transcript.context import find_edits
from sessionmemd.transcript.conversation import interpret, said_at, said_only_in_tail
from sessionmemd.transcript.envelope import Kind, read_value
from sessionmemd.transcript.reader import Reader
from sessionmemd.transcript.tree import NeedsRepair, Tree


def text_at(reader: Reader, position: int) -> str:
    """Return the text that an entry brings. That of an edit is what it puts in place."""
    tree = reader.tree
    if tree.kinds[position] == Kind.COMPACTION:
        texts = [_foreign_summary(reader.entry(position))]
        with contextlib.suppress(NeedsRepair):
            texts += [
                interpret("", said).full_text() for said in said_only_in_tail(reader, position)
            ]
        return "\n".join(texts)
    if tree.kinds[position] == Kind.CONTEXT_EDIT and position in tree.links:
        target = tree.links[position]
        message = said_at(reader, target, {target: position})
    else:
        message = said_at(reader, position, {})
    return message.full_text() if message else ""


def branch_of(tree: Tree, leaf: int) -> list[range]:
    """Return the ancestry without what edits took out of it. Raises NeedsRepair."""
    ancestry = tree.ancestry(leaf)
    edits = find_edits(tree, ancestry)
    superseded = set(tree.find(Kind.CONTEXT_EDIT, ancestry)) - set(edits.values())
    hidden = sorted(edits.keys() | superseded)
    spans = []
    for run in ancestry:
        start = run.start
        for position in hidden[bisect_left(hidden, run.start) : bisect_left(hidden, run.stop)]:
            spans.append(range(start, position))
            start = position + 1
        spans.append(range(start, run.stop))
    return [span for span in spans if span]


def digest_of(tree: Tree, entries: int) -> int:
    """Return a checksum of the first so many entries, on whatever branch they are."""
    return zlib.crc32(tree.digests[:entries])


def _foreign_summary(compaction: bytes) -> str:
    """Our own summaries only repeat the entries before them, and would crowd those out."""
    match read_value(compaction):
        case {"details": {"sessionmemd": _}}:
            return ""
        case {"summary": str(summary)}:
            return summary
    return ""
