"""A session as it stood at one moment, fetched page by page as its own untouched JSON text."""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from sessionmem import Client, Conflict, InvalidSession, NotFound
from sessionmem.protocol import codec, jsontext, replies, requests
from sessionmemd.transcript.envelope import read_envelope
from sessionmemd.transcript.index import VERSION
from sessionmemd.transcript.reader import Reader, in_memory
from sessionmemd.transcript.scanner import Scanned
from sessionmemd.transcript.tree import Tree


@dataclass(frozen=True)
class Snapshot:
    client: Client
    session: str
    description: replies.Description
    header: bytes

    @classmethod
    def take(cls, client: Client, session: str) -> "Snapshot":
        """Raises InvalidSession unless every link is certain: a part must not pass for all."""
        request = requests.Describe(session)
        reply = ask_raw(client, request)
        description = codec.decode_reply(request, reply)
        for damage in description.damage:
            if damage.guess:
                raise InvalidSession(
                    f"line {damage.line}: {damage.message}; "
                    f'run "sessionmemd repair {shlex.quote(session)}"',
                    {"line": damage.line},
                )
        return cls(client, session, description, jsontext.split_object(reply)["header"])

    def entries(self) -> Iterator[bytes]:
        """Yield the entries of all branches, in file order."""
        fetched, total = 0, self.description.entry_count
        while fetched < total:
            page = fetch_page(
                self.client, requests.ListEntries(self.session, fetched, total - fetched)
            )
            if not page:
                break
            fetched += len(page)
            yield from page
        if fetched < total or Snapshot.take(self.client, self.session).header != self.header:
            raise Conflict(f'session "{self.session}" was replaced while it was read; try again')

    def lines(self) -> Iterator[bytes]:
        """Yield the lines of a pi session file."""
        if self.description.header is None:
            raise InvalidSession(f'session "{self.session}" is an empty file, with no header')
        # The daemon gives the entries of an older file in today's format.
        yield jsontext.join_object(
            jsontext.split_object(self.header) | {"version": jsontext.encode(VERSION)}
        )
        yield from self.entries()

    def branch(self, leaf: str | None = None) -> list[bytes]:
        """Return the ancestry of `leaf`, or of the current leaf, oldest first."""
        wanted = leaf or self.description.leaf
        ancestry = []
        # A parent always comes before its child, so one pass backwards meets them all.
        for entry in reversed(list(self.entries())):
            envelope = read_envelope(entry)
            if envelope and envelope.id == wanted:
                ancestry.append(entry)
                wanted = envelope.parent_id or None
        if wanted:
            raise self._no_entry(wanted)
        return ancestry[::-1]

    def scan(self) -> Reader:
        """Fetch all entries, and index them in memory as the daemon does on disk."""
        if not self.description.entry_count:
            return Reader(Tree(), in_memory(b""))
        scanned = Scanned.of(self.lines())
        return Reader(scanned.index.tree, in_memory(scanned.text))

    def position_in(self, tree: Tree, entry_id: str) -> int:
        if entry_id not in tree.positions:
            raise self._no_entry(entry_id)
        return tree.positions[entry_id]

    def branch_through(self, entry_id: str) -> list[bytes]:
        """Return the current branch if the entry is on it, or else the newest one that it is on."""
        reader = self.scan()
        tree, centre = reader.tree, self.position_in(reader.tree, entry_id)
        leaf = tree.leaf if tree.descends(centre, tree.leaf) else tree.newest_descendant(centre)
        return [reader.entry(position) for run in tree.ancestry(leaf) for position in run]

    def _no_entry(self, entry_id: str) -> NotFound:
        return NotFound(f'session "{self.session}" has no entry "{entry_id}"')


def ask_raw(client: Client, request: requests.Request[Any]) -> bytes:
    reply = client.call_raw(jsontext.encode(request))
    codec.raise_for_error(reply)
    return reply


def fetch_page(client: Client, request: requests.ListEntries) -> list[bytes]:
    return jsontext.split_array(jsontext.split_object(ask_raw(client, request))["entries"])
