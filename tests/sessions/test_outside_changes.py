"""Another program changes the file: we serve what it left, and tell the holder of a lease once."""

import os

import pytest

from sessionmemd.storage.fingerprint import Fingerprint
from tests.support import edits
from tests.support.entries import HEADER, jsonl, stored, user
from tests.support.in_process import NO_CACHE, running_in

A, B = stored("a", None, "first"), stored("b", "a", "second")
START = jsonl(HEADER, A, B)
EDITED = stored("a", None, "FIRST")
MOVED = HEADER | {"cwd": "/somewhere/else"}

# How the file is changed, and the records that it then holds.
TAKEOVERS = {
    "append": (edits.append, [HEADER, A, B, stored("c", "b")]),
    "edit of the same size": (edits.edit_keeping_mtime, [HEADER, EDITED, B]),
    "edit and append": (edits.rewrite, [HEADER, EDITED, B, stored("c", "b")]),
    "rewritten header": (edits.rewrite, [MOVED, A, B]),
    "truncation": (edits.truncate, [HEADER, A]),
    "replacement": (edits.replace, [HEADER, EDITED, B]),
}
TOUCHES = {
    "chmod": lambda file: file.chmod(0o640),
    "hard link": lambda file: os.link(file, file.with_name("backup")),
    "touch": lambda file: os.utime(file, (1, 1)),
    "replacement by the same bytes": lambda file: edits.replace(file, START),
}
leases = pytest.mark.parametrize("leased", [False, True], ids=["no lease", "lease"])
read_first = pytest.mark.parametrize("reads", [False, True], ids=["write first", "read first"])


@pytest.fixture(params=[{}, NO_CACHE], ids=["cached", "uncached"])
def store(request, tmp_path):
    with running_in(tmp_path, request.param) as store:
        store.plant("s", START)
        yield store


def begin(store, leased):
    if leased:
        store.ok("lock", session="s")
    cursor = store.ok("read-path", session="s")["cursor"]
    edits.wait_for_tick(store.file("s"))
    return cursor


def write(store):
    return store.ask("append", session="s", entries=[user("ours", id="z")])


def require_conflict(store):
    error = write(store)["error"]
    assert (error["code"], error["details"]) == ("conflict", {"lease": "disturbed"})


@leases
@read_first
@pytest.mark.parametrize("change", TAKEOVERS)
def test_an_outside_change_is_served_and_never_overwritten(store, change, leased, reads):
    cursor = begin(store, leased)
    apply, (header, *entries) = TAKEOVERS[change]
    theirs = jsonl(header, *entries)
    apply(store.file("s"), theirs)
    if reads:
        update = store.ok("read-path", session="s", since=cursor)
        assert ([A, B] if update["delta"] else []) + update["entries"] == entries
        assert store.ok("describe", session="s")["header"] == header
    if leased:
        require_conflict(store)
        assert store.file("s").read_bytes() == theirs
    assert write(store)["ok"]
    assert store.file("s").read_bytes().startswith(theirs)
    assert store.path_ids("s") == [entry["id"] for entry in entries] + ["z"]


@leases
@read_first
def test_a_deleted_file_is_not_found_and_the_next_write_starts_anew(store, leased, reads):
    begin(store, leased)
    store.file("s").unlink()
    if reads:
        assert store.refusal("read-path", session="s")["code"] == "not_found"
        assert store.ok("list")["sessions"] == []
    if leased:
        require_conflict(store)
    assert write(store)["ok"]
    assert store.path_ids("s") == ["z"]


@leases
@pytest.mark.parametrize("touch", TOUCHES)
def test_a_change_that_leaves_the_bytes_is_no_takeover(store, touch, leased):
    cursor = begin(store, leased)
    TOUCHES[touch](store.file("s"))
    assert write(store)["ok"]
    update = store.ok("read-path", session="s", since=cursor)
    assert (update["delta"], len(update["entries"])) == (True, 1)


def test_our_own_writes_are_no_takeover(store):
    edits.append(store.file("s"), START + b'{"torn')
    store.ok("lock", session="s")
    assert write(store)["ok"]
    store.ok("set-leaf", session="s", leaf="a")
    store.ok("repair", session="s")
    store.ok("delete", session="s")
    store.ok("create", session="s")
    assert write(store)["ok"]


def test_a_change_before_the_lease_is_no_takeover(store):
    begin(store, leased=False)
    edits.append(store.file("s"), START + jsonl(stored("c", "b")))
    store.ok("lock", session="s")
    assert write(store)["ok"]


def test_a_line_that_arrives_in_two_halves_is_served_once_whole(store):
    whole = START + jsonl(stored("c", "b"))
    edits.append(store.file("s"), whole[:-20])
    assert store.path_ids("s") == ["a", "b"]
    edits.append(store.file("s"), whole)
    assert store.path_ids("s") == ["a", "b", "c"]
    assert store.ok("describe", session="s")["damage"] == []


def test_a_file_cut_to_nothing_is_an_empty_session_with_a_new_header(store):
    edits.truncate(store.file("s"), b"")
    assert store.path_ids("s") == []
    assert write(store)["ok"]
    assert store.ok("describe", session="s")["header"]["version"] == 3


@pytest.fixture
def coarse_clock(monkeypatch):
    """Timestamps that do not tick, as within one jiffy before Linux 6.13."""
    exact = Fingerprint.of

    def without_times(status):
        found = exact(status)
        return Fingerprint(found.device, found.inode, found.size, 0, 0, found.is_folder)

    monkeypatch.setattr(Fingerprint, "of", without_times)


def test_an_edit_that_the_fingerprint_misses_is_still_never_served_stale(coarse_clock, store):
    begin(store, leased=True)
    edits.rewrite(store.file("s"), jsonl(HEADER, EDITED, B))
    assert store.refusal("read-path", session="s")["code"] == "busy"
    assert store.ok("read-path", session="s")["entries"] == [EDITED, B]
    require_conflict(store)


def test_check_reads_what_the_fingerprint_misses(coarse_clock, store):
    begin(store, leased=True)
    edits.rewrite(store.file("s"), START[:-9] + b"\0" * 9)
    assert store.ok("check", session="s")["damage"][0]["line"] == 3
