"""Entries' text by position, each checked against its digest and given as version 3."""

import zlib
from collections.abc import Callable
from typing import TypeAlias

from sessionmem.protocol import jsontext
from sessionmem.protocol.errors import Busy
from sessionmemd.transcript.envelope import Kind
from sessionmemd.transcript.tree import Quirk, Tree

ReadAt: TypeAlias = Callable[[int, int], bytes]
"""Returns the file's bytes at an offset, up to a length."""

_READ_AHEAD = 128 * 1024
_NEEDS_EDIT = Quirk.UNLINKED | Quirk.GARBLED | Quirk.OLD_ROLE | Quirk.REWOUND


class FileChanged(Busy):
    def __init__(self) -> None:
        super().__init__("another program changed the file while it was being read; try again")


def in_memory(text: bytes) -> ReadAt:
    return lambda offset, length: text[offset : offset + length]


class Reader:
    def __init__(self, tree: Tree, read_at: ReadAt) -> None:
        self.tree = tree
        self._read_at = read_at
        self._window = b""
        self._window_offset = 0
        self._previous: int | None = None

    def entry(self, position: int) -> bytes:
        """Return the entry with all that is certain filled in. Raises FileChanged."""
        text = self._stored(position)
        quirks = self.tree.quirks[position]
        if not quirks & _NEEDS_EDIT:
            return text
        text = text.decode(errors="replace").encode()
        if quirks & Quirk.OLD_ROLE:
            members = jsontext.split_object(text)
            message = jsontext.split_object(members["message"]) | {"role": b'"custom"'}
            text = jsontext.join_object(members | {"message": jsontext.join_object(message)})
        if quirks & Quirk.UNLINKED:
            members = jsontext.split_object(text)
            # Only a link that names something can be wrong, so those that are lacking are certain.
            links = self._links(position, members)
            lacking = {name: links[name] for name in links if not _is_id(members.get(name, b""))}
            text = _with_links(members, lacking)
        if quirks & Quirk.REWOUND:
            parent = jsontext.encode(self.tree.id_at(self.tree.parents[position]))
            text = jsontext.join_object(jsontext.split_object(text) | {"parentId": parent})
        return text

    def repaired_entry(self, position: int) -> bytes:
        """Return the entry with the guesses filled in too."""
        text = self.entry(position)
        if not self.tree.quirks[position] & Quirk.GUESSED:
            return text
        members = jsontext.split_object(text)
        return _with_links(members, self._links(position, members))

    def _stored(self, position: int) -> bytes:
        tree = self.tree
        offset, length = tree.offsets[position], tree.lengths[position]
        start = offset - self._window_offset
        if start < 0 or start + length > len(self._window):
            sequential = self._previous == position - 1
            self._window = self._read_at(offset, max(length, _READ_AHEAD if sequential else 0))
            self._window_offset, start = offset, 0
        self._previous = position
        text = self._window[start : start + length]
        if zlib.crc32(text, tree.digest_at(tree.parents[position])) != tree.digests[position]:
            raise FileChanged
        return text

    def _links(self, position: int, members: dict[str, bytes]) -> dict[str, bytes]:
        """Return the entry's id and links as the tree has them."""
        tree = self.tree
        links = {"id": tree.ids[position], "parentId": tree.id_at(tree.parents[position])}
        if position in tree.links:
            target = tree.id_at(tree.links[position])
            if tree.kinds[position] != Kind.COMPACTION:
                links["targetId"] = target
            elif not members.get("retainedTail", b"").startswith(b"["):
                links["firstKeptEntryId"] = target
        return {name: jsontext.encode(value) for name, value in links.items()}


def _is_id(value: bytes) -> bool:
    return value.startswith(b'"') and value != b'""'


def _with_links(members: dict[str, bytes], links: dict[str, bytes]) -> bytes:
    linked = {"type": members["type"]} | links | members | links
    if "firstKeptEntryId" in links:
        linked.pop("firstKeptEntryIndex", None)
    return jsontext.join_object(linked)
