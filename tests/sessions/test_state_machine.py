"""The daemon against a list of entries, through whatever may happen to a session."""

import contextlib
import itertools
import json
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from sessionmemd.sessions import saved_index
from tests.support import edits
from tests.support.entries import HEADER, TIME, compaction, ids, jsonl, stored, user
from tests.support.in_process import running_in

picks = st.integers(0, 1000)
with_entries = precondition(lambda machine: machine.model.entries)


class Model:
    def __init__(self):
        self.entries = []

    @property
    def leaf(self):
        last = self.entries[-1] if self.entries else {"type": "leaf", "targetId": None}
        return last["targetId"] if last["type"] == "leaf" else last["id"]

    def add(self, entry):
        parent = entry["targetId"] if entry["type"] == "leaf" else self.leaf
        self.entries.append({"parentId": parent} | entry)

    def ancestry(self):
        found, wanted = [], self.leaf
        for entry in reversed(self.entries):
            if entry["id"] == wanted:
                found.insert(0, entry)
                wanted = entry["parentId"]
        return found

    def path(self):
        found, stop = [], None
        for entry in reversed(self.ancestry()):
            found.insert(0, entry)
            if entry["id"] != stop and entry["type"] == "compaction":
                stop = entry["firstKeptEntryId"]
            if entry["id"] == stop:
                break
        return found

    def context(self):
        """The text of each message."""
        kept, texts = self.ancestry(), {}
        if cuts := [entry for entry in kept if entry["type"] == "compaction"]:
            cut, order = cuts[-1], ids(kept)
            first = cut["firstKeptEntryId"] if cut["firstKeptEntryId"] in order else cut["id"]
            kept, texts = kept[order.index(first) :], {cut["id"]: cut["summary"]}
        texts |= {e["id"]: e["message"]["content"] for e in kept if e["type"] == "message"}
        changes = {e["targetId"]: e["replacement"] for e in kept if e["type"] == "context_edit"}
        for target in changes.keys() & texts.keys():
            if changes[target] is None:
                del texts[target]
            elif not cuts or target != cuts[-1]["id"]:
                texts[target] = changes[target]["content"]
        return list(texts.values())


class Follower:
    """Adds up one operation's deltas."""

    def __init__(self, op, field):
        self._op, self._field, self._cursor, self._items = op, field, None, []

    def catch_up(self, store):
        update = store.ok(self._op, session="s", since=self._cursor)
        self._items = (self._items if update["delta"] else []) + update[self._field]
        self._cursor = update["cursor"]
        assert self._items == store.ok(self._op, session="s")[self._field]
        return self._items


class Session(RuleBasedStateMachine):
    def __init__(self, max_mb):
        super().__init__()
        self.settings = {"cache": {"max_mb": max_mb}}
        self.home, self.life = tempfile.TemporaryDirectory(), contextlib.ExitStack()
        self.model, self.numbers, self.batches = Model(), itertools.count(), []
        self.path = Follower("read-path", "entries")
        self.context = Follower("read-context", "messages")
        self.restart()
        self.file = self.store.plant("s", jsonl(HEADER))

    def teardown(self):
        with self.home:
            self.life.close()

    def new(self, entry):
        return entry | {"id": f"e{next(self.numbers)}", "timestamp": TIME}

    def some_id(self, pick):
        return self.model.entries[-1 - pick % len(self.model.entries)]["id"]

    def send(self, *entries):
        request = {"session": "s", "entries": entries, "expect_leaf": self.model.leaf}
        assert self.store.ok("append", **request)["ids"] == ids(entries)
        self.batches.append(request)
        for entry in entries:
            self.model.add(entry)

    def change_outside(self, apply, data):
        edits.wait_for_tick(self.file)
        apply(self.file, data)

    @rule(count=st.integers(1, 3))
    def append(self, count):
        self.send(*(self.new(user(f"text {next(self.numbers)}")) for _ in range(count)))

    @precondition(lambda self: self.batches)
    @rule(pick=picks)
    def retry(self, pick):
        before = self.file.read_bytes()
        self.store.ok("append", **self.batches[pick % len(self.batches)])
        assert self.file.read_bytes() == before

    @rule()
    def refused_append(self):
        entries = [self.new(user("fine")), self.new(user("orphan", parentId="nobody"))]
        assert self.store.refusal("append", session="s", entries=entries)["code"] == "invalid_entry"

    @with_entries
    @rule(pick=picks)
    def branch(self, pick):
        self.send(self.new(user("branch", parentId=self.some_id(pick))))

    @with_entries
    @rule(pick=st.none() | picks)
    def move_leaf(self, pick):
        self.send(self.new({"type": "leaf", "targetId": self.some_id(pick) if pick else None}))

    @with_entries
    @rule(pick=st.none() | picks)
    def compact(self, pick):
        entry = self.new(compaction(None, f"summary {next(self.numbers)}"))
        self.send(entry | {"firstKeptEntryId": entry["id"] if pick is None else self.some_id(pick)})

    @with_entries
    @rule(pick=picks, replacement=st.sampled_from([None, {"content": "replaced"}]))
    def edit_context(self, pick, replacement):
        edit = {"type": "context_edit", "targetId": self.some_id(pick), "replacement": replacement}
        self.send(self.new(edit))

    @rule()
    def outside_append(self):
        entry = self.new(stored("", self.model.leaf, "theirs"))
        self.change_outside(edits.append, self.file.read_bytes() + jsonl(entry))
        self.model.add(entry)

    @rule(junk=st.sampled_from([b'{"type":"message","id":"to', b"\0\0\0", b"null\n"]))
    def outside_crash(self, junk):
        self.change_outside(edits.append, self.file.read_bytes() + junk)

    @rule(apply=st.sampled_from([edits.edit_keeping_mtime, edits.replace]))
    def outside_edit(self, apply):
        self.change_outside(apply, self.file.read_bytes().replace(b'"text ', b'"TEXT ', 1))
        text = json.dumps(self.model.entries).replace('"text ', '"TEXT ', 1)
        self.model.entries, self.batches = json.loads(text), []

    @with_entries
    @rule(count=st.integers(1, 3))
    def outside_rollback(self, count):
        self.model.entries, self.batches = self.model.entries[:-count], []
        self.change_outside(edits.rewrite, jsonl(HEADER, *self.model.entries))

    @rule()
    def evict(self):
        """Two other sessions are more than the small cache holds."""
        for other in ("x", "y"):
            self.store.ok("append", session=other, entries=[user("other")])

    @rule()
    def restart(self):
        self.life.close()
        self.store = self.life.enter_context(running_in(Path(self.home.name), self.settings))

    @rule()
    def follow(self):
        """A rule, so that several changes may pass between one delta and the next."""
        assert self.path.catch_up(self.store) == self.model.path()
        messages = self.context.catch_up(self.store)
        assert [m.get("summary") or m["content"] for m in messages] == self.model.context()
        assert self.store.ok("list-entries", session="s")["entries"] == self.model.entries

    @invariant()
    def follow_now_and_then(self):
        if next(self.numbers) % 2:
            self.follow()


@pytest.mark.parametrize("max_mb", [256, 0.008, 0])
def test_the_daemon_agrees_with_a_plain_model(monkeypatch, max_mb):
    monkeypatch.setattr(saved_index, "WORTH_SAVING_BYTES", 600)
    runs = settings(max_examples=25, stateful_step_count=40)
    run_state_machine_as_test(lambda: Session(max_mb), settings=runs)
