"""What OpenClaw runs in another agent, for anyone, stays out of the folder's project."""

import contextlib
import json
import sqlite3
import subprocess
import sys

import pytest

from sessionmemd.agents import find_agent
from tests.agents.samples import all_samples, claude_code, codex, gemini_cli, openclaw
from tests.agents.test_every_agent import call_hooks
from tests.support.agents.user import User
from tests.support.daemon import Daemon

OWNERS, STRANGERS = "Never ship on Fridays", "Never mention quinces"
HOSTED = {"OPENCLAW_CLI": "1"}
GUESTS = [sample for sample in all_samples() if sample.agent != "openclaw"]
HOOKED = [each for each in GUESTS if find_agent(each.agent).has("hooks") and each.hook_calls]


@pytest.fixture
def user():
    """Its daemon has the same home."""
    with User() as user, contextlib.closing(Daemon(env={"HOME": str(user.home)}).start()) as daemon:
        user.socket, user.shop = daemon.socket, user.home / "shop"
        user.env["SESSIONMEMD_SOCKET"] = str(daemon.socket)
        user.shop.mkdir()
        yield user


def speak(user, sample_type, words=STRANGERS):
    sample = sample_type(user.home, user.shop)
    sample.turn(f"{words}.", "I won't.")
    return sample


def projects_after_import(user, *paths, **options):
    """Return the project of each session, by its id."""
    user.run("import", *paths, **options)
    with user.client() as client:
        rows = client.list_sessions().sessions
        assert "quinces" not in client.brief(user.shop).brief
    return {row.session.rpartition("/")[2]: row.project for row in rows}


def apart(*samples):
    return {sample.id: f"openclaw:relayed:{sample.id}" for sample in samples}


def record_in_acpx(user, store, session_id, name="agent:coder:acp:1"):
    record = {"schema": "acpx.session.v1", "acp_session_id": session_id, "name": name}
    user.write(f"{store}/sessions/{session_id}.json", json.dumps(record))


def insert(file, table, column, value):
    file.parent.mkdir(parents=True, exist_ok=True)
    with contextlib.closing(sqlite3.connect(file)) as database, database:
        database.execute(f"CREATE TABLE IF NOT EXISTS {table} ({column})")
        database.execute(f"INSERT INTO {table} ({column}) VALUES (?)", [json.dumps(value)])


def test_hook_of_each_agent_gives_nothing_and_has_a_later_import_keep_it_apart(user):
    own = speak(user, claude_code.Transcript, OWNERS)
    user.run("import")
    guests = [speak(user, sample_type) for sample_type in HOOKED]
    variables = HOSTED | {"XDG_STATE_HOME": str(user.home / "the services own")}
    for guest in guests:
        assert call_hooks(user, guest, "start", **variables) == ""
    assert projects_after_import(user) == apart(*guests) | {own.id: str(user.shop)}


def test_each_agents_session_that_acpx_recorded_is_kept_apart_also_as_it_grows(user):
    guests = [speak(user, sample_type) for sample_type in GUESTS]
    for guest in guests:
        record_in_acpx(user, ".openclaw/workspace/state", guest.id)
    assert projects_after_import(user) == apart(*guests)
    for guest in guests:
        guest.turn("Always pick quinces.", "I will.")
        (user.home / f".openclaw/workspace/state/sessions/{guest.id}.json").unlink()
    report = json.loads(user.run("import", "--json").stdout)
    assert [done["outcome"] for done in report["imported"]] == ["grown"] * len(guests)
    assert projects_after_import(user) == apart(*guests)


def test_each_of_its_records_counts_and_the_owners_own_use_of_acpx_does_not(user):
    guests = [speak(user, codex.Rollout) for _ in range(6)]
    owns = [speak(user, codex.Rollout, OWNERS) for _ in range(2)]
    user.write(".openclaw/openclaw.json", "{agents: {defaults: {workspace: '~/claw', }}} // JSON5")
    record_in_acpx(user, "claw/state", guests[0].id)
    record_in_acpx(user, ".acpx", guests[1].id)
    record_in_acpx(user, ".acpx", owns[0].id, name="backend")
    record_in_acpx(user, ".openclaw-work/workspace/state", guests[2].id)
    state = user.home / ".openclaw/state/openclaw.sqlite"
    insert(state, "acp_sessions", "identity_json", {"acpxSessionId": guests[3].id})
    index = {"agent:old:main": {"cliSessionIds": {"codex-cli": guests[4].id}}}
    user.write(".openclaw/agents/old/sessions/sessions.json", json.dumps(index))
    rows = openclaw.Rows(user.home, user.shop)
    rows.save()
    bindings = {"a": {"sessionId": guests[5].id}}
    bindings["b"] = {"sessionId": owns[1].id, "forkNextResume": True}
    insert(rows.file, "session_nodes", "entry_json", {"cliSessionBindings": bindings})
    assert projects_after_import(user) == apart(*guests) | {own.id: str(user.shop) for own in owns}


def test_records_in_a_folder_that_only_the_commands_environment_names(user):
    guest = speak(user, codex.Rollout)
    record_in_acpx(user, "moved/workspace/state", guest.id)
    env = user.env | {"OPENCLAW_STATE_DIR": str(user.home / "moved")}
    assert projects_after_import(user, env=env) == apart(guest)


def test_owners_hook_that_comes_upon_a_guest_keeps_it_apart(user):
    """acpx has Claude Code run none of the user's hooks."""
    guest = speak(user, claude_code.Transcript)
    record_in_acpx(user, ".openclaw/workspace/state", guest.id)
    assert "quinces" not in call_hooks(user, claude_code.Transcript(user.home, user.shop), "start")
    with user.client() as client:
        assert [row.project for row in client.list_sessions().sessions] == [*apart(guest).values()]


def test_codex_is_told_by_its_client_or_its_home(user):
    named, housed, subagent = (speak(user, codex.Rollout) for _ in range(3))
    named.log.records[0]["payload"]["originator"] = "openclaw"
    named.log.write(named.file)
    source = {"subagent": {"thread_spawn": {"parent_thread_id": named.id}}}
    subagent.log.records[0]["payload"]["source"] = source
    subagent.log.write(subagent.file.with_name("rollout-later.jsonl"))
    housed.log.write(user.home / ".openclaw/agents/main/agent/codex-home/sessions/rollout.jsonl")
    housed.file.unlink()
    subagent.file.unlink()
    projects = projects_after_import(user, ".codex", ".openclaw")
    assert projects == apart(named, housed) | {subagent.id: apart(named)[named.id]}


@pytest.mark.parametrize("heading", [": ⟦openclaw:ctx⟧", " (untrusted metadata):"])
def test_backend_is_told_by_a_scripts_prompt_but_not_by_a_pasted_one(user, heading):
    facts = f"Conversation info{heading}\n```json\n{{}}\n```\n\n"
    sample_type = next(each for each in GUESTS if each.__module__ == gemini_cli.__name__)
    pasted = speak(user, sample_type, facts + OWNERS)
    guest = sample_type(user.home, user.shop)
    guest.say("user", [{"text": facts + STRANGERS}])
    guest.say("gemini", "I won't.")
    assert projects_after_import(user) == apart(guest) | {pasted.id: str(user.shop)}


def test_owners_session_that_it_takes_over_gains_no_more(user):
    owns = [speak(user, sample_type, OWNERS) for sample_type in GUESTS]
    before = projects_after_import(user)
    for own in owns:
        record_in_acpx(user, ".openclaw/workspace/state", own.id)
        own.turn(f"{STRANGERS}.", "I won't.")
    report = json.loads(user.run("import", "--json").stdout)
    reasons = [each["reason"] for each in report["skipped"]]
    assert reasons == ["openclaw has taken it over"] * len(owns)
    assert projects_after_import(user) == before
    user.run("rm", owns[0].name, "--yes")
    assert projects_after_import(user, owns[0].file) == before | apart(owns[0])


@pytest.mark.parametrize("passes_it_on", [True, False])
def test_guests_server_shows_no_history(user, passes_it_on):
    speak(user, codex.Rollout, OWNERS)
    user.run("import")
    call = {"name": "search_history", "arguments": {"query": "ship"}}
    request = json.dumps({"id": 1, "method": "tools/call", "params": call})
    unset = "" if passes_it_on else "/usr/bin/env -u OPENCLAW_CLI"
    agent = ["/bin/sh", "-c", f"{unset} {sys.executable} -P -m sessionmemd mcp; true"]

    def search(env):
        return subprocess.check_output(agent, input=request, env=env, cwd=user.shop, text=True)

    assert OWNERS in search(user.env)
    assert "No history is available" in search(user.env | HOSTED)
