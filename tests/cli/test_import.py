"""`import` with no path, in a scratch home."""

import asyncio
import re

import pytest

from sessionmem.claude_sdk import DaemonStore
from tests.support.entries import HEADER, jsonl, stored
from tests.support.records import SESSION, THREAD, ClaudeLog, busy_claude_log, busy_codex_log

VARIABLES = (
    "CLAUDE_CONFIG_DIR",
    "CODEX_HOME",
    "PI_CODING_AGENT_DIR",
    "PI_CODING_AGENT_SESSION_DIR",
)
PROJECT = ".claude/projects/-work-shop"
SESSIONS = {f"claude-code/{SESSION}", f"claude-code/{SESSION}/a1", f"codex/{THREAD}", "case"}


@pytest.fixture
def home(tmp_path):
    busy_claude_log().write(tmp_path / PROJECT / f"{SESSION}.jsonl")
    for agent, brief in [("a1", "Count the lines"), ("a2", "Warmup")]:
        log = ClaudeLog(agentId=agent, isSidechain=True)
        log.turn(brief)
        log.write(tmp_path / PROJECT / SESSION / f"subagents/agent-{agent}.jsonl")
    (tmp_path / PROJECT / "empty.jsonl").touch()
    (tmp_path / PROJECT / "titles.jsonl").write_bytes(jsonl({"type": "summary", "summary": "Hi"}))
    busy_codex_log().write(tmp_path / ".codex/sessions/2026/01/05/rollout-1.jsonl")
    (tmp_path / ".pi/agent/sessions/--app--").mkdir(parents=True)
    (tmp_path / ".pi/agent/sessions/--app--/a.jsonl").write_bytes(jsonl(HEADER, stored("a", None)))
    return tmp_path


@pytest.fixture
def bring(own_cli, home):
    """Runs the command, and returns its counts that are not zero."""

    def bring(code=0, **variables):
        env = dict.fromkeys(VARIABLES) | {"HOME": str(home)} | variables
        printed = own_cli("import", env=env, code=code).stdout
        return {word: int(count) for count, word in re.findall(r"(?m)^ *([1-9]\d*) (\w+)", printed)}

    return bring


@pytest.fixture
def listed(own_cli):
    return lambda: {row["session"] for row in own_cli.json("ls")["sessions"]}


def test_every_agents_folder_comes_in_and_later_only_what_is_new(bring, listed, home):
    assert bring() == {"new": 4, "skipped": 3}
    assert listed() == SESSIONS

    log = busy_claude_log()
    log.turn("Ship it")
    log.write(home / PROJECT / f"{SESSION}.jsonl")
    (home / PROJECT / "bad.jsonl").write_text("no transcript\n")
    assert bring(code=5) == {"grown": 1, "unchanged": 3, "skipped": 3, "failed": 1}


def test_the_agents_variables_are_honoured(bring, listed, home):
    folders = {"CLAUDE_CONFIG_DIR": ".claude", "CODEX_HOME": ".codex"}
    folders["PI_CODING_AGENT_DIR"] = ".pi/agent"
    assert bring(HOME=str(home / "nobody")) == {}

    bring(HOME=str(home / "nobody"), **{name: str(home / at) for name, at in folders.items()})

    assert listed() == SESSIONS


def test_what_was_removed_comes_back_only_when_its_file_is_named(bring, listed, own_cli, home):
    bring()
    with own_cli.daemon.client() as client:
        client.session(f"codex/{THREAD}").delete(purge=True)
        client.session("case").delete()
        client.prune(0)

    assert bring() == {"skipped": 7}
    own_cli("import", home / ".codex")
    assert listed() == {f"codex/{THREAD}"}
    assert bring() == {"unchanged": 1, "skipped": 6}


async def test_what_daemon_store_holds_or_has_deleted_is_not_copied(bring, listed, own_cli):
    key = {"project_key": "-work-shop", "session_id": SESSION}
    async with DaemonStore(own_cli.daemon.socket) as store:
        await store.append(key, busy_claude_log().records)
        assert await asyncio.to_thread(bring) == {"new": 2, "skipped": 5}
        await store.delete(key)
    await asyncio.to_thread(bring)

    assert listed() == {f"codex/{THREAD}", "case"}


def test_a_subagent_waits_for_its_parent_and_keeps_no_copy_of_it(own_cli, tmp_path):
    parent = ClaudeLog()
    parent.turn("Build the cart")
    child = ClaudeLog(agentId="a1", isSidechain=True)
    child.records += [record | child.common for record in parent.records]
    child.turn("Count the lines")
    for number in range(500):  # The parent takes far longer to import.
        parent.turn(f"Step {number}")
    parent.write(tmp_path / PROJECT / f"{SESSION}.jsonl")
    child.write(tmp_path / PROJECT / SESSION / "subagents/agent-a1.jsonl")

    own_cli("import", str(tmp_path / PROJECT))

    shown = own_cli("show", f"claude-code/{SESSION}/a1").stdout
    assert ("Count the lines" in shown, "Build the cart" in shown) == (True, False)


def test_show_prints_the_conversation_without_its_bookkeeping(bring, own_cli):
    bring()
    for name in (f"claude-code/{SESSION}", f"codex/{THREAD}"):
        shown = own_cli("show", name).stdout
        kinds = re.findall(r"(?m)^\w+", shown)
        assert set(kinds) - {"injected"} == {"user", "assistant", "tool", "compaction"}
        assert (kinds.count("user"), "Kafka" in shown, "2026-01-0" in shown) == (4, False, True)
