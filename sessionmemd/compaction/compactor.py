"""The `compact` operation. It calls no model and waits for none.

The notes catch up, and the compaction is worked out, without the write lock. If entries have been
added by the time it is held, that work is done again under it, from the same notes. Should those
no longer cover all that the cut would drop, everything starts over.
"""

import secrets

from msgspec import UNSET, Struct, structs

from sessionmem.protocol.errors import BadRequest, Busy
from sessionmem.protocol.replies import Compaction
from sessionmem.protocol.requests import Compact
from sessionmemd.compaction import entry
from sessionmemd.compaction.draft import Draft, Drafter, make_draft
from sessionmemd.notes.builder import Stale
from sessionmemd.notes.worker import Worker
from sessionmemd.sessions.lease import Peer
from sessionmemd.sessions.session import Session
from sessionmemd.sessions.writer import Writer
from sessionmemd.settings import CompactSettings
from sessionmemd.transcript.cursor import CursorKind, find_delta, make_cursor
from sessionmemd.transcript.stage import Batch, require_leaf

_ATTEMPTS = 5


class _Notes(Struct, frozen=True):
    """How far the notes reach, and what drafts a compaction from them."""

    leaf: int
    cursor: str
    drafter: Drafter


class Compactor:
    def __init__(self, worker: Worker, settings: CompactSettings) -> None:
        self._worker = worker
        self._settings = settings

    async def compact(self, session: Session, peer: Peer, request: Compact) -> Compaction:
        if request.leaf is not UNSET and not request.dry_run:
            raise BadRequest("`leaf` goes with `dry_run`; to compact a branch, `set-leaf` first")
        if (request.headroom or request.keep_unanswered) and request.max_tokens is None:
            raise BadRequest("`headroom` and `keep_unanswered` go with `max_tokens`; give that too")
        try:
            for _ in range(_ATTEMPTS):
                if result := await self._attempt(session, peer, request):
                    return result
        except Stale as stale:
            raise Busy(f"the notes could not catch up, so nothing was dropped: {stale}") from None
        raise Busy("the session changes faster than it can be compacted; `lock` it first")

    async def _attempt(self, session: Session, peer: Peer, request: Compact) -> Compaction | None:
        with await session.read() as view:
            if not request.dry_run and request.id in view.tree.positions:
                return entry.read_result(view.reader, view.find(request.id))
            leaf = view.choose_leaf(request.leaf)
            if not request.dry_run:
                session.lease.check_write(peer)
            require_leaf(view.tree.id_at(view.leaf), request.expect_leaf)
            checkpoint = await self._worker.catch_up(view, leaf)
            self._worker.begin_showing(session.name)
            summarizer = await self._worker.builder.summarizer(view, checkpoint)
            counter, tally = self._worker.counter, self._worker.tally_of(view)
            drafter = Drafter(request, self._settings, counter, summarizer, tally)
            notes = _Notes(leaf, make_cursor(CursorKind.CONTEXT, view.tree, leaf), drafter)
            draft = await view.work("compaction", make_draft, leaf, drafter)
        if request.dry_run or draft.plan is None:
            return draft.result
        async with session.exclusive() as writer:
            return await self._commit(writer, peer, request, notes, draft)

    async def _commit(
        self, writer: Writer, peer: Peer, request: Compact, notes: _Notes, draft: Draft
    ) -> Compaction | None:
        view = await writer.load()
        if view is None:
            return None
        with view:
            added = find_delta(CursorKind.CONTEXT, view.tree, view.leaf, notes.cursor)
            if added is None:
                return None
            require_leaf(view.tree.id_at(view.leaf), request.expect_leaf)
            if any(added):
                draft = await view.work("compaction", make_draft, view.leaf, notes.drafter)
                first_kept = draft.plan.first_kept if draft.plan else None
                if first_kept is None or first_kept > notes.leaf + 1:
                    return None
        if draft.plan is None:
            return None
        entry_id = request.id or secrets.token_hex(8)
        first = draft.result.first_kept or entry_id
        result = structs.replace(draft.result, id=entry_id, first_kept=first)
        batch = Batch([entry.make_entry(result, draft.plan)], view.tree.id_at(view.leaf))
        await writer.append(peer, batch)
        return result
