"""Each write is crashed, and failed, at every call that it makes to the disk.

Whatever happens, the store shows the state before the write or the one after it. Once the write or
its retry has been acknowledged, no crash brings back the state before.
"""

import errno
import itertools
from collections.abc import Callable
from typing import NamedTuple

import pytest

from tests.support.entries import HEADER, jsonl, stored, user
from tests.support.in_process import folder_of, running, transcript_of
from tests.support.simulated_disk import (
    CRASHES,
    SimulatedDisk,
    contents,
    crashes_during,
    failure,
    kill,
    power_cut,
)

SECRET = "the words of a"
START = jsonl(HEADER, stored("a", None, SECRET), stored("b", "a"))
TORN = b'{"type":"message","id":"torn","par'
ORPHANED = START + jsonl(stored("d", "lost"))


class Case(NamedTuple):
    """`states` are what the session `shown` may show: first before the write, and last after."""

    content: bytes
    op: str
    fields: dict
    states: list
    shown: str = "s"
    # What must hold of the files once the state is the last, and once that was acknowledged.
    files_after: Callable = lambda files: True
    files_acknowledged: Callable = lambda files: True


def holds(folder, text):
    return lambda files: any(folder in path and text in data for path, data in files.items())


def append(*ids, session="s"):
    return "append", {"session": session, "entries": [user(i, id=i) for i in ids]}


CASES = {
    "create": Case(START, "create", {"session": "t", "id": "h"}, ["not_found", ""], "t"),
    "first append": Case(START, *append("x", "y", session="t"), ["not_found", "xy"], "t"),
    "append": Case(START, *append("x", "y"), ["ab", "abx", "abxy"]),
    "append to an open line": Case(START[:-1], *append("x"), ["ab", "abx"]),
    "mend": Case(START + TORN, *append("x"), ["ab", "abx"], files_after=holds("backups/", TORN)),
    "repair": Case(
        ORPHANED,
        "repair",
        {"session": "s"},
        ["invalid_session", "abd"],
        files_after=holds("backups/", ORPHANED),
    ),
    "import": Case(START, "import", {"session": "t"}, ["not_found", "abc"], "t"),
    "import of more": Case(START, "import", {"session": "s"}, ["ab", "abc"]),
    "fork": Case(START, "fork", {"session": "s", "to": "t", "id": "h"}, ["not_found", "ab"], "t"),
    "delete": Case(
        START,
        "delete",
        {"session": "s", "id": "case"},
        ["ab", "not_found"],
        files_after=holds("trash/", START),
    ),
    "purge": Case(
        START,
        "delete",
        {"session": "s", "id": "case", "purge": True},
        ["ab", "not_found"],
        files_acknowledged=lambda files: not holds("", SECRET.encode())(files),
    ),
}


@pytest.fixture(params=CASES)
def case(request, tmp_path):
    case = CASES[request.param]
    if case.op != "import":
        return case
    source = tmp_path / "source.jsonl"
    source.write_bytes(START + jsonl(stored("c", "b")))
    return case._replace(fields=case.fields | {"file": str(source)})


def prepared(home, content):
    """A disk with the session "s", and an earlier one of that name in the trash."""
    disk = SimulatedDisk(home)
    with running(disk) as store:
        store.ok("append", session="s", entries=[user(SECRET)])
        store.ok("delete", session="s")
        store.ok("create", session="s")
    disk.plant(transcript_of("s"), content)
    return disk.after(power_cut)


def state(store, name):
    reply = store.ask("read-path", session=name)
    return "".join(e["id"] for e in reply["entries"]) if reply["ok"] else reply["error"]["code"]


def fail_at(disk, step):
    """Fail the call with this number, counted from now. The list gets its name when it does."""
    failed, counter = [], itertools.count()

    def fail(call, path):
        if next(counter) == step:
            failed.append(call)
            raise failure(errno.EIO)

    disk.before_call = fail
    return failed


class Judge:
    def __init__(self, case):
        self._case = case
        self._passed = set()

    def require_acknowledged(self, disk):
        for crash in CRASHES:
            image = disk.after(crash)
            if contents(image) not in self._passed:
                self._passed.add(contents(image))
                with running(image) as store:
                    assert state(store, self._case.shown) == self._case.states[-1]
                    assert store.ask("check", session=self._case.shown).get("damage", []) == []
                    listed = [found["session"] for found in store.ok("list")["sessions"]]
                    assert (self._case.shown in listed) == (self._case.op != "delete")
                assert self._case.files_after(image.files())
                assert self._case.files_acknowledged(image.files())

    def require_recovery(self, store, disk):
        case = self._case
        found = state(store, case.shown)
        assert found in case.states
        if case.op != "delete":
            # What a rewrite drops is at every moment in the transcript or in a backup.
            assert holds("sessions/", case.content.splitlines()[-1])(disk.files())
        store.ok(case.op, **case.fields)
        assert state(store, case.shown) == case.states[-1]
        self.require_acknowledged(disk)


def test_a_crash_at_any_step_leaves_the_old_state_or_the_new(case, tmp_path):
    disk, judge = prepared(tmp_path, case.content), Judge(case)
    with running(disk) as store:
        assert state(store, case.shown) == case.states[0]
        images = crashes_during(disk, lambda: store.ok(case.op, **case.fields))
        judge.require_acknowledged(disk)
    assert len(images) > 2
    for image in images:
        with running(image) as store:
            assert not image.files("scratch")
            judge.require_recovery(store, image)


@pytest.mark.slow
def test_an_error_at_any_step_is_reported_and_the_retry_succeeds(case, tmp_path):
    start, judge = prepared(tmp_path, case.content), Judge(case)
    for step in itertools.count():
        disk = start.after(kill)
        with running(disk) as store:
            failed = fail_at(disk, step)
            reply = store.ask(case.op, **case.fields)
            disk.before_call = lambda call, path: None
            if reply["ok"]:
                judge.require_acknowledged(disk)
            else:
                assert reply["error"]["code"] == "storage", (failed, reply)
                judge.require_recovery(store, disk)
        assert disk.open_files == 0
        if not failed:
            break
    assert step > 5


def test_a_full_disk_at_any_point_leaves_the_old_state(case, tmp_path):
    disk, judge = prepared(tmp_path, case.content), Judge(case)
    disk.longest_write = 7
    with running(disk) as store:
        for room in itertools.count(step=37):
            disk.room = room
            reply = store.ask(case.op, **case.fields)
            if reply["ok"]:
                break
            assert reply["error"]["details"] == {"errno": errno.ENOSPC}
            assert state(store, case.shown) == case.states[0]
            assert not disk.files("scratch")
        judge.require_acknowledged(disk)


def test_failed_repairs_leave_the_original_and_pile_up_no_backups(tmp_path):
    disk = prepared(tmp_path, ORPHANED)
    with running(disk) as store:
        for _ in range(3):
            disk.fail_next("rename")
            assert store.refusal("repair", session="s")["code"] == "storage"
            assert disk.files()[transcript_of("s")] == ORPHANED
        store.ok("repair", session="s")
    assert list(disk.files(f"{folder_of('s')}/backups").values()) == [ORPHANED]


def extract(store):
    store.ask("extract", session="s")
    return store.ask("wait-for-extraction", session="s", timeout=60)


def notes(store):
    reply = store.ok("read-notes", session="s")
    return reply["through"], reply["notes"]


@pytest.fixture(params=["first notes", "later notes"])
def notes_due(request, tmp_path):
    """A disk whose notes lag, with the notes before and after they catch up."""
    disk = prepared(tmp_path, START)
    with running(disk) as store:
        if request.param == "later notes":
            extract(store)
        store.ok("append", session="s", entries=[user("Rename the parser", id="x")])
        old = notes(store)
    with running(disk.after(kill)) as store:
        extract(store)
        new = notes(store)
    assert new[0] == "x"
    assert "Rename the parser" in new[1]
    return disk, old, new


def test_a_crash_never_parts_notes_from_their_through(notes_due):
    disk, old, new = notes_due
    with running(disk) as store:
        images = crashes_during(disk, lambda: extract(store))
        acknowledged = [disk.after(crash) for crash in CRASHES]
    for image in acknowledged:
        with running(image) as store:
            assert notes(store) == new
    for image in images:
        with running(image) as store:
            assert notes(store) in (old, new)
            assert extract(store)["outcome"] == "done"
            assert notes(store) == new
            assert image.files()[f"{folder_of('s')}/session-memory.md"].decode() == new[1]


def test_an_error_never_parts_notes_from_their_through(notes_due):
    start, old, new = notes_due
    for step in itertools.count():
        disk = start.after(kill)
        with running(disk) as store:
            failed = fail_at(disk, step)
            extract(store)
            disk.before_call = lambda call, path: None
            assert notes(store) in (old, new)
            assert extract(store)["outcome"] == "done"
            assert notes(store) == new
        if not failed:
            break
    assert step > 5
