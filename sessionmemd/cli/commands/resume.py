"""`resume`: the command that goes on with a session, in its own agent or in another."""

import os
import shlex
from types import MappingProxyType

import click

from sessionmem import NotFound
from sessionmemd.agents import AGENTS, find_agent
from sessionmemd.cli.invocation import Invocation, all_sessions, session_argument, through_socket
from sessionmemd.cli.names import find_session
from sessionmemd.cli.terminal import remark

_NEWS = MappingProxyType(
    {
        "found": "{agent} still has this session, in {file}",
        "restored": "Restored the whole conversation to {file}",
        "handed-over": "Began a {agent} session from the notes and the latest turns, in {file}",
    }
)
_OPENING_NEWS = "This starts {agent} with the notes and the latest turns as its first message."


class _Agent(click.Choice[str]):
    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> str:
        agent = find_agent(value)
        return super().convert(agent.name if agent else value, param, ctx)


@click.command()
@through_socket
@session_argument
@click.option(
    "--in", "agent", type=_Agent([agent.name for agent in AGENTS]), help="[default: its own agent]"
)
@click.option(
    "--cwd",
    "folder",
    type=click.Path(exists=True, file_okay=False, resolve_path=True),
    metavar="FOLDER",
    help="Go on in this folder.  [default: the session's own]",
)
@click.option("--from-notes", is_flag=True, help="Begin a new session, even in the same agent.")
@click.option("--message", "wants_message", is_flag=True, help="Print only the notes and turns.")
def resume(
    run: Invocation,
    session: str,
    agent: str | None,
    folder: str | None,
    from_notes: bool,
    wants_message: bool,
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
        if wants_message:
            click.echo(source.write_message())
            return
        is_whole = not from_notes and source.is_agents_own()
        resumption = source.reopen() if is_whole else source.hand_over()
    except WiringError as error:
        raise click.ClickException(str(error)) from None
    if run.wants_json:
        run.out.json(resumption)
        return
    news = _NEWS[resumption.outcome] if resumption.file else _OPENING_NEWS
    remark(news.format(agent=resumption.agent, file=resumption.file))
    if resumption.outcome != "handed-over" and resumption.session != name:
        remark(f'Going on stores all of it again, under its usual name "{resumption.session}".')
    # The message is too long to paste, and a file of it would outlive a purge.
    again = [
        "sessionmemd",
        "resume",
        "--in",
        resumption.agent,
        "--cwd",
        ".",
        "--message",
        "--",
        name,
    ]
    message = f'"$({" ".join(map(_quote, again))})"'
    words = (message if word == resumption.message else _quote(word) for word in resumption.command)
    line = " ".join(words)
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
