"""The steps of `setup`: plan, show, ask, apply. Every plan is made before anything is changed."""

import contextlib
import shutil
import sys
import time
from collections.abc import Sequence
from typing import TypeAlias

import click

from sessionmemd.agents import AGENTS, Agent, find_agent
from sessionmemd.cli import model_offer
from sessionmemd.cli.commands.import_ import draw_summary, import_history
from sessionmemd.cli.terminal import Terminal
from sessionmemd.integration import daemon_setup, model_setup, records
from sessionmemd.integration.wiring import PROGRAM, SetupStep, Wiring, WiringError, command
from sessionmemd.settings import StartError

_Plan: TypeAlias = list[tuple[str, list[SetupStep]]]


def set_up(
    names: Sequence[str], model: str | None, *, yes: bool, dry_run: bool, undo: bool
) -> None:
    out = Terminal(sys.stdout)
    agents = [agent for agent in AGENTS if not names or agent.name in names]
    writer = find_agent(model)
    try:
        if model == "none" and not names:
            _turn_model_off(out, yes=yes, dry_run=dry_run)
            return
        if writer:
            model_setup.require_usable(writer)
        if not undo:
            agents = _keep_installed(agents, names)
        if writer and not names:  # Whoever left an agent out before is only choosing a model now.
            agents = [agent for agent in agents if _wiring(agent).plan_undo()] or agents
        plan = _plan_undo(agents) if undo else _plan_setup(agents)
        if model == "none":
            plan.insert(0, ("Model", model_setup.plan_model(None)))
        changes = [change for _, changes in plan for change in changes]
        _draw_plan(out, plan)
        if not undo:
            titles = ", ".join(agent.title for agent in agents)
            out.line(("Then", "bold"), f": import the history of {titles}.")
        if writer:
            _draw_plan(out, [("Model", model_setup.plan_model(writer))])
        if writer and dry_run:
            model_offer.disclose(out, writer)
        if dry_run or (undo and not changes):
            return
        if not yes:
            _confirm()
        failures = _apply(plan, agents)
        agents = [agent for agent in agents if agent not in failures]
        # From now on the hooks look for what they have missed of a wired agent, and of no other.
        for agent in agents:
            records.note_search(agent.name, {} if undo else {"time": time.time()})
        if not undo:
            _finish(out, agents)
        if failures:
            raise WiringError(_tell_failures(failures, others=bool(agents)))
        if undo:
            out.line("Done. The stored history stays.")
            return
        # Only now that the history is imported can the user be told what reading it costs.
        if writer:
            model_offer.turn_on(out, writer, must_ask=not yes)
        elif model is None:
            model_offer.offer(out, agents, can_ask=not yes)
        out.line("Done. It takes effect in new sessions; `sessionmemd doctor` checks on it.")
    except (WiringError, StartError) as error:
        raise click.ClickException(str(error)) from None


def _apply(plan: _Plan, agents: list[Agent]) -> dict[Agent, WiringError]:
    """One agent whose program fails must not hold up the others."""
    by_title, failures = {agent.title: agent for agent in agents}, {}
    for title, changes in plan:
        try:
            for change in changes:
                change.apply()
        except WiringError as error:
            if title not in by_title:
                raise
            failures[by_title[title]] = error
    return failures


def _tell_failures(failures: dict[Agent, WiringError], *, others: bool) -> str:
    causes = [f"{agent.title} is only partly done: {error}." for agent, error in failures.items()]
    rest = " The other agents are done." * others
    return "\n".join([*causes, f"Mend that, and run this command again.{rest}"])


def _turn_model_off(out: Terminal, *, yes: bool, dry_run: bool) -> None:
    changes = model_setup.plan_model(None)
    _draw_plan(out, [("Model", changes)])
    if dry_run or not changes:
        return
    if not yes:
        _confirm()
    for change in changes:
        change.apply()
    out.line("Done. The lines that a model wrote stay; `sessionmemd forget` takes one out.")


def _wiring(agent: Agent) -> Wiring:
    return agent.load("wiring", Wiring)()


def _keep_installed(agents: list[Agent], names: Sequence[str]) -> list[Agent]:
    missing = [agent for agent in agents if not shutil.which(agent.program)]
    if missing and (names or missing == agents):
        programs = ", ".join(f"`{agent.program}`" for agent in missing)
        raise WiringError(
            f"not found on PATH: {programs}; install an agent, or add it to PATH. To only read "
            "their history, run `sessionmemd serve` in another terminal, then `sessionmemd import`"
        )
    return [agent for agent in agents if agent not in missing]


def _plan_setup(agents: list[Agent]) -> _Plan:
    # It fails here, and not silently in every hook, if we are found only through PYTHONPATH.
    command(*PROGRAM, "--version").apply()
    plan = [(agent.title, _wiring(agent).plan_setup()) for agent in agents]
    return [*plan, ("Daemon", daemon_setup.plan_setup())]


def _plan_undo(agents: list[Agent]) -> _Plan:
    plan = [(agent.title, _wiring(agent).plan_undo()) for agent in agents]
    others = [agent for agent in AGENTS if agent not in agents]
    is_needed = any(_wiring(agent).plan_undo() for agent in others)
    stopping = [] if is_needed else daemon_setup.plan_undo()
    with contextlib.suppress(StartError):  # Settings that do not load run no model.
        if (model := model_setup.current_model()) and find_agent(model.provider) in agents:
            plan_change = model_setup.plan_settings if stopping else model_setup.plan_model
            plan.append(("Model", plan_change(None)))
    return [*plan, ("Daemon", stopping)]


def _draw_plan(out: Terminal, plan: _Plan) -> None:
    for title, changes in plan:
        out.line((title, "bold"), ":" if changes else ": nothing to change.")
        for change in changes:
            out.line(f"  {change.description}")


def _confirm() -> None:
    if not sys.stdin.isatty():
        raise click.UsageError("There is no terminal to ask on; add --yes to go ahead.")
    click.confirm("Go ahead?", abort=True)


def _finish(out: Terminal, agents: list[Agent]) -> None:
    daemon_setup.ask_status()
    if names := [agent.name for agent in agents]:
        draw_summary(out, import_history(None, names), names)
    for agent in agents:
        try:
            obstacles = _wiring(agent).find_obstacles()
        except WiringError as error:
            obstacles = [str(error)]
        for obstacle in obstacles:
            out.wrapped("", (f"{agent.title}: {obstacle}.", "yellow"))
