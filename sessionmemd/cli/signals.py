"""Leaving nothing behind when a command is stopped by SIGINT, SIGTERM or SIGHUP."""

import contextlib
import signal
import sys
from collections.abc import Callable, Iterator

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def exit_code_for(number: int) -> int:
    """Return the code by which a shell reports a process that this signal ended."""
    return 128 + number


def unwinding_on_signals() -> contextlib.AbstractContextManager[None]:
    """Have SIGTERM and SIGHUP run the `finally` blocks, as Ctrl-C does."""
    return _handling_signals(lambda number: sys.exit(exit_code_for(number)))


@contextlib.contextmanager
def signals_postponed() -> Iterator[None]:
    """For a step that leaves something behind if it is cut in half."""
    received: list[int] = []
    with _handling_signals(received.append):
        yield
    if received:
        signal.raise_signal(received[0])


@contextlib.contextmanager
def _handling_signals(handle: Callable[[int], None]) -> Iterator[None]:
    # A signal that was ignored, as under nohup, stays so.
    heeded = [number for number in _STOP_SIGNALS if signal.getsignal(number) != signal.SIG_IGN]
    before = {number: signal.signal(number, lambda sign, _: handle(sign)) for number in heeded}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
