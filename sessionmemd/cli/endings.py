"""How a command ends: its exit code, and a message in place of a traceback."""

import contextlib
import io
import os
import signal
import sys
from collections.abc import Callable, Iterator
from enum import IntEnum
from typing import NoReturn

import click

from sessionmem import DaemonUnavailable, InvalidSession, SessionMemError
from sessionmemd.cli.terminal import Terminal, remark, split_lines

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_BY_SIGNAL = 128


class Exit(IntEnum):
    """docs/cli.md promises these numbers. Wrong usage is 2, which click gives."""

    REFUSED = 1
    NO_DAEMON = 3
    DAMAGED = 4
    PARTLY_DONE = 5


def end(code: int) -> NoReturn:
    raise click.exceptions.Exit(code)


def complain(message: str) -> None:
    remark(f"Error: {message}", "red")


@contextlib.contextmanager
def ending_cleanly() -> Iterator[None]:
    try:
        try:
            yield
        finally:
            # Python's own flush at exit would report a closed pipe with a traceback.
            sys.stdout.flush()
    except KeyboardInterrupt:
        end(_BY_SIGNAL + signal.SIGINT)
    except BrokenPipeError:
        _discard_output()
        end(_BY_SIGNAL + signal.SIGPIPE)
    except click.ClickException as error:
        _show_plainly(error)
        end(error.exit_code)
    except SessionMemError as error:
        complain(error.message)
        codes = {DaemonUnavailable: Exit.NO_DAEMON, InvalidSession: Exit.DAMAGED}
        end(codes.get(type(error), Exit.REFUSED))
    except OSError as error:
        if error.filename is None:
            _discard_output()
        cause = error.strerror or str(error)
        complain(f"{error.filename}: {cause}" if error.filename else cause)
        end(Exit.REFUSED)


def unwinding_on_signals() -> contextlib.AbstractContextManager[None]:
    """Have SIGTERM and SIGHUP run the `finally` blocks, as Ctrl-C does."""
    return _handling_signals(lambda number: sys.exit(_BY_SIGNAL + number))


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


def _show_plainly(error: click.ClickException) -> None:
    """click quotes arguments as they came, and a shell's glob can bring any file name."""
    shown, terminal = io.StringIO(), Terminal(sys.stderr)
    error.show(shown)
    for line in split_lines(shown.getvalue()):
        terminal.line(line)


def _discard_output() -> None:
    """What is still buffered would fail again at each flush."""
    with contextlib.suppress(io.UnsupportedOperation), open(os.devnull, "wb") as nowhere:
        os.dup2(nowhere.fileno(), sys.stdout.fileno())
