"""`learn`: having the model read what is new in a project, or seeing what it would be sent."""

import os
import sys
from collections.abc import Iterator

import click
from msgspec import structs

from sessionmem import Client
from sessionmem.protocol.replies import Learned
from sessionmemd.cli.exits import Exit, complain, end
from sessionmemd.cli.invocation import Invocation, through_socket
from sessionmemd.cli.names import find_project
from sessionmemd.cli.quantities import counted, format_size
from sessionmemd.cli.terminal import Terminal, remark

_TITLE = "Reading sessions"
# The sessions are to be counted before the model has read the first.
_FIRST_SECONDS = 0.1
_REDRAW_SECONDS = 1


@click.command()
@through_socket
@click.argument("project", required=False)
@click.option("--dry-run", is_flag=True, help="Print what would be sent, and send nothing.")
def learn(run: Invocation, project: str | None, dry_run: bool) -> None:
    """Have the model bring a project's memory up to date.

    PROJECT is a name or a folder, by default the current one. The daemon also does this by itself,
    once a project has gone quiet. Choose the model with "setup --model".
    """
    name = find_project(run.client, project) if project else os.getcwd()
    learned = run.client.learn(name, dry_run=True) if dry_run else _follow(run.client, name)
    if run.wants_json:
        run.out.json(learned)
    elif dry_run:
        _draw_requests(run.out, learned)
    elif learned.tokens:
        run.out.line(
            f"{counted(learned.added, 'line')} added, {learned.replaced:,} replaced or closed, "
            f"{learned.rejected:,} rejected, for {counted(learned.tokens, 'token')}. "
            'See "sessionmemd memories".'
        )
    elif learned.complete:
        run.out.line(f"Nothing is new in {name}.")
    if learned.error:
        complain(learned.error)
        end(Exit.REFUSED)


def _follow(client: Client, project: str) -> Learned:
    """Each reply counts what was done since the one before."""
    try:
        replies = [client.learn(project, timeout=_FIRST_SECONDS)]
        if not _has_ended(replies[0]):
            replies += _show_progress(client, project, replies[0])
    except KeyboardInterrupt:
        remark("The daemon goes on reading, and calling the model, until it is done.")
        raise
    counts = ("added", "replaced", "rejected", "tokens")
    sums = {name: sum(getattr(reply, name) for reply in replies) for name in counts}
    return structs.replace(replies[-1], **sums)


def _show_progress(client: Client, project: str, reply: Learned) -> Iterator[Learned]:
    """Yield the replies after this one. The tokens show that a long session is getting on."""
    progress = Terminal(sys.stderr).progress()
    bar = progress.add_task(_TITLE, total=reply.sessions_left or None)
    done = left = tokens = 0
    try:  # `with` would leave the bar and hide the cursor, if Ctrl-C came as it is first drawn.
        progress.start()
        while not _has_ended(reply):
            tokens += reply.tokens
            # It is 0 while the daemon has yet to count them, and grows when a session arrives.
            if reply.sessions_left:
                done, left = done + max(left - reply.sessions_left, 0), reply.sessions_left
            title = f"{_TITLE}, {counted(tokens, 'token')} so far" if tokens else _TITLE
            progress.update(bar, description=title, completed=done, total=done + left or None)
            reply = client.learn(project, timeout=_REDRAW_SECONDS if left else _FIRST_SECONDS)
            yield reply
    finally:
        progress.stop()


def _has_ended(reply: Learned) -> bool:
    return reply.complete or bool(reply.error)


def _draw_requests(out: Terminal, learned: Learned) -> None:
    for number, text in enumerate(learned.requests, start=1):
        remark(f"Request {number} of {len(learned.requests)}:")
        for line in text.split("\n"):
            out.line(line)
    size = format_size(sum(len(text.encode()) for text in learned.requests))
    summary = (
        f"{counted(len(learned.requests), 'request')}: {size}, about {learned.tokens:,} tokens."
    )
    if len(learned.requests) > 1:
        summary += " Each will also list the lines that those before it have added."
    remark(f"{summary} Nothing was sent.")
