"""The part of `setup` in which the user chooses a model, told what is sent and what it costs."""

from collections.abc import Sequence

import click

from sessionmem import Client, SessionMemError
from sessionmemd.agents import Agent, find_agent
from sessionmemd.cli.quantities import counted
from sessionmemd.cli.terminal import Terminal
from sessionmemd.integration import model_setup
from sessionmemd.integration.wiring import WiringError
from sessionmemd.settings import ModelSettings

_PITCH = (
    "The memory now quotes your conversations. An agent's model can write a better one, in the "
    "background and on the login that it has."
)


def offer(out: Terminal, agents: Sequence[Agent], *, can_ask: bool) -> None:
    """Nothing is turned on unless the user names an agent, and then agrees."""
    names = [agent.name for agent in agents if agent.has("headless")]
    if not names or model_setup.current_model():
        return
    if not can_ask:
        out.wrapped("", f"{_PITCH} To try it, run `sessionmemd setup --model {names[0]}`.")
        return
    out.wrapped("", _PITCH)
    choice = click.Choice([*names, "none"])
    chosen = click.prompt(
        "Which, if any?",
        type=choice,
        default="none",
        value_proc=lambda typed: "none" if typed.lower() in ("n", "no") else choice(typed),
    )
    if agent := find_agent(chosen):
        try:
            model_setup.require_usable(agent)
        except WiringError as error:
            out.wrapped("", (f"{error}.", "yellow"))
        else:
            turn_on(out, agent, must_ask=True)


def turn_on(out: Terminal, agent: Agent, *, must_ask: bool) -> None:
    steps = model_setup.plan_model(agent)
    if not steps:
        return
    disclose(out, agent)
    if must_ask and not click.confirm(f"Have {agent.title} keep the memory?"):
        out.line("The model stays as it was.")
        return
    for step in steps:
        step.apply()
    out.wrapped(
        "",
        f"{agent.title} reads each project once it is quiet, the newest first. `sessionmemd learn` "
        "has it read one now, and `sessionmemd setup --model none` turns it off.",
    )


def disclose(out: Terminal, agent: Agent) -> None:
    old = model_setup.current_model()
    cap = (old if old and old.is_agent else ModelSettings(agent.name)).daily_cap
    out.line((f"With {agent.title} as the model", "bold"), ":")
    out.wrapped(
        "  Sent:  ",
        "your prompts, parts of the agents' replies, some commands, and the memory itself. Never "
        "tools' output, excluded projects, forgotten or private text, or recognized secrets. "
        "`sessionmemd learn --dry-run` prints it.",
    )
    out.wrapped(
        "  To:    ",
        f"{model_setup.headless(agent).receiver}. That includes your conversations with other "
        "vendors' agents.",
    )
    out.wrapped(
        "  Cost:  ",
        f"{_first_reading()}, then about 5,000 for each working session. At most {cap:,} a day, "
        "out of your plan or your bill.",
    )
    if names := model_setup.keys_left_behind(agent):
        file = model_setup.config_file().with_name("env")
        out.wrapped(
            "  Login: ",
            (f"the daemon does not get this shell's {', '.join(names)}. ", "yellow"),
            f"Add what {agent.title} needs to {file} as NAME=value, and run `sessionmemd restart`.",
        )


def _first_reading() -> str:
    try:
        with Client(retry_seconds=0) as client:
            preview = client.learn(None, dry_run=True)
    except SessionMemError:  # Before the first setup, a dry run has no daemon to ask.
        return "up to about 80,000 tokens for each project's recent history"
    sessions = counted(preview.sessions_left, "recent session")
    return f"about {round(preview.tokens, -2):,} tokens to read {sessions}"
