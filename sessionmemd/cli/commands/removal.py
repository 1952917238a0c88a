"""The commands that remove sessions: `rm` and `prune`."""

import shlex
import sys
from typing import get_args

import click

from sessionmem import Client, NotFound
from sessionmem.protocol.replies import ProjectContents
from sessionmem.protocol.requests import Clock
from sessionmemd.cli.invocation import RETRY_SECONDS, Invocation, complete_session, through_socket
from sessionmemd.cli.names import find_listed_project, require_whole_name
from sessionmemd.cli.quantities import counted, format_size, parse_duration
from sessionmemd.cli.questions import confirm
from sessionmemd.cli.terminal import Terminal, remark
from sessionmemd.integration.records import Reader, forget_readers_in

_FOREVER_SECONDS = 1e12
_FOLDERS_SHOWN = 10


@click.command()
@through_socket
@click.argument("sessions", metavar="[SESSION]...", nargs=-1, shell_complete=complete_session)
@click.option("--project", metavar="NAME", help="Remove this project's sessions and memories.")
@click.option("--purge", is_flag=True, help="Remove them for good, with any copies in the trash.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask before removing a project.")
@click.option("--undo", is_flag=True, help="Bring a removed project back from the trash.")
def rm(
    run: Invocation,
    sessions: tuple[str, ...],
    project: str | None,
    purge: bool,
    yes: bool,
    undo: bool,
) -> None:
    """Move sessions, or a whole project, to the trash.

    If a name is unknown, nothing is removed. With --purge, it may be one that only the trash holds.
    With --project, it shows what will go, and asks first.
    """
    if project == "" or bool(sessions) == (project is not None):
        raise click.UsageError("Give either sessions, or --project with a project's name.")
    if undo and (purge or project is None):
        raise click.UsageError("--undo goes with --project, and without --purge.")
    if project is None:
        _remove_sessions(run, sessions, purge)
        return
    # A large project takes as long as it takes.
    with Client(run.socket, timeout=None, retry_seconds=RETRY_SECONDS) as client:
        name = find_listed_project(client, project)
        if undo:
            _report(run, client.delete_project(name, undo=True), "is back. It has:")
        else:
            _remove_project(run, client, name, purge=purge, yes=yes)


def _remove_project(run: Invocation, client: Client, name: str, *, purge: bool, yes: bool) -> None:
    held = client.delete_project(name, dry_run=True)
    in_trash = held.trashed_sessions or held.trashed_memories
    # A purge also takes what is left of a list: forgotten lines, and the names of its folders.
    is_known = held.project in {each.project for each in client.projects(all=purge)}
    if not (is_known or (purge and in_trash)):
        advice = "add --purge to remove what is in the trash" if in_trash else "see `projects`"
        raise NotFound(f"{held.project} has no sessions and no memories; {advice}")
    if not yes:
        errors = Terminal(sys.stderr)
        errors.line("The project ", (held.project, "bold"), " has:")
        _draw_contents(errors, held)
        confirm("Remove all of it for good?" if purge else "Move it to the trash?")
    gone = client.delete_project(held.project, purge=purge)
    if purge:
        forget_readers_in([held.project, *held.folders])
    _report(run, gone, "is gone for good. It had:" if purge else "is in the trash, with:")
    if not purge:
        undoing = shlex.join(["sessionmemd", "rm", "--project", held.project, "--undo"])
        remark(f"Until the next `prune`, this brings it back: {undoing}")
    remark("Your agents' own files are unchanged. To store nothing new, exclude the project.")


def _report(run: Invocation, contents: ProjectContents, fate: str) -> None:
    if run.wants_json:
        run.out.json(contents)
    else:
        run.out.line((contents.project, "bold"), " ", fate)
        _draw_contents(run.out, contents)


def _draw_contents(out: Terminal, held: ProjectContents) -> None:
    out.line("  ", counted(len(held.sessions), "session"))
    if held.subagents:
        out.line("  ", counted(len(held.subagents), "subagent"))
    out.line("  ", counted(held.memories, "memory"))
    if held.trashed_sessions:
        out.line("  ", counted(held.trashed_sessions, "session"), " already in the trash")
    if held.trashed_memories:
        out.line("  ", counted(held.trashed_memories, "memory"), " already in the trash")
    for folder in held.folders[:_FOLDERS_SHOWN]:
        out.line(("  from ", "dim"), folder)
    if (more := len(held.folders) - _FOLDERS_SHOWN) > 0:
        out.line((f"  and {counted(more, 'more folder')}", "dim"))


def _remove_sessions(run: Invocation, sessions: tuple[str, ...], purge: bool) -> None:
    chats = [run.client.session(name) for name in dict.fromkeys(sessions)]
    trashed = run.client.prune(_FOREVER_SECONDS, dry_run=True).trashed if purge else []
    # To the daemon, deleting what is not there is a retry. From a person, it is a slip.
    for chat in chats:
        if chat.name not in trashed:
            require_whole_name(run.client, chat.name)
    fate = " is gone for good." if purge else " is in the trash."
    for chat in chats:
        chat.delete(purge=purge)
        if purge:
            Reader(chat.name).drop()
        if not run.wants_json:
            run.out.line((chat.name, "bold"), fate)
    if run.wants_json:
        run.out.json({"sessions": [chat.name for chat in chats], "purged": purge})


@click.command()
@through_socket
@click.option(
    "--older-than",
    type=parse_duration,
    required=True,
    metavar="DURATION",
    help="Such as 30d or 12h. The units are w, d, h, m (minutes) and s.",
)
@click.option(
    "--by",
    type=click.Choice(get_args(Clock)),
    default="modified",
    show_default=True,
    help="Count from the file's last write, or from the conversation's last message (updated).",
)
@click.option("--dry-run", is_flag=True, help="List what would go; remove nothing.")
def prune(run: Invocation, older_than: float, by: Clock, dry_run: bool) -> None:
    """Remove old sessions for good, and empty the trash.

    Every session that was last written more than DURATION ago is deleted for good, unless it is in
    use. The whole trash is emptied too, however recently a session went there. Neither can be
    undone: try --dry-run first.
    """
    pruned = run.client.prune(older_than, dry_run=dry_run, by=by)
    if run.wants_json:
        run.out.json(pruned)
        return
    for name in pruned.sessions:
        run.out.line(("old     ", "red"), name)
    for name in pruned.trashed:
        run.out.line(("trash   ", "red"), name)
    for name in pruned.in_use:
        run.out.line(("in use  ", "green"), name, (" (kept)", "dim"))
    run.out.line(
        "Would remove " if dry_run else "Removed ",
        counted(len(pruned.sessions), "old session"),
        f" and {len(pruned.trashed):,} from the trash, freeing {format_size(pruned.bytes)}.",
    )
