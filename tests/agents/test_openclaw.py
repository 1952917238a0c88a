"""What is particular to OpenClaw: above all, that its people are kept apart."""

import contextlib
import json
import sqlite3
import subprocess
import sys

import pytest
import zstandard

from sessionmemd.agents.openclaw.wiring import OpenClawWiring
from tests.agents.samples import claude_code
from tests.agents.samples.openclaw import Files, Rows
from tests.agents.test_every_agent import call_hooks, cli, daemon, home, said, store
from tests.support.outside import ROOT

__all__ = ["cli", "daemon", "home"]

RULES = {None: "Never ship on Fridays", "7": "Never mention quinces", "8": "Never book trains"}


@pytest.fixture
def rows(home):
    """Each test's assistant has a name of its own, since they share a daemon."""
    rows = Rows(home, home / "shop")
    rows.assistant = f"a{rows.id[:8]}"
    return rows


@pytest.fixture
def shared(rows, cli):
    """The owner and two others have each set a rule in one session."""
    for rows.sender, rule in RULES.items():
        rows.turn(f"{rule}.", "I won't.")
    rows.compact(". ".join(RULES.values()))
    store(cli)
    return rows


def rules_in(text):
    return [sender for sender, rule in RULES.items() if rule in text]


def call_tool(daemon, sample, name, **arguments):
    request = {"id": 1, "method": "tools/call", "params": {"name": name, "arguments": arguments}}
    env = {"HOME": str(sample.home), "SESSIONMEMD_SOCKET": str(daemon.socket)}
    env["PYTHONPATH"] = f"{ROOT}:{ROOT}/clients/python"
    turn = json.dumps(sample.describe_turn())
    words = [sys.executable, "-P", "-m", "sessionmemd.agents.openclaw.tools", turn]
    return subprocess.check_output(words, input=json.dumps(request), env=env, text=True)


@pytest.mark.parametrize("sender", RULES)
def test_brief_and_notes_hold_only_the_speakers_own(shared, sender, daemon):
    shared.sender = sender
    assert rules_in(call_hooks(daemon, shared, "start")) == [sender]
    notes = call_hooks(daemon, shared, "compacted")
    assert (rules_in(notes), "<sessionmemd-notes>" in notes) == ([sender], True)


@pytest.mark.parametrize("sender", [None, "7"])
def test_tools_reach_only_the_speakers_own(shared, sender, daemon, client):
    shared.sender = sender
    assert rules_in(call_tool(daemon, shared, "search_history", query="never")) == [sender]
    assert rules_in(call_tool(daemon, shared, "list_memories")) == [sender]
    assert "confined" in call_tool(daemon, shared, "search_history", all_projects=True)
    parts = client.list_sessions(prefix=shared.name).sessions
    pages = [call_tool(daemon, shared, "read_history", session=row.session) for row in parts]
    assert rules_in("".join(pages)) == [sender]


def test_owners_pin_for_everywhere_reaches_no_one_else(shared, daemon, cli):
    pin = cli.json("remember", "--everywhere", "My cat is called Tibs.")["id"]
    assert "Tibs" not in call_hooks(daemon, shared, "start")
    assert "Tibs" not in call_tool(daemon, shared, "search_history", query="cat")
    shared.sender = None
    assert "Tibs" in call_hooks(daemon, shared, "start")
    cli("forget", pin)


def test_agent_that_it_runs_for_someone_gets_no_brief_of_the_owners(shared, home, daemon):
    backend = claude_code.Transcript(home, shared.cwd)
    assert call_hooks(daemon, backend, "start", OPENCLAW_CLI="1") == ""
    assert rules_in(call_hooks(daemon, backend, "start")) == [None]
    assert rules_in(call_hooks(daemon, shared, "start", OPENCLAW_CLI="1")) == ["8"]


@pytest.mark.parametrize(("entrypoint", "is_owners"), [("sdk-cli", False), ("cli", True)])
def test_backends_own_transcript_stays_out_of_the_workspace(
    home, cli, client, entrypoint, is_owners
):
    """Someone who pastes such a prompt into Claude Code is still in their own project."""
    backend = claude_code.Transcript(home, home / "shop")
    backend.turn("Conversation info: ⟦openclaw:ctx⟧\n```json\n{}\n```\n\nHello.", "Hello.")
    records = map(json.loads, backend.file.read_text().splitlines())
    lines = (json.dumps(record | {"entrypoint": entrypoint}) for record in records)
    backend.file.write_text("\n".join(lines) + "\n")
    assert store(cli) == {backend.name: "new"}
    assert bool(client.list_sessions(project=backend.cwd).sessions) == is_owners


def test_group_is_a_project_of_its_own(rows, cli, client):
    rows.key = "agent:main:telegram:group:-5"
    for rows.sender, rule in RULES.items():
        rows.turn(f"{rule}.", "I won't.")
    assert store(cli) == {rows.name: "new"}
    assert len(rules_in(client.brief(f"openclaw:{rows.assistant}:telegram:group:-5").brief)) == 3
    assert rules_in(client.brief(rows.cwd).brief) == []


def test_subagent_belongs_to_the_person_for_whom_it_was_spawned(shared, home, cli, client):
    child = Rows(home, shared.cwd)
    child.assistant, child.spawned_by = shared.assistant, shared.key
    child.key = f"agent:main:subagent:{child.id}"
    shared.turn("Find a bus", "I will.")
    shared.use("sessions_spawn", {"task": "Find a bus"}, json.dumps({"childSessionKey": child.key}))
    child.turn("Find a bus", "The 9.")
    store(cli)
    listed = client.list_sessions(project=f"openclaw:{shared.assistant}:telegram:8").sessions
    parent, own = sorted(listed, key=lambda row: row.session)
    assert (own.parent, child.id in own.session) == (parent.session, True)


def test_rewind_that_copies_the_session_is_a_branch_of_it(rows, cli, client):
    rows.turn("Build the cart", "Done.")
    rows.turn("Use Kafka", "Done.")
    store(cli)
    first, rows.id = rows.id, f"{rows.id}-copy"
    rows.rewind()
    rows.turn("Use Redis", "Done.")
    with contextlib.closing(sqlite3.connect(rows.file)) as database, database:
        query = "UPDATE session_windows SET previous_session_id = ? WHERE session_id = ?"
        database.execute(query, [first, rows.id])
    rows.id = first
    assert list(store(cli)) == [rows.name]
    assert said(client, rows) == ["Build the cart", "Use Redis"]
    assert cli.json("resume", rows.name)["command"][-1] == rows.key


def test_older_file_that_a_channel_used_is_nobodys(home, cli, client):
    files = Files(home, home / "shop")
    files.channel = "telegram"
    files.turn("[Telegram Ann id:7 2026-01-05 09:00 UTC] Never ship on Fridays.", "I won't.")
    cli("import", files.file)
    files.id += "@unknown"
    assert said(client, files) == ["Never ship on Fridays."]
    assert rules_in(client.brief(files.cwd).brief) == []


def test_compressed_archive_is_read(home, cli):
    files = Files(home, home / "shop")
    files.turn("Build the cart", "Done.")
    archive = files.file.with_suffix(".jsonl.deleted.2026-01-06T09-00-00.000Z.zst")
    archive.write_bytes(zstandard.compress(files.file.read_bytes()))
    files.file.unlink()
    assert store(cli) == {files.name: "new"}


def apply(steps):
    for step in steps:
        step.apply()


@pytest.mark.parametrize("allowed", [[], ["telegram"]])
def test_setup_joins_an_allowlist_begins_none_and_leaves_no_trace(home, allowed):
    file, text = home / ".openclaw/openclaw.json", json.dumps({"plugins": {"allow": allowed}})
    file.parent.mkdir()
    file.write_text(text)
    apply(OpenClawWiring().plan_setup())
    plugins = json.loads(file.read_text())["plugins"]
    assert plugins["allow"] == (allowed and [*allowed, "sessionmemd"])
    assert OpenClawWiring().find_obstacles() == []
    apply(OpenClawWiring().plan_undo())
    assert (file.read_text(), list(file.parent.glob("extensions/*"))) == (text, [])


def test_json5_is_left_as_it_is_and_the_missing_setting_is_named(home):
    file, text = home / ".openclaw/openclaw.json", "// Mine.\n{plugins: {}}\n"
    file.parent.mkdir()
    file.write_text(text)
    apply(OpenClawWiring().plan_setup())
    (obstacle,) = OpenClawWiring().find_obstacles()
    assert ("hooks.allowConversationAccess" in obstacle, file.read_text()) == (True, text)
