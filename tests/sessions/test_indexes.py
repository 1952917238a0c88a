"""The cache and the saved index only save time: neither can change an answer or grow unbounded."""

import gc
import os
import tracemalloc

import pytest

from sessionmemd.sessions import saved_index
from sessionmemd.transcript.index import Index
from sessionmemd.transcript.scanner import Scanner
from tests.support import edits
from tests.support.entries import HEADER, jsonl, stored, user
from tests.support.in_process import running_in

LABEL = {"type": "label", "id": "l", "parentId": "b", "targetId": "a", "label": "start"}
BIG = jsonl(
    HEADER, stored("a", None, "x" * saved_index.WORTH_SAVING_BYTES), stored("b", "a"), LABEL
)


def test_the_cache_keeps_its_bound_and_pins_what_is_leased(tmp_path, scanned):
    with running_in(tmp_path, {"cache": {"max_mb": 0.02}}) as store:
        store.ok("lock", session="leased")
        store.ok("append", session="leased", entries=[user("too much for the cache")] * 500)
        descriptors = len(os.listdir("/proc/self/fd"))
        for number in range(60):
            store.ok("append", session=f"s{number}", entries=[user("hello", id="a")])
        assert len(os.listdir("/proc/self/fd")) < descriptors + 30
        cache = store.ok("status")["cache"]
        assert cache["max_bytes"] / 2 < cache["bytes"] <= cache["max_bytes"]
        assert cache["evictions"] > 0
        scanned.clear()
        assert len(store.path_ids("leased")) == 500
        assert store.file("leased").stat().st_size > sum(scanned)
        assert store.path_ids("s0") == ["a"]


def test_a_session_too_big_for_the_cache_stays_while_in_steady_use(tmp_path, scanned, monkeypatch):
    with running_in(tmp_path, {"cache": {"max_mb": 0.02}}) as store:
        store.ok("append", session="big", entries=[user("too much for the cache")] * 500)
        store.ok("describe", session="big")
        scanned.clear()
        for _ in range(5):
            store.ok("append", session="big", entries=[user("another turn")])
            store.ok("read-context", session="big")
        figures = store.ok("status")["cache"]
        assert (sum(scanned), figures["bytes"]) == (0, 0)
        assert figures["steady_bytes"] > figures["max_bytes"]

        monkeypatch.setattr("sessionmemd.sessions.cache.STEADY_SECONDS", 0)
        store.portal.call(store.daemon.registry.drop_idle)
        assert store.ok("status")["cache"]["steady_bytes"] == 0


def linked(count, make):
    return (make(n) | {"id": f"{n:016}", "parentId": f"{n - 1:016}" if n else None} for n in count)


SHAPES = {
    "messages": lambda n: user("hello"),
    "labels": lambda n: {"type": "label", "targetId": f"{n:016}", "label": f"étape 🙂 {n:40}"},
    "edits": lambda n: {"type": "context_edit", "targetId": f"{n // 2:016}"},
    "unknown types": lambda n: {"type": "from_the_future"},
}


def file_of(shape, count):
    if shape == "lost parents":
        return jsonl(HEADER, *(stored(f"{n:016}", f"lost{n:012}") for n in range(count)))
    return jsonl(HEADER, *linked(range(count), SHAPES[shape]))


@pytest.mark.parametrize("count", [0, 700])
@pytest.mark.parametrize("shape", [*SHAPES, "lost parents"])
def test_an_index_weighs_about_what_it_claims(shape, count):
    data = file_of(shape, count)
    gc.collect()
    tracemalloc.start()
    index = Index()
    Scanner(index, lambda offset, length: data[offset : offset + length]).feed(data)
    taken = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert taken <= index.weight <= 2 * taken + 2000


@pytest.fixture
def scanned(monkeypatch):
    """The size of each piece that has been parsed."""
    sizes, feed = [], Scanner.feed

    def counting(scanner, chunk):
        sizes.append(len(chunk))
        feed(scanner, chunk)

    monkeypatch.setattr(Scanner, "feed", counting)
    return sizes


@pytest.fixture
def file(tmp_path):
    """A transcript with a saved index, whose daemon has stopped."""
    with running_in(tmp_path) as store:
        file = store.plant("s", BIG)
        store.ok("describe", session="s")
    edits.wait_for_tick(file)
    return file


def answers(folder):
    with running_in(folder) as store:
        asked = [store.ok(op, session="s") for op in ("describe", "read-path", "read-context")]
        return [*asked, store.ok("get-entry", session="s", id="a")]


def require_answers_of_a_scan(folder, file):
    found = answers(folder)
    file.with_name(saved_index.SAVED_INDEX).unlink()
    assert found == answers(folder)


def test_a_restart_parses_nothing_and_an_outside_append_only_itself(tmp_path, file, scanned):
    answers(tmp_path)
    file.chmod(0o640)
    answers(tmp_path)
    assert scanned == []
    more = jsonl(stored("c", "b"))
    edits.append(file, BIG + more)
    answers(tmp_path)
    assert scanned == [len(more)]
    require_answers_of_a_scan(tmp_path, file)


def test_a_missing_index_is_made_again(tmp_path, file, scanned):
    saved = file.with_name(saved_index.SAVED_INDEX)
    good = saved.read_bytes()
    saved.unlink()
    assert answers(tmp_path)[-1]["label"] == "start"
    assert sum(scanned) == len(BIG)
    assert saved.read_bytes() == good


SPOILERS = {
    "empty": lambda saved: b"",
    "cut short": lambda saved: saved[:-9],
    "a changed byte": lambda saved: saved.replace(b"start", b"stark"),
    "another version": lambda saved: saved[:4] + b"\xff" * 4 + saved[8:],
}


@pytest.mark.parametrize("spoiler", SPOILERS)
def test_a_spoiled_index_is_made_again(tmp_path, file, scanned, spoiler):
    saved = file.with_name(saved_index.SAVED_INDEX)
    good = saved.read_bytes()
    saved.write_bytes(SPOILERS[spoiler](good))
    assert answers(tmp_path)[-1]["label"] == "start"
    assert sum(scanned) == len(BIG)
    assert saved.read_bytes() == good


@pytest.mark.parametrize(
    ("apply", "data"),
    [
        (edits.edit_keeping_mtime, BIG.replace(b"start", b"stark")),
        (edits.replace, BIG.replace(b"start", b"begin") + jsonl(stored("c", "a"))),
        (edits.truncate, BIG.removesuffix(jsonl(LABEL))),
    ],
    ids=["edit", "replacement", "truncation"],
)
def test_an_index_of_other_bytes_is_not_believed(tmp_path, file, apply, data):
    apply(file, data)
    assert answers(tmp_path)[-1]["label"] != "start"
    require_answers_of_a_scan(tmp_path, file)


def test_an_import_of_many_sessions_leaves_few_in_memory(tmp_path, monkeypatch):
    monkeypatch.setattr("sessionmemd.sessions.cache.PASSING_SESSIONS", 2)
    (tmp_path / "data").mkdir()
    with running_in(tmp_path / "data") as store:
        for number in range(3):
            store.ok("append", session=f"used-{number}", entries=[user("hello")])
        file = tmp_path / "exported.jsonl"
        file.write_text('{"type":"session","version":3,"id":"s"}\n{"type":"custom","id":"a"}\n')
        for number in range(6):
            store.ok("import", file=str(file), session=f"imported-{number}")
        store.ok("list")
        store.ok("search", query="absent")

        assert store.ok("status")["cache"]["sessions"] == 3 + 2
