"""`projects`, and `projects merge`."""

import shlex
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import click

from sessionmem import Client, NotFound
from sessionmem.protocol.replies import Project
from sessionmemd.cli.invocation import Invocation, socket_option, through_socket
from sessionmemd.cli.names import find_listed_project, short_project
from sessionmemd.cli.periods import format_day
from sessionmemd.cli.terminal import Span, Terminal, remark

_FOLDERS_SHOWN = 3


@click.group(invoke_without_command=True)
@click.option("--json", "wants_json", is_flag=True, help="Print JSON, for a program to read.")
@socket_option
@click.pass_context
def projects(context: click.Context, socket: Path | None, wants_json: bool) -> None:
    """List the projects, with their folders, sessions and last use.

    A project is a repository with all its clones and worktrees, a plain folder, or a name that an
    application chose.
    """
    if context.invoked_subcommand is None:
        _list(socket=socket, wants_json=wants_json)
    else:
        context.default_map = {"merge": {"socket": socket, "wants_json": wants_json}}


@projects.command()
@through_socket
@click.argument("source", metavar="FROM")
@click.argument("target", metavar="INTO", required=False)
@click.option("--undo", is_flag=True, help="Make FROM a project of its own again.")
def merge(run: Invocation, source: str, target: str | None, undo: bool) -> None:
    """Make FROM part of INTO: its sessions, its memories and all that it gains later.

    Name each as `projects` shows it, or by a folder in it.
    """
    if target is None and not undo:
        raise click.UsageError("give INTO, the project that takes FROM in")
    source = _find(run.client, source)
    into = None if undo or target is None else _find(run.client, target)
    merged = run.client.merge_projects(source, into, undo=undo)
    if undo and not merged.changed:
        raise NotFound(f"{source} was not merged into another project; see `projects`")
    if run.wants_json:
        run.out.json(merged)
    elif not merged.changed:
        run.out.line(f"They are one project already, {merged.project}.")
    elif undo:
        run.out.line(f"{merged.project} is a project of its own again.")
    else:
        run.out.line(f"{source} is now part of {merged.project}.")
        remark(f"To undo: {shlex.join(['sessionmemd', 'projects', 'merge', '--undo', source])}")


@through_socket
def _list(run: Invocation) -> None:
    listed = run.client.projects()
    if run.wants_json:
        run.out.json({"projects": listed})
    elif listed:
        _draw(run.out, listed)
    else:
        remark("There is no project yet. `sessionmemd import` brings in your agents' history.")


def _draw(out: Terminal, listed: Sequence[Project]) -> None:
    """Projects whose folders have one name are shown whole."""
    uses = Counter(short_project(each.project) for each in listed)
    table: list[list[Span]] = []
    for each in listed:
        short = short_project(each.project)
        first, *others = _whereabouts(each) or [""]
        name = short if uses[short] == 1 else each.project
        table.append([(name, "bold"), f"{each.sessions:,}", format_day(each.updated), first])
        table += [["", "", "", other] for other in others]
    out.table(("PROJECT", "SESSIONS", "LAST USED", "FOLDERS"), table, right=[1])


def _whereabouts(project: Project) -> list[Span]:
    notes = [f"merged: {name}" for name in project.merged]
    if (more := len(project.folders) - _FOLDERS_SHOWN) > 0:
        notes.insert(0, f"and {more:,} more")
    if project.excluded:
        notes.append("excluded: nothing new is stored")
    return [*project.folders[:_FOLDERS_SHOWN], *((note, "dim") for note in notes)]


def _find(client: Client, typed: str) -> str:
    """Unlike other commands, this one also knows the names that projects had before a merge."""
    merged = [name for each in client.projects() for name in each.merged]
    return find_listed_project(client, typed, merged)
