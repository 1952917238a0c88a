"""`redact`: take one text out of the whole store."""

import sys

import click
from msgspec import structs

from sessionmem import Client
from sessionmem.protocol.replies import Redacted
from sessionmemd.cli.invocation import RETRY_SECONDS, Invocation, through_socket
from sessionmemd.cli.quantities import counted
from sessionmemd.cli.questions import confirm
from sessionmemd.cli.terminal import Terminal

# More than the daemon takes, so that it refuses a longer text and never gets the start of one.
_READ_CHARACTERS = 128 * 1024


@click.command()
@through_socket
@click.option("--dry-run", is_flag=True, help="List what holds the text; change nothing.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask first.")
def redact(run: Invocation, dry_run: bool, yes: bool) -> None:
    """Take a secret out of everything stored, for good.

    The text is read from standard input, or asked for unseen. "[redacted]" takes its place in
    transcripts, notes, memories, indexes, the trash and backups, and in all that is stored later.
    The agents' own files are not changed: those that still hold it are named at the end.
    """
    from sessionmemd.integration.leftovers import files_that_hold

    text = _read_text()
    # It reads the whole store, however long that takes.
    with Client(run.socket, timeout=None, retry_seconds=RETRY_SECONDS) as client:
        if not (yes or dry_run):
            _draw_holders(Terminal(sys.stderr), client.redact(text, dry_run=True), "It is in")
            confirm("Redact it? This cannot be undone.")
        found = client.redact(text, dry_run=dry_run)
    agent_files = [str(file) for file in files_that_hold(text)]
    if run.wants_json:
        run.out.json(structs.asdict(found) | {"agent_files": agent_files})
        return
    _draw_holders(run.out, found, "It is in" if dry_run else "Removed it from")
    run.out.line("Pages that you exported, and your backups, were not looked at.")
    if agent_files:
        run.out.line("These files of your agents still hold it. Edit or remove them yourself:")
    else:
        run.out.line("None of your agents' history files holds it.")
    for file in agent_files:
        run.out.line(f"  {file}")


def _read_text() -> str:
    if sys.stdin.isatty():
        return str(click.prompt("The text to redact", hide_input=True, err=True)).strip()
    try:
        with click.open_file("-", encoding="utf-8-sig") as stream:
            return str(stream.read(_READ_CHARACTERS)).strip()
    except UnicodeDecodeError:
        raise click.UsageError("The text on standard input is not UTF-8.") from None


def _draw_holders(out: Terminal, found: Redacted, lead: str) -> None:
    if not (found.sessions or found.files):
        out.line("Nothing that is stored holds it.")
        return
    entries, sessions = counted(found.entries, "entry"), counted(found.sessions, "session")
    files = f", and {counted(found.files, 'other file')} of the store" if found.files else ""
    out.line(f"{lead} {entries} of {sessions}{files}", ":" if found.names else ".")
    for name in found.names:
        out.line(f"  {name}")
