"""An entry as a client sent it, checked so far that pi will open a file that holds it."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import ClassVar, Literal

import msgspec
from msgspec import Raw, Struct

from sessionmem.protocol import jsontext
from sessionmem.protocol.errors import InvalidEntry
from sessionmem.protocol.limits import NAME_BYTES
from sessionmem.protocol.requests import Id
from sessionmemd.transcript.envelope import read_envelope, text_in
from sessionmemd.transcript.header import one_line

_LINK_FIELDS = ("parentId", "targetId", "firstKeptEntryId")
_OPENING_BRACE = ord("{")


class AnyDraft:
    def __init__(self, text: bytes) -> None:
        if not text.startswith(b"{"):
            raise InvalidEntry('an entry is an object, such as {"type":"message","message":{...}}')
        members = self._members = jsontext.split_object(text)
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

    def line(self, entry_id: str, parent: str | None, timestamp: str) -> bytes:
        """Return the entry as it is stored, with these in place of what it lacks."""
        filled = {"type": self.type, "id": entry_id, "parentId": parent, "timestamp": timestamp}
        members = {name: jsontext.encode(value) for name, value in filled.items()}
        return one_line(jsontext.join_object(members | self._members))


class MessageDraft(Struct, forbid_unknown_fields=True, gc=False):
    """What the clients send nearly every time. One call of the decoder checks all of it."""

    type: Literal["message"]
    message: Raw
    id: Id
    dialect: str | msgspec.UnsetType = msgspec.UNSET
    links: ClassVar[Mapping[str, str | None]] = MappingProxyType({})

    def line(self, entry_id: str, parent: str | None, timestamp: str) -> bytes:
        stored = _StoredMessage(self.type, entry_id, parent, timestamp, self.dialect, self.message)
        return one_line(msgspec.json.encode(stored))


class _StoredMessage(Struct, rename="camel", gc=False):
    type: str
    id: str
    parent_id: str | None
    timestamp: str
    dialect: str | msgspec.UnsetType
    message: Raw


Draft = AnyDraft | MessageDraft

_MESSAGE = msgspec.json.Decoder(MessageDraft)


def read_draft(text: bytes) -> Draft:
    """Raises InvalidEntry."""
    try:
        draft = _MESSAGE.decode(text)
    except msgspec.DecodeError:
        return AnyDraft(text)
    return draft if memoryview(draft.message)[0] == _OPENING_BRACE else AnyDraft(text)


def _read_link(members: Mapping[str, bytes], name: str) -> str | None:
    return None if members[name] == b"null" else _read_word(members, name)


def _read_word(members: Mapping[str, bytes], name: str) -> str:
    word = text_in(members.get(name, b""))
    if not word or len(word) > NAME_BYTES:
        raise InvalidEntry(f'"{name}" must be a string of 1 to {NAME_BYTES} characters')
    return word
