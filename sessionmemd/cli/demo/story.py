"""A day in one project. Only the two agents' files are invented: the daemon makes all else."""

from pathlib import Path

from sessionmem import Client, Session
from sessionmem.protocol.replies import Hits
from sessionmemd.cli.demo.steps import announce, show_compaction
from sessionmemd.cli.extraction import update_notes
from sessionmemd.cli.names import ShortNames
from sessionmemd.cli.terminal import Terminal
from sessionmemd.cli.views.hits import draw_hits
from sessionmemd.cli.views.notes import draw_notes
from sessionmemd.cli.views.sessions import draw_families, group_by_parent

AGENT_FILES = tuple(Path(__file__).with_name(f"{name}.jsonl") for name in ("first", "second"))
# The folder in which both agents worked.
PROJECT = "/home/me/shop"

_PATIENT_SECONDS = 60
_SHOWN_SECTIONS = ("Asked", "Decisions", "Problems", "Log")
_QUESTION = "why did we charge people twice?"


def tell_story(client: Client, out: Terminal) -> None:
    announce(out, "1. Import what two agents did in one project (the sessions are invented)")
    first, _ = (client.session(client.import_file(file).session) for file in AGENT_FILES)
    listed = client.list_sessions(order="updated").sessions
    draw_families(out, group_by_parent(listed), ShortNames(listed), unfolded=False)

    announce(out, "2. The notes on the first session, made with no model")
    _show_notes(first, out)

    announce(out, "3. Compact it: the notes take the place of all but its end")
    show_compaction(first, out)

    announce(out, f"4. Ask: {_QUESTION}")
    draw_hits(out, Hits(client.search(_QUESTION, limit=1)), _QUESTION)

    announce(out, "5. The next day, a new session of any agent starts with this brief")
    draw_notes(out, client.brief(PROJECT, timeout=_PATIENT_SECONDS).brief)


def _show_notes(chat: Session, out: Terminal) -> None:
    """Whole notes would take a screen of their own."""
    update_notes(chat)
    others = []
    for section in chat.notes().split("\n\n## ")[1:]:
        heading = section.partition("\n")[0]
        if heading in _SHOWN_SECTIONS:
            draw_notes(out, f"## {section}")
        else:
            others.append(heading)
    out.wrapped("", (f"Not shown here: {', '.join(others)}.", "dim"))
