"""The `search` command."""

from typing import get_args

import click
import msgspec

from sessionmem.protocol.replies import Hits, Role
from sessionmemd.cli.filters import Filters, with_filters
from sessionmemd.cli.invocation import Invocation, complete_session, no_mask_option, through_socket
from sessionmemd.cli.names import find_session
from sessionmemd.cli.terminal import remark
from sessionmemd.cli.views.hits import draw_hits


@click.command()
@through_socket
@click.argument("words", metavar="QUERY...", nargs=-1, required=True)
@click.option(
    "-s", "--session", metavar="NAME", shell_complete=complete_session, help="Only in this session."
)
@click.option("--all-branches", is_flag=True, help="With --session: its other branches too.")
@click.option("-n", "--limit", type=click.IntRange(1), metavar="N", help="At most N hits.")
@click.option("--role", type=click.Choice(get_args(Role)), help="Only messages of this role.")
@no_mask_option
@with_filters
def search(
    run: Invocation,
    words: tuple[str, ...],
    session: str | None,
    all_branches: bool,
    limit: int | None,
    role: Role | None,
    no_mask: bool,
    filters: Filters,
) -> None:
    """Find text, also in what compaction has dropped.

    QUERY is a question or some keywords. Quotation marks ask for a phrase. To read a hit in its
    place, give its session and its id to "sessionmemd show SESSION ENTRY -C 2".
    """
    query = " ".join(words)
    session = session and find_session(run.client, session)
    fields = {"session": session, "all_branches": all_branches, "limit": limit, "role": role}
    fields["mask"] = not (no_mask or run.wants_json)
    found = msgspec.convert(run.client.call("search", query=query, **fields, **filters), Hits)
    if run.wants_json:
        run.out.json(found)
    else:
        for typed, word in found.corrections.items():
            remark(f'"{typed}" occurs nowhere, so "{word}" was searched for.')
        draw_hits(run.out, found, " ".join([query, *found.corrections.values()]))
        if not (found.hits or found.memories):
            remark("Nothing found.")
    if not found.complete:
        remark("Some sessions are still being indexed. Search again for more.")
