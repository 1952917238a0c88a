"""Search while something else is halfway, on a simulated disk that can be held there."""

import threading

import anyio.to_thread

from sessionmemd.search.index import shard_of
from sessionmemd.search.shard import Shard
from sessionmemd.sessions import catalog_row
from tests.support.entries import user
from tests.support.in_process import running
from tests.support.simulated_disk import Gate, SimulatedDisk


def found(store, query, **fields):
    return [hit["id"] for hit in store.ok("search", query=query, **fields)["hits"]]


def test_an_entry_is_found_once_it_is_synced_and_not_before(tmp_path):
    disk, gate = SimulatedDisk(tmp_path), Gate()

    def hold_next_sync(call, path):
        if call == "write":
            disk.gate = gate

    with running(disk) as store:
        store.ok("append", session="chat", entries=[user("start")])
        disk.before_call = hold_next_sync
        writer = store.connect()
        writer.send("append", session="chat", entries=[user("needle", id="late")])
        assert gate.reached.wait(60)
        early = found(store, "needle", session="chat")
        gate.opened.set()
        assert writer.receive()["ok"]
        assert (early, found(store, "needle", session="chat")) == ([], ["late"])


def test_a_search_of_all_sessions_says_if_it_could_not_catch_up(tmp_path, monkeypatch):
    with running(SimulatedDisk(tmp_path)) as store:
        store.ok("append", session="chat", entries=[user("needle " * 500)] * 400)
        with monkeypatch.context() as patch:
            patch.setattr("sessionmemd.search.consulting._CATCH_UP_SECONDS", 0)
            assert not store.ok("search", query="needle")["complete"]
        assert store.ok("search", query="needle")["complete"]


def test_a_search_of_one_session_waits_for_no_other_shard(tmp_path, monkeypatch):
    gate, add = Gate(), Shard.add

    def add_others_late(shard, sessions, batches):
        if sessions[0].name != "chat":
            gate.reached.set()
            gate.opened.wait(60)
        add(shard, sessions, batches)

    monkeypatch.setattr(Shard, "add", add_others_late)
    with running(SimulatedDisk(tmp_path)) as store:
        for name in (f"other-{number}" for number in range(20)):
            if shard_of(name) != shard_of("chat"):
                store.ok("append", session=name, entries=[user("hay")])
        assert gate.reached.wait(60)
        store.ok("append", session="chat", entries=[user("needle", id="a")])
        try:
            assert found(store, "needle", session="chat") == ["a"]
            assert len(list(tmp_path.glob("search/*.db"))) == 1
        finally:
            gate.opened.set()


def test_a_search_waits_for_no_other_sessions_row(tmp_path, monkeypatch):
    gate, read_on, read = Gate(), catalog_row.read_on, []

    async def read_others_late(session, *arguments):
        if session.name != "chat":
            gate.reached.set()
            await anyio.to_thread.run_sync(gate.opened.wait, 60)
        read.append(session.name)
        return await read_on(session, *arguments)

    monkeypatch.setattr(catalog_row, "read_on", read_others_late)
    with running(SimulatedDisk(tmp_path)) as store:
        store.ok("append", session="other", entries=[user("hay")])
        store.connect().send("list")
        assert gate.reached.wait(60)
        store.ok("append", session="chat", entries=[user("needle", id="a")])
        try:
            assert (found(store, "needle", session="chat"), read) == (["a"], ["chat"])
        finally:
            gate.opened.set()


def test_a_purge_during_indexing_leaves_no_word(tmp_path):
    disk, reading = SimulatedDisk(tmp_path), threading.Event()

    def notice_reading(call, path):
        if call == "read_at":
            reading.set()

    with running(disk) as store:
        store.ok("append", session="chat", entries=[user("quokka " * 500)] * 400)
        disk.before_call = notice_reading
        searcher = store.connect()
        searcher.send("search", session="chat", query="quokka")
        assert reading.wait(60)
        store.ok("delete", session="chat", purge=True)
        assert searcher.receive()["ok"]
        assert disk.list_folder("sessions") == disk.list_folder("trash") == []
