"""`ls`: which sessions there are."""

import os
from itertools import islice
from typing import get_args

import click
from msgspec import structs

from sessionmem import Client, InvalidSession, NotFound
from sessionmem.places import absolute_path
from sessionmem.protocol.replies import Listed
from sessionmem.protocol.requests import Clock
from sessionmemd.cli.filters import Filters, is_filtered, with_filters
from sessionmemd.cli.invocation import Invocation, all_sessions, no_mask_option, through_socket
from sessionmemd.cli.names import ShortNames
from sessionmemd.cli.terminal import remark
from sessionmemd.cli.views.sessions import Described, draw_at_length, draw_families, group_by_parent
from sessionmemd.integration.short_ids import is_named_by


@click.command()
@through_socket
@click.argument("prefix", required=False)
@with_filters
@click.option("--cwd", type=click.Path(), help="Only the sessions started in this folder.")
@click.option("-n", "--limit", type=click.IntRange(1, 2**53), metavar="N", help="The newest N.")
@click.option("-a", "--all", "unfolded", is_flag=True, help="Give each subagent a row too.")
@click.option("-l", "--long", is_flag=True, help="Print whole names, entry counts and folders.")
@click.option(
    "--sort",
    type=click.Choice(get_args(Clock)),
    default="updated",
    show_default=True,
    help="By the conversation's last message (updated), or by the file's last write.",
)
@no_mask_option
def ls(
    run: Invocation,
    prefix: str | None,
    filters: Filters,
    cwd: str | None,
    limit: int | None,
    unfolded: bool,
    long: bool,
    sort: Clock,
    no_mask: bool,
) -> None:
    """List the sessions, newest first.

    With PREFIX, only those whose names start with it. The ID column is enough for the commands that
    read. --long and --json give whole names.
    """
    folder = os.path.normpath(absolute_path(cwd)) if cwd else None
    mask = not (no_mask or run.wants_json)
    if long or run.wants_json:
        found = all_sessions(run.client, mask, prefix=prefix, cwd=folder, order=sort, **filters)
        sessions = list(islice(found, limit))
        described = [_describe(run.client, listed, mask) for listed in sessions] if long else []
        if run.wants_json:
            run.out.json({"sessions": described or sessions})
            return
        draw_at_length(run.out, described)
    else:
        sessions = list(all_sessions(run.client, mask, cwd=folder, order=sort, **filters))
        names = ShortNames(all_sessions(run.client) if cwd or is_filtered(filters) else sessions)
        sessions = [listed for listed in sessions if is_named_by(listed.session, prefix or "")]
        draw_families(run.out, group_by_parent(sessions)[:limit], names, unfolded)
    if sessions:
        return
    if prefix or cwd or is_filtered(filters):
        remark("No session matches.")
    else:
        remark('No sessions yet. "sessionmemd import" brings in those of your agents.')


def _describe(client: Client, listed: Listed, mask: bool) -> Described:
    try:
        description = client.session(listed.session).describe()
    except (InvalidSession, NotFound):
        return Described(**structs.asdict(listed))
    cwd = (description.header or {}).get("cwd")
    return Described(
        **structs.asdict(listed),
        entry_count=description.entry_count,
        cwd=cwd if isinstance(cwd, str) else None,
        # A session that has a name has it for its title, which the daemon has masked.
        name=description.name and (listed.title if mask else description.name),
    )
