"""The `blame` command."""

import os

import click
import msgspec

from sessionmem.protocol.replies import Blamed
from sessionmemd.cli.invocation import Invocation, no_mask_option, through_socket
from sessionmemd.cli.names import find_project
from sessionmemd.cli.terminal import remark
from sessionmemd.cli.views.hits import draw_changes


@click.command()
@through_socket
@click.argument("target", metavar="FILE-OR-COMMIT", type=click.Path(readable=False))
@click.option(
    "-n", "--limit", type=click.IntRange(1), default=20, metavar="N", help="At most N sessions."
)
@click.option("--project", metavar="NAME", help="Only this project: its name, or a folder.")
@no_mask_option
def blame(run: Invocation, target: str, limit: int, project: str | None, no_mask: bool) -> None:
    """Tell which sessions changed a file, or made a commit.

    The newest comes first, each with the request that led to its last change. To read that change
    in its place, give its session and its id to "sessionmemd show SESSION ENTRY -C 2".
    """
    project = project and find_project(run.client, project)
    fields = {"target": target, "cwd": os.getcwd(), "project": project, "limit": limit}
    mask = not (no_mask or run.wants_json)
    found = msgspec.convert(run.client.call("blame", **fields, mask=mask), Blamed)
    if run.wants_json:
        run.out.json(found)
    elif found.changes:
        draw_changes(run.out, found.changes)
    elif found.commit:
        remark(f"No stored session made the commit {found.commit}.")
    else:
        remark(f"No stored session changed {found.file}.")
    if not found.complete:
        remark("Some sessions are still being indexed. Ask again for more.")
