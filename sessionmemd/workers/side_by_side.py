"""Working off a list with enough tasks to keep the cores busy."""

import os
from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

import anyio

T = TypeVar("T")

# One more than the cores, as each also waits for the daemon. Its loop cannot feed more than four.
AT_ONCE = min((os.cpu_count() or 1) + 1, 4)


async def for_each(items: Sequence[T], work: Callable[[T], Awaitable[None]]) -> None:
    """Begin the items in order. The first failure cancels the rest, and is raised."""
    waiting = iter(items)

    async def work_off() -> None:
        for item in waiting:
            await work(item)

    if len(items) < 2:
        await work_off()
        return
    try:
        async with anyio.create_task_group() as tasks:
            for _ in range(AT_ONCE):
                tasks.start_soon(work_off)
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from None
