"""The commands that find and mend damage: `check` and `repair`."""

import shlex
import sys
from collections.abc import Iterable

import click

from sessionmem import InvalidSession, Session
from sessionmem.protocol.replies import Damage
from sessionmemd.cli.exits import Exit, end
from sessionmemd.cli.invocation import (
    Invocation,
    all_sessions,
    complete_session,
    session_argument,
    through_socket,
)
from sessionmemd.cli.names import find_session, require_whole_name
from sessionmemd.cli.quantities import counted
from sessionmemd.cli.terminal import Terminal

_UNREADABLE = "unreadable"


@click.command()
@through_socket
@click.argument("sessions", metavar="[SESSION]...", nargs=-1, shell_complete=complete_session)
def check(run: Invocation, sessions: tuple[str, ...]) -> None:
    """Look for damage in some sessions, or in all.

    It changes nothing, and exits with 4 if it finds any.
    """
    names = [find_session(run.client, typed) for typed in sessions]
    names = names or [listed.session for listed in all_sessions(run.client)]
    with Terminal(sys.stderr).progress() as progress:
        found = {
            name: _find_damage(run.client.session(name))
            for name in progress.track(names, description="Checking")
        }
    damaged = {name: damage for name, damage in found.items() if damage}
    nameless = [] if sessions else run.client.status().nameless
    if run.wants_json:
        checked = [{"session": name, "damage": damage} for name, damage in found.items()]
        run.out.json({"sessions": checked, "nameless": nameless})
    else:
        for file in nameless:
            _draw_nameless(run.out, file)
        for name, damage in damaged.items():
            run.out.line((name, "bold"))
            _draw_damage(run.out, damage)
            if damage[0].kind != _UNREADABLE:
                run.out.line((f"  to mend it: sessionmemd repair {shlex.quote(name)}", "dim"))
        faulty = len(damaged) + len(nameless)
        verdict = (f"{faulty:,} damaged", "red") if faulty else ("no damage", "green")
        checked_count = counted(len(found) + len(nameless), "session")
        run.out.line(f"Checked {checked_count}: ", verdict, ".")
    if damaged or nameless:
        end(Exit.DAMAGED)


@click.command()
@through_socket
@session_argument
def repair(run: Invocation, session: str) -> None:
    """Rewrite a damaged session clean.

    The original is kept in the session's folder. "sessionmemd check" tells beforehand what will be
    guessed.
    """
    require_whole_name(run.client, session)
    damage = run.client.session(session).repair()
    if run.wants_json:
        run.out.json({"damage": damage})
    elif damage:
        kept = ", keeping the original beside it" if any(each.line for each in damage) else ""
        run.out.line("Repaired ", (session, "bold"), f"{kept}:")
        _draw_damage(run.out, damage)
    else:
        run.out.line((session, "bold"), " has no damage.")


def _find_damage(chat: Session) -> list[Damage]:
    try:
        return chat.check()
    except InvalidSession as error:
        return [Damage(_UNREADABLE, error.details.get("line", 1), error.message)]


def _draw_nameless(out: Terminal, file: str) -> None:
    out.line((file, "bold"))
    out.wrapped("  ", "This session's name is lost, so no list or search shows it.")
    out.line(("  if you know the name: sessionmemd repair NAME", "dim"))
    anew = f"sessionmemd import {shlex.quote(file)} --session NAME, and delete this folder"
    out.line((f"  or else: {anew}", "dim"))


def _draw_damage(out: Terminal, faults: Iterable[Damage]) -> None:
    for damage in faults:
        place = f"line {damage.line}: " if damage.line else ""
        out.wrapped("  ", (place, "yellow"), damage.message.removeprefix(place))
