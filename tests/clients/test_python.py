import asyncio
import contextlib
import gc
import json
import multiprocessing
import socket
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import pytest

import sessionmem
from sessionmem import AsyncClient, Client, DaemonUnavailable, Session
from sessionmem.protocol.errors import error_for
from tests.support.entries import assistant, ids, user
from tests.support.searching import token
from tests.support.wire import frame


class Blocking:
    """Gives a blocking client's methods the asyncio client's looks, so one test drives both."""

    def __init__(self, target):
        self._target = target

    def session(self, name):
        return Blocking(self._target.session(name))

    def __getattr__(self, name):
        async def call(*arguments, **options):
            value = await asyncio.to_thread(getattr(self._target, name), *arguments, **options)
            return Blocking(value) if isinstance(value, Session) else value

        return call


@pytest.fixture(params=["blocking", "asyncio"])
async def connect(request):
    clients = []

    def make(path, **options):
        is_async = request.param == "asyncio"
        clients.append(
            AsyncClient(path, **options) if is_async else Blocking(Client(path, **options))
        )
        return clients[-1]

    yield make
    for client in clients:
        await client.close()


@contextlib.contextmanager
def relaying(daemon, path, *, lost=0, edit=bytes):
    """Passes each request on. It hangs up in place of `lost` replies, and edits the next one."""

    def relay():
        with contextlib.suppress(OSError):
            for attempt in range(lost + 1):
                with listener.accept()[0] as client, client.makefile("rb") as incoming:
                    reply = direct.call_raw(incoming.read(int.from_bytes(incoming.read(4))))
                    if attempt == lost:
                        client.sendall(frame(edit(reply)))

    with socket.socket(socket.AF_UNIX) as listener, daemon.client() as direct:
        listener.bind(str(path))
        listener.listen()
        thread = threading.Thread(target=relay)
        thread.start()
        yield
        listener.shutdown(socket.SHUT_RDWR)
        thread.join()
    path.unlink()


async def test_every_method_does_its_work(daemon, connect, name, tmp_path):
    client = connect(daemon.socket)
    chat = client.session(name)
    assert (await chat.create(cwd="/app", metadata={"k": 1})).header["metadata"] == {"k": 1}
    first = await chat.append_message("user", "Rename the quokka parser")
    second = await chat.append_message("assistant", "Done", model="m", expect_leaf=first)
    assert (await client.list_sessions(prefix=name)).sessions[0].agent is None
    await chat.set_label(first, "start")
    await chat.set_name("Parser")

    assert (await chat.get_entry(first)).label == "start"
    assert (await chat.describe()).name == "Parser"
    assert (await chat.context())[1]["content"] == [{"type": "text", "text": "Done"}]
    assert (await chat.read_context()).model["modelId"] == "m"
    assert ids((await chat.list_entries(1, limit=1)).entries) == [second]
    assert (await chat.notify_sample()).decision == "skipped"
    await chat.extract()
    assert (await chat.wait_for_extraction()).outcome == "done"
    assert "quokka" in await chat.notes()
    assert (await chat.compact()).id is None
    assert [hit.id for hit in await chat.search("quokka")] == [first]
    assert await chat.check() == await chat.repair() == []
    await chat.set_leaf(first)
    assert ids(await chat.path()) == [first]

    fork = await chat.fork(f"{name}-fork")
    copy = await client.import_file((await fork.describe()).file, f"{name}-copy")
    await fork.delete()
    listed = await client.list_sessions(prefix=name)
    assert [found.session for found in listed.sessions] == [copy.session, name]
    spender = client.session(project := f"spent-{name}")
    await spender.create(project=project)
    await spender.append(assistant("Done.", tokens=7))
    (row,) = await client.usage("session", project=project)
    assert (row.key, row.total_tokens) == (project, 7)
    assert (await client.prune(10**9, dry_run=True)).sessions == []
    assert (await client.status()).pid == (await client.call("status"))["pid"] == daemon.process.pid


def test_each_error_code_has_a_class_and_a_new_code_is_still_an_error():
    codes = "bad_request too_large not_found exists conflict locked invalid_entry invalid_session"
    kinds = [type(error_for(code, "", None)) for code in f"{codes} storage busy internal".split()]

    assert len(set(kinds) - {sessionmem.SessionMemError}) == 11
    assert all(getattr(sessionmem, kind.__name__) is kind for kind in kinds)
    assert error_for("novel", "why", None).code == "novel"


async def test_refusal_is_raised_with_its_details(daemon, connect, name):
    chat = connect(daemon.socket).session(name)
    leaf = await chat.append(user("a"))

    with pytest.raises(sessionmem.Conflict) as caught:
        await chat.append(user("b"), expect_leaf=None)

    assert caught.value.details == {"leaf": leaf}


async def test_request_past_the_limit_is_refused_unsent(daemon, connect, name):
    chat = connect(daemon.socket).session(name)

    with pytest.raises(sessionmem.TooLarge):
        await chat.append(user("x" * 90 * 2**20))
    assert await chat.append(user("small"))


async def test_raw_request_past_the_limit_keeps_the_connection(daemon, connect):
    client = connect(daemon.socket)
    await client.status()
    gc.collect()

    with warnings.catch_warnings(record=True, action="always", category=ResourceWarning) as caught:
        with pytest.raises(sessionmem.TooLarge):
            await client.call_raw(b"x" * 90 * 2**20)
        await client.status()
        gc.collect()

    assert caught == []


async def test_odd_values_come_back_equal(daemon, connect, name):
    chat = connect(daemon.socket).session(name)
    entry = user("cut \ud83d, \u2028, \0", big=10**40)

    await chat.append(entry)

    assert (await chat.path())[0].items() >= entry.items()
    assert await chat.context() == [entry["message"]]


async def test_path_fetches_only_what_changed_and_hands_out_a_list_of_ones_own(
    daemon, connect, name
):
    chat = connect(daemon.socket).session(name)
    first = await chat.append(user("a"))
    before = await chat.path()
    shared = before.pop()
    second = await chat.append(user("b"))

    after = await chat.path()

    assert ids(after) == [first, second]
    assert after[0] is shared
    await chat.set_leaf(first)
    assert ids(await chat.path()) == [first]


async def test_overlapping_reads_each_get_a_whole_path(daemon, connect, name):
    chat = connect(daemon.socket).session(name)

    async def turn(number):
        entry_id = await chat.append(user(str(number)))
        return entry_id, ids(await chat.path())

    turns = await asyncio.gather(*map(turn, range(100)))

    whole = ids(await chat.path())
    assert len(set(whole)) == len(whole) == 100
    assert all(entry_id in path and path == whole[: len(path)] for entry_id, path in turns)


async def test_wait_holds_up_no_other_call(daemon, connect, name):
    chat = connect(daemon.socket).session(name)
    await chat.create()
    following = asyncio.create_task(chat.list_entries(wait=60))
    await asyncio.sleep(0)

    entry_id = await chat.append(user("a"))

    assert ids((await following).entries) == [entry_id]


async def test_entry_larger_than_the_sockets_buffer_goes_both_ways(daemon, connect, name):
    chat = connect(daemon.socket).session(name)
    entry = user("0123456789 " * 100_000)

    await chat.append(entry)

    is_intact = await chat.context() == [entry["message"]]
    assert is_intact


async def test_cancelled_call_leaves_no_reply_for_the_next(daemon, name):
    async with daemon.async_client() as client:
        chat = client.session(name)
        await chat.create()
        following = asyncio.create_task(chat.list_entries(wait=60))
        await asyncio.sleep(0)
        following.cancel()
        await asyncio.wait([following])

        entry_id = await chat.append(user("a"))

        assert (await chat.describe()).leaf == entry_id


async def test_write_whose_reply_is_lost_is_retried_and_stored_once(daemon, connect, chat, name):
    relay = daemon.home / f"{name}.sock"
    with relaying(daemon, relay, lost=2):
        entry_id = await connect(relay).session(name).append(user("once"), expect_leaf=None)

    assert ids(chat.list_entries().entries) == [entry_id]


async def test_bare_call_whose_reply_is_lost_is_not_sent_again(daemon, connect, chat, name):
    relay = daemon.home / f"{name}.sock"
    with relaying(daemon, relay, lost=1), pytest.raises(DaemonUnavailable, match="went away"):
        await connect(relay).call("append", session=name, entries=[user("no id")])

    assert chat.describe().entry_count == 1


@pytest.mark.parametrize("complete", [True, False])
@pytest.mark.parametrize("scope", ["store", "session"])
async def test_search_says_whether_it_was_complete(daemon, connect, chat, scope, complete):
    word, relay = token(), daemon.home / f"{chat.name}.sock"
    chat.append(user(word))

    def as_told(reply):
        return json.dumps(json.loads(reply) | {"complete": complete}, separators=",:").encode()

    with relaying(daemon, relay, edit=as_told):
        client = connect(relay)
        hits = await (client if scope == "store" else client.session(chat.name)).search(word)

    assert [hit.session for hit in hits] == [chat.name]
    assert isinstance(hits, list)
    assert hits.complete is complete
    assert ("incomplete" in repr(hits)) == (not complete)


async def test_client_rides_through_a_restart(own_daemon, connect):
    chat = connect(own_daemon.socket, retry_seconds=120).session("s")
    first = await chat.append(user("a"))
    own_daemon.stop()

    second, _ = await asyncio.gather(chat.append(user("b")), asyncio.to_thread(own_daemon.start))

    assert ids(await chat.path()) == [first, second]


async def test_with_no_daemon_the_error_says_where_it_looked_and_what_to_do(connect, monkeypatch):
    monkeypatch.setenv("SESSIONMEMD_SOCKET", "/nonexistent/here.sock")

    with pytest.raises(DaemonUnavailable, match=r"/nonexistent/here\.sock.*sessionmemd serve"):
        await connect(None).status()


async def test_daemon_that_says_nothing_is_given_up_on(daemon, connect, name):
    with socket.socket(socket.AF_UNIX) as silent:
        silent.bind(str(daemon.home / f"{name}.sock"))
        silent.listen()

        with pytest.raises(DaemonUnavailable, match="did not answer"):
            await connect(silent.getsockname(), timeout=0.05).status()


async def test_timeout_may_be_longer_than_the_kernel_counts(daemon, connect):
    assert (await connect(daemon.socket, timeout=1e12).status()).pid == daemon.process.pid


def test_forked_child_does_not_share_its_parents_connection(client, name):
    def converse(role):
        chat = client.session(f"{name}-{role}")
        for _ in range(50):
            assert chat.append(user(role)) == chat.path()[-1]["id"]

    client.status()
    child = multiprocessing.get_context("fork").Process(target=converse, args=["child"])
    child.start()
    converse("parent")
    child.join()

    assert child.exitcode == 0


def test_threads_that_share_a_handle_take_turns_at_the_lease(chat):
    def turn(number):
        with chat.lock():
            chat.append(user(f"{number} asks"))
            chat.append(user(f"{number} answers"))

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(turn, range(24)))

    speakers = [message["content"].split()[0] for message in chat.context()]
    assert speakers[::2] == speakers[1::2]


def test_asyncio_client_outlives_its_event_loop(daemon, name):
    client = daemon.async_client()

    async def burst():
        await asyncio.gather(*(client.session(name).append(user("x")) for _ in range(40)))
        return (await client.session(name).describe()).entry_count

    assert [asyncio.run(burst()), asyncio.run(burst())] == [40, 80]
    asyncio.run(client.close())


def test_bytes_are_refused_as_a_messages_content(chat):
    with pytest.raises(TypeError, match="bytes"):
        chat.append_message("user", b"abc")
