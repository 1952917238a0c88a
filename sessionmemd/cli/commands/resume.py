"""`resume`: the command that goes on with a session, in its own agent or in another."""

import os
import shlex
from types import MappingProxyType

import click

from sessionmem import NotFound
from sessionmemd.cli.invocation import Invocation, all_sessions, session_argument, through_socket
from sessionmemd.cli.names import find_session
from sessionmemd.cli.terminal import remark

_AGENTS = ("claude-code", "codex", "pi")
_NEWS = MappingProxyType(
    {
        "found": "{agent} still has this session, in {file}",
        "restored": "Restored the whole conversation to {file}",
        "handed-over": "Began a {agent} session from the notes and the latest turns, in {file}",
    }
)


class _Agent(click.Choice[str]):
    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> str:
        """People know Claude Code by the name of its command."""
        return super().convert("claude-code" if value == "claude" else value, param, ctx)


@click.command()
@through_socket
@session_argument
@click.option("--in", "agent", type=_Agent(_AGENTS), help="[default: its own agent]")
@click.option(
    "--cwd",
    "folder",
    type=click.Path(exists=True, file_okay=False, resolve_path=True),
    metavar="FOLDER",
    help="Go on in this folder.  [default: the session's own]",
)
@click.option("--from-notes", is_flag=True, help="Begin a new session, even in the same agent.")
def resume(
    run: Invocation, session: str, agent: str | None, folder: str | None, from_notes: bool
) -> None:
    """Print the command that goes on with a session.

    If its agent has deleted the conversation, all of it is written back first. Another agent gets
    a new session, which starts from the notes and the latest turns. No file is ever overwritten.
    """
    from sessionmemd.cli.resume.files import Resumable
    from sessionmemd.integration.wiring import WiringError

    name = find_session(run.client, session)
    row = next((row for row in all_sessions(run.client, prefix=name) if row.session == name), None)
    if row is None:
        raise NotFound(f'there is no session "{name}"')
    try:
        source = Resumable(run.client, row, agent, folder)
        is_whole = not from_notes and source.is_agents_own()
        resumption = source.reopen() if is_whole else source.hand_over()
    except WiringError as error:
        raise click.ClickException(str(error)) from None
    if run.wants_json:
        run.out.json(resumption)
        return
    remark(_NEWS[resumption.outcome].format(agent=resumption.agent, file=resumption.file))
    if is_whole and resumption.session != name:
        remark(f'Going on stores all of it again, under its usual name "{resumption.session}".')
    line = " ".join(map(_quote, resumption.command))
    is_here = os.path.samefile(resumption.cwd, ".")
    # Styling or wrapping would spoil it for a shell.
    click.echo(line if is_here else f"cd {_quote(resumption.cwd)} && {line}")


def _quote(word: str) -> str:
    """What a terminal would act on, or hide, is spelled in `$'…'`, as bash and zsh read it."""
    if word.isprintable():
        return shlex.quote(word)
    spelled = (
        chr(byte) if 0x20 <= byte < 0x7F and byte not in b"'\\!" else f"\\{byte:03o}"
        for byte in os.fsencode(word)
    )
    return "$'" + "".join(spelled) + "'"
