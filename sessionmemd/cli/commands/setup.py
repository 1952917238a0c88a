"""`setup`, `doctor` and `hook`: plugging the daemon into the installed agents."""

import sys

import click

from sessionmemd.agents import AGENTS
from sessionmemd.cli.exits import Exit, end
from sessionmemd.cli.terminal import Terminal

_AGENT = click.Choice([agent.name for agent in AGENTS])
_MODEL = click.Choice([*(agent.name for agent in AGENTS if agent.has("headless")), "none"])


@click.command(epilog=f"AGENT is one of: {', '.join(_AGENT.choices)}.")
@click.argument("names", metavar="[AGENT]...", nargs=-1, type=_AGENT)
@click.option("--model", type=_MODEL, help="The agent whose model is to keep the memory.")
@click.option("-y", "--yes", is_flag=True, help="Do not ask.")
@click.option("--dry-run", is_flag=True, help="Only show what would change.")
@click.option("--undo", is_flag=True, help="Remove what setup added. The history stays.")
def setup(names: tuple[str, ...], model: str | None, yes: bool, dry_run: bool, undo: bool) -> None:
    """Plug into your coding agents, and import their history.

    With no AGENT it takes all that are installed. It shows what it will change, and asks first.
    It also offers to have an agent's model keep the memory, which --yes alone never turns on.
    """
    from sessionmemd.cli.setup_steps import set_up

    if undo and model:
        raise click.UsageError("--undo takes no --model; to use no model, give --model none.")
    set_up(names, model, yes=yes, dry_run=dry_run, undo=undo)


@click.command()
@click.option("--json", "wants_json", is_flag=True, help="Print JSON, for a program to read.")
def doctor(wants_json: bool) -> None:
    """Say whether each agent's wiring works, and how to mend it."""
    from sessionmemd.cli.views.checkup import draw_checkup
    from sessionmemd.integration import checkup

    out = Terminal(sys.stdout)
    daemon = checkup.check_daemon()
    agents = [checkup.check_agent(agent, daemon) for agent in AGENTS]
    model = checkup.check_model(daemon)
    if wants_json:
        out.json({"daemon": daemon, "agents": agents, "model": model})
    else:
        draw_checkup(out, daemon, agents, model)
    if daemon.problems or model.problems or any(findings.problems for findings in agents):
        end(Exit.REFUSED)


@click.command()
@click.argument("arguments", metavar="[AGENT [EVENT]]", nargs=-1)
def hook(arguments: tuple[str, ...]) -> None:
    """Answer an agent's event on stdin. `setup` points the agents at this."""
    from sessionmemd.integration.hook import main

    main(arguments)
