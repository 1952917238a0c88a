"""What `doctor` finds out: whether the daemon and each agent's wiring work."""

import shutil

from msgspec import Struct

from sessionmem import Client, SessionMemError, places
from sessionmem.protocol.replies import ModelFigures
from sessionmemd.agents import Agent
from sessionmemd.integration import autostart, daemon_setup, records
from sessionmemd.integration.rpc import call_program
from sessionmemd.integration.wiring import PROGRAM, Wiring, WiringError
from sessionmemd.settings import StartError

_LOW_BYTES = 2**20


class DaemonFindings(Struct):
    """Each of the `problems` has its remedy. `pid` is None if no daemon answers."""

    pid: int | None = None
    problems: list[str] = []
    # None was running, so the check started it.
    started: bool = False


class AgentFindings(Struct):
    """`last_turn` is when one last arrived. `last_failure` is a hook's, even if long past."""

    agent: str
    installed: bool
    wired: bool = False
    last_turn: float | None = None
    last_failure: str | None = None
    last_failure_time: float | None = None
    problems: list[str] = []


class ModelFindings(Struct):
    """`figures` are those of `status`, and None if the daemon has no model."""

    figures: ModelFigures | None = None
    problems: list[str] = []


def check_daemon() -> DaemonFindings:
    """It is started as a hook would start it, since that is part of what must work."""
    try:
        was_running = autostart.is_listening(places.default_socket())
        autostart.ensure_daemon()
        status = daemon_setup.ask_status()
        with Client(retry_seconds=0) as client:
            exclusions = client.call("exclusions")
    except (StartError, WiringError, SessionMemError) as error:
        return DaemonFindings(problems=[str(error)])
    findings = DaemonFindings(status.pid, exclusions["problems"], started=not was_running)
    if status.disk.free_bytes < _LOW_BYTES:
        findings.problems.append(f"the disk of {status.data_dir} is full; make room on it")
    findings.problems += [
        f'work on {job.task} for "{job.session}" is set aside, as it {job.reason}. The '
        "transcripts are safe, and all other work goes on. Please report this. "
        "`sessionmemd restart` tries again, with any new `limits.work_seconds` or `limits.work_mb`"
        for job in status.set_aside
    ]
    try:
        call_program([*PROGRAM, "mcp"], "tools/list")
    except WiringError as error:
        findings.problems.append(f"{error}; install sessionmemd again")
    return findings


def check_agent(agent: Agent, daemon: DaemonFindings) -> AgentFindings:
    findings = AgentFindings(agent.name, installed=bool(shutil.which(agent.program)))
    if not findings.installed:
        return findings
    wiring = agent.load("wiring", Wiring)()
    try:
        findings.wired = not wiring.plan_setup()
        if findings.wired:
            findings.problems += wiring.find_obstacles()
        elif wiring.plan_undo():
            findings.problems.append(
                "its wiring is incomplete, or leads to another installation; "
                f"run `sessionmemd setup {agent.name}`"
            )
        else:
            findings.problems.append(f"it is not wired; run `sessionmemd setup {agent.name}`")
    except WiringError as error:
        findings.problems.append(str(error))
    if agent.has("hooks"):
        _add_hook_records(findings)
    elif daemon.pid is not None:
        with Client(retry_seconds=0) as client:
            newest = client.list_sessions(agent=agent.name, limit=1).sessions
        findings.last_turn = newest[0].updated if newest else None
    return findings


def check_model(daemon: DaemonFindings) -> ModelFindings:
    """No call is made, since that would be paid for. The daemon tells how its last one went."""
    figures = daemon_setup.ask_status().model if daemon.pid else None
    return ModelFindings(figures, [figures.last_error] if figures and figures.last_error else [])


def _add_hook_records(findings: AgentFindings) -> None:
    health = records.read_health(findings.agent)
    findings.last_turn = health.get("arrived")
    findings.last_failure, findings.last_failure_time = health.get("problem"), health.get("failed")
    if findings.wired and (findings.last_failure_time or 0) > (findings.last_turn or 0):
        findings.problems.append(
            f"its last hook failed: {findings.last_failure}. "
            "Nothing is lost: the next turn that arrives brings the rest"
        )
