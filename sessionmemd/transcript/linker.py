"""Records to a tree: give each its id, parent and links, and say where that took a guess.

The guess is always the same. An entry whose parent is lost, or comes later, follows the entry
before it; and a link to a lost entry goes to what stands in its place.
"""

import zlib

from msgspec import UNSET, Struct

from sessionmem.protocol import jsontext
from sessionmem.protocol.errors import InvalidSession
from sessionmem.protocol.replies import Damage
from sessionmemd.formats.fields import as_fields
from sessionmemd.formats.reading import record_in
from sessionmemd.transcript.envelope import (
    KINDS_BY_TYPE,
    Envelope,
    Kind,
    MessageHead,
    read_value,
    text_in,
)
from sessionmemd.transcript.index import VERSION, Index
from sessionmemd.transcript.reader import ReadAt
from sessionmemd.transcript.tree import NO_ENTRY, Quirk, new_column

_LINKING_KINDS = frozenset({Kind.COMPACTION, Kind.LEAF, Kind.CONTEXT_EDIT})
_DOUBTS = ("missing_target", "duplicate_id")


class Record(Struct, gc=False):
    envelope: Envelope
    stored: bytes
    offset: int
    garbled: bool


class Linker:
    def __init__(self, index: Index, read_at: ReadAt) -> None:
        self._index = index
        self._tree = index.tree
        self._read_at = read_at
        # Version 1 links by counting the lines that parse. This is the entry at or after each.
        self._counted = new_column()
        # After a second header, the entry that a repeat of the file's start would give next.
        self._repeating: int | None = None
        self._faults: list[Damage] = []
        self._quirks = 0

    @property
    def has_begun(self) -> bool:
        return self._index.header is not None or bool(self._tree.ids)

    def count_line(self) -> None:
        if self._index.version == 1 or not self.has_begun:
            self._counted.append(len(self._tree))

    def add(self, record: Record) -> list[Damage]:
        """Add a header or an entry, and return what was wrong with it."""
        self._faults = []
        self._quirks = 0
        if record.garbled:
            self._quirks |= Quirk.GARBLED
            self._fault("invalid_utf8", "some bytes are not UTF-8, and read as U+FFFD")
        if record.envelope.type == "session":
            self._add_header(record)
        elif self._repeats(record):
            self._fault("repeated_entry", "this entry is already in the file")
        else:
            self._add_entry(record)
        return self._faults

    def _add_header(self, record: Record) -> None:
        version = read_value(record.envelope.version)
        if version not in (None, 1, 2, VERSION):
            remedy = "upgrade sessionmemd" if isinstance(version, int) else "it must be a number"
            raise InvalidSession(
                f"line {self._index.lines}: the session has format version {version!r:.40}, and "
                f"this daemon reads versions 1 to {VERSION}; {remedy}",
                {"line": self._index.lines},
            )
        if self.has_begun:
            self._repeating = 0
            self._fault("repeated_header", "a header stands in the middle of the file")
        else:
            self._index.version = int(version or 1)
        if self._index.header is None:
            self._index.header = record.stored.decode(errors="replace").encode()

    def _repeats(self, record: Record) -> bool:
        if entry_id := record.envelope.id:
            first = self._tree.positions.get(entry_id)
            if first is None:
                return False
            latest = self._index.reused_ids.get(entry_id, first)
            return any(self._equals(record, position) for position in {first, latest})
        # Entries with no id may well be equal, so only a repeat of the file's start counts.
        position = self._repeating
        if position is not None and position < len(self._tree) and self._equals(record, position):
            self._repeating = position + 1
            if self._counted:
                self._counted[-1] = position
            return True
        self._repeating = None
        return False

    def _equals(self, record: Record, position: int) -> bool:
        earlier = self._read_at(self._tree.offsets[position], self._tree.lengths[position])
        return jsontext.same_value(earlier, record.stored)

    def _add_entry(self, record: Record) -> None:
        index, tree, envelope = self._index, self._tree, record.envelope
        if not self.has_begun:
            self._begin_without_header(envelope)
        position = len(tree.ids)
        kind, usage = envelope.classify()
        parent = self._find_parent(envelope, position)
        if kind in _LINKING_KINDS and (link := self._find_link(envelope, kind)) is not None:
            tree.links[position] = link
        # After the links, so that an entry that reuses an id cannot be its own target.
        entry_id = self._choose_id(envelope, position)
        if kind is Kind.UNKNOWN:
            tree.unknown_types[position] = envelope.type
        if isinstance(envelope.message, MessageHead):
            self._note_message(envelope.message)
            if envelope.message.parent_uuid:
                parent = self._follow_rewind(record.stored, envelope.message, parent)
        if parent != position - 1 or position == 0 or position in tree.broken:
            tree.run_starts.append(position)

        tree.positions[entry_id] = position
        tree.ids.append(entry_id)
        tree.kinds.append(kind)
        tree.quirks.append(self._quirks)
        tree.parents.append(parent)
        tree.offsets.append(record.offset)
        tree.lengths.append(len(record.stored))
        tree.digests.append(zlib.crc32(record.stored, tree.digest_at(parent)))
        # A leaf entry whose move is in doubt is itself the leaf, so that reading reports it.
        moves_leaf = kind is Kind.LEAF and all(f.kind not in _DOUBTS for f in self._faults)
        tree.leaf = tree.links[position] if moves_leaf else position
        index.totals.add(envelope, kind, usage)
        index.text_bytes += len(entry_id) + len(envelope.type)
        if kind is Kind.LABEL:
            # One emoji makes Python spend four bytes on each character.
            index.text_bytes += len(envelope.target_id) + 4 * len(envelope.label)

    def _begin_without_header(self, first: Envelope) -> None:
        known_type = first.type == "message" or first.type in KINDS_BY_TYPE
        if first.parent_id is UNSET and not (known_type and first.timestamp):
            raise InvalidSession(
                f"this is not a pi session file: it starts with a record of type "
                f'{first.type!r:.40}, not with a "session" header',
                {"line": self._index.lines},
            )
        self._index.version = 2 if first.id else 1
        self._counted = new_column(bytes(16))  # The header that was line 0, and this entry.
        self._tree.lost_header = Damage(
            "missing_header", 1, "the session header is lost (the guess: a new one)", guess=True
        )
        self._faults.append(self._tree.lost_header)

    def _choose_id(self, envelope: Envelope, position: int) -> str:
        if envelope.id and envelope.id not in self._tree.positions:
            return envelope.id
        # A mend leaves a reused id in place and may change the header, so that can't be its seed.
        seed = envelope.id.encode() if envelope.id else self._index.header or b""
        entry_id = self._make_id(seed, position)
        if envelope.id:
            self._index.reused_ids[envelope.id] = position
            self._guess(
                "duplicate_id",
                f'a different entry already has the id "{envelope.id:.80}" '
                f'(the guess: this one is "{entry_id}", and later entries mean this one)',
            )
            return entry_id
        self._quirks |= Quirk.UNLINKED
        if self._index.version > 1:
            self._fault("missing_id", f'the entry has no id, and is given "{entry_id}"')
        return entry_id

    def _make_id(self, seed: bytes, position: int) -> str:
        # An odd multiplier permutes the 32-bit numbers, so no two positions get one id.
        number = zlib.crc32(seed) + (position + 1) * 0x9E3779B1
        while (entry_id := f"{number % 2**32:08x}") in self._tree.positions:
            number += 1
        return entry_id

    def _find_parent(self, envelope: Envelope, position: int) -> int:
        if envelope.parent_id is UNSET:
            self._quirks |= Quirk.UNLINKED
            return self._tree.leaf
        if not envelope.parent_id:
            return NO_ENTRY
        parent = self._resolve(envelope.parent_id)
        if parent is not None:
            return parent
        self._index.first_orphans.setdefault(envelope.parent_id, position)
        self._guess(
            "missing_parent",
            f'parent "{envelope.parent_id:.80}" is missing or comes later '
            f"(the guess: {self._describe_leaf()})",
        )
        return self._tree.leaf

    def _find_link(self, envelope: Envelope, kind: Kind) -> int | None:
        if kind is Kind.COMPACTION:
            return self._find_first_kept(envelope)
        target_id = text_in(envelope.target_id)
        target = self._resolve(target_id) if target_id else None
        if kind is Kind.CONTEXT_EDIT or target is not None:
            return target
        if not target_id:
            return NO_ENTRY
        self._guess(
            "missing_target",
            f'the leaf moves to "{target_id:.80}", which is missing '
            f"(the guess: {self._describe_leaf()})",
        )
        return self._tree.leaf

    def _find_first_kept(self, envelope: Envelope) -> int | None:
        position = len(self._tree)
        kept_id = text_in(envelope.first_kept_entry_id)
        if bytes(envelope.retained_tail).startswith(b"["):
            return position
        if self._index.version == 1 and not kept_id:
            count = read_value(envelope.first_kept_entry_index)
            known = isinstance(count, int) and 0 < count < len(self._counted)
            return self._counted[count] if known else None
        if not kept_id:
            return None
        if kept_id == envelope.id:
            return position
        kept = self._resolve(kept_id)
        if kept is None and (kept := self._index.first_orphans.get(kept_id)) is not None:
            self._guess(
                "missing_first_kept",
                f'the first kept entry, "{kept_id:.80}", is missing (the guess: its child)',
            )
        return kept

    def _resolve(self, entry_id: str) -> int | None:
        if entry_id in self._index.reused_ids:
            self._quirks |= Quirk.GUESSED
            return self._index.reused_ids[entry_id]
        return self._tree.positions.get(entry_id)

    def _note_message(self, message: MessageHead) -> None:
        if len(message.content) <= 4 and bytes(message.content) in (b"", b"null"):
            self._quirks |= Quirk.HOLLOW
        if self._index.version < VERSION and text_in(message.role) == "hookMessage":
            self._quirks |= Quirk.OLD_ROLE

    def _follow_rewind(self, stored: bytes, message: MessageHead, parent: int) -> int:
        """Return the true parent of an agent's record, which `DaemonStore` appends in a line."""
        if message.tool_use_result or text_in(message.type) in ("assistant", "progress"):
            return parent
        entry = as_fields(read_value(stored))
        agent_format, record = record_in(entry)
        self._index.stems.note(record)
        if agent_format is None or not agent_format.can_rewind(record):
            return parent
        prompts, stem = self._index.prompts, self._index.stems.of(record)
        displaced = next((prompts[key] for key in stem if key in prompts), None)
        prompts |= dict.fromkeys(stem, len(self._tree))
        if displaced is None or entry.get("again") or self._tree.parents[displaced] == parent:
            return parent
        self._quirks |= Quirk.REWOUND
        return self._tree.parents[displaced]

    def _describe_leaf(self) -> str:
        leaf_id = self._tree.id_at(self._tree.leaf)
        return f'the entry before it, "{leaf_id:.80}"' if leaf_id else "none"

    def _fault(self, kind: str, message: str) -> None:
        self._faults.append(Damage(kind, self._index.lines, message))

    def _guess(self, kind: str, message: str) -> None:
        damage = Damage(kind, self._index.lines, message, guess=True)
        self._faults.append(damage)
        self._tree.broken.setdefault(len(self._tree), damage)
        self._quirks |= Quirk.GUESSED
