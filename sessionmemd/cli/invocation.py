"""What the commands that use the socket share: `--socket`, `--json` and session names."""

import functools
import os
import re
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import click
from msgspec import Struct

from sessionmem import Client, SessionMemError
from sessionmem.places import absolute_path, default_socket
from sessionmem.protocol import codec, replies
from sessionmemd.cli.terminal import Terminal, plain
from sessionmemd.integration.upgrades import replace_if_older

# Enough to ride out a restart, without a long silence when a killed daemon left its socket.
RETRY_SECONDS = 2
_COMPLETIONS = 200


socket_option = click.option(
    "--socket",
    type=click.Path(dir_okay=False, readable=False, path_type=Path),
    metavar="PATH",
    help="The daemon's socket.  [default: $SESSIONMEMD_SOCKET, else in $XDG_RUNTIME_DIR]",
)


class Invocation(Struct, frozen=True):
    socket: Path | None
    client: Client
    out: Terminal
    wants_json: bool


def through_socket(command: Callable[..., None]) -> Callable[..., None]:
    """Add the shared options to a command, and pass it an Invocation before its own."""

    @click.option("--json", "wants_json", is_flag=True, help="Print JSON, for a program to read.")
    @socket_option
    @functools.wraps(command)
    def run(socket: Path | None, wants_json: bool, **arguments: Any) -> None:
        out = Terminal(sys.stdout)
        socket = absolute_path(socket) if socket else None
        replace_if_older(socket or default_socket())
        try:
            with Client(socket, retry_seconds=RETRY_SECONDS) as client:
                command(Invocation(socket, client, out, wants_json), **arguments)
        except SessionMemError as error:
            if wants_json:
                out.json_text(codec.encode_error(error))
            raise

    return run


def all_sessions(client: Client, mask: bool = True, **selection: Any) -> Iterator[replies.Listed]:
    """Yield every page of `client.list_sessions(**selection)`, by default with masked titles."""
    cursor = None
    while True:
        page = client.list_sessions(**selection, cursor=cursor, mask=mask)
        yield from page.sessions
        if (cursor := page.next) is None:
            return


def complete_session(context: click.Context, _: click.Parameter, typed: str) -> list[str]:
    socket = context.params.get("socket") or context.find_root().params.get("socket")
    try:
        with Client(socket, timeout=2, retry_seconds=0) as client:
            page = client.list_sessions(prefix=typed, limit=_COMPLETIONS)
    except SessionMemError:
        return []
    names = [listed.session for listed in page.sessions if plain(listed.session) == listed.session]
    # zsh and fish quote what they insert. bash would leave `$(...)` in a name to be run.
    is_bash = os.environ.get("_SESSIONMEMD_COMPLETE") == "bash_complete"
    return [_quote_for_bash(name) for name in names] if is_bash else names


def _quote_for_bash(name: str) -> str:
    """A bare `:`, `=` or `@` ends a word for its completion, so the next Tab would be lost."""
    if re.fullmatch(r"[\w./+-]+", name):
        return name
    return "'" + name.replace("'", "'\"'\"'") + "'"


no_mask_option = click.option("--no-mask", is_flag=True, help="Show keys, tokens and passwords.")
session_argument = click.argument("session", shell_complete=complete_session)
