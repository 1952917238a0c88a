"""The pause after a failed call. It is one for all sessions, as the server and the key are."""

import math
from collections.abc import Callable

from sessionmemd.model.api import ModelError

_LONGEST_PAUSE = 15 * 60
_LONGEST_RETRY_AFTER = 24 * 3600
_DOUBLINGS = 20


class Backoff:
    def __init__(self, first_pause: float, clock: Callable[[], float]) -> None:
        self.failures = 0
        self._first_pause = first_pause
        self._clock = clock
        self._until = -math.inf
        self._cause = ""

    def seconds_left(self) -> float:
        return max(self._until - self._clock(), 0.0)

    def require_over(self) -> None:
        if left := self.seconds_left():
            raise ModelError(f"{self._cause} (backing off for {math.ceil(left)} s more)")

    def fail(self, cause: str, retry_after: float = 0) -> None:
        doubled = self._first_pause * 2 ** min(self.failures, _DOUBLINGS)
        pause = min(doubled, max(_LONGEST_PAUSE, self._first_pause))
        if retry_after > pause:
            pause = min(retry_after, _LONGEST_RETRY_AFTER)
        self._until = max(self._until, self._clock() + pause)
        self._cause = cause
        self.failures += 1

    def succeed(self) -> None:
        """A pause that a concurrent call has earned meanwhile still runs its course."""
        self.failures = 0
