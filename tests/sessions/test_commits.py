"""A commit is seen whole, by readers and by subscribers, whatever happens to its caller."""

import asyncio
import json
import threading
from types import SimpleNamespace

import pytest

from sessionmemd.sessions.commits import Change
from sessionmemd.sessions.lease import Peer
from sessionmemd.storage.open_files import KEPT_FILES
from sessionmemd.transcript.stage import Batch
from tests.support.entries import user
from tests.support.in_process import running, transcript_of
from tests.support.simulated_disk import Gate, SimulatedDisk, power_cut

BATCH = 20


def test_a_reader_sees_whole_batches_only(store):
    store.ok("create", session="s")
    reader, counts, done = store.connect(), set(), threading.Event()

    def read():
        while not done.is_set():
            counts.add(reader.ok("describe", session="s")["entry_count"])

    thread = threading.Thread(target=read)
    thread.start()
    for _ in range(40):
        store.ok("append", session="s", entries=[user("x" * 10_000)] * BATCH)
        counts.add(store.ok("describe", session="s")["entry_count"])
    done.set()
    thread.join()
    assert {count % BATCH for count in counts} == {0}


def test_subscribers_hear_of_each_commit_once_and_in_order(store):
    heard = []

    def listen(commit):
        count = len(commit.loaded.index.tree) if commit.loaded else None
        heard.append((commit.session, commit.change, commit.first, count))

    async def ignore(erasure):
        pass

    store.daemon.registry.subscribe(SimpleNamespace(on_commit=listen, erase=ignore))
    store.ok("create", session="s")
    for _ in range(2):  # The second is a retry, which changes nothing.
        store.ok("append", session="s", entries=[user("one", id="a"), user("two", id="b")])
    store.ok("set-leaf", session="s", leaf="a")
    store.ok("fork", session="s", to="t")
    store.ok("delete", session="s")
    assert heard == [
        ("s", Change.REPLACED, 0, 0),
        ("s", Change.APPENDED, 0, 2),
        ("s", Change.APPENDED, 2, 3),
        ("t", Change.REPLACED, 0, 1),
        ("s", Change.REMOVED, 0, None),
    ]


def test_a_cancelled_append_is_stored_whole_and_harms_no_other(tmp_path):
    disk, gate = SimulatedDisk(tmp_path), Gate()

    def batch(*ids):
        return Batch([json.dumps(user(entry_id, id=entry_id)).encode() for entry_id in ids])

    async def cancel_in_mid_sync(registry):
        with registry.use("s") as session:
            first = asyncio.create_task(session.append(Peer(1), batch("b", "c")))
            await asyncio.to_thread(gate.reached.wait, 60)
            second = asyncio.create_task(session.append(Peer(2), batch("d")))
            first.cancel()
            await asyncio.sleep(0)
            gate.opened.set()
            with pytest.raises(asyncio.CancelledError):
                await first
            return (await second).ids

    with running(disk) as store:
        store.ok("append", session="s", entries=[user("a", id="a")])
        disk.gate = gate
        assert store.portal.call(cancel_in_mid_sync, store.daemon.registry) == ["d"]
    with running(disk.after(power_cut)) as store:
        assert store.path_ids("s") == ["a", "b", "c", "d"]


def test_a_hot_session_is_not_opened_again_and_few_are_kept_open(tmp_path):
    disk = SimulatedDisk(tmp_path)
    with running(disk) as store:
        for number in range(KEPT_FILES + 20):
            for _ in range(2):
                store.ok("append", session=f"s{number}", entries=[user("hello")])
        assert disk.open_files <= KEPT_FILES + 2  # Background work may be reading.
        for _ in range(2):
            store.ok("append", session="hot", entries=[user("hello")])
        disk.calls.clear()
        store.ok("append", session="hot", entries=[user("hello")])
        assert ("open", transcript_of("hot")) not in disk.calls
    assert disk.open_files == 0
