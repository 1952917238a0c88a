import asyncio
import os
import random
import re
import signal
import time
from functools import partial

import anyio
import pytest

from sessionmemd.transcript.reader import FileChanged
from sessionmemd.workers.bounds import Bounds, Guard
from sessionmemd.workers.bundling import Bundler
from sessionmemd.workers.nursery import Nursery
from sessionmemd.workers.pool import Job, Overrun, Workers, urgently

JOB, OTHER = Job("notes", "chat"), Job("notes", "other")
MIB = 1024 * 1024


def loop_and_catch_all():
    while True:
        try:
            while True:
                pass
        except BaseException:
            continue


def backtrack():
    re.fullmatch(r"(x+)+y", "x" * 100)


def loop_in_c():
    sum(range(10**18))


def sleep():
    time.sleep(3600)


def hog():
    kept = []
    while True:
        kept.append(b"x" * MIB)


def allocate_at_once():
    return len(b"x" * (256 * MIB))


def crash():
    os.kill(os.getpid(), signal.SIGKILL)


def refuse():
    raise FileChanged


def wait_at(fifo):
    with open(fifo, "w") as file:
        file.write(str(os.getpid()))
    sleep()


async def until_gone(pid):
    with anyio.fail_after(30):
        while os.path.exists(f"/proc/{pid}"):
            await anyio.sleep(0.01)


@pytest.fixture
def pool():
    nurseries = []

    def make(seconds=60):
        nurseries.append(Nursery())
        return Workers(nurseries[-1], Bounds(seconds, 64 * MIB), most=2)

    yield make
    for nursery in nurseries:
        nursery.close()


async def test_one_other_process_answers_call_after_call(pool):
    workers = pool()

    assert await workers.run(JOB, int, "ff", base=16) == 255
    assert await workers.run(JOB, bytes.upper, b"x" * 3 * MIB) == b"X" * 3 * MIB
    assert await workers.run(JOB, os.getpid) == await workers.run(OTHER, os.getpid) != os.getpid()


async def test_exception_comes_back_as_itself_and_sets_nothing_aside(pool):
    workers = pool()

    with pytest.raises(FileChanged, match="another program") as raised:
        await workers.run(JOB, refuse)

    assert raised.value.message == FileChanged().message
    assert "in refuse" in raised.value.__notes__[0]
    assert not workers.set_aside()


@pytest.mark.parametrize(
    ("fault", "seconds", "reason"),
    [
        (loop_and_catch_all, 0.05, "took more than 0.05.* s"),
        (backtrack, 0.05, "took more than 0.05.* s"),
        (loop_in_c, 0.05, "took more than 0.05.* s"),
        (sleep, 0.05, "took more than 0.05.* s"),
        (hog, 60, "took more than 64 MiB"),
        (allocate_at_once, 60, "took more than 64 MiB"),
        (crash, 60, "crashed twice"),
    ],
)
async def test_job_that_passes_a_bound_is_refused_until_pardoned(pool, fault, seconds, reason):
    workers = pool(seconds)

    for work in (fault, os.getpid):
        with pytest.raises(Overrun, match=reason):
            await workers.run(JOB, work)

    assert list(workers.set_aside()) == [JOB]
    assert await workers.run(OTHER, len, "abc") == 3
    workers.pardon("chat")
    assert await workers.run(JOB, len, "abc") == 3


async def test_memory_is_bounded_where_the_system_enforces_no_limit(pool, monkeypatch):
    monkeypatch.setattr(Guard, "_limit_address_space", lambda self, more: None)

    with pytest.raises(Overrun, match="64 MiB"):
        await pool(2).run(JOB, hog)


async def test_stuck_job_takes_one_worker_and_its_cancellation_kills_that(pool, tmp_path):
    workers, fifo = pool(), tmp_path / "fifo"
    os.mkfifo(fifo)

    async with anyio.create_task_group() as tasks:
        for _ in range(5):
            tasks.start_soon(workers.run, JOB, wait_at, fifo)
        pid = int(await anyio.Path(fifo).read_text())
        assert await workers.run(OTHER, len, "abc") == 3
        tasks.cancel_scope.cancel()

    await until_gone(pid)
    assert not workers.set_aside()


async def test_worker_holds_none_of_the_daemons_files(pool):
    descriptors = await pool().run(JOB, os.listdir, "/dev/fd")

    assert len(descriptors) == 5  # The standard three, its socket, and the listing.


async def test_killed_worker_and_killed_nursery_are_replaced(pool):
    workers = pool()
    worker, nursery = await workers.run(JOB, os.getpid), await workers.run(JOB, os.getppid)
    os.kill(nursery, signal.SIGKILL)
    os.waitid(os.P_PID, nursery, os.WEXITED | os.WNOWAIT)
    os.kill(worker, signal.SIGKILL)

    assert await workers.run(JOB, os.getppid) != nursery


def read_spans(spans, read_at):
    return [read_at(offset, length) for offset, length in spans]


def read_for_ever(read_at):
    while True:
        for offset in range(0, 8 * MIB, MIB):
            read_at(offset, 1)


async def test_worker_reads_any_part_of_a_file_through_the_daemon(pool):
    dice = random.Random(1)
    data = dice.randbytes(3 * MIB + 5)
    onward = [(offset, 50_000) for offset in range(0, 4 * MIB, 50_000)]
    spans = onward + [(dice.randrange(4 * MIB), 2 ** dice.randrange(20) - 1) for _ in range(200)]

    def read_at(offset, length):
        return data[offset : offset + length]

    found = await pool().run_reading(JOB, read_at, len(data), partial(read_spans, spans))

    assert found == read_spans(spans, read_at)


async def test_bound_grows_with_what_is_read_but_not_with_reading_it_again(pool):
    def read_at(offset, length):
        return bytes(length if offset == 0 else 0)

    with pytest.raises(Overrun, match=r"took more than 0\.3 s"):
        await pool(0.05).run_reading(JOB, read_at, 99 * MIB, read_for_ever)


async def test_housekeeping_waits_for_other_calls_but_not_for_its_own(pool, monkeypatch):
    monkeypatch.setattr("sessionmemd.workers.pool._LONGEST_DEFERENCE_SECONDS", 3600)
    workers, began = pool(), [anyio.Event(), anyio.Event()]

    async def keep_house(number):
        async with workers.housekeeping():
            began[number].set()
            await workers.run(Job("listing", str(number)), sleep)

    await workers.run(JOB, len, "")
    async with anyio.create_task_group() as tasks:
        async with anyio.create_task_group() as wanted:
            wanted.start_soon(workers.run, JOB, sleep)
            await anyio.wait_all_tasks_blocked()
            tasks.start_soon(keep_house, 0)
            await anyio.sleep(0.2)
            assert not began[0].is_set()
            wanted.cancel_scope.cancel()
        with anyio.fail_after(30):
            await began[0].wait()
            await anyio.sleep(0.2)
            tasks.start_soon(keep_house, 1)
            await began[1].wait()
        tasks.cancel_scope.cancel()


async def test_housekeeping_goes_on_in_the_end_beside_endless_work(pool):
    workers = pool()
    await workers.run(JOB, len, "")

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(workers.run, JOB, sleep)
        await anyio.wait_all_tasks_blocked()
        with anyio.fail_after(30):
            async with workers.housekeeping():
                assert await workers.run(OTHER, len, "ab") == 2
        tasks.cancel_scope.cancel()


async def test_urgent_call_passes_the_queue_for_workers(pool):
    workers, answered = pool(), []

    async def queue_up():
        answered.append(await workers.run(OTHER, len, "abc"))

    async with anyio.create_task_group() as tasks:
        for name in ("first", "second"):
            tasks.start_soon(workers.run, Job("notes", name), sleep)
        tasks.start_soon(queue_up)
        await anyio.wait_all_tasks_blocked()

        with anyio.fail_after(30), urgently():
            assert await workers.run(JOB, len, "ab") == 2

        assert not answered
        tasks.cancel_scope.cancel()


async def at_once(bundler, *works):
    calls = (bundler.run(Job("importing", str(n)), 0, work) for n, work in enumerate(works))
    return await asyncio.gather(*calls, return_exceptions=True)


async def test_short_calls_at_one_moment_share_a_worker_and_keep_their_own_outcomes(pool):
    bundler = Bundler(pool())

    *pids, refusal, number = await at_once(bundler, os.getpid, os.getpid, refuse, partial(int, "7"))

    assert pids[0] == pids[1] != os.getpid()
    assert (type(refusal), number) == (FileChanged, 7)


@pytest.mark.parametrize("fault", [loop_in_c, allocate_at_once, crash])
async def test_only_the_call_that_spoils_a_bundle_is_blamed(pool, fault):
    workers = pool(0.2 if fault is loop_in_c else 60)

    first, spoilt, last = await at_once(
        Bundler(workers), partial(int, "1"), fault, partial(int, "2")
    )

    assert (first, type(spoilt), last) == (1, Overrun, 2)
    assert list(workers.set_aside()) == [Job("importing", "1")]


@pytest.mark.parametrize("turns", [1, 2, 3])
async def test_a_bundle_outlives_the_call_that_began_it(pool, turns):
    bundler = Bundler(pool())
    first, second = (asyncio.create_task(bundler.run(job, 0, int)) for job in (JOB, OTHER))
    for _ in range(turns):
        await asyncio.sleep(0)

    first.cancel()

    assert await second == await bundler.run(JOB, 0, int) == 0
