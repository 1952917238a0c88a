"""The real daemon, with an extractor that fails on cue. The cue is a user's message.

RAISE        it raises, for as long as `failing` exists in the daemon's home
HOLD <fifo>  it hangs until the FIFO has been opened and closed, and goes through the second time
"""

import contextlib
import functools
import os
import sys
from pathlib import Path

COMMAND = [sys.executable, __file__]


class Gate:
    """A place where one extraction stops until the test lets it go."""

    def __init__(self, folder):
        self._fifo = folder / f"gate-{os.urandom(4).hex()}"
        self.cue = f"HOLD {self._fifo}"
        self.arm()

    def arm(self):
        os.mkfifo(self._fifo)

    def disarm(self):
        """Let extractions through, until `arm`."""
        self._fifo.unlink()

    @contextlib.contextmanager
    def holding(self):
        """Wait until the extractor is at the gate, and keep it there for the block."""
        with self._fifo.open("w"):
            self._fifo.unlink()
            yield


def main():
    from sessionmemd.cli import main as command
    from sessionmemd.notes.extractor import Extractor

    extract = Extractor.extract

    @functools.wraps(extract)  # Pickle finds a method by its name.
    def extract_on_cue(self, inputs, messages, cwd):
        for cue in (message.text for message in messages):
            if cue == "RAISE" and (Path.home() / "failing").exists():
                raise RuntimeError("on cue")
            if cue.startswith("HOLD "):
                with contextlib.suppress(FileNotFoundError):
                    Path(cue.removeprefix("HOLD ")).read_bytes()
        return extract(self, inputs, messages, cwd)

    Extractor.extract = extract_on_cue
    command()


if __name__ == "__main__":
    main()
