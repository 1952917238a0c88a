"""The `sessionmemd` command. Each command imports what it needs as it runs, so --help is quick."""

import os
from pathlib import Path
from typing import Any

import click

from sessionmem.places import absolute_path
from sessionmemd.cli.browse import show, tree
from sessionmemd.cli.call import call
from sessionmemd.cli.demo import demo
from sessionmemd.cli.endings import ending_cleanly
from sessionmemd.cli.invocation import socket_option
from sessionmemd.cli.listing import ls
from sessionmemd.cli.memory import compact, notes, search
from sessionmemd.cli.serve import fetch_tokenizer, serve
from sessionmemd.cli.service import install_service
from sessionmemd.cli.status import status
from sessionmemd.cli.transfer import export, import_
from sessionmemd.cli.upkeep import check, prune, repair, rm

_SECTIONS = (
    ("Start", (demo, serve, install_service, fetch_tokenizer)),
    ("Read", (ls, show, tree, notes, search, export)),
    ("Change", (import_, compact, rm, prune)),
    ("Look after", (status, check, repair, call)),
)


class _Program(click.Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with ending_cleanly():
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        with ending_cleanly():
            return super().invoke(ctx)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, self.commands))
        for title, commands in _SECTIONS:
            with formatter.section(title):
                formatter.write_dl(
                    [(f"{c.name:{width}}", c.get_short_help_str(limit=100)) for c in commands]
                )


@click.group(
    "sessionmemd",
    cls=_Program,
    commands=[command for _, commands in _SECTIONS for command in commands],
    context_settings={"help_option_names": ["-h", "--help"]},
    epilog="Exit codes: 1 refused, 2 usage, 3 no daemon, 4 damage, 5 partial import.",
)
@socket_option
@click.version_option(package_name="sessionmemd")
def main(socket: Path | None) -> None:
    """Keep AI agents' conversations safe, with notes to compact on."""
    if socket:
        os.environ["SESSIONMEMD_SOCKET"] = str(absolute_path(socket))
