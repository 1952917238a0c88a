"""The real Qwen Code, wired by the installed wheel."""

import json
import uuid
from pathlib import Path

import pytest

from tests.support.agents.model import calls, says
from tests.support.agents.qwen_code import QwenCode
from tests.support.agents.screen import CLEAR_LINE, ENTER, ESCAPE
from tests.support.agents.shop import DECISION, RULE, said, user_of

pytestmark = pytest.mark.slow

BRIEF, NOTES = "&lt;sessionmemd-brief&gt;", "&lt;sessionmemd-notes&gt;"


@pytest.fixture
def user(installed_python):
    with user_of("qwen", QwenCode, installed_python) as user:
        yield user


def brief(user):
    return user.run("brief", cwd=user.qwen.project).stdout


def test_scripts_session_with_tools_a_subagent_and_a_compression(user):
    qwen, model, session = user.qwen, user.qwen.model, str(uuid.uuid4())
    name, first = f"qwen-code/{session}", "Never use floats. Which database shall we use?"
    search = calls("mcp__sessionmemd__search_history", query="kiln flaky")
    model.script("Which database", search, says(DECISION))
    qwen.run(first, "--session-id", session, "--approval-mode", "default")
    sent = model.request_for("Which database")
    assert (sent.count(BRIEF), RULE in sent) == (1, True)
    assert "8125" in json.dumps(json.loads(sent)["messages"][-1])
    assert said(user, name, "assistant") == [DECISION]
    assert "Never use floats" not in brief(user)

    def work(command):
        return calls("run_shell_command", command=command)

    def read_once_the_notes_are_there(request):
        """Qwen Code does not wait for the hook that follows an automatic compression."""
        if NOTES in json.dumps(request) or len(model.exchanges) > 30:
            return says("It is read.")
        model.script("We talked.", read_once_the_notes_are_there)
        return work(f"echo {len(model.exchanges)}")

    task = {"description": "Count", "prompt": "Count the files.", "run_in_background": False}
    delegate = calls("agent", subagent_type="general-purpose", **task)
    model.script("Read the log", work("seq 730000 760000"), work("true").filling_the_context())
    summary = says("<state_snapshot>We talked.</state_snapshot>")
    model.script("<state_snapshot>", summary.filling_the_context())
    model.script("We talked.", delegate, read_once_the_notes_are_there)
    model.script("Count the files", says("Nine."))
    qwen.run("Read the log.", "--resume", session, "--yolo")
    assert model.request_for("Read the log").count(BRIEF) == 1
    assert "sessionmemd-" not in json.dumps(
        json.loads(model.request_for("Count the files"))["messages"]
    )
    before, notes = model.request_for("We talked.").split(NOTES)
    assert (RULE in before, first in before, first in notes) == (True, False, True)

    assert said(user, name) == [first, "Read the log."]
    assert said(user, name, "assistant")[-1] == "It is read."
    assert said(user, name, "summary") == [summary.text]
    with user.client() as client:
        row, subagent = sorted(client.list_sessions(prefix=name).sessions, key=lambda r: r.session)
        assert {hit.session for hit in client.search("745678")} == {name}
        assert {hit.session for hit in client.search("8125")} == {user.earlier}
    spent = [each.reply.input_tokens + each.reply.output_tokens for each in model.exchanges]
    assert (row.total_tokens, subagent.total_tokens) == (sum(spent) - 1020, 1020)
    assert said(user, subagent.session, "injected") == ["Count the files."]
    imported = json.loads(user.run("import", "--json").stdout)["imported"]
    assert [each["outcome"] for each in imported] == ["unchanged"] * 2
    assert not any(each.get("unknown") for each in imported)
    user.run("doctor")

    qwen.transcript(session).unlink()
    assert json.loads(user.run("resume", name, "--json").stdout)["outcome"] == "restored"
    sent = qwen.sent_for("Go on.", "--resume", session)
    context = json.dumps(json.loads(sent)["messages"])
    assert [context.count(words) for words in ("We talked.", "It is read.", first)] == [1, 1, 0]
    assert sent.count(NOTES) == 1
    assert said(user, name) == [first, "Read the log.", "Go on."]
    handed = json.loads(user.run("resume", name, "--in", "codex", "--json").stdout)
    assert first in Path(handed["file"]).read_text()

    qwen.command("extensions", "disable", "sessionmemd")
    assert "qwen extensions enable" in user.run("doctor", code=1).stdout


def test_person_goes_on_from_a_hand_over_sets_a_rule_and_rewinds(user):
    qwen, rule = user.qwen, "Never touch the vendor folder"
    handed = json.loads(user.run("resume", user.earlier, "--in", "qwen", "--json").stdout)
    name = handed["session"]
    with qwen.screen(*handed["command"][1:]) as screen, user.client() as client:

        def take_turn(prompt, answer):
            qwen.model.script(prompt, says(answer))
            screen.enter(prompt)
            screen.wait_until(lambda: client.search(answer))
            screen.wait_until_idle()
            return qwen.model.request_for(prompt)

        sent = take_turn(f"{rule}.", "Understood")
        assert ("8125" in sent, RULE in sent, BRIEF in sent) == (True, True, False)
        take_turn("Use Kafka", "Streaming")
        screen.press(ESCAPE)
        screen.wait_for("Esc again")
        screen.press(ESCAPE)
        screen.wait_for("Rewind Conversation")
        screen.wait_until_idle()
        screen.press(ENTER)
        screen.wait_for("conversation only")
        screen.wait_until_idle()
        screen.press(ENTER)
        screen.wait_for("^> Use Kafka")
        screen.wait_until_idle()
        screen.press(CLEAR_LINE)  # The old prompt is offered for editing.
        take_turn("Use Redis", "Caching")
        assert said(user, name) == [f"{rule}.", "Use Redis"]
        assert client.search("Kafka", all_branches=True)
        screen.enter("/clear")
        screen.wait_until_idle()
        sent = take_turn("Begin anew", "Begun")
    assert (sent.count(BRIEF), rule in sent) == (1, True)
