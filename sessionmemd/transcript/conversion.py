"""Another agent's records to entries: each gets an id, a parent and a time, and is not changed.

    a message      {"type":"message", …, "dialect":D, "message":RECORD}
    a compaction   {"type":"compaction", …, "summary":…, "dialect":D, "record":RECORD}
    the rest       {"type":"custom", …, "customType":D, "dialect":D, "record":RECORD}

An id follows from the records alone, so a record that is read again is known, and is stored once.
New entries go on from the session's leaf: a source that has lost its start costs us no history.
"""

import hashlib
from collections.abc import Container, Iterator

import msgspec
from msgspec import Raw, Struct
from msgspec.structs import replace

from sessionmem.protocol import jsontext
from sessionmemd.formats.agent import AgentFormat, Converter, Keep, Kept
from sessionmemd.formats.fields import Fields, as_fields, text_field
from sessionmemd.formats.reading import record_in
from sessionmemd.transcript.envelope import read_value
from sessionmemd.transcript.header import iso_time
from sessionmemd.transcript.reader import Reader
from sessionmemd.transcript.record_lines import SourceRecord

_CANONICAL = msgspec.json.Encoder(order="sorted")
_IDS_PER_INSTANT = 32
_MOST_SCANS = 16
_REPEATS = ("~again", "~again2", "~again3")


class Sequence(Struct):
    """What the next record's id and time depend on. It is saved between imports."""

    time: float
    previous: str = ""
    # The ids so far of the records with this very `time`, among which two may be equal.
    instant: list[str] = []


class Conversion:
    """Collects the entries that `stored` lacks. Whoever stores them calls `take` and `rebase`."""

    def __init__(
        self, agent_format: AgentFormat, converter: Converter, sequence: Sequence, stored: Reader
    ) -> None:
        self.unknown = 0
        self._format = agent_format
        self._converter = converter
        self._sequence = sequence
        self.rebase(stored)
        self._pending: dict[str, bytes] = {}
        self._inherited: Container[str] = ()
        self._old_leaf = self._tip = self._written = stored.tree.id_at(stored.tree.leaf)
        self._follows_source = False
        self._has_original = False
        self._old_last_message: str | None = None
        # A source that is read again from its start meets the stored entries in their order.
        self._unmet = range(0 if sequence.previous else len(stored.tree))

    def __getstate__(self) -> dict[str, object]:
        """It travels between processes without the transcript, which `rebase` gives it again."""
        return vars(self) | {"_stored": None, "_stored_ids": ""}

    def leave_out_copies(self, parents_ids: Container[str]) -> None:
        """Skip the records with which the source starts, as far as its parent session has them."""
        self._inherited = parents_ids

    def set_copies_aside(self) -> None:
        """What was copied from another agent's session counts there, and is only kept here."""
        self._has_original = True

    def follow_source(self) -> None:
        """For a source that is rewritten: what is new goes after the message before it there."""
        self._follows_source = True
        said = (entry for entry in self._branch() if entry.get("type") in ("message", "compaction"))
        self._old_last_message = text_field(next(said, {}), "id")

    def add(self, record: SourceRecord) -> None:
        kept = self._converter.convert(record.fields)
        if kept is None:
            return
        if kept.copied is not None and self._has_original:
            kept = replace(kept, how=Keep.ASIDE)
        self.unknown += kept.how is Keep.UNKNOWN
        entry_id = self._choose_id(record.fields, kept)
        if kept.key and entry_id in self._inherited:
            return
        if kept.key:
            self._inherited = ()
        position = self._position_of(entry_id)
        if position is not None and self._follows_source:
            if kept.how in (Keep.MESSAGE, Keep.COMPACTION):
                self._tip = self._old_leaf if entry_id == self._old_last_message else entry_id
        elif position is not None and position in self._unmet:
            # What was new before this was a changed line, and no next turn. It stays, as a branch.
            self._unmet = range(position + 1, self._unmet.stop)
            self._tip = self._old_leaf
        if position is None and entry_id not in self._pending:
            if kept.follows and self._holds(parent := make_id(kept.follows.encode())):
                self._tip = parent
            if kept.rejoins and self._holds(end := make_id(kept.rejoins.encode())):
                self._rejoin(end)
            if kept.undoes:
                self._go_back(kept.undoes(record_in(entry)[1] for entry in self._branch()))
            self._hold(entry_id, self._make_entry(entry_id, record, kept))

    def finish(self) -> None:
        if self._tip != self._written:
            entry_id = make_id(f"leaf {self._written} {len(self._stored.tree)}".encode())
            leaf = self._start_entry("leaf", entry_id) | {"targetId": self._tip}
            self._hold(entry_id, msgspec.json.encode(leaf))

    def take(self) -> list[bytes]:
        entries, self._pending = list(self._pending.values()), {}
        return entries

    def rebase(self, stored: Reader) -> None:
        """Go on with a transcript that holds what was taken."""
        self._stored = stored
        self._stored_ids = "".join(stored.tree.ids)
        self._scans_left = _MOST_SCANS

    def _position_of(self, entry_id: str) -> int | None:
        """A new turn's few ids are ruled out sooner than a long session's table is built."""
        self._scans_left -= 1
        if self._scans_left >= 0 and entry_id not in self._stored_ids:
            return None
        return self._stored.tree.positions.get(entry_id)

    def _holds(self, entry_id: str) -> bool:
        return entry_id in self._pending or self._position_of(entry_id) is not None

    def _hold(self, entry_id: str, entry: bytes) -> None:
        self._pending[entry_id] = entry
        self._tip = self._written = entry_id

    def _choose_id(self, fields: Fields, kept: Kept) -> str:
        sequence, time = self._sequence, self._format.time(fields)
        if time is not None and time != sequence.time:
            sequence.time, sequence.instant = time, []
        if kept.key:
            entry_id = make_id(kept.key.encode())
        else:
            entry_id = make_id(_CANONICAL.encode(self._format.essence(fields)))
            is_crowded = len(sequence.instant) == _IDS_PER_INSTANT
            if time is None or is_crowded or entry_id in sequence.instant:
                entry_id = make_id(f"{sequence.previous} {entry_id}".encode())
            else:
                sequence.instant.append(entry_id)
        sequence.previous = entry_id
        return entry_id

    def _make_entry(self, entry_id: str, record: SourceRecord, kept: Kept) -> bytes:
        dialect = self._format.dialect
        if kept.how is Keep.MESSAGE:
            entry = self._start_entry("message", entry_id)
        elif kept.how is Keep.COMPACTION:
            said = self._format.read(entry_id, record.fields)
            summary = {"summary": said.text if said else "", "tokensBefore": 0}
            entry = self._start_entry("compaction", entry_id) | summary
            entry["firstKeptEntryId"] = entry_id
        else:
            entry = self._start_entry("custom", entry_id) | {"customType": dialect}
        if kept.usage:
            entry["spent"] = kept.usage
        if kept.from_agent:
            entry["fromAgent"] = True
        if kept.by_script:
            entry["byScript"] = True
        if kept.copied is not None:
            entry["saidAt"] = iso_time(kept.copied)
        if outputs := self._format.outputs(record.fields):
            entry["outputs"] = outputs
        holder = "message" if kept.how is Keep.MESSAGE else "record"
        return msgspec.json.encode(entry | {"dialect": dialect, holder: Raw(record.text)})

    def _start_entry(self, kind: str, entry_id: str) -> dict[str, object]:
        timestamp = iso_time(self._sequence.time)
        return {"type": kind, "id": entry_id, "parentId": self._tip, "timestamp": timestamp}

    def _branch(self) -> Iterator[Fields]:
        """Yield the entries of the branch, newest first."""
        entry_id = self._tip
        while entry_id:
            entry = as_fields(read_value(self._text_of(entry_id)))
            yield entry
            entry_id = text_field(entry, "parentId")

    def _text_of(self, entry_id: str) -> bytes:
        pending = self._pending.get(entry_id)
        return pending or self._stored.repaired_entry(self._stored.tree.positions[entry_id])

    def _ancestry(self, entry_id: str | None) -> Iterator[str]:
        tree = self._stored.tree
        while entry_id:
            yield entry_id
            if entry_id in self._pending:
                entry_id = read_value(self._pending[entry_id])["parentId"]
            else:
                entry_id = tree.id_at(tree.parents[tree.positions[entry_id]])

    def _rejoin(self, end: str) -> None:
        """Go on from `end`. An entry has one parent, so the present branch's are repeated."""
        end = next(filter(self._holds, reversed(repeats_of(end))), end)
        shared, own = set(self._ancestry(end)), list(self._ancestry(self._tip))
        if end in own:
            return
        self._tip = end
        for entry_id in reversed([each for each in own if each not in shared]):
            members = jsontext.split_object(self._text_of(entry_id))
            unused = (each for each in repeats_of(original_of(entry_id)) if not self._holds(each))
            if "dialect" in members and (new_id := next(unused, None)):
                links = {"id": new_id, "parentId": self._tip, "again": True}
                members |= {name: jsontext.encode(value) for name, value in links.items()}
                self._hold(new_id, jsontext.join_object(members))

    def _go_back(self, count: int) -> None:
        for _, entry in zip(range(count), self._branch(), strict=False):
            self._tip = text_field(entry, "parentId") or None


def repeats_of(entry_id: str) -> list[str]:
    """Return the ids that an entry gets when it is repeated on another branch."""
    return [entry_id + suffix for suffix in _REPEATS]


def original_of(entry_id: str) -> str:
    return entry_id.rpartition("~")[0] if entry_id.endswith(_REPEATS) else entry_id


def make_id(seed: bytes) -> str:
    """For a record's `uuid`, this is the id that `DaemonStore` gives too."""
    return hashlib.sha256(seed).hexdigest()[:16]
