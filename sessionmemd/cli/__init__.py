"""The `sessionmemd` program.

    commands/   each command's arguments and steps; start here
    views/      sessions, hits, entries, trees, notes and usage, as a terminal shows them
    export/     a session as a web page or as Markdown
    resume/     a session as a file that an agent goes on from
    demo/       the demo's steps, its daemon and its sample

The modules beside this one are what those share.
"""

import os
from pathlib import Path
from typing import Any

import click

from sessionmem.places import absolute_path
from sessionmemd import __version__
from sessionmemd.cli.commands import SECTIONS, LazyCommands
from sessionmemd.cli.exits import ending_cleanly
from sessionmemd.cli.invocation import socket_option


class _Program(click.Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with ending_cleanly():
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        with ending_cleanly():
            return super().invoke(ctx)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, self.commands))
        for title, commands in SECTIONS.items():
            rows = [
                (f"{name:{width}}", self.commands[name].get_short_help_str(limit=100))
                for name, _ in commands
            ]
            with formatter.section(title):
                formatter.write_dl(rows)


@click.group(
    "sessionmemd",
    cls=_Program,
    commands=LazyCommands(),
    context_settings={"help_option_names": ["-h", "--help"]},
    epilog="Exit codes: 1 refused, 2 usage, 3 no daemon, 4 damage, 5 partial import.",
)
@socket_option
@click.version_option(__version__)
def main(socket: Path | None) -> None:
    """Keep AI agents' conversations, and remember what was decided in them."""
    if socket:
        os.environ["SESSIONMEMD_SOCKET"] = str(absolute_path(socket))
