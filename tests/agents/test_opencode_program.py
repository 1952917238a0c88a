"""The real OpenCode, wired by the installed wheel."""

import json
import re

import pytest

from tests.support.agents.model import calls, says
from tests.support.agents.opencode import OpenCode
from tests.support.agents.screen import CLEAR_LINE

pytestmark = pytest.mark.slow

RULE = "Always write prices in whole cents"
DECISION = "We decided to use SQLite instead of Postgres, because the shop runs on one host."
BRIEF, NOTES = "<sessionmemd-brief>", "<sessionmemd-notes>"


@pytest.fixture
def opencode(workstation):
    agent = OpenCode(workstation.home, workstation.shop)
    agent.env = workstation.env | agent.env
    workstation.add_program("opencode", "exit 1")  # `setup` has no need to run it.
    workstation.run("setup", "opencode", "--yes")
    return agent


def said(client, name, role="user"):
    return [each.text for each in client.session(name).messages() if each.role == role]


def test_run_with_tools_a_subagent_and_a_compaction(workstation, opencode):
    model = opencode.model
    task = {"description": "Count", "prompt": "Count the shelves.", "subagent_type": "general"}
    model.script("Count the shelves", says("There are nine."))
    model.script(
        "Which database",
        calls("write", filePath=str(workstation.shop / "cart.py"), content="cart = []"),
        calls("task", **task),
        calls("sessionmemd_list_memories"),
        says(DECISION),
    )
    with workstation.client() as client:
        client.remember(workstation.shop, f"{RULE}.")
        session = opencode.run('Which database for "the shop"?')
        name = f"opencode/{session}"
        first, *_, last = (json.dumps(each.request) for each in model.exchanges)
        assert (first.count(BRIEF), first.count(RULE)) == (1, 1)
        assert (last.count(BRIEF), last.count(RULE)) == (1, 2)  # The tool has listed it too.
        assert BRIEF not in model.request_for("Count the shelves")
        assert said(client, name) == ['Which database for "the shop"?']
        rows = {row.parent: row for row in client.list_sessions().sessions}
        assert (rows[None].total_tokens, rows[name].total_tokens) == (4 * 1020, 1020)
        assert said(client, rows[name].session) == []
        assert name in workstation.run("blame", "cart.py", "--json", cwd=workstation.shop).stdout

        steps = calls("bash", command="exit 3").filling_the_context(), says("SUMMARY: we talked.")
        model.script("Read the log", *steps)
        opencode.resume(session, "Read the log.")
        summarized, sent = (json.dumps(each.request) for each in model.exchanges[-2:])
        assert "<sessionmemd" not in summarized.replace("<sessionmemd-memories", "")
        assert (sent.count(NOTES), sent.count(BRIEF)) == (1, 1)
        assert RULE in sent.partition(NOTES)[0]
        assert "SQLite" in re.search(f"{NOTES}.*</sessionmemd-notes>", sent)[0]
        assert said(client, name)[1:] == ["Read the log."]
        assert said(client, name, "summary") == ["SUMMARY: we talked."]

    report = json.loads(workstation.run("doctor", "--json", code=1).stdout)
    (found,) = (each for each in report["agents"] if each["agent"] == "opencode")
    assert (found["wired"], found["problems"], bool(found["last_turn"])) == (True, [], True)
    imported = json.loads(workstation.run("import", "--json").stdout)["imported"]
    assert [each["outcome"] for each in imported] == ["unchanged"] * 2


def test_hand_over_to_its_screen_where_a_rule_is_set_and_one_undone(workstation, opencode):
    workstation.claude.model.script("Which database", says(DECISION))
    earlier = workstation.claude.run("Which database?")
    workstation.run("import")
    handed = json.loads(workstation.run("resume", earlier, "--in", "opencode", "--json").stdout)
    model = opencode.model
    model.script("sessionmemd-handover", says("Ready."))
    with workstation.client() as client, opencode.screen(*handed["command"][1:]) as screen:
        screen.wait_until(
            lambda: model.exchanges and client.list_sessions(agent="opencode").sessions
        )
        name = client.list_sessions(agent="opencode").sessions[0].session
        assert DECISION in model.request_for("sessionmemd-handover")

        def turn(prompt):
            model.script(prompt, says("Noted."))
            screen.enter(prompt)
            screen.wait_until(lambda: prompt in said(client, name) and not model.unplayed)
            return model.request_for(prompt)

        client.remember(workstation.shop, "We release on Fridays.")
        assert turn(f"{RULE}.").count("Fridays") == 1
        assert turn("Never use tabs.").count("Fridays") == 1
        screen.enter("/undo")
        screen.wait_for("reverted")
        screen.press(CLEAR_LINE)  # It has put the prompt back for editing.
        turn("Add a cart.")
        assert said(client, name) == [f"{RULE}.", "Add a cart."]
        brief = client.brief(workstation.shop).brief
        assert (RULE in brief, "tabs" in brief) == (True, False)

    back = json.loads(workstation.run("resume", name, "--in", "claude-code", "--json").stdout)
    assert RULE in workstation.claude.sent_for("Go on.", *back["command"][1:])
