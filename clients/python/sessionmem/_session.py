# Do not edit: clients/python/generate.py makes this file from _async_session.py.
"""The handle of one conversation."""

import contextlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager
from typing import Any

from msgspec import UNSET

from sessionmem import _writes
from sessionmem._hits import HitList
from sessionmem._naming import Project, project_field
from sessionmem._replica import Replica
from sessionmem._transport import Transport
from sessionmem.protocol import replies, requests
from sessionmem.protocol.errors import InvalidSession, NotFound
from sessionmem.protocol.replies import JsonObject
from sessionmem.protocol.requests import LeafChoice


class Session:
    """A handle from `client.session`. Keep it: it holds what `path` and `context` have fetched.

    Where a method takes `leaf` or `expect_leaf`, None means "no leaf", and leaving it out means the
    current one, or no check. A write has reached the disk when it returns. One that is
    cancelled or interrupted lands whole or not at all.
    """

    def __init__(self, transport: Transport, name: str) -> None:
        self.name = name
        self._transport = transport
        self._path = Replica()
        self._context = Replica()

    def append(self, entry: Mapping[str, Any], *, expect_leaf: LeafChoice = UNSET) -> str:
        """Store one entry, creating the session if need be, and return its id."""
        request = requests.Append(self.name, [_writes.entry_text(entry)], expect_leaf)
        reply = self._transport.request(request)
        return reply.ids[0]

    def append_many(
        self, entries: Iterable[Mapping[str, Any]], *, expect_leaf: LeafChoice = UNSET
    ) -> list[str]:
        """Store all of the entries or none, and return their ids."""
        request = requests.Append(self.name, list(map(_writes.entry_text, entries)), expect_leaf)
        reply = self._transport.request(request)
        return reply.ids

    def append_message(
        self,
        role: str,
        content: str | list[JsonObject],
        *,
        expect_leaf: LeafChoice = UNSET,
        **fields: Any,
    ) -> str:
        """Store a message as pi expects it. `fields` (`usage`, `toolCallId`...) go into it."""
        return self.append(_writes.message_entry(role, content, fields), expect_leaf=expect_leaf)

    def set_label(self, entry_id: str, label: str | None) -> None:
        """Label an entry, or with None clear its label."""
        self.append(_writes.label_entry(entry_id, label))

    def set_name(self, name: str | None) -> None:
        """Set the name for display that `describe` gives. The session's own name stays."""
        self.append(_writes.name_entry(name))

    def set_leaf(self, leaf: str | None, *, expect_leaf: LeafChoice = UNSET) -> None:
        """Go on from another entry, or with None from nothing. No entry is lost."""
        entry_id = _writes.new_entry_id()
        self._transport.request(requests.SetLeaf(self.name, leaf, entry_id, expect_leaf))

    def path(self, leaf: LeafChoice = UNSET) -> list[JsonObject]:
        """Return the entries from the latest cut to the leaf, fetching only what changed.

        The list is yours. The entries in it are shared between calls: treat them as read-only.
        """
        base = self._path.latest
        update = self._transport.request(requests.ReadPath(self.name, leaf, base.cursor))
        return self._path.apply(base, update).copy(0)

    def context(self, leaf: LeafChoice = UNSET) -> list[JsonObject]:
        """Return the messages to send to a model. As with `path`, treat them as read-only."""
        base = self._context.latest
        update = self._transport.request(requests.ReadContext(self.name, leaf, base.cursor))
        return self._context.apply(base, update).copy(0)

    def read_context(self, leaf: LeafChoice = UNSET) -> replies.Context:
        """As `context`, with each message's entry id, the leaf, the model and thinking level."""
        base = self._context.latest
        update = self._transport.request(requests.ReadContext(self.name, leaf, base.cursor))
        whole = self._context.apply(base, update)
        return replies.Context(
            whole.copy(0), whole.copy(1), update.leaf, update.model, update.thinking_level
        )

    def messages(
        self, leaf: LeafChoice = UNSET, *, mask: bool = False
    ) -> Iterator[replies.Message]:
        """Yield what was said up to the leaf, oldest first, also what compaction has dropped."""
        page = self.read_messages(leaf, mask=mask)
        while True:
            yield from page.messages
            if page.next is None:
                return
            page = self.read_messages(cursor=page.next, mask=mask)

    def secrets(self) -> list[str]:
        """Return the values that masking hides wherever they stand in this session."""
        return (self._transport.request(requests.Secrets(self.name))).secrets

    def read_messages(
        self,
        leaf: LeafChoice = UNSET,
        *,
        around: str | None = None,
        limit: int | None = None,
        cursor: str | None = None,
        mask: bool = False,
    ) -> replies.MessagePage:
        """Return the first page of `messages`, the one `around` an entry, or a page's `next`."""
        return self._transport.request(
            requests.ReadMessages(self.name, leaf, around, limit, cursor, mask)
        )

    def get_entry(self, entry_id: str) -> replies.LabelledEntry:
        return self._transport.request(requests.GetEntry(self.name, entry_id))

    def list_entries(
        self,
        after: int = 0,
        *,
        limit: int | None = None,
        type: str | None = None,
        wait: float | None = None,
        cursor: str | None = None,
    ) -> replies.EntryPage:
        """Return a page of all branches in file order, waiting up to `wait` seconds for one.

        To follow a session, pass each page's `cursor`: unlike `after`, it notices a replacement.
        """
        return self._transport.request(
            requests.ListEntries(self.name, after or None, limit, type, wait, cursor)
        )

    def notify_sample(self, context_tokens: int | None = None) -> replies.Sampled:
        """Say that the model has answered. The daemon decides whether to update the notes."""
        return self._transport.request(requests.NotifySample(self.name, context_tokens))

    def extract(self) -> replies.Sampled:
        """Have the notes updated, whatever the thresholds say."""
        return self._transport.request(requests.Extract(self.name))

    def wait_for_extraction(self, timeout: float = 15) -> replies.Extraction:
        return self._transport.request(requests.WaitForExtraction(self.name, timeout))

    def notes(self, leaf: LeafChoice = UNSET) -> str:
        """Return the notes as Markdown, or "" before the first extraction."""
        reply = self.read_notes(leaf)
        return reply.notes

    def read_notes(
        self, leaf: LeafChoice = UNSET, *, max_bytes: int | None = None
    ) -> replies.Notes:
        return self._transport.request(requests.ReadNotes(self.name, leaf, max_bytes))

    def compact(
        self,
        keep_tokens: int | None = None,
        *,
        dry_run: bool = False,
        leaf: LeafChoice = UNSET,
        expect_leaf: LeafChoice = UNSET,
        max_tokens: int | None = None,
        headroom: float = 0,
        keep_unanswered: bool = False,
        context_tokens: int | None = None,
    ) -> replies.Compaction:
        """Replace the start of the context by the notes. `id` is None if nothing was written.

        The whole result fits `max_tokens`, less the share `headroom` of what could be filled. With
        `keep_unanswered`, only `max_tokens` bounds the messages that the model has yet to answer.
        `context_tokens` is the provider's count of the context. Raises CannotCompact.
        """
        request = requests.Compact(
            self.name,
            keep_tokens,
            dry_run,
            leaf,
            _writes.new_entry_id(),
            expect_leaf,
            max_tokens,
            headroom,
            keep_unanswered,
            context_tokens,
        )
        return self._transport.request(request)

    def search(
        self,
        query: str,
        *,
        all_branches: bool = False,
        limit: int | None = None,
        from_time: float | None = None,
        to_time: float | None = None,
        role: replies.Role | None = None,
        mask: bool = False,
    ) -> HitList:
        """Find plain text in this session, also in what compaction has dropped."""
        request = requests.Search(
            query,
            self.name,
            all_branches=all_branches,
            limit=limit,
            from_time=from_time,
            to_time=to_time,
            role=role,
            mask=mask,
        )
        return HitList.from_reply(self._transport.request(request))

    def forget(self, entry_id: str, *, undo: bool = False) -> None:
        """Leave an entry out of notes, briefs, search and `messages`. The transcript keeps it."""
        self._transport.request(requests.Forget(entry_id, session=self.name, undo=undo))

    def create(
        self,
        *,
        cwd: str | None = None,
        metadata: Mapping[str, Any] | None = None,
        id: str | None = None,
        project: Project | None = None,
    ) -> replies.Description:
        """Make the session with a header of your choice. Raises Exists.

        Without `project`, it belongs to the project that holds `cwd`.
        """
        request = _writes.create_request(self.name, cwd, metadata, id, project_field(project))
        return self._transport.request(request)

    def describe(self) -> replies.Description:
        return self._transport.request(requests.Describe(self.name))

    def fork(self, to: str, leaf: LeafChoice = UNSET) -> "Session":
        """Copy the leaf's ancestry and its notes into a new session, and return that."""
        self._transport.request(requests.Fork(self.name, to, leaf, _writes.new_header_id()))
        return Session(self._transport, to)

    def delete(self, *, purge: bool = False) -> None:
        """Move the session to the trash, or with `purge` remove it and its trash for good."""
        header_id = None
        # With the header's id, a retry cannot hit a newer session of this name.
        with contextlib.suppress(NotFound, InvalidSession):
            header_id = _writes.header_id_of(self.describe())
        self._transport.request(requests.Delete(self.name, purge, header_id))

    def check(self) -> list[replies.Damage]:
        reply = self._transport.request(requests.Check(self.name))
        return reply.damage

    def repair(self) -> list[replies.Damage]:
        """Rewrite the file clean, keeping the original, and return the damage that there was."""
        reply = self._transport.request(requests.Repair(self.name))
        return reply.damage

    def lock(self, timeout: float = 30, *, ttl: float = 600) -> AbstractContextManager[None]:
        """Hold the session's lease for a `with` block, or raise Locked after `timeout` seconds.

        It covers this client's calls from the thread or task that entered the block, and from
        tasks that it starts. Those are not retried: if the connection breaks they raise LeaseLost.
        It does not cover a process that is forked in the block.
        """
        return self._transport.lease(requests.Lock(self.name, timeout, ttl))
