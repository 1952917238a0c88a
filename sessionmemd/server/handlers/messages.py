"""`read-messages`: a branch in no dialect, page by page."""

import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, islice

from msgspec import UNSET, Raw, Struct

from sessionmem.protocol import jsontext, replies, requests
from sessionmem.protocol.errors import BadRequest, Conflict, NotFound
from sessionmemd.formats import Message
from sessionmemd.masking import EXACT, Filter
from sessionmemd.server.call import Call
from sessionmemd.sessions.view import View
from sessionmemd.transcript.context import find_edits
from sessionmemd.transcript.conversation import messages_at
from sessionmemd.transcript.page import PAGE_BYTES
from sessionmemd.transcript.reader import Reader
from sessionmemd.transcript.tree import NO_ENTRY, Mark

_AROUND = 20
# The leaf, as a mark, and the position at which the page starts.
_CURSOR = re.compile(r"messages:(\d{1,12}):([0-9a-f]{8}):(\d{1,12})")


class _Branch(Struct, frozen=True):
    leaf: int
    forgotten: frozenset[int]
    hide: Filter


async def read_messages(call: Call, request: requests.ReadMessages) -> replies.MessagePage:
    view = await call.view(request.session)
    if request.cursor is not None:
        leaf, start = _read_cursor(view, request.cursor)
    else:
        leaf, start = _choose_leaf(view, request), None
    centre = NO_ENTRY if request.around is None else view.find(request.around)
    branch = _Branch(leaf, view.find_forgotten(), await view.masker() if request.mask else EXACT)
    task = "masking" if request.mask else "reading"
    return await view.work(task, _make_page, branch, start, centre, request.limit)


def _make_page(
    reader: Reader, branch: _Branch, start: int | None, centre: int, limit: int | None
) -> replies.MessagePage:
    """With no `start` from a cursor, the page starts at the root or lies around `centre`."""
    tree, leaf = reader.tree, branch.leaf
    ancestry = tree.ancestry(leaf)
    edits = find_edits(tree, ancestry)
    if start is None and centre != NO_ENTRY:
        limit = limit or _AROUND
        start = _start_around(reader, ancestry, edits, branch.forgotten, centre, limit)
    later = chain(*(range(max(run.start, start or 0), run.stop) for run in ancestry))
    page: list[replies.Message] = []
    cursor, room = None, PAGE_BYTES
    for position, message in _shown(reader, later, edits, branch.forgotten, branch.hide):
        room -= tree.lengths[position]
        if len(page) == limit or (page and room < 0 and position > centre):
            cursor = f"messages:{leaf}:{tree.digest_at(leaf):08x}:{position}"
            break
        page.append(_as_reply(message))
    return replies.MessagePage(page, cursor, [tree.ids[each] for each in sorted(branch.forgotten)])


def _read_cursor(view: View, cursor: str) -> tuple[int, int]:
    match = _CURSOR.fullmatch(cursor)
    if match is None:
        raise BadRequest("`cursor` must be the `next` of an earlier page of read-messages")
    mark = Mark(int(match[1]), int(match[2], 16))
    if not mark.stands_in(view.tree):
        raise Conflict("the session was replaced after the last page; read it from the start")
    return mark.position, int(match[3])


def _choose_leaf(view: View, request: requests.ReadMessages) -> int:
    leaf = view.choose_leaf(request.leaf)
    if request.around is None:
        return leaf
    centre = view.find(request.around)
    if view.tree.descends(centre, leaf):
        return leaf
    if request.leaf is not UNSET:
        raise NotFound(f'entry "{request.around:.80}" is not on that branch; leave out `leaf`')
    return view.tree.newest_descendant(centre)


def _start_around(
    reader: Reader,
    ancestry: list[range],
    edits: Mapping[int, int],
    forgotten: frozenset[int],
    centre: int,
    limit: int,
) -> int:
    """Go back from `centre` over half of a page, in messages and in bytes."""
    earlier = [range(run.start, min(run.stop, centre)) for run in reversed(ancestry)]
    shown = _shown(reader, chain.from_iterable(map(reversed, earlier)), edits, forgotten, EXACT)
    start, room = centre, PAGE_BYTES // 2
    for position, _ in islice(shown, (limit - 1) // 2):
        if (room := room - reader.tree.lengths[position]) < 0:
            break
        start = position
    return start


def _shown(
    reader: Reader,
    positions: Iterable[int],
    edits: Mapping[int, int],
    forgotten: frozenset[int],
    hide: Filter,
) -> Iterator[tuple[int, Message]]:
    """Leave out what was forgotten, and what holds only reasoning."""
    for position, said in messages_at(reader, positions, edits, hide):
        if position in forgotten:
            continue
        if said.text or said.calls or said.results or said.images or said.role == "summary":
            yield position, said


def _as_reply(message: Message) -> replies.Message:
    # As text, arguments of any depth or number cost the daemon's loop one copy.
    calls = [
        replies.Call(call.id, call.name, Raw(jsontext.encode(call.arguments)))
        for call in message.calls
    ]
    results = [replies.Result(each.call_id, each.text, each.is_error) for each in message.results]
    return replies.Message(
        message.id, message.role, message.time, message.text, calls, results, message.images
    )
