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
_NEEDS_EDIT = Quirk.UNLINKED | Quirk.GARBLED | Quirk.OLD_ROLE


class FileChanged(Busy):
    def __init__(self) -> None:
        super().__init__("another program changed the file while it was being read; try again")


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
        if quirks & Quirk.UNLINKED and not quirks & Quirk.GUESSED:
            text = self._relink(position, text)
        return text

    def repaired_entry(self, position: int) -> bytes:
        """Return the entry with the guesses filled in too."""
        text = self.entry(position)
        return self._relink(position, text) if self.tree.quirks[position] & Quirk.GUESSED else text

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

    def _relink(self, position: int, text: bytes) -> bytes:
        tree = self.tree
        members = jsontext.split_object(text)
        links = {
            "id": jsontext.encode(tree.ids[position]),
            "parentId": jsontext.encode(tree.id_at(tree.parents[position])),
        }
        is_compaction = tree.kinds[position] == Kind.COMPACTION
        if position in tree.links and "retainedTail" not in members:
            name = "firstKeptEntryId" if is_compaction else "targetId"
            links[name] = jsontext.encode(tree.id_at(tree.links[position]))
        if is_compaction:
            members.pop("firstKeptEntryIndex", None)
        return jsontext.join_object({"type": members["type"]} | links | members | links)
