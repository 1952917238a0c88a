"""Conversations in a project, and the sections of its brief."""

import itertools
import re

from tests.support.entries import assistant, result, user
from tests.support.records import START, iso

DAY = 86_400
_FRAME = re.compile(
    r"^- (?:[\d-]{10} )?| \[[^\[]*\]$|(?<= )\[\w{8}\] |, on [\d-]{10}, the user said"
)


class Project:
    """Each conversation is a day later than the one before. A bare text is the user's."""

    def __init__(self, store, name="shop"):
        self.store, self.name = store, name
        self._days = itertools.count()

    def converse(self, *entries, session=None):
        day = next(self._days)
        session = session or f"{self.name}-{day}"
        self.store.ok("create", session=session, project=self.name)
        entries = [each for entry in entries for each in _as_entries(entry)]
        timed = [e | {"timestamp": iso(START + day * DAY + n)} for n, e in enumerate(entries)]
        return session, self.store.ok("append", session=session, entries=timed)["ids"]

    def ask(self, **fields):
        return self.store.ok("brief", project=self.name, **{"timeout": 60} | fields)

    def memories(self, **fields):
        """Return the list's lines by their texts."""
        listed = self.store.ok("memories", project=self.name, **fields)["memories"]
        return {memory["text"]: memory for memory in listed}

    def remember(self, text, **fields):
        return self.store.ok("remember", project=self.name, text=text, **fields)["id"]

    def forget(self, memory_id, **fields):
        self.store.ok("forget", project=self.name, id=memory_id, **fields)

    def brief(self, **fields):
        return self.ask(**fields)["brief"]

    def section(self, title):
        """Return the texts of the section with these words in its title, without date or source."""
        for block in self.brief().split("\n## ")[1:]:
            heading, *lines = block.removesuffix("</sessionmemd-brief>").splitlines()
            if title in heading:
                return [_FRAME.sub("", line) for line in lines]
        return []

    def rules(self):
        return [text.strip("“”") for text in self.section("standing rules")]


def called(tool, output="ok", *, fails=False, **arguments):
    return [assistant(calls=[("c", tool, arguments)]), result("c", output, fails)]


def ran(command, output="ok", *, fails=False):
    return called("bash", output, fails=fails, command=command)


def committed(title):
    return ran(f'git commit -m "{title}"', f"[main 1a2b3c4] {title}\n 1 file changed")


def _as_entries(entry):
    if isinstance(entry, str):
        return [user(entry)]
    return entry if isinstance(entry, list) else [entry]


def beside(earlier, later):
    """A line of `Project.section` on which a later word stands."""
    return f"“{earlier}” Later: “{later}”"
