"""What the built-in extractor remembers of one branch."""

import msgspec

from sessionmemd.notes.layout import Draft, Item
from sessionmemd.notes.masking import mask
from sessionmemd.transcript.dialects import Message


class Memory(msgspec.Struct, forbid_unknown_fields=True):
    """The requests and the files of a conversation, each with its latest entry."""

    asked: dict[str, str] = {}
    files: dict[str, str] = {}

    @classmethod
    def load(cls, data: bytes) -> "Memory":
        return msgspec.json.decode(data, type=cls)

    def dump(self) -> bytes:
        return msgspec.json.encode(self)

    def absorb(self, message: Message) -> None:
        if message.role == "user" and message.text:
            self.asked[mask(message.text[:1000])[:300]] = message.id
        for call in message.calls:
            for use in call.files:
                self.files[mask(use.path[:300])] = message.id

    def draft(self) -> Draft:
        asked = [Item(text, 2, source) for text, source in self.asked.items()]
        files = [Item(path, 1, source) for path, source in self.files.items()]
        return Draft({"asked": asked, "files": files})
