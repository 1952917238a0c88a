"""What is particular to Copilot CLI's sessions."""

import json

import pytest

from sessionmemd.agents.copilot_cli.wiring import CopilotCliWiring
from sessionmemd.integration.leftovers import files_that_hold
from tests.agents.samples.copilot_cli import Events
from tests.agents.test_every_agent import call_hooks, cli, daemon, home, readings, said, store

__all__ = ["cli", "daemon", "home"]


@pytest.fixture
def events(home):
    return Events(home, home / "shop")


def test_script_and_person_take_turns_in_one_session(events, cli, client):
    for mode in "You are running in non-interactive mode.", None, "You are an interactive tool.":
        events.add("user.message", content="Go on")
        if mode:
            events.add("system.message", content=f"You are the GitHub Copilot CLI. {mode}")
        events.add("assistant.message", content="Done.")
        store(cli)
    prompts = [each for each in readings(client, events) if each.role == "user"]
    assert [each.by_script for each in prompts] == [True, True, False]


def test_only_what_was_typed_or_chosen_is_the_persons(events, cli, client):
    events.turn("Build the cart", "I will.")
    events.add("user.message", content="Count the files", parentToolCallId="c1")
    events.add("user.message", content="Keep going", isAutopilotContinuation=True)
    events.add("system.notification", content="The shell has ended.")
    for actor, answer in ("autopilot", "Postgres"), ("human_response", "SQLite"):
        response = {"question": "Which one?", "answer": answer}
        events.add("human_response.recorded", actor=actor, response=response)
    store(cli)
    assert said(client, events) == ["Build the cart", "SQLite"]


def test_flat_file_that_it_moves_into_a_folder_stays_one_session(events, cli, client):
    events.turn("Build the cart", "Done.")
    events.file.rename(events.file.parent.with_suffix(".jsonl"))
    assert store(cli) == {events.name: "new"}
    events.turn("Go on", "Done.")
    store(cli)
    assert said(client, events) == ["Build the cart", "Go on"]


def test_oldest_form_is_one_document(events, home, cli, client):
    events.file.unlink()
    call = {"callId": "c1", "name": "bash", "arguments": {"command": "pytest"}}
    steps = [
        {"type": "user", "text": "Run the tests"},
        {"type": "tool_call_completed", **call, "result": {"type": "failure", "log": "1 failed"}},
        {"type": "copilot", "text": "One fails."},
    ]
    time = "2025-10-01T09:00:00.000Z"
    document = {"sessionId": events.id, "startTime": time, "chatMessages": []}
    file = home / f".copilot/history-session-state/session_{events.id}_1.json"
    file.parent.mkdir()
    for count in 1, 3:
        timeline = [step | {"timestamp": time} for step in steps[:count]]
        file.write_text(json.dumps(document | {"timeline": timeline}, indent=2))
        store(cli)
    prompt, use, outcome, answer = readings(client, events)
    assert (prompt.text, use.calls[0].name, answer.text) == ("Run the tests", "bash", "One fails.")
    assert outcome.results[0].is_error


def test_its_other_copies_of_a_redacted_text_are_named(events, home):
    files = [home / ".copilot/command-history-state.json", home / ".copilot/session-store.db-wal"]
    for file in files:
        file.write_text("The word is quince")
    assert files_that_hold("quince") == files


def test_doctor_names_the_setting_that_turns_the_hooks_off(events, home):
    assert CopilotCliWiring().find_obstacles() == []
    (home / ".copilot/settings.json").write_text('// Mine\n{"disableAllHooks": true}')
    (obstacle,) = CopilotCliWiring().find_obstacles()
    assert "disableAllHooks" in obstacle


def test_brief_comes_once_if_the_first_prompts_hook_overtakes_the_starts(events, cli, daemon, home):
    events.turn("Never touch the vendor folder.", "I won't.")
    store(cli)
    later = Events(home, events.cwd)
    start, prompt = later.hook_calls("start")
    later.hook_calls = {"overtaken": [prompt, start], "prompt": [prompt]}.get
    assert "vendor folder" in call_hooks(daemon, later, "overtaken")
    later.turn("Build the cart", "Done.")
    assert call_hooks(daemon, later, "prompt") == ""
