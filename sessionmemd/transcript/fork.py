"""A leaf's ancestry as a transcript that stands alone: nothing in it names an entry left behind."""

import secrets
from collections.abc import Iterator, Mapping
from itertools import chain

from sessionmem.protocol import jsontext
from sessionmemd.transcript.envelope import MESSAGE_KINDS, Kind, text_in
from sessionmemd.transcript.reader import Reader
from sessionmemd.transcript.tree import NO_ENTRY

_ONLY_A_POINTER = frozenset({Kind.LABEL, Kind.CONTEXT_EDIT})


def fork_entries(
    reader: Reader, leaf: int, labels: Mapping[str, str], timestamp: str
) -> Iterator[bytes]:
    """Yield the fork's entries. They give the same context as `leaf`, and keep their ids."""
    fork = _Fork(reader)
    for position in chain.from_iterable(reader.tree.ancestry(leaf)):
        if entry := fork.copy(position):
            yield entry
    yield from fork.relabel(labels, timestamp)


class _Fork:
    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self._copied: set[str] = set()
        self._last = NO_ENTRY
        self._labels: dict[str, str] = {}
        # For each dropped entry, the next one copied: a kept range that began there begins here.
        self._successors: dict[str, str] = {}
        self._dropped: list[str] = []

    def copy(self, position: int) -> bytes | None:
        tree = self._reader.tree
        entry_id, kind = tree.ids[position], tree.kinds[position]
        text = self._reader.entry(position)
        parent_stands = tree.parents[position] == self._last
        names_others = b'"targetId"' in text or b'"firstKeptEntryId"' in text
        if kind not in MESSAGE_KINDS or names_others or not parent_stands:
            members = jsontext.split_object(text)
            target = text_in(members.get("targetId", b""))
            if kind == Kind.LEAF or (kind in _ONLY_A_POINTER and target not in self._copied):
                self._dropped.append(entry_id)
                return None
            if kind == Kind.LABEL and target:
                self._labels[target] = (text_in(members.get("label", b"")) or "").strip()
            text = jsontext.join_object(members | self._new_links(members, entry_id, kind))
        self._successors |= dict.fromkeys(self._dropped, entry_id)
        self._dropped.clear()
        self._copied.add(entry_id)
        self._last = position
        return text

    def relabel(self, labels: Mapping[str, str], timestamp: str) -> Iterator[bytes]:
        """Labels hold on all branches, so restate those that another branch set or cleared."""
        leaf = self._reader.tree.id_at(self._last)
        targets = [target for target in self._labels | dict(labels) if target in self._copied]
        stale = [t for t in targets if labels.get(t, "") != self._labels.get(t, "")]
        entries: list[dict[str, object]] = [
            {"type": "label", "targetId": target, "label": labels.get(target)} for target in stale
        ]
        if entries:
            entries.append({"type": "leaf", "targetId": leaf})
        for entry in entries:
            links = {"id": secrets.token_hex(8), "parentId": leaf, "timestamp": timestamp}
            yield jsontext.encode({"type": entry["type"]} | links | entry)

    def _new_links(self, members: dict[str, bytes], entry_id: str, kind: int) -> dict[str, bytes]:
        parent = self._reader.tree.id_at(self._last)
        links = {"parentId": parent}
        if self._left_behind(members, "targetId"):
            links["targetId"] = None
        if kept := self._left_behind(members, "firstKeptEntryId"):
            links["firstKeptEntryId"] = self._successors.get(kept, entry_id)
        if kind == Kind.BRANCH_SUMMARY and self._left_behind(members, "fromId"):
            links["fromId"] = parent or "root"  # What pi writes when it comes from no entry.
        return {name: jsontext.encode(value) for name, value in links.items()}

    def _left_behind(self, members: dict[str, bytes], name: str) -> str | None:
        entry_id = text_in(members.get(name, b""))
        return None if entry_id in self._copied else entry_id
