"""The real Gemini CLI, wired by the installed wheel."""

import json

import pytest

from tests.support.agents.gemini_cli import GeminiCli
from tests.support.agents.model import calls, says
from tests.support.agents.screen import CLEAR_LINE, ENTER, UP
from tests.support.agents.shop import DECISION, RULE, said, user_of

pytestmark = pytest.mark.slow

BRIEF, NOTES = "&lt;sessionmemd-brief&gt;", "&lt;sessionmemd-notes&gt;"


@pytest.fixture
def user(installed_python):
    with user_of("gemini", GeminiCli, installed_python) as user:
        yield user


def test_brief_tools_subagent_and_compression_of_a_session_that_is_resumed(user):
    gemini, model = user.gemini, user.gemini.model
    search = calls("mcp_sessionmemd_search_history", query="kiln flaky")
    model.script("Which database", search, says(DECISION))
    session = gemini.run("Which database shall we use?")
    sent = model.request_for("Which database")
    assert sent.count(BRIEF) == 1
    assert RULE in sent
    assert "8125" in json.dumps(json.loads(sent)["contents"][-1])

    work = calls("run_shell_command", command="true")
    delegate = calls("invoke_agent", agent_name="generalist", prompt="Count the files.")
    model.script("Read the log", work.filling_the_context(), delegate, work, says("It is read."))
    model.script("Count the files", work, calls("complete_task", result={"response": "Nine."}))
    model.script("<state_snapshot>", *[says("<state_snapshot>We talked.</state_snapshot>")] * 2)
    gemini.resume(session, "Read the log.", "--yolo")
    first = next(json.dumps(each.request) for each in model.exchanges if each.cue == "Read the log")
    assert (first.count(BRIEF), first.count("Which database shall")) == (1, 1)
    assert "sessionmemd-" not in json.dumps(
        json.loads(model.request_for("Count the files"))["contents"]
    )
    before, notes = model.request_for("Read the log").split(NOTES)
    assert ("We talked." in before, RULE in before) == (True, True)
    assert ("SQLite" in before, "SQLite" in notes) == (False, True)

    name = f"gemini-cli/{session}"
    assert said(user, name) == ["Which database shall we use?", "Read the log."]
    assert said(user, name, "assistant")[-1] == "It is read."
    with user.client() as client:
        (subagent,) = client.list_sessions(prefix=f"{name}/").sessions
        for words in "whole cents", "8125":
            assert {hit.session for hit in client.search(words)} == {user.earlier}
    assert said(user, subagent.session) == []
    assert said(user, subagent.session, "injected")[0].endswith("Count the files.")
    imported = json.loads(user.run("import", "--json").stdout)["imported"]
    assert [each["outcome"] for each in imported] == ["unchanged"] * 2
    user.run("doctor")

    gemini.transcript(session).unlink()
    assert json.loads(user.run("resume", name, "--json").stdout)["outcome"] == "restored"
    sent = gemini.sent_for("Go on.", "--resume", session)
    assert [sent.count(words) for words in ("We talked.", NOTES, "It is read.")] == [1, 1, 1]
    assert sent.count('"functionCall"') == sent.count('"functionResponse"') == 3
    assert said(user, name) == ["Which database shall we use?", "Read the log.", "Go on."]


def test_brief_that_a_rewind_took_away_is_given_again(user):
    gemini = user.gemini
    with gemini.screen() as screen, user.client() as client:

        def prompts():
            rows = client.list_sessions(agent="gemini-cli").sessions
            return [text for row in rows for text in said(user, row.session)]

        screen.wait_for("Type your message")
        screen.enter("Use Kafka")
        screen.wait_until(lambda: prompts() == ["Use Kafka"])
        screen.wait_until_idle()
        screen.enter("/rewind")
        screen.wait_for("Stay at current position")
        screen.press(UP)
        screen.wait_until_idle()
        screen.press(ENTER)
        screen.wait_for("Rewind conversation")
        screen.press(ENTER)
        screen.wait_for("> Use Kafka")
        screen.wait_until_idle()
        screen.press(CLEAR_LINE)  # The old prompt is offered for editing.
        screen.enter("Use Redis")
        screen.wait_until(lambda: prompts() == ["Use Redis"])
        assert client.search("Kafka", all_branches=True)
    sent = json.dumps(gemini.model.exchanges[-1].request["contents"])
    assert (sent.count(BRIEF), "Kafka" in sent) == (1, False)


def test_hand_over_to_a_folder_that_it_has_never_opened(user):
    handed = json.loads(user.run("resume", user.earlier, "--in", "gemini", "--json").stdout)
    sent = user.gemini.sent_for("Go on.", *handed["command"][1:])
    assert ("8125" in sent, RULE in sent, BRIEF in sent) == (True, True, False)
    user.run("import")
    assert said(user, handed["session"]) == ["Go on."]


def test_a_rule_is_set_on_its_screen_and_not_by_a_script(user):
    user.gemini.run("Never modify the source files.")
    with user.gemini.screen() as screen, user.client() as client:
        screen.wait_for("Type your message")
        screen.enter("Never deploy on Fridays.")
        screen.wait_until(lambda: client.search("Fridays"))
        brief = client.brief(str(user.gemini.project), timeout=20).brief
        assert client.search("modify")
    assert ("Fridays" in brief, "modify" in brief) == (True, False)
