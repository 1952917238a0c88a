import os
import subprocess
import sys
from types import SimpleNamespace

import pytest

from sessionmem import AsyncClient, Client, Conflict, LeaseLost, Locked
from sessionmemd.sessions import lease
from tests.support.entries import user

WRITES = {
    "append": {"entries": [user("more")]},
    "set-leaf": {"leaf": None},
    "compact": {},
    "repair": {},
    "delete": {},
}
HOLD = """
import sys, sessionmem
with sessionmem.Client(sys.argv[1]).session("s").lock():
    print(flush=True)
    sys.stdin.read()
"""


@pytest.fixture(autouse=True)
def _session(store):
    store.ok("append", session="s", entries=[user("first", id="a")])


def write(wire):
    return wire.ask("append", session="s", entries=[user("more")])


@pytest.fixture
def line(store):
    """The lease is held, and three wait for it."""
    store.ok("lock", session="s")
    waiters = []
    for length in (1, 2, 3):
        waiters.append(store.connect())
        waiters[-1].send("lock", session="s", timeout=60)
        store.until("s", lambda session, length=length: len(session.lease._queue) == length)
    return waiters


@pytest.mark.parametrize("op", WRITES)
def test_others_read_but_their_writes_are_locked_out_by_pid(store, op):
    other = store.connect()
    store.ok("lock", session="s")
    error = other.refusal(op, session="s", **WRITES[op])
    assert (error["code"], error["details"]) == ("locked", {"pid": os.getpid()})
    assert other.path_ids("s") == ["a"]
    store.ok(op, session="s", **WRITES[op])


def test_a_lease_reserves_a_name_that_does_not_exist_yet(store):
    other = store.connect()
    store.ok("lock", session="new")
    assert other.refusal("create", session="new")["code"] == "locked"
    assert other.refusal("fork", session="s", to="new")["code"] == "locked"
    assert other.refusal("import", session="new", file=str(store.file("s")))["code"] == "locked"
    store.ok("create", session="new")


def test_waiters_get_the_lease_in_order(store, line):
    holder = store
    for waiter in line:
        holder.ok("unlock", session="s")
        assert waiter.receive()["ok"]
        assert write(holder)["error"]["code"] == "locked"
        assert write(waiter)["ok"]
        holder = waiter


def test_a_holder_or_a_waiter_that_disconnects_blocks_nobody(store, line):
    line[0].close()
    store.close()
    assert line[1].receive()["ok"]


@pytest.mark.parametrize("timeout", [0, 0.02])
def test_lock_is_locked_at_its_timeout_and_leaves_the_line(store, timeout):
    store.ok("lock", session="s")
    assert store.connect().refusal("lock", session="s", timeout=timeout)["code"] == "locked"
    store.ok("unlock", session="s")
    store.connect().ok("lock", session="s", timeout=0)


def test_only_the_holder_can_unlock(store):
    other = store.connect()
    store.ok("lock", session="s")
    other.ok("unlock", session="s")
    assert write(other)["error"]["code"] == "locked"


def test_a_hung_holder_loses_the_lease_and_is_told_on_its_next_write(store):
    other = store.connect()
    store.ok("lock", session="s", ttl=0.02)
    other.ok("lock", session="s", timeout=60)
    other.ok("unlock", session="s")
    assert write(store)["error"]["details"] == {"lease": "expired"}
    assert store.path_ids("s") == ["a"]


def test_each_request_of_the_holder_renews_the_lease(store, monkeypatch):
    now = [0]
    monkeypatch.setattr(lease, "anyio", SimpleNamespace(current_time=lambda: now[0]))
    other = store.connect()
    store.ok("lock", session="s", ttl=10)
    for now[0] in (8, 16, 24):
        assert write(other)["error"]["code"] == "locked"
        store.path_ids("s")
    other.path_ids("s")
    now[0] = 35
    assert write(other)["ok"]


def test_a_killed_holder_is_named_while_it_lives_and_then_blocks_nobody(store):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", HOLD, store.path], **pipes) as holder:
        holder.stdout.readline()
        assert write(store)["error"]["details"] == {"pid": holder.pid}
        holder.kill()
    store.ok("lock", session="s", timeout=60)


def test_the_blocking_client_holds_the_lease_for_its_block(store):
    with Client(store.path) as client:
        chat = client.session("s")
        with chat.lock():
            chat.append_message("user", "mine")
            assert write(store)["error"]["code"] == "locked"
        store.ok("lock", session="s", timeout=0)
        with pytest.raises(Locked), chat.lock(timeout=0):
            pytest.fail("the block ran without the lease")


async def test_the_asyncio_client_holds_the_lease_for_its_block(store):
    async with AsyncClient(store.path) as client:
        chat = client.session("s")
        async with chat.lock():
            await chat.append_message("user", "mine")
            assert write(store)["error"]["code"] == "locked"
        store.ok("lock", session="s", timeout=0)
        with pytest.raises(Locked):
            async with chat.lock(timeout=0):
                pytest.fail("the block ran without the lease")


def test_the_blocking_client_writes_nothing_once_its_lease_has_run_out(store):
    with Client(store.path) as client, (chat := client.session("s")).lock(ttl=0.02):
        store.ok("lock", session="s", timeout=60)
        store.ok("unlock", session="s")
        for error in (Conflict, LeaseLost):
            with pytest.raises(error):
                chat.append_message("user", "late")
    assert store.path_ids("s") == ["a"]


async def test_the_asyncio_client_writes_nothing_once_its_lease_has_run_out(store):
    async with AsyncClient(store.path) as client, (chat := client.session("s")).lock(ttl=0.02):
        store.ok("lock", session="s", timeout=60)
        store.ok("unlock", session="s")
        for error in (Conflict, LeaseLost):
            with pytest.raises(error):
                await chat.append_message("user", "late")
    assert store.path_ids("s") == ["a"]
