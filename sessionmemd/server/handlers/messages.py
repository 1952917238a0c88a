"""`read-messages`: a branch in no dialect, page by page."""

import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, islice

from msgspec import UNSET

from sessionmem.protocol import replies, requests
from sessionmem.protocol.errors import BadRequest, Conflict, NotFound
from sessionmemd.formats import Message
from sessionmemd.masking import EXACT, Filter
from sessionmemd.server.call import Call
from sessionmemd.sessions.view import View
from sessionmemd.storage.pacing import run_steps
from sessionmemd.transcript.context import find_edits
from sessionmemd.transcript.conversation import messages_at
from sessionmemd.transcript.page import PAGE_BYTES
from sessionmemd.transcript.reader import Reader
from sessionmemd.transcript.tree import NO_ENTRY, Mark

_AROUND = 20
# The leaf, as a mark, and the position at which the page starts.
_CURSOR = re.compile(r"messages:(\d{1,12}):([0-9a-f]{8}):(\d{1,12})")


async def read_messages(call: Call, request: requests.ReadMessages) -> replies.MessagePage:
    view = await call.view(request.session)
    tree, limit, start = view.tree, request.limit, 0
    if request.cursor is not None:
        leaf, start = _read_cursor(view, request.cursor)
    else:
        leaf = _choose_leaf(view, request)
    ancestry = tree.ancestry(leaf)
    edits = find_edits(tree, ancestry)
    if request.around is not None and request.cursor is None:
        limit = limit or _AROUND
        start = await _start_around(view, ancestry, edits, view.find(request.around), limit)
    later = [range(max(run.start, start), run.stop) for run in ancestry]
    awaited = NO_ENTRY if request.around is None else view.find(request.around)
    forgotten = view.find_forgotten()
    hide = await view.masker() if request.mask else EXACT
    page: list[replies.Message] = []
    cursor = None

    def fill_page() -> Iterator[None]:
        nonlocal cursor
        room = PAGE_BYTES
        for position, message in _shown(view.reader, chain(*later), edits, forgotten, hide):
            room -= tree.lengths[position]
            if len(page) == limit or (page and room < 0 and position > awaited):
                cursor = f"messages:{leaf}:{tree.digest_at(leaf):08x}:{position}"
                return
            page.append(_as_reply(message))
            yield

    await run_steps(fill_page(), tree.longest_in(later))
    return replies.MessagePage(page, cursor, [tree.ids[position] for position in sorted(forgotten)])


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


async def _start_around(
    view: View, ancestry: list[range], edits: Mapping[int, int], centre: int, limit: int
) -> int:
    """Go back from `centre` over half of a page, in messages and in bytes."""
    earlier = [range(run.start, min(run.stop, centre)) for run in reversed(ancestry)]
    backwards = chain.from_iterable(map(reversed, earlier))
    shown = _shown(view.reader, backwards, edits, view.find_forgotten(), EXACT)
    start = centre

    def go_back() -> Iterator[None]:
        nonlocal start
        room = PAGE_BYTES // 2
        for position, _ in islice(shown, (limit - 1) // 2):
            if (room := room - view.tree.lengths[position]) < 0:
                return
            start = position
            yield

    await run_steps(go_back(), view.tree.longest_in(earlier))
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
    calls = [replies.Call(call.id, call.name, call.arguments) for call in message.calls]
    results = [replies.Result(each.call_id, each.text, each.is_error) for each in message.results]
    return replies.Message(
        message.id, message.role, message.time, message.text, calls, results, message.images
    )
