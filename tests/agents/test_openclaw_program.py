"""The real OpenClaw, wired by the installed wheel."""

import json
import time

import pytest

from tests.support.agents.model import calls, says
from tests.support.agents.openclaw import OpenClaw

pytestmark = pytest.mark.slow

RULE = "Always write prices in whole cents"
DECISION = "We decided to use SQLite instead of Postgres, because the shop runs on one host."
ANNS_RULE = "Never mention the quince orchard"
BRIEF, NOTES = "<sessionmemd-brief>", "<sessionmemd-notes>"
ANN, BOB = 501, 502


@pytest.fixture
def openclaw(workstation):
    agent = OpenClaw(workstation.home, workstation.shop)
    agent.env = workstation.env | agent.env
    workstation.add_program("openclaw", "exit 1")  # `setup` has no need to run it.
    workstation.run("setup", "openclaw", "--yes")
    return agent


def said(client, project):
    rows = client.list_sessions(agent="openclaw", project=str(project)).sessions
    messages = (each for row in rows for each in client.session(row.session).messages())
    return [each.text for each in messages if each.role == "user"]


def wait_until(condition):
    """The gateway replies before it tells plugins that the turn has ended."""
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def test_people_who_share_its_main_session_each_have_their_own_memory(workstation, openclaw):
    model = openclaw.model

    def added_for(cue):
        return json.dumps(json.loads(model.request_for(cue))["system"])

    def results_for(cue):
        messages = json.loads(model.request_for(cue))["messages"]
        blocks = (block for each in messages for block in each["content"] if type(block) is dict)
        return [json.dumps(block) for block in blocks if block["type"] == "tool_result"]

    with workstation.client() as client, openclaw.gateway() as telegram:

        def turn(person, prompt, *replies):
            model.script(prompt, *replies)
            telegram.say(person, prompt)
            wait_until(lambda: prompt in said(client, f"openclaw:main:telegram:{person}"))

        client.remember(workstation.shop, f"{RULE}.")
        turn(ANN, f"{ANNS_RULE}.", says("I won't."))
        turn(ANN, "Which database?", says(DECISION))
        (anns,) = client.list_sessions().sessions
        search = calls("sessionmemd_search_history", query="orchard")
        wider = calls("sessionmemd_search_history", query="orchard", all_projects=True)
        read = calls("sessionmemd_read_history", session=anns.session)
        turn(BOB, "What was said?", search, wider, read, says("Nothing."))
        nothing, confined, unknown = results_for("What was said?")
        assert ("Nothing matches" in nothing, "confined" in confined) == (True, True)
        assert "there is no session" in unknown
        assert not any(text in added_for("What was said?") for text in (RULE, ANNS_RULE))

        turn(ANN, "What did I say?", search, says("That."))
        assert "quince" in results_for("What did I say?")[-1]

        model.script("Count the shelves", calls("exec", command="ls"), says("There are nine."))
        openclaw.run_at_gateway("Count the shelves.")
        added = added_for("Count the shelves")
        assert (added.count(BRIEF), added.count(RULE), ANNS_RULE in added) == (1, 1, False)
        wait_until(lambda: said(client, workstation.shop) == ["Count the shelves."])

        openclaw.compact()
        turn(ANN, "Go on.", says("Yes."))
        standing, _, notes = added_for("Go on.").partition(NOTES)
        assert (ANNS_RULE in standing, "SQLite" in notes) == (True, True)
        assert not any(text in standing + notes for text in (RULE, "shelves", "What was said"))
        assert said(client, f"openclaw:main:telegram:{BOB}") == ["What was said?"]

        model.script("Look up the bus", says("It is the nine."))
        model.script("It is the nine", says("Take the nine."))
        turn(BOB, "Which bus?", calls("sessions_spawn", task="Look up the bus."), says("Asked."))
        wait_until(lambda: not model.unplayed)
        for cue in "Look up the bus", "It is the nine":
            assert not any(text in added_for(cue) for text in (RULE, ANNS_RULE))
        (child,) = (row for row in client.list_sessions().sessions if row.parent)
        assert child.project == f"openclaw:main:telegram:{BOB}"

        report = json.loads(workstation.run("doctor", "--json", code=1).stdout)
        (found,) = (each for each in report["agents"] if each["agent"] == "openclaw")
        assert (found["wired"], found["problems"], bool(found["last_turn"])) == (True, [], True)


def test_hand_over_to_its_screen_and_back(workstation, openclaw):
    workstation.claude.model.script("Which database", says(DECISION))
    earlier = workstation.claude.run("Which database?")
    workstation.run("import")
    handed = json.loads(workstation.run("resume", earlier, "--in", "openclaw", "--json").stdout)
    model, words = openclaw.model, handed["command"][1:]
    model.script("sessionmemd-handover", says("Ready."))
    with workstation.client() as client, openclaw.gateway(), openclaw.screen(*words) as screen:
        screen.wait_for("Ready.")
        assert DECISION in model.request_for("sessionmemd-handover")
        screen.enter(f"{RULE}.")
        screen.wait_until(lambda: f"{RULE}." in said(client, workstation.shop))
        (row,) = client.list_sessions(agent="openclaw").sessions

    own = json.loads(workstation.run("resume", row.session, "--json").stdout)
    assert own["command"] == ["openclaw", "tui", "--session", f"agent:main:{words[2]}"]
    back = workstation.run("resume", row.session, "--in", "claude-code", "--json").stdout
    assert RULE in workstation.claude.sent_for("Go on.", *json.loads(back)["command"][1:])
