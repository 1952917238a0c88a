"""The real Copilot CLI, wired by the installed wheel."""

import json
import shutil

import pytest

from tests.support.agents.copilot_cli import CopilotCli
from tests.support.agents.model import calls, says
from tests.support.agents.screen import CLEAR_LINE, ENTER
from tests.support.agents.shop import DECISION, RULE, said, user_of

pytestmark = pytest.mark.slow

BRIEF, NOTES = "<sessionmemd-brief>", "<sessionmemd-notes>"


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    """It unpacks itself there."""
    folder = tmp_path_factory.mktemp("copilot")
    yield folder
    shutil.rmtree(folder)


@pytest.fixture
def user(installed_python, cache):
    with user_of("copilot", CopilotCli, installed_python, XDG_CACHE_HOME=str(cache)) as user:
        yield user


def test_brief_tools_subagent_and_compaction_of_a_session_that_is_resumed(user):
    copilot, model = user.copilot, user.copilot.model
    search = calls("sessionmemd-search_history", query="kiln flaky")
    delegate = calls("task", agent_type="explore", name="n", description="d", prompt="Count files.")
    model.script("Which database", search, delegate, says(DECISION))
    model.script("Count files", says("Nine."))
    session = copilot.run("Which database shall we use?", "--allow-all-tools")
    sent = model.request_for("Which database")
    assert (sent.count(BRIEF), RULE in sent) == (1, True)
    assert "8125" in json.dumps(json.loads(sent)["messages"][2])
    assert BRIEF not in model.request_for("Count files")

    # It compacts in the background, and takes the summary up between two steps.
    work = calls("bash", command="sleep 0.3", description="d")

    def go_on(request):
        if NOTES in json.dumps(request["messages"]) or len(model.exchanges) > 20:
            return says("It is read.")
        model.script("Read the log", go_on)
        return work

    model.script("Read the log", work.filling_the_context(), go_on)
    model.script("summary of the conversation", says("Read the log, as we talked."))
    copilot.resume(session, "Read the log.", "--allow-all")
    first = next(json.dumps(each.request) for each in model.exchanges if each.cue == "Read the log")
    assert first.count(BRIEF) == 1
    before, notes = json.dumps(model.exchanges[-1].request["messages"]).split(NOTES)
    assert ("we talked." in before, RULE in before) == (True, True)
    assert ("SQLite" in before, "SQLite" in notes) == (False, True)

    name = f"copilot-cli/{session}"
    assert said(user, name) == ["Which database shall we use?", "Read the log."]
    assert said(user, name, "assistant") == [DECISION, "It is read."]
    with user.client() as client:
        for words in "whole cents", "8125":
            assert {hit.session for hit in client.search(words)} == {user.earlier}
    (imported,) = json.loads(user.run("import", "--json").stdout)["imported"]
    assert (imported["outcome"], imported.get("unknown", 0)) == ("unchanged", 0)
    user.run("doctor")

    shutil.rmtree(copilot.transcript(session).parent)
    assert json.loads(user.run("resume", name, "--json").stdout)["outcome"] == "restored"
    sent = copilot.sent_for("Go on.", f"--resume={session}")
    assert (sent.count("we talked."), "Nine." in sent) == (1, False)
    assert said(user, name) == ["Which database shall we use?", "Read the log.", "Go on."]


def test_each_answer_is_stored_at_once_and_a_rewind_leaves_a_branch(user):
    copilot = user.copilot
    user.write(".copilot/config.json", json.dumps({"trustedFolders": [str(user.home)]}))
    search = calls("sessionmemd-search_history", query="kiln")  # It does not ask about this one.
    copilot.model.script("Use Kafka", search, says("Kafka it is."))
    copilot.model.script("Use Redis", says("Redis it is."))
    with copilot.screen("-i", "Use Kafka") as screen, user.client() as client:

        def answers():
            rows = client.list_sessions(agent="copilot-cli").sessions
            return [text for row in rows for text in said(user, row.session, "assistant")]

        screen.wait_until(lambda: answers() == ["Kafka it is."])
        screen.wait_until_idle()
        screen.enter("/rewind")
        screen.wait_for("Select")
        screen.press(ENTER)
        screen.wait_for("Conversation only")
        screen.press(ENTER)
        screen.wait_for("Rewound")
        screen.press(CLEAR_LINE)  # The old prompt is offered for editing.
        screen.enter("Use Redis")
        screen.wait_until(lambda: answers() == ["Redis it is."])
        assert client.search("Kafka", all_branches=True)
    sent = copilot.model.request_for("Use Redis")
    assert (sent.count(BRIEF), "Kafka" in sent) == (1, False)


def test_hand_over(user):
    handed = json.loads(user.run("resume", user.earlier, "--in", "copilot", "--json").stdout)
    sent = user.copilot.sent_for("Go on.", *handed["command"][1:])
    assert ("8125" in sent, RULE in sent, BRIEF in sent) == (True, True, False)
    assert said(user, handed["session"]) == ["Go on."]


def test_prompt_of_a_script_sets_no_rule(user):
    user.copilot.run("Never touch the vendor folder.")
    sent = user.copilot.sent_for("Go on.")
    assert (RULE in sent, "vendor folder" in sent) == (True, False)
