"""The `sessionmemd` command. Each command imports what it needs as it runs, so --help is quick."""

import click

from sessionmemd.cli.serve import fetch_tokenizer, serve


@click.group()
@click.version_option(package_name="sessionmemd")
def main() -> None:
    """Keep AI agents' conversations safe, with notes to compact on."""


for _command in (serve, fetch_tokenizer):
    main.add_command(_command)
