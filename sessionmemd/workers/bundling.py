"""Short calls that come at the same moment, as in a large import, share one trip to a worker."""

import asyncio
import contextlib
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar, cast

from sessionmemd.workers.pool import Job, Workers

T = TypeVar("T")

_MOST_CALLS = 8
_SHORT_BYTES = 256 * 1024


class _Bundle:
    """`results` has those of the calls that returned, by their place in `works`."""

    def __init__(self) -> None:
        self.works: list[Callable[[], Any]] = []
        self.results: dict[int, Any] = {}
        self.ended = asyncio.Event()


class Bundler:
    """A call that gets no result from its bundle, for whatever reason, is made again alone.

    So its errors and its bounds are its own, and it must be safe to run twice.
    """

    def __init__(self, workers: Workers) -> None:
        self._workers = workers
        self._open: _Bundle | None = None

    async def run(self, job: Job, size: int, work: Callable[[], T]) -> T:
        """As `Workers.run_sized`, for work on `size` bytes of text."""
        if size <= _SHORT_BYTES and job not in self._workers.set_aside():
            if self._open is None or len(self._open.works) == _MOST_CALLS:
                self._open = _Bundle()
            bundle, place = self._open, len(self._open.works)
            bundle.works.append(work)
            await (bundle.ended.wait() if place else self._lead(bundle))
            if place in bundle.results:
                return cast(T, bundle.results[place])
        return await self._workers.run_sized(job, size, work)

    async def _lead(self, bundle: _Bundle) -> None:
        try:
            try:
                await asyncio.sleep(0)
            finally:
                if self._open is bundle:
                    self._open = None
            if len(bundle.works) > 1:
                results = await self._workers.attempt(partial(_run_each, bundle.works))
                bundle.results = results or {}
        finally:
            bundle.ended.set()


def _run_each(works: list[Callable[[], Any]]) -> dict[int, Any]:
    results = {}
    for place, work in enumerate(works):
        with contextlib.suppress(Exception):
            results[place] = work()
    return results
