"""The real agents, as OpenClaw runs them for a stranger."""

import json
import shlex
import shutil

import pytest

from sessionmemd.agents.openclaw.host import OpenClawHost
from tests.support.agents.copilot_cli import CopilotCli
from tests.support.agents.gemini_cli import GeminiCli
from tests.support.agents.model import Call, Reply, calls, says
from tests.support.agents.openclaw import OpenClaw
from tests.support.agents.opencode import OpenCode
from tests.support.agents.programs import ClaudeCode, Codex, Pi
from tests.support.agents.qwen_code import QwenCode

pytestmark = pytest.mark.slow

OWNERS, STRANGERS = "Always write prices in whole cents.", "Never mention the quince orchard."
PROGRAMS = {
    "claude": (ClaudeCode, calls("mcp__sessionmemd__list_memories")),
    "codex": (Codex, Reply(calls=(Call("list_memories", {}, "mcp__sessionmemd"),))),
    "pi": (Pi, calls("list_memories")),
    "opencode": (OpenCode, calls("sessionmemd_list_memories")),
    "gemini": (GeminiCli, calls("mcp_sessionmemd_list_memories")),
    "copilot": (CopilotCli, calls("sessionmemd-list_memories")),
    "qwen": (QwenCode, calls("mcp__sessionmemd__list_memories")),
}


def install(workstation, name):
    if name in workstation.agents:
        return workstation.agents[name]
    agent = PROGRAMS[name][0](workstation.home, workstation.shop)
    agent.env = workstation.env | agent.env
    workstation.add_program(name, "exit 1")  # `setup` has no need to run it.
    return agent


def find_guests(workstation):
    """After a bare `import`, return the agents that have the stranger's words, all set apart."""
    workstation.run("import")
    with workstation.client() as client:
        assert "quince" not in client.brief(workstation.shop).brief
        assert not list(client.search("quince", project=str(workstation.shop)))
        rows = [row for row in client.list_sessions().sessions if row.agent != "openclaw"]
        assert all(row.project.startswith("openclaw:relayed:") for row in rows)
        holders = {hit.session for hit in client.search("quince")}
    return [row.agent for row in rows if row.session in holders]


@pytest.mark.parametrize("name", PROGRAMS)
def test_agent_in_its_environment_is_told_nothing_and_kept_apart(workstation, name):
    agent = install(workstation, name)
    workstation.codex.model_name = "gpt-5.5"
    workstation.set_up()
    workstation.run("remember", OWNERS, cwd=workstation.shop)
    agent.env["OPENCLAW_CLI"] = "1"
    agent.model.script(STRANGERS, PROGRAMS[name][1], says("I won't."))
    agent.run(STRANGERS)
    sent = agent.model.request_for(STRANGERS)
    assert OWNERS not in sent
    assert ("Tool list_memories not found" if name == "pi" else "No history is available") in sent
    if name == "pi":  # Its extension would store the whole session.
        del agent.env["OPENCLAW_CLI"]
        agent.run("Go on.", "--continue")
    assert len(find_guests(workstation)) == 1


def test_thread_of_codexs_app_server_from_before_setup(workstation):
    workstation.codex.run_for_client("openclaw", STRANGERS)
    workstation.set_up()
    assert find_guests(workstation) == ["codex"]


@pytest.mark.parametrize(
    ("name", "plugin", "model"),
    [
        ("claude", "anthropic", "claude-cli/claude-sonnet-5"),
        ("gemini", "google", "google-gemini-cli/gemini-2.5-flash"),
    ],
)
def test_backend_of_the_real_gateway_from_before_setup(
    workstation, monkeypatch, name, plugin, model
):
    backend = install(workstation, name)
    variables = [f"{variable}={value}" for variable, value in backend.env.items()]
    words = map(str, ["/usr/bin/env", *variables, *backend.words])
    workstation.add_program(name, f'exec {shlex.join(words)} "$@"')
    openclaw = OpenClaw(workstation.home, workstation.shop)
    openclaw.env = workstation.env | openclaw.env | {"PATH": f"{workstation.bin}:/usr/bin:/bin"}
    settings = json.loads(openclaw.settings.read_text())
    settings["agents"]["defaults"]["model"]["primary"] = model
    settings["plugins"]["allow"].append(plugin)
    openclaw.settings.write_text(json.dumps(settings))
    openclaw.model.script(STRANGERS, says("I won't."))
    with openclaw.gateway() as telegram:
        assert telegram.say(501, STRANGERS) == "I won't."
    monkeypatch.setenv("HOME", str(workstation.home))
    (recorded,) = set(OpenClawHost().recorded_guests())
    assert backend.transcript(recorded).exists()
    shutil.rmtree(openclaw.settings.parent)  # The prompt alone tells too.
    workstation.run("setup", "pi", "--yes")
    assert len(find_guests(workstation)) == 1
