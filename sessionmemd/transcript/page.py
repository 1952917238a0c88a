"""Pages of entries in file order, over all branches."""

import heapq
from collections.abc import Iterable

from sessionmemd.transcript.envelope import KINDS_BY_TYPE, MESSAGE_KINDS, Kind
from sessionmemd.transcript.tree import Tree

PAGE_BYTES = 2 * 1024 * 1024


def find_page(
    tree: Tree, after: int, limit: int | None, entry_type: str | None
) -> tuple[list[int], int]:
    """Return the page's entries, and the count to pass as `after` for the next page.

    A page holds at least one entry if any is left, however big that is.
    """
    page: list[int] = []
    room = PAGE_BYTES
    for position in _matching(tree, range(after, len(tree)), entry_type):
        room -= tree.lengths[position]
        if page and room < 0:
            return page, page[-1] + 1
        page.append(position)
        if len(page) == limit:
            return page, position + 1
    return page, max(after, len(tree))


def _matching(tree: Tree, positions: range, entry_type: str | None) -> Iterable[int]:
    if entry_type is None:
        return positions
    if entry_type == "message":
        return heapq.merge(*(tree.find(kind, [positions]) for kind in MESSAGE_KINDS))
    if entry_type in KINDS_BY_TYPE:
        return tree.find(KINDS_BY_TYPE[entry_type], [positions])
    unknown = tree.find(Kind.UNKNOWN, [positions])
    return (position for position in unknown if tree.unknown_types[position] == entry_type)
