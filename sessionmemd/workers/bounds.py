"""What one call may use, and how a worker holds itself to that whatever its code does."""

import contextlib
import os
import resource
import signal
import threading
from collections.abc import Callable, Iterator

from msgspec import Struct

from sessionmem.protocol.limits import REQUEST_BYTES
from sessionmemd.system import address_space_bytes, peak_memory_bytes

_MIB = 1024 * 1024
_SECONDS_PER_MIB = 2
# JSON that is all empty arrays takes 25 times its size once it is decoded.
_MEMORY_PER_BYTE = 40
# Time is the processor's, so that a busy machine fails nobody. This ends a call that only waits.
_WAITING_FACTOR = 20
_CHECK_SECONDS = 0.02
_SLOW_SECONDS = 1
_SLOW_NICENESS = 10
_KEPT_BYTES = 64 * _MIB


class Bounds(Struct, frozen=True):
    seconds: float
    memory_bytes: int

    def for_input(self, size: int) -> "Bounds":
        """Add what work in proportion to `size` bytes may take.

        No entry is larger than a request, and more than that need not be held at once.
        """
        seconds = self.seconds + _SECONDS_PER_MIB * size / _MIB
        return Bounds(seconds, self.memory_bytes + _MEMORY_PER_BYTE * min(size, REQUEST_BYTES))


class OutOfTime(BaseException):
    """It is no Exception, so that the interrupted code does not catch it by mistake."""


@contextlib.contextmanager
def interrupted_after(seconds: float) -> Iterator[None]:
    """Raise OutOfTime in the block once the process has computed for so long.

    This stops Python code and `re`, but no other C code, and only on the main thread.
    """
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    signal.signal(signal.SIGVTALRM, _raise_out_of_time)
    signal.setitimer(signal.ITIMER_VIRTUAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)


def _raise_out_of_time(number: int, frame: object) -> None:
    raise OutOfTime


class Guard:
    """Takes over the process's timers. `on_overflow` must end the process."""

    def __init__(self, on_overflow: Callable[[], None]) -> None:
        self._on_overflow = on_overflow
        self._first_peak = peak_memory_bytes()
        self._first_address_space = address_space_bytes()
        self._allowed: Bounds | None = None
        self._checks = 0
        self._address_limit = resource.getrlimit(resource.RLIMIT_AS)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # A dump would hold the conversation.
        # With no handler, the kernel itself ends the process, even in the middle of C code.
        signal.signal(signal.SIGPROF, signal.SIG_DFL)
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.signal(signal.SIGVTALRM, self._check)

    @property
    def is_spent(self) -> bool:
        """Neither a lowered priority nor a grown heap can be undone, except by a new process."""
        was_slow = self._checks * _CHECK_SECONDS >= _SLOW_SECONDS
        return was_slow or peak_memory_bytes() - self._first_peak > _KEPT_BYTES

    @contextlib.contextmanager
    def enforcing(self) -> Iterator[None]:
        """Hold the block to what `allow` is told in it."""
        self._allowed, self._checks = None, 0
        signal.setitimer(signal.ITIMER_VIRTUAL, _CHECK_SECONDS, _CHECK_SECONDS)
        try:
            yield
        finally:
            for timer in (signal.ITIMER_VIRTUAL, signal.ITIMER_REAL, signal.ITIMER_PROF):
                signal.setitimer(timer, 0)
            resource.setrlimit(resource.RLIMIT_AS, self._address_limit)

    def allow(self, bounds: Bounds) -> None:
        """Set the bounds for the whole block, or raise them."""
        if bounds == self._allowed:
            return
        more = bounds.seconds - (self._allowed.seconds if self._allowed else 0)
        for timer, factor in ((signal.ITIMER_PROF, 1), (signal.ITIMER_REAL, _WAITING_FACTOR)):
            signal.setitimer(timer, signal.getitimer(timer)[0] + more * factor)
        self._limit_address_space(bounds.memory_bytes)
        self._allowed = bounds

    def _check(self, number: int, frame: object) -> None:
        if self._allowed and peak_memory_bytes() - self._first_peak > self._allowed.memory_bytes:
            self._on_overflow()
        self._checks += 1
        if self._checks == round(_SLOW_SECONDS / _CHECK_SECONDS):
            os.nice(_SLOW_NICENESS)

    def _limit_address_space(self, more: int) -> None:
        """Linux refuses the very allocation that is too much. Elsewhere `_check` finds it after."""
        if self._first_address_space is None:
            return
        wanted = self._first_address_space + more
        soft, hard = self._address_limit
        if soft == resource.RLIM_INFINITY or wanted < soft:
            resource.setrlimit(resource.RLIMIT_AS, (wanted, hard))
