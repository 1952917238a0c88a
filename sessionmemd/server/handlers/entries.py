"""Writing and reading a session's entries."""

import secrets
from collections.abc import Iterator
from itertools import chain

import anyio
from msgspec import Raw, Struct

from sessionmem.protocol import jsontext, replies, requests
from sessionmem.protocol.errors import BadRequest
from sessionmemd.compaction.healing import select_healed
from sessionmemd.server.call import Call
from sessionmemd.server.splicing import Spliced
from sessionmemd.sessions.session import Session
from sessionmemd.sessions.view import View
from sessionmemd.transcript import context
from sessionmemd.transcript.cursor import (
    CursorKind,
    find_delta,
    find_page_start,
    make_cursor,
    make_page_cursor,
)
from sessionmemd.transcript.page import find_page
from sessionmemd.transcript.path import find_path
from sessionmemd.transcript.stage import Batch

# Another program's append wakes nobody, so a follower looks this often.
_LOOK_AGAIN_SECONDS = 0.5


class _StoredEntry(Struct):
    entry: Raw
    label: str | None


async def append(call: Call, request: requests.Append) -> replies.Appended:
    call.daemon.exclusions.require_settings()
    batch = Batch([*map(bytes, request.entries)], request.expect_leaf)
    return await call.session(request.session).append(call.peer, batch)


async def set_leaf(call: Call, request: requests.SetLeaf) -> replies.Leaf:
    view = await call.view(request.session)
    view.choose_leaf(request.leaf)
    entry = {"type": "leaf", "id": request.id or secrets.token_hex(8), "targetId": request.leaf}
    batch = Batch([jsontext.encode(entry)], request.expect_leaf)
    appended = await call.session(request.session).append(call.peer, batch)
    return replies.Leaf(appended.leaf)


async def read_path(call: Call, request: requests.ReadPath) -> Spliced:
    view = await call.view(request.session)
    leaf = view.choose_leaf(request.leaf)
    delta = find_delta(CursorKind.PATH, view.tree, leaf, request.since)
    runs = find_path(view.tree, leaf) if delta is None else delta
    rest: dict[str, object] = {
        "leaf": view.tree.id_at(leaf),
        "cursor": make_cursor(CursorKind.PATH, view.tree, leaf),
        "delta": delta is not None,
    }
    return Spliced("entries", lambda: map(view.reader.entry, chain(*runs)), rest)


async def read_context(call: Call, request: requests.ReadContext) -> Spliced:
    view = await call.view(request.session)
    tree, leaf = view.tree, view.choose_leaf(request.leaf)
    delta = find_delta(CursorKind.CONTEXT, tree, leaf, request.since)
    selection = await select_healed(view, leaf) if delta is None else context.Selection(delta)
    ids: list[str] = []

    def messages() -> Iterator[bytes]:
        ids.clear()
        for position, message in context.build_context(view.reader, selection):
            ids.append(tree.ids[position])
            yield message

    rest: dict[str, object] = {
        "ids": ids,
        "leaf": tree.id_at(leaf),
        "model": Raw(context.find_model(view.reader, leaf)),
        "thinking_level": context.find_thinking_level(view.reader, leaf),
        "cursor": make_cursor(CursorKind.CONTEXT, tree, leaf),
        "delta": delta is not None,
    }
    return Spliced("messages", messages, rest)


async def get_entry(call: Call, request: requests.GetEntry) -> _StoredEntry:
    view = await call.view(request.session)
    entry = view.reader.entry(view.find(request.id))
    return _StoredEntry(Raw(entry), view.index.totals.labels.get(request.id))


async def secrets_of(call: Call, request: requests.Secrets) -> replies.Secrets:
    masker = await (await call.view(request.session)).masker()
    return replies.Secrets(sorted(masker.known))


async def list_entries(call: Call, request: requests.ListEntries) -> Spliced:
    if request.after is not None and request.cursor is not None:
        raise BadRequest("`cursor` stands in place of `after`; give only one of them")
    if request.wait:
        with call.waiting(), anyio.move_on_after(request.wait):
            await _wait_for_entry(call.session(request.session), request)
    view = await call.view(request.session)
    start = _find_start(view, request)
    positions, following = find_page(view.tree, start or 0, request.limit, request.type)
    cursor = make_page_cursor(view.index, following)
    rest: dict[str, object] = {"next": following, "cursor": cursor, "restarted": start is None}
    return Spliced("entries", lambda: map(view.reader.entry, positions), rest)


def _find_start(view: View, request: requests.ListEntries) -> int | None:
    if request.cursor is None:
        return request.after or 0
    return find_page_start(view.index, request.cursor)


async def _wait_for_entry(session: Session, request: requests.ListEntries) -> None:
    while True:
        # A load that the timeout cut short would only have to be done again for the reply.
        with anyio.CancelScope(shield=True):
            view = await session.read()
        with view:
            start = _find_start(view, request)
            if start is None or find_page(view.tree, start, 1, request.type)[0]:
                return
        with anyio.move_on_after(_LOOK_AGAIN_SECONDS):
            await session.wait_for_commit()
