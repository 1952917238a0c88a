"""The commands on what a project remembers: `brief`, `memories`, `remember` and `forget`."""

import contextlib
import difflib
import os
import re
import sys

import click

from sessionmem import Client, Excluded, NotFound
from sessionmem.protocol.replies import Done, Memory, Remembered
from sessionmemd.cli.invocation import Invocation, all_sessions, complete_session, through_socket
from sessionmemd.cli.names import find_project, require_whole_name, short_project
from sessionmemd.cli.terminal import remark
from sessionmemd.cli.views.memories import draw_memories
from sessionmemd.cli.views.notes import draw_notes

# A person would rather wait than read half of a brief.
_PATIENCE_SECONDS = 20

_project_option = click.option(
    "--project", metavar="NAME", help="Its name, or a folder.  [default: the current folder's]"
)
_named_option = click.option("--project", "named", metavar="NAME", help="The same as PROJECT.")


@click.command()
@through_socket
@click.argument("project", required=False)
@_named_option
@click.option(
    "--max-tokens",
    type=click.IntRange(1),
    default=2000,
    metavar="N",
    help="Make it fit this size.  [default: 2000]",
)
def brief(run: Invocation, named: str | None, project: str | None, max_tokens: int) -> None:
    """Print what a new conversation in a project is told.

    PROJECT is a name or a folder, by default the current one.
    """
    name = _choose(run.client, named or project)
    found = run.client.brief(name, max_tokens=max_tokens, timeout=_PATIENCE_SECONDS)
    if run.wants_json:
        run.out.json(found)
    elif found.brief:
        draw_notes(run.out, found.brief)
    else:
        unknown = _warning_if_unknown(run.client, name)
        remark(f"There is nothing to say of {name}{unknown or f' in {max_tokens:,} tokens.'}")


@click.command()
@through_socket
@click.argument("project", required=False)
@_named_option
@click.option("--all", "with_ended", is_flag=True, help="Also the replaced and the forgotten.")
def memories(run: Invocation, named: str | None, project: str | None, with_ended: bool) -> None:
    """List what a project remembers.

    Each line has its id, kind, author, date and source. The author is "user" or "agent" for what
    they pinned, "quote" for words picked from a conversation, and "model" for a model's wording.
    Correct a line with "remember --replaces", or take it out with "forget".
    """
    name = _choose(run.client, named or project)
    found = run.client.memories(name, all=with_ended)
    if run.wants_json:
        run.out.json(found)
        return
    draw_memories(run.out, found.memories)
    if not found.complete:
        remark("Some sessions are still being read; run this again for their memories.")
    elif not found.memories:
        remark(f"Nothing is remembered of {name}{_warning_if_unknown(run.client, name) or '.'}")


@click.command()
@through_socket
@click.argument("words", metavar="TEXT...", nargs=-1, required=True)
@_project_option
@click.option("--replaces", metavar="ID", help="The memory that this one corrects.")
@click.option("--everywhere", is_flag=True, help="For all your repositories and folders.")
def remember(
    run: Invocation,
    words: tuple[str, ...],
    project: str | None,
    replaces: str | None,
    everywhere: bool,
) -> None:
    """Pin a text to the top of a project's brief.

    With - as TEXT, it is read from standard input.
    """
    if everywhere and project and not replaces:
        raise click.UsageError("Give --project or --everywhere, not both.")
    text = sys.stdin.read().removeprefix("\ufeff") if words == ("-",) else " ".join(words)
    name = None if everywhere and not replaces else _choose(run.client, project)
    old = _find(run.client, name, replaces) if name and replaces else None
    replaces = old.id if old else replaces
    pin_id = run.client.remember(name, text.strip(), replaces=replaces, everywhere=everywhere)
    if run.wants_json:
        run.out.json(Remembered(pin_id))
        return
    if name is None or everywhere or (old and old.everywhere):
        place = "for all your repositories and folders."
    else:
        place = f"to {name}{_warning_if_unknown(run.client, name) or '.'}"
    run.out.line("Pinned as ", (pin_id, "bold"), f" {place}")
    if old:
        run.out.line(f"It replaces {old.id}: {old.text}")


@click.command()
@through_socket
@click.argument("target", metavar="ID")
@_project_option
@click.option(
    "-s", "--session", metavar="NAME", shell_complete=complete_session, help="The entry's session."
)
@click.option("--undo", is_flag=True, help="Bring it back.")
def forget(
    run: Invocation, target: str, project: str | None, session: str | None, undo: bool
) -> None:
    """Take one line off a project's memory, or forget an entry.

    ID is any that "memories" or the brief shows. For another entry, name its session. A forgotten
    entry leaves notes, briefs and search. Nothing is erased: "redact" and "rm --purge" do that.
    """
    if project and session:
        raise click.UsageError("Give --project or --session, not both.")
    memory = None
    if session:
        require_whole_name(run.client, session)
    else:
        name = _choose(run.client, project)
        if memory := _find(run.client, name, target):
            run.client.forget(name, memory.id, undo=undo)
        else:
            session = _session_with(run.client, name, target)
    if session:
        run.client.session(session).forget(target, undo=undo)
    done = "Brought back" if undo else "Forgot"
    if run.wants_json:
        run.out.json(Done())
    elif memory:
        run.out.line(f"{done} {memory.id}: {memory.text}")
    else:
        run.out.line(f"{done} entry {target} of {session}.")


def _find(client: Client, project: str, memory_id: str) -> Memory | None:
    """An id may be pasted with the brackets that the brief puts around it."""
    with contextlib.suppress(Excluded):
        listed = client.memories(project, all=True).memories
        return next((each for each in listed if each.id == memory_id.strip("[]")), None)
    return None


def _choose(client: Client, project: str | None) -> str:
    return find_project(client, project) if project else os.getcwd()


def _warning_if_unknown(client: Client, project: str) -> str:
    """Return the end of a sentence about a project with no sessions, which may be a typo."""
    if client.list_sessions(project=project, limit=1).sessions:
        return ""
    known = {short_project(listed.project) for listed in all_sessions(client)}
    meant = difflib.get_close_matches(short_project(project), sorted(known), n=1, cutoff=0.65)
    return ", which has no sessions." + "".join(f" Did you mean {name}?" for name in meant)


def _session_with(client: Client, project: str, entry_id: str) -> str:
    """Return the session of an entry that the project's list or its brief cites."""
    with contextlib.suppress(Excluded):
        listed = client.memories(project, all=True).memories
        holders = {s.session for memory in listed for s in memory.sources if s.id == entry_id}
        found = client.brief(project, timeout=_PATIENCE_SECONDS)
        if re.search(rf"[ \[]{re.escape(entry_id)}[,\]]", found.brief):
            holders |= {name for name in found.sessions if _has_entry(client, name, entry_id)}
        if len(holders) == 1:
            return holders.pop()
    raise NotFound(
        f'"{entry_id}" is no memory of {project}, nor one entry in its brief; see "sessionmemd '
        "memories\", or add --project NAME for another project's, or --session NAME for any entry"
    )


def _has_entry(client: Client, session: str, entry_id: str) -> bool:
    try:
        client.session(session).get_entry(entry_id)
    except NotFound:
        return False
    return True
