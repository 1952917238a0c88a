"""Long work that runs on the event loop, in slices so short that other clients barely notice.

A thread would be worse: it takes the GIL at each system call of the loop.
"""

import asyncio
import time

_SHORTEST_SLICE_SECONDS = 0.0003
_LONGEST_SLICE_SECONDS = 0.003
# After a pause so short that nobody else can have run, the next slice is longer.
_IDLE_PAUSE_SECONDS, _IDLE_SLICE_SECONDS = 0.00005, 0.001
# On a crowded loop turns are far apart, and the shortest slice would starve the work.
_SHARE_OF_THE_WAIT = 1 / 8
# A request takes several turns of the loop. After a step that could not be divided, others get time
# to finish theirs before the next such step.
_OVERLONG_SECONDS = 0.03
_REST_SECONDS = 0.005


class Pacer:
    def __init__(self) -> None:
        self._due = time.perf_counter() + _SHORTEST_SLICE_SECONDS

    async def yield_if_due(self) -> None:
        """Let other tasks run if this one has had its slice. Cancellation arrives here."""
        paused = time.perf_counter()
        if paused >= self._due:
            await asyncio.sleep(_REST_SECONDS if paused - self._due > _OVERLONG_SECONDS else 0)
            resumed = time.perf_counter()
            share = min((resumed - paused) * _SHARE_OF_THE_WAIT, _LONGEST_SLICE_SECONDS)
            is_alone = resumed - paused < _IDLE_PAUSE_SECONDS
            shortest = _IDLE_SLICE_SECONDS if is_alone else _SHORTEST_SLICE_SECONDS
            self._due = resumed + max(share, shortest)
