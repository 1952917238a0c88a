"""The commands on what a session remembers: `notes` and `compact`."""

import time

import click
from msgspec import UNSET

from sessionmemd.cli.extraction import update_notes
from sessionmemd.cli.invocation import (
    Invocation,
    session_argument,
    through_socket,
)
from sessionmemd.cli.names import find_session, require_whole_name
from sessionmemd.cli.terminal import remark
from sessionmemd.cli.views.notes import describe_saving, draw_notes


@click.command()
@through_socket
@session_argument
@click.option("--refresh", is_flag=True, help="First bring the notes up to the latest entry.")
@click.option("--leaf", metavar="ID", help="The notes of the branch that ends at this entry.")
def notes(run: Invocation, session: str, refresh: bool, leaf: str | None) -> None:
    """Print a session's notes.

    If it has none yet, they are made now.
    """
    if refresh and leaf:
        raise click.UsageError("--refresh works on the current branch, so not with --leaf.")
    chat = run.client.session(find_session(run.client, session))
    found = chat.read_notes(leaf or UNSET)
    if refresh or not (found.notes or leaf):
        update_notes(chat)
        found = chat.read_notes()
    if run.wants_json:
        run.out.json(found)
    elif not found.notes:
        remark("This branch has no notes." if leaf else "There is nothing to take notes on yet.")
    else:
        draw_notes(run.out, found.notes)
        if time.localtime().tm_gmtoff:
            remark("The notes tell times in UTC, as the model reads them.")
        if not leaf and found.through != chat.describe().leaf:
            remark(f"These notes go as far as entry {found.through}; --refresh adds the rest.")


@click.command()
@through_socket
@session_argument
@click.option(
    "--keep-tokens",
    type=click.IntRange(0),
    metavar="N",
    help="Keep at least this much of the end.  [default: the daemon's setting]",
)
@click.option(
    "--max-tokens",
    type=click.IntRange(1),
    metavar="N",
    help="Make the whole new context fit this size, or fail.",
)
@click.option("--dry-run", is_flag=True, help="Print the summary and the figures; write nothing.")
def compact(
    run: Invocation, session: str, keep_tokens: int | None, max_tokens: int | None, dry_run: bool
) -> None:
    """Replace the start of a session's context by its notes.

    No model is called, and the transcript keeps every entry.
    """
    require_whole_name(run.client, session)
    result = run.client.session(session).compact(
        keep_tokens, dry_run=dry_run, max_tokens=max_tokens
    )
    if run.wants_json:
        run.out.json(result)
    elif result.summary is None:
        run.out.line(
            f"Nothing to drop: the context, of {result.tokens_before:,} tokens, "
            "is no more than a compaction keeps."
        )
    elif dry_run:
        draw_notes(run.out, result.summary)
        run.out.line()
        run.out.line("Would compact: ", *describe_saving(result), ". Nothing was written.")
    else:
        run.out.line("Compacted: ", *describe_saving(result), f", as entry {result.id}.")
