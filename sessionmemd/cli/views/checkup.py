"""What `doctor` found, as people read it."""

import time

from sessionmemd.agents import AGENTS
from sessionmemd.cli.quantities import format_duration
from sessionmemd.cli.terminal import Terminal
from sessionmemd.integration.checkup import AgentFindings, DaemonFindings, ModelFindings


def draw_checkup(
    out: Terminal, daemon: DaemonFindings, agents: list[AgentFindings], model: ModelFindings
) -> None:
    process = f"pid {daemon.pid}" + (", started just now" if daemon.started else "")
    _draw_findings(out, "Daemon", process if daemon.pid else "", daemon.problems)
    for agent, findings in zip(AGENTS, agents, strict=True):
        _draw_agent(out, agent.title, findings)
    if figures := model.figures:
        spent = f"{figures.tokens_today:,} of {figures.daily_tokens:,} tokens today"
        _draw_findings(out, "Model", f"{figures.name}, {spent}", model.problems)
    elif daemon.pid:
        out.line((f"{'Model':13}", "bold"), ("none; see `sessionmemd setup --help`", "dim"))


def _draw_agent(out: Terminal, title: str, findings: AgentFindings) -> None:
    if not findings.installed:
        out.line((f"{title:13}", "bold"), ("not installed", "dim"))
        return
    turn = f"last turn {_ago(findings.last_turn)}" if findings.last_turn else "no turn has arrived"
    _draw_findings(out, title, turn, findings.problems)
    if findings.last_failure_time and not findings.problems:
        when = _ago(findings.last_failure_time)
        out.wrapped("  ", (f"A hook failed {when}: {findings.last_failure}.", "dim"))


def _draw_findings(out: Terminal, title: str, detail: str, problems: list[str]) -> None:
    verdict = ("not working", "red") if problems else ("working", "green")
    out.line((f"{title:13}", "bold"), verdict, f"; {detail}" if detail else "")
    for problem in problems:
        out.wrapped("  ", f"{problem[0].upper()}{problem[1:]}.")


def _ago(moment: float) -> str:
    return f"{format_duration(time.time() - moment)} ago"
