"""The commands that mend and remove: `check`, `repair`, `rm` and `prune`."""

import contextlib
import shlex
import sys
from collections.abc import Iterable

import click

from sessionmem import InvalidSession, Session
from sessionmem.protocol.replies import Damage
from sessionmemd.cli.amounts import counted, format_size, parse_duration
from sessionmemd.cli.endings import Exit, end
from sessionmemd.cli.invocation import (
    Invocation,
    all_sessions,
    complete_session,
    session_argument,
    through_socket,
)
from sessionmemd.cli.terminal import Terminal

_UNREADABLE = "unreadable"


@click.command()
@through_socket
@click.argument("sessions", metavar="[SESSION]...", nargs=-1, shell_complete=complete_session)
def check(run: Invocation, sessions: tuple[str, ...]) -> None:
    """Look for damage in some sessions, or in all.

    It changes nothing, and exits with 4 if it finds any.
    """
    names = sessions or [listed.session for listed in all_sessions(run.client)]
    with Terminal(sys.stderr).progress() as progress:
        found = {
            name: _find_damage(run.client.session(name))
            for name in progress.track(names, description="Checking")
        }
    damaged = {name: damage for name, damage in found.items() if damage}
    if run.wants_json:
        run.out.json({"sessions": [{"session": n, "damage": d} for n, d in found.items()]})
    else:
        for name, damage in damaged.items():
            run.out.line((name, "bold"))
            _draw_damage(run.out, damage)
            if damage[0].kind != _UNREADABLE:
                run.out.line((f"  to mend it: sessionmemd repair {shlex.quote(name)}", "dim"))
        verdict = (f"{len(damaged):,} damaged", "red") if damaged else ("no damage", "green")
        run.out.line(f"Checked {counted(len(found), 'session')}: ", verdict, ".")
    if damaged:
        end(Exit.DAMAGED)


@click.command()
@through_socket
@session_argument
def repair(run: Invocation, session: str) -> None:
    """Rewrite a damaged session clean.

    The original is kept in the session's folder. "sessionmemd check" tells beforehand what will be
    guessed.
    """
    damage = run.client.session(session).repair()
    if run.wants_json:
        run.out.json({"damage": damage})
    elif damage:
        run.out.line("Repaired ", (session, "bold"), ", keeping the original beside it:")
        _draw_damage(run.out, damage)
    else:
        run.out.line((session, "bold"), " has no damage.")


@click.command()
@through_socket
@click.argument(
    "sessions", metavar="SESSION...", nargs=-1, required=True, shell_complete=complete_session
)
@click.option("--purge", is_flag=True, help="Remove them for good, with any copies in the trash.")
def rm(run: Invocation, sessions: tuple[str, ...], purge: bool) -> None:
    """Move sessions to the trash.

    If a name is unknown, nothing is removed. With --purge, the name may be one that only the trash
    still holds, so an unknown one is no error.
    """
    chats = [run.client.session(name) for name in dict.fromkeys(sessions)]
    # To the daemon, deleting what is not there is a retry. From a person, it is a slip.
    for chat in () if purge else chats:
        with contextlib.suppress(InvalidSession):
            chat.describe()
    for chat in chats:
        chat.delete(purge=purge)
        if not run.wants_json:
            run.out.line(
                (chat.name, "bold"), " is gone for good." if purge else " is in the trash."
            )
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
@click.option("--dry-run", is_flag=True, help="List what would go; remove nothing.")
def prune(run: Invocation, older_than: float, dry_run: bool) -> None:
    """Remove old sessions for good, and empty the trash.

    Every session that was last written more than DURATION ago is deleted for good, unless it is in
    use. The whole trash is emptied too, however recently a session went there. Neither can be
    undone: try --dry-run first.
    """
    pruned = run.client.prune(older_than, dry_run=dry_run)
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


def _find_damage(chat: Session) -> list[Damage]:
    try:
        return chat.check()
    except InvalidSession as error:
        return [Damage(_UNREADABLE, error.details.get("line", 1), error.message)]


def _draw_damage(out: Terminal, faults: Iterable[Damage]) -> None:
    for damage in faults:
        place = f"line {damage.line}: "
        out.wrapped("  ", (place, "yellow"), damage.message.removeprefix(place))
