"""A program's interactive screen: a pty, and a terminal emulator that shows what a person sees."""

import contextlib
import os
import pty
import re
import select
import termios
import time

import pyte

ENTER, ESCAPE, UP, CLEAR_LINE = "\r", "\x1b", "\x1b[A", "\x15"
_ROWS, _COLUMNS = 60, 160
_PATIENCE_SECONDS = 90
_IDLE_SECONDS = 1
_PASTE_SECONDS = 0.15  # Gemini CLI takes an Enter that comes sooner after a paste for a line break.
# Keyboard protocols, colour queries and pictures, whose ends pyte would show as text.
_UNKNOWN_TO_PYTE = re.compile(rb"\x1b\[[<>=][\d;]*[a-z]|\x1b\[\?u|\x1b[_P].*?\x1b\\", re.DOTALL)


class _Display(pyte.Screen):
    def __init__(self, terminal):
        super().__init__(_COLUMNS, _ROWS)
        self._terminal = terminal

    def write_process_input(self, data):
        os.write(self._terminal, data.encode())

    def select_graphic_rendition(self, *attributes, private=False):
        """Only the text matters."""

    def report_device_status(self, mode, private=False):
        if not private:
            super().report_device_status(mode)


class Screen:
    def __init__(self, process, terminal):
        self._process, self._terminal = process, terminal
        self._display = _Display(terminal)
        self._stream = pyte.ByteStream(self._display)

    @property
    def text(self):
        cells = self._display.buffer
        rows = ("".join(cells[y][x].data for x in range(_COLUMNS)) for y in range(_ROWS))
        return "\n".join(row.rstrip().replace("\xa0", " ") for row in rows).strip("\n")

    def shows(self, pattern):
        return re.search(pattern, self.text, re.MULTILINE)

    def wait_until(self, condition, what=""):
        """Return what `condition` returns, once that is true. The screen is read meanwhile."""
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while True:
            is_running = self._process.poll() is None
            self._read()
            if outcome := condition():
                return outcome
            assert is_running, f"it ended before {what}:\n{self.text}"
            assert time.monotonic() < deadline, f"it never came to {what}:\n{self.text}"

    def wait_for(self, pattern):
        return self.wait_until(lambda: self.shows(pattern), repr(pattern))

    def wait_until_idle(self):
        """An agent that is at work keeps a spinner turning."""
        self.wait_until(lambda: not select.select([self._terminal], [], [], _IDLE_SECONDS)[0])

    def press(self, keys):
        os.write(self._terminal, keys.encode())

    def paste(self, text):
        """Programs guess at fast typing, and may take the Enter after it for part of the text."""
        self.press(f"\x1b[200~{text}\x1b[201~")
        self.wait_for(re.escape(text))

    def enter(self, text):
        self.paste(text)
        time.sleep(_PASTE_SECONDS)
        self.press(ENTER)

    def _read(self):
        output, seconds = b"", 0.05
        with contextlib.suppress(OSError):  # The program has closed its end.
            while select.select([self._terminal], [], [], seconds)[0]:
                output, seconds = output + os.read(self._terminal, 65536), 0
        self._stream.feed(_UNKNOWN_TO_PYTE.sub(b"", output))


@contextlib.contextmanager
def open_screen(start):
    """Yield a program's `Screen`. `start` takes Popen's three streams, and manages its process."""
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (_ROWS, _COLUMNS))
    streams = {"stdin": theirs, "stdout": theirs, "stderr": theirs}
    with open(ours, "rb"), open(theirs, "rb"), start(**streams) as process:
        yield Screen(process, ours)
