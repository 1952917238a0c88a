"""Running work that may never return. anyio's threads would keep the process from exiting."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

T = TypeVar("T")


class DetachedThreads:
    def __init__(self) -> None:
        self._abandoned: list[tuple[str, Future[Any]]] = []

    def count_abandoned(self, owner: str) -> int:
        """Return how many of the owner's threads still run with nobody waiting for them."""
        self._abandoned = [(name, future) for name, future in self._abandoned if not future.done()]
        return sum(name == owner for name, _ in self._abandoned)

    async def run(self, owner: str, work: Callable[[], T]) -> T:
        """Run `work` in a new thread. If cancelled, it runs on and its result is discarded."""
        future: Future[T] = Future()
        future.set_running_or_notify_cancel()

        def run() -> None:
            try:
                future.set_result(work())
            except Exception as error:
                future.set_exception(error)

        threading.Thread(target=run, name="extractor", daemon=True).start()
        try:
            return await asyncio.wrap_future(future)
        finally:
            if not future.done():
                self._abandoned.append((owner, future))
