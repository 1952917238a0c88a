"""What the clients sent and what was acknowledged, kept apart from the daemon to check it by."""

import hashlib
import json
from collections import Counter, defaultdict
from collections.abc import Iterator

from msgspec import Struct

from sessionmem.protocol.replies import JsonObject

_CONTENT = ("type", "message", "targetId", "summary", "firstKeptEntryId")


class _Record(Struct, gc=False):
    digest: bytes
    parent: str | None
    is_acknowledged: bool


class Ledger:
    """An entry that was sent and not acknowledged may be stored or not, but at most once."""

    def __init__(self) -> None:
        self.sessions: defaultdict[str, dict[str, _Record]] = defaultdict(dict)

    def note_sent(self, session: str, entry: JsonObject) -> None:
        self.sessions[session][entry["id"]] = _Record(_digest(entry), None, False)

    def note_acknowledged(self, session: str, entry: JsonObject, parent: str | None) -> None:
        """`parent` is the entry that this one must follow, if the client knows."""
        self.sessions[session][entry["id"]] = _Record(_digest(entry), parent, True)

    def count_acknowledged(self) -> int:
        sessions = self.sessions.values()
        return sum(record.is_acknowledged for records in sessions for record in records.values())

    def find_faults(self, session: str, stored: list[JsonObject]) -> Iterator[tuple[str, str]]:
        """Yield the kind of each fault, and the id of its entry."""
        records = self.sessions[session]
        copies = Counter(entry["id"] for entry in stored)
        for entry_id, record in records.items():
            if record.is_acknowledged and not copies[entry_id]:
                yield "lost", entry_id
            if copies[entry_id] > 1:
                yield "doubled", entry_id
        for entry in stored:
            sent = records.get(entry["id"])
            if sent is None:
                yield "never sent", entry["id"]
            elif sent.digest != _digest(entry):
                yield "changed", entry["id"]
            elif sent.parent not in (None, entry["parentId"]):
                yield "misplaced", entry["id"]


def _digest(entry: JsonObject) -> bytes:
    content = json.dumps([entry.get(key) for key in _CONTENT], sort_keys=True)
    return hashlib.blake2b(content.encode(), digest_size=8).digest()
