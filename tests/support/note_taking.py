"""Short ways to write an agent's work as entries, and to read the notes on it."""

import re
import secrets
from collections import defaultdict

from tests.support.entries import assistant, result


def take_notes(chat, *entries):
    """Return the notes by heading, with the whole text under "all". One not shown is ""."""
    if entries:
        chat.append_many(list(entries))
    chat.extract()
    assert chat.wait_for_extraction().outcome in ("done", "idle")
    notes = chat.notes()
    pieces = re.split(r"(?m)^## (\w+)\n", notes)
    sections = zip(pieces[1::2], map(str.strip, pieces[2::2]), strict=True)
    return defaultdict(str, sections, all=notes)


def tool(name, output="ok", *, fails=False, **arguments):
    call_id = secrets.token_hex(4)
    return [assistant(calls=[(call_id, name, arguments)]), result(call_id, output, fails)]


def run(command, output="", *, fails=False):
    return tool("bash", output, fails=fails, command=command)


def message(item):
    return {"type": "message", "message": item}


def lines(section):
    """Return a section's lines without their dates and citations."""
    bare = re.sub(r"(?m)^- (\(\d+-\d+-\d+\) )?(\d\d:\d\d )?| \[[\w-]+\]", "", section)
    return bare.splitlines()
