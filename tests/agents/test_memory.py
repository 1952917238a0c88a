"""What one agent was told reaches the others: the real programs, wired by the installed wheel."""

import errno
import json
import os
import signal
from pathlib import Path

import pytest

from tests.support.agents.model import calls, runs, says
from tests.support.daemon import Daemon
from tests.support.outside import program

pytestmark = pytest.mark.slow

EARLY = "Never touch the vendor folder"
RULE = "Always write prices in whole cents"
BRIEF = "<sessionmemd-brief>"


def test_rules_reach_ten_later_sessions_of_their_project_and_are_indexed_once(workstation):
    user = workstation
    user.claude.type(f"{EARLY}.")
    user.set_up()
    first = user.claude.type(f"{RULE}.")
    user.end_processes(signal.SIGTERM)  # As after a reboot: the next session starts the daemon.
    for number, agent in enumerate([user.codex, user.pi, user.claude, *[user.codex] * 7]):
        sent = agent.sent_for(f"Mend part {number}.")
        assert [sent.count(words) for words in (BRIEF, EARLY, RULE)] == [1, 1, 1]
    assert user.claude.sent_for("Go on.", "--resume", first).count(BRIEF) == 1

    user.work_in(user.home / "blog")
    for agent in user.codex, user.pi:
        sent = agent.sent_for("Write a post.")
        assert (EARLY in sent, RULE in sent) == (False, False)

    report = json.loads(user.run("doctor", "--json").stdout)
    assert all(agent["last_turn"] for agent in report["agents"] if agent["installed"])
    assert user.processes() == [report["daemon"]["pid"]]
    with user.client() as client:
        assert len(client.list_sessions().sessions) == 14
        hits = client.search("whole cents", all_branches=True)
    assert [(hit.session, hit.role) for hit in hits] == [(f"claude-code/{first}", "user")]


def test_scripts_runs_are_found_but_set_no_rule_and_are_not_where_work_stopped(workstation):
    user = workstation
    user.set_up()
    user.claude.type("Please mend the checkout page, which drops the basket.")
    for agent in user.agents.values():
        agent.run("You are a changelog bot. Never modify source files.")
    with user.client() as client:
        brief = client.brief(str(user.shop), timeout=20).brief
        ending = brief.partition("## Where work stopped")[2].partition("## ")[0]
        assert ("standing rules" in brief, "checkout page" in ending) == (False, True)
        assert "changelog" not in ending
        assert len({hit.session for hit in client.search("changelog bot")}) == 3


def test_decision_that_the_summary_left_out_is_back_after_a_compaction(workstation):
    user = workstation
    user.set_up()
    decision = "We decided to use SQLite instead of Postgres, because the shop runs on one host."
    work = {"claude": calls("Bash", command="true"), "codex": runs("text(1)")}
    for name, call in work.items():
        agent = user.agents[name]
        agent.work_in(user.home / name)  # No brief can bring it from the other's session.
        agent.model.script("Which database", says(decision))
        session = agent.run("Which database shall we use?")
        agent.model.script("Read the log", call.filling_the_context(), says("SUMMARY: we talked."))
        agent.resume(session, "Read the log.")
        sent = json.dumps(agent.model.exchanges[-1].request)
        before, _, notes = sent.partition("<sessionmemd-notes>")
        notes, _, after = notes.partition("</sessionmemd-notes>")
        assert "SUMMARY: we talked." in before + after
        assert "SQLite" in notes
        assert "SQLite" not in before + after


def test_decision_is_back_after_a_compaction_in_pi(workstation):
    pi = workstation.pi
    workstation.run("setup", "pi", "--yes")
    settings = workstation.home / ".pi/agent/settings.json"
    small = {"compaction": {"keepRecentTokens": 100}}
    settings.write_text(json.dumps(json.loads(settings.read_text()) | small))
    steps = [calls("bash", command="seq 3000") for _ in range(5)]
    pi.model.script("We decided", *steps, says("Done.").filling_the_context())
    session = pi.run("We decided to use SQLite instead of Postgres. Read the logs.")
    sent = pi.sent_for("Go on.", "--session", session)
    assert "SQLite" in sent
    assert sent.count('"tool_use"') < len(steps)


def sent_on_resuming(agent, session, prompt):
    agent.model.script(prompt, says("Done."))
    agent.resume(session, prompt)
    return agent.model.request_for(prompt)


def test_a_pin_outlasts_a_compaction_and_its_correction_is_heard_once(workstation):
    user = workstation
    user.set_up()
    settings = user.home / ".pi/agent/settings.json"
    small = {"compaction": {"keepRecentTokens": 100}}
    settings.write_text(json.dumps(json.loads(settings.read_text()) | small))
    summary = says("SUMMARY: we talked.")
    until_compacted = {
        "claude": [calls("Bash", command="true").filling_the_context(), summary],
        "codex": [runs("text(1)").filling_the_context(), summary],
        "pi": [*[calls("bash", command="seq 3000")] * 5, says("Done.").filling_the_context()],
    }
    for name, replies in until_compacted.items():
        agent = user.agents[name]
        agent.work_in(user.home / name)
        with user.client() as client:
            pin = client.remember(agent.project, "We release on Tuesdays.")
            session = agent.run("Hello.")
            agent.model.script("Read the log", *replies)
            agent.resume(session, "Read the log.")
            sent = sent_on_resuming(agent, session, "Go on.")
            assert "<sessionmemd-notes>" in sent or "was compacted into" in sent
            assert sent.count("Tuesdays") == 1, name

            client.remember(agent.project, "We release on Fridays.", replaces=pin)
        for prompt in "And now?", "And then?":
            sent = sent_on_resuming(agent, session, prompt)
            assert (sent.count("No longer holds"), sent.count("Fridays")) == (1, 1), name


def test_excluded_project_is_neither_stored_nor_told_anything(workstation):
    user = workstation
    user.set_up()
    user.claude.type(f"{RULE}.")
    user.write(".config/sessionmemd/config.toml", '[projects]\nexclude = ["~/shop"]\n')
    for agent in user.agents.values():
        assert RULE not in agent.sent_for("The code word is quince.")
        assert "sessionmemd:" not in agent.last_output
    assert len(json.loads(user.run("import", "--json").stdout)["skipped"]) == 4
    files = [file for file in (user.home / ".local").rglob("*") if file.is_file()]
    assert [file for file in files if b"quince" in file.read_bytes()] == []


def on_a_small_disk(user):
    """A daemon whose data folder is a file system of 1 MB, which only it can see."""
    user.data_dir.mkdir(parents=True)
    mount = f'mount -t tmpfs -o size=1m,mode=700 none {user.data_dir} && exec "$@"'
    isolate = [program("unshare"), "--map-root-user", "--mount", "sh", "-c", mount, "sh"]
    command = [*isolate, user.python, "-EP", "-m", "sessionmemd"]
    daemon = Daemon(env={"SESSIONMEMD_SOCKET": str(user.socket)}, command=command)
    daemon.data_dir = user.data_dir
    return daemon.start()


def test_agents_finish_their_turns_with_the_disk_full_or_the_daemon_hung(workstation, request):
    user = workstation
    daemon = on_a_small_disk(user)
    request.addfinalizer(daemon.close)
    user.set_up()

    def finish_turns():
        for agent in user.claude, user.codex:
            agent.model.script("Say hello", says("Hello there."))
            agent.run("Say hello.")
            assert "Hello there." in agent.last_output
            assert "hook" not in agent.last_output.lower()

    filler = Path(f"/proc/{daemon.process.pid}/root{user.data_dir}/filler")
    with pytest.raises(OSError, match=os.strerror(errno.ENOSPC)):
        filler.write_bytes(bytes(2**21))
    finish_turns()
    report = json.loads(user.run("doctor", "--json", code=1).stdout)
    assert "is full" in report["daemon"]["problems"][0]
    assert all("No space left" in agent["problems"][0] for agent in report["agents"][:2])

    daemon.process.send_signal(signal.SIGSTOP)
    for agent in user.claude, user.codex:
        del agent.env["SESSIONMEMD_HOOK_SECONDS"]
    finish_turns()
