"""The rules of `append`: which entries may follow a transcript, and as what lines."""

import secrets
from collections.abc import Callable, Mapping, Sequence

from msgspec import UNSET, Struct

from sessionmem.protocol import jsontext
from sessionmem.protocol.errors import Conflict, InvalidEntry, TooLarge
from sessionmem.protocol.limits import BATCH_ENTRIES, NAME_BYTES
from sessionmem.protocol.replies import Appended
from sessionmem.protocol.requests import LeafChoice
from sessionmemd.transcript.envelope import read_envelope, text_in
from sessionmemd.transcript.header import one_line
from sessionmemd.transcript.reader import Reader

_FILLED_FIELDS = ("parentId", "timestamp")
_LINK_FIELDS = ("parentId", "targetId", "firstKeptEntryId")


class Batch(Struct, frozen=True):
    entries: Sequence[bytes]
    expect_leaf: LeafChoice = UNSET


class Stage:
    """The lines of one write to come. Each batch sees those staged before it."""

    def __init__(self, reader: Reader, timestamp: str) -> None:
        self._reader = reader
        self._timestamp = jsontext.encode(timestamp)
        self._lines: dict[str, bytes] = {}
        self._leaf = reader.tree.id_at(reader.tree.leaf)

    def text(self) -> bytes:
        return b"".join(line + b"\n" for line in self._lines.values())

    def add(self, batch: Batch, require_leave: Callable[[], None]) -> Appended:
        """Stage all of the batch's new entries, or raise and stage none.

        `require_leave` raises if the client may not write. A mere retry needs no leave: refusing it
        would tell the client that a stored write had failed.
        """
        if len(batch.entries) > BATCH_ENTRIES:
            raise TooLarge(
                f"a batch holds at most {BATCH_ENTRIES} entries; send several",
                {"limit": BATCH_ENTRIES},
            )
        leaf, staged = self._leaf, len(self._lines)
        try:
            return Appended(self._add_entries(batch, require_leave), self._leaf)
        except BaseException:
            self._leaf = leaf
            while len(self._lines) > staged:
                self._lines.popitem()
            raise

    def _add_entries(self, batch: Batch, require_leave: Callable[[], None]) -> list[str]:
        ids, staged = [], len(self._lines)
        leaf, expected = self._leaf, batch.expect_leaf
        if not batch.entries:
            require_leave()
        for number, text in enumerate(batch.entries):
            try:
                entry = _Draft(text)
                if entry.id is not None and self._knows(entry.id):
                    self._require_same(entry, entry.id)
                    ids.append(entry.id)
                    # The start of this batch outlived a crash, so the rest must follow that.
                    if len(self._lines) == staged and expected is not UNSET:
                        expected = entry.leaf_after(entry.id)
                else:
                    if len(self._lines) == staged:
                        require_leave()
                    ids.append(self._add_new(entry))
            except InvalidEntry as error:
                raise InvalidEntry(f"entries[{number}]: {error}", {"index": number}) from None
        is_retry = bool(ids) and len(self._lines) == staged
        if not is_retry:
            require_leaf(leaf, expected)
        return ids

    def _add_new(self, entry: "_Draft") -> str:
        entry_id = entry.id or self._fresh_id()
        for name, target in entry.links.items():
            names_itself = name == "firstKeptEntryId" and target == entry_id
            if target is not None and not names_itself and not self._knows(target):
                raise InvalidEntry(f'{name} "{target:.80}" names no earlier entry; append it first')
        # pi does not know `leaf` entries, and lands on the right branch only through the parent.
        parent = entry.links["targetId"] if entry.type == "leaf" else self._leaf
        filled = {
            "type": entry.members["type"],
            "id": jsontext.encode(entry_id),
            "parentId": jsontext.encode(parent),
            "timestamp": self._timestamp,
        }
        self._lines[entry_id] = one_line(jsontext.join_object(filled | entry.members))
        self._leaf = entry.leaf_after(entry_id)
        return entry_id

    def _require_same(self, entry: "_Draft", entry_id: str) -> None:
        text = self._lines.get(entry_id)
        if text is None:
            text = self._reader.entry(self._reader.tree.positions[entry_id])
        stored = jsontext.split_object(text)
        filled = {name: stored[name] for name in _FILLED_FIELDS if name in stored}
        if not jsontext.same_value(text, jsontext.join_object(filled | entry.members)):
            raise Conflict(
                f'entry "{entry_id:.80}" is already stored with other content; use a new id',
                {"id": entry_id},
            )

    def _knows(self, entry_id: str) -> bool:
        return entry_id in self._lines or entry_id in self._reader.tree.positions

    def _fresh_id(self) -> str:
        while self._knows(entry_id := secrets.token_hex(4)):
            pass
        return entry_id


def require_leaf(leaf: str | None, expected: LeafChoice) -> None:
    if expected is not UNSET and expected != leaf:
        raise Conflict(
            f"the leaf is {jsontext.encode(leaf).decode()}, not "
            f"{jsontext.encode(expected).decode():.80}; read the session again",
            {"leaf": leaf},
        )


class _Draft:
    """An entry as a client sent it, checked so far that pi will open a file that holds it."""

    def __init__(self, text: bytes) -> None:
        if not text.startswith(b"{"):
            raise InvalidEntry('an entry is an object, such as {"type":"message","message":{...}}')
        members = self.members = jsontext.split_object(text)
        self.type = _read_word(members, "type")
        self.id = _read_word(members, "id") if "id" in members else None
        self.links = {name: _read_link(members, name) for name in _LINK_FIELDS if name in members}
        if "timestamp" in members:
            _read_word(members, "timestamp")
        if self.type == "session":
            raise InvalidEntry('the type "session" is the header\'s; use `create` or `import`')
        if self.type == "message" and not members.get("message", b"").startswith(b"{"):
            raise InvalidEntry('an entry of type "message" needs an object in "message"')
        if self.type == "leaf" and "targetId" not in members:
            raise InvalidEntry('an entry of type "leaf" needs a "targetId": an id, or null')
        if self.type in ("label", "context_edit"):
            _read_word(members, "targetId")
        if self.type == "context_edit" and members.get("replacement", b"")[:1] not in (b"{", b"n"):
            raise InvalidEntry('"replacement" must be null or an object with "content"')
        own_text = {"label": "label", "session_info": "name"}.get(self.type)
        if own_text and not members.get(own_text, b"null").startswith((b'"', b"null")):
            raise InvalidEntry(f'"{own_text}" must be a string or null')
        if self.type != "message" and read_envelope(text) is None:
            raise InvalidEntry('"message" holds a number that is out of range')

    def leaf_after(self, entry_id: str) -> str | None:
        return self.links["targetId"] if self.type == "leaf" else entry_id


def _read_link(members: Mapping[str, bytes], name: str) -> str | None:
    return None if members[name] == b"null" else _read_word(members, name)


def _read_word(members: Mapping[str, bytes], name: str) -> str:
    word = text_in(members.get(name, b""))
    if not word or len(word) > NAME_BYTES:
        raise InvalidEntry(f'"{name}" must be a string of 1 to {NAME_BYTES} characters')
    return word
