import asyncio
import errno
import threading

import pytest

from sessionmemd.storage.sync_threads import SyncThreads


class HeldSync:
    def __init__(self, error=None):
        self.reached, self.released, self._error = threading.Event(), threading.Event(), error

    def __call__(self, descriptor):
        self.reached.set()
        assert self.released.wait(60)
        if self._error:
            raise self._error

    async def start(self, threads):
        task = asyncio.create_task(threads.run(self, 0))
        assert await asyncio.to_thread(self.reached.wait, 60)
        return task


async def test_each_caller_hears_of_its_own_sync():
    def sync(descriptor):
        if descriptor % 3:
            raise OSError(errno.EIO, str(descriptor))

    threads = SyncThreads()
    calls = [threads.run(sync, descriptor) for descriptor in range(100)]
    outcomes = await asyncio.gather(*calls, return_exceptions=True)
    assert [o and o.strerror for o in outcomes] == [str(n) if n % 3 else None for n in range(100)]


async def test_a_slow_sync_holds_up_no_other():
    threads, slow, synced = SyncThreads(), HeldSync(), []
    task = await slow.start(threads)
    await threads.run(synced.append, 7)
    assert (synced, task.done()) == ([7], False)
    slow.released.set()
    await task


@pytest.mark.parametrize(
    ("error", "heard"), [(None, asyncio.CancelledError), (OSError(errno.EIO, "I/O"), OSError)]
)
async def test_a_cancelled_caller_waits_for_the_sync_and_hears_of_its_failure(error, heard):
    threads, held = SyncThreads(), HeldSync(error)
    task = await held.start(threads)
    task.cancel()
    await threads.run(lambda descriptor: None, 0)
    assert not task.done()
    held.released.set()
    with pytest.raises(heard):
        await task
