"""An agent's own screen, for what it does only when a person types: rewinding, for one."""

import contextlib
import os
import re
import select
import termios
import time

from tests.support.agents.offline import start_offline

_PATIENCE_SECONDS = 60
_ESCAPES = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\a\x1b]*(?:\a|\x1b\\))")
# Agents take keys that come closer together than this for pasted text.
_KEY_SECONDS = 0.15
_IDLE_SECONDS = 1


class Terminal:
    def __init__(self, descriptor):
        self._descriptor = descriptor
        self._drawn = b""

    @property
    def drawn(self):
        """The text that was drawn since the last key."""
        return _ESCAPES.sub("", self._drawn.decode(errors="replace"))

    def wait_until(self, condition):
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while not condition():
            assert time.monotonic() < deadline, self.drawn[-3000:]
            if select.select([self._descriptor], [], [], 0.05)[0]:
                self._drawn += os.read(self._descriptor, 65536)

    def wait_for(self, text):
        """Spaces don't count, since a move of the cursor may stand for them."""
        self.wait_until(lambda: "".join(text.split()) in "".join(self.drawn.split()))

    def wait_until_idle(self):
        """An agent that is at work keeps a spinner turning."""
        self.wait_until(lambda: not select.select([self._descriptor], [], [], _IDLE_SECONDS)[0])

    def press(self, keys):
        due = time.monotonic() + _KEY_SECONDS
        self.wait_until(lambda: time.monotonic() > due)
        self._drawn = b""
        os.write(self._descriptor, keys.encode())

    def enter(self, line):
        self.press(line)
        self.wait_until(lambda: self.drawn)
        self.press("\r")


@contextlib.contextmanager
def open_terminal(agent, *arguments):
    """Run a `Program` on a terminal. It is killed at the end."""
    ours, theirs = os.openpty()
    termios.tcsetwinsize(theirs, (50, 120))
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    options = {"cwd": agent.project, "env": agent.env | {"TERM": "xterm-256color"}} | streams
    try:
        with start_offline([*agent.words, *arguments], agent.model.handler(), **options):
            yield Terminal(ours)
    finally:
        os.close(ours)
        os.close(theirs)
