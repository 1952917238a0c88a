"""Asking the person before a step that changes much."""

import contextlib
import sys

import click


def confirm(question: str) -> None:
    """Return if the answer is yes. Where standard input is a pipe, the terminal itself is asked."""
    if sys.stdin.isatty():
        click.confirm(question, abort=True, err=True)
        return
    with contextlib.suppress(OSError), open("/dev/tty") as terminal:
        if sys.stderr.isatty():
            click.echo(f"{question} [y/N]: ", nl=False, err=True)
            if terminal.readline().strip().lower() not in ("y", "yes"):
                raise click.Abort
            return
    raise click.UsageError("There is no terminal to ask on; add --yes to go ahead.")
