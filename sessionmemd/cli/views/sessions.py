"""Lists of sessions: a table that fits the terminal, or a few lines for each."""

import time
from collections.abc import Sequence
from typing import TypeAlias

from sessionmem.protocol.replies import Listed
from sessionmemd.cli.filters import short_agent
from sessionmemd.cli.names import ShortNames, short_project
from sessionmemd.cli.periods import format_day, format_time
from sessionmemd.cli.quantities import counted, format_size, format_size_briefly
from sessionmemd.cli.terminal import Span, Terminal, cut_to, remark, table_width

_AGENT_CELLS = 8
_PROJECT_CELLS = 12
_WIDE_PROJECT_CELLS = 24
_WIDE_TERMINAL = 110
_NARROWEST_TITLE = 12

Family: TypeAlias = list[Listed]
"""A session, and then its subagents at any depth."""


class Described(Listed, frozen=True):
    entry_count: int | None = None
    cwd: str | None = None
    name: str | None = None


def group_by_parent(sessions: Sequence[Listed]) -> list[Family]:
    """A subagent whose parent is not among `sessions` stands by itself."""
    parents = {listed.session: listed.parent for listed in sessions}
    families = {listed.session: [listed] for listed in sessions}
    for listed in sessions:
        root, met = listed.session, set()
        while (parent := parents[root]) in parents and parent is not None and root not in met:
            met.add(root)
            root = parent
        if root not in met and root != listed.session:
            families[root] += families.pop(listed.session)
    return list(families.values())


def draw_families(
    out: Terminal, families: Sequence[Family], names: ShortNames, unfolded: bool
) -> None:
    if not families:
        return
    width = out.width or _WIDE_TERMINAL
    project_cells = _PROJECT_CELLS if width < _WIDE_TERMINAL else _WIDE_PROJECT_CELLS
    rows: list[list[Span]] = []
    titles: list[tuple[str, str, str]] = []
    for family in families:
        folded = "" if unfolded or len(family) == 1 else f" +{len(family) - 1}"
        for listed in family if unfolded else family[:1]:
            rows.append(
                [
                    (names.of(listed.session), "yellow"),
                    _day_or_hour(listed.updated),
                    (cut_to(short_agent(listed.agent), _AGENT_CELLS), "cyan"),
                    (cut_to(short_project(listed.project), project_cells), "green"),
                    (format_size_briefly(listed.bytes), "dim"),
                ]
            )
            titles.append(("" if listed is family[0] else "└ ", listed.title or "", folded))
    headings = ("ID", "DATE", "AGENT", "PROJECT", "SIZE")
    room = max(width - table_width([headings, *rows]), _NARROWEST_TITLE)
    for row, (lead, title, folded) in zip(rows, titles, strict=True):
        row.append((cut_to(lead + title, room - len(folded)) + folded, "dim" if lead else ""))
    out.table((*headings, "TITLE"), rows, right=(4,))
    if not unfolded and (subagents := sum(len(family) - 1 for family in families)):
        remark(
            f"+N counts a session's subagents; --all lists the {counted(subagents, 'subagent')}."
        )


def draw_at_length(out: Terminal, sessions: Sequence[Described]) -> None:
    """Whole names and folders are too long for a table on a terminal."""
    for listed in sessions:
        entries = "damaged" if listed.entry_count is None else counted(listed.entry_count, "entry")
        facts = (format_time(listed.updated), listed.agent, entries, format_size(listed.bytes))
        out.line((listed.session, "yellow"))
        if listed.title:
            out.wrapped("  ", (listed.title, "bold"))
        out.wrapped("  ", ("  ".join(filter(None, (*facts, listed.cwd))), "dim"))


def _day_or_hour(seconds: float | None) -> str:
    day, _, hour = format_time(seconds).partition(" ")
    return hour if day == format_day(time.time()) else day
