"""Running work that may never return. anyio's threads would keep the process from exiting."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

T = TypeVar("T")


async def run_detached(work: Callable[[], T]) -> T:
    """Run `work` in a thread of its own. If cancelled, it runs on and its result is discarded."""
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, name="extractor", daemon=True).start()
    return await asyncio.wrap_future(future)
