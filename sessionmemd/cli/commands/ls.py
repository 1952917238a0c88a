"""`ls`: which sessions there are."""

import os
import time
from itertools import islice

import click
from msgspec import structs

from sessionmem import Client, InvalidSession, NotFound
from sessionmem.places import absolute_path
from sessionmem.protocol.replies import Listed
from sessionmemd.cli.invocation import Invocation, all_sessions, through_socket
from sessionmemd.cli.quantities import format_duration, format_size
from sessionmemd.cli.terminal import Span, remark

_TITLES = ("MODIFIED", "SIZE", "SESSION")
_MORE_TITLES = ("ENTRIES", "FOLDER", "NAME")


class _Described(Listed, frozen=True):
    entry_count: int | None = None
    cwd: str | None = None
    name: str | None = None


@click.command()
@through_socket
@click.argument("prefix", required=False)
@click.option("--cwd", type=click.Path(), help="Only the sessions started in this folder.")
@click.option("-n", "--limit", type=click.IntRange(1, 2**53), metavar="N", help="The newest N.")
@click.option("-l", "--long", is_flag=True, help="Open each one, for its entries, folder and name.")
def ls(run: Invocation, prefix: str | None, cwd: str | None, limit: int | None, long: bool) -> None:
    """List the sessions, newest first.

    With PREFIX, only those whose names start with it.
    """
    folder = os.path.normpath(absolute_path(cwd)) if cwd else None
    sessions = list(islice(all_sessions(run.client, prefix, folder), limit))
    if long:
        sessions = [_describe(run.client, listed) for listed in sessions]
    if run.wants_json:
        run.out.json({"sessions": sessions})
    elif sessions:
        titles = _TITLES + _MORE_TITLES if long else _TITLES
        run.out.table(titles, map(_cells, sessions), right=(0, 1, 3))
    elif prefix or cwd:
        remark("No session matches.")
    else:
        remark('No sessions yet. "sessionmemd import ~/.pi/agent/sessions" brings in those of pi.')


def _describe(client: Client, listed: Listed) -> _Described:
    try:
        description = client.session(listed.session).describe()
    except (InvalidSession, NotFound):
        return _Described(**structs.asdict(listed))
    cwd = (description.header or {}).get("cwd")
    return _Described(
        **structs.asdict(listed),
        entry_count=description.entry_count,
        cwd=cwd if isinstance(cwd, str) else None,
        name=description.name,
    )


def _cells(listed: Listed) -> list[Span]:
    age = format_duration(time.time() - listed.modified)
    cells: list[Span] = [f"{age} ago", format_size(listed.bytes), (listed.session, "bold")]
    if isinstance(listed, _Described):
        entries = "?" if listed.entry_count is None else f"{listed.entry_count:,}"
        cells += [entries, (listed.cwd or "", "dim"), listed.name or ""]
    return cells
