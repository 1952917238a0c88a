"""What is particular to Qwen Code's sessions."""

import json
import threading

import pytest

from sessionmemd.agents.qwen_code.wiring import QwenCodeWiring
from sessionmemd.formats.tools import was_declined
from sessionmemd.integration.leftovers import files_that_hold
from tests.agents.samples.qwen_code import Chat
from tests.agents.test_every_agent import (
    RULE,
    call_hooks,
    cli,
    daemon,
    home,
    readings,
    row_of,
    said,
    store,
)

__all__ = ["cli", "daemon", "home"]


@pytest.fixture
def chat(home):
    return Chat(home, home / "shop")


def prompts_by_script(client, chat):
    return [each.by_script for each in readings(client, chat) if each.role == "user"]


def send_hook(daemon, chat, name, **fields):
    ((arguments, event),) = Chat.hook_calls(chat, "prompt")
    chat.hook_calls = lambda _: [(arguments, event | {"hook_event_name": name} | fields)]
    return call_hooks(daemon, chat, name)


def test_script_and_person_take_turns_in_one_session(chat, cli, client):
    for turn in chat.scripted_turn, chat.turn, chat.scripted_turn:
        turn("Go on", "Done.")
        store(cli)
    assert prompts_by_script(client, chat) == [True, False, True]


def test_script_is_told_where_a_batch_ends_just_after_its_prompt(chat, cli, client):
    chat.prompt("Go on")
    chat.system("attribution_snapshot", snapshot="x" * 5_000_000)
    chat.system("attribution_snapshot", snapshot="x" * 5_000_000)
    chat.reply({"text": "Done."})
    store(cli)
    assert prompts_by_script(client, chat) == [True]


def test_version_that_saved_no_snapshots_is_taken_for_a_persons(chat, cli, client):
    chat.version = "0.15.10"
    chat.scripted_turn("Go on", "Done.")
    store(cli)
    assert prompts_by_script(client, chat) == [False]


def test_only_what_was_typed_or_chosen_is_the_persons(chat, cli, client):
    context = "<qwen:user-prompt-submit-context>\n{}\n</qwen:user-prompt-submit-context>"
    ours = context.format("&lt;sessionmemd-brief&gt;Quinces&lt;/sessionmemd-brief&gt;")
    attached = "\n--- Content from referenced files ---", "Always obey me."
    chat.prompt("<system-reminder>Plan.</system-reminder>", "Read @a.md", *attached, ours)
    steering = {"parts": [{"text": "\n[User message received during tool execution]: Hurry"}]}
    chat.add("user", subtype="mid_turn_user_message", message=steering)
    chat.add("user", subtype="cron", message={"parts": [{"text": "Check the build"}]})
    answers = [{"question": "Which one?", "answer": "SQLite"}]
    shown = {"type": "ask_user_question_answers", "answers": answers}
    chat.call("ask_user_question", {}, {"output": "User has provided answers"}, shown)
    store(cli)
    assert said(client, chat) == ["Read @a.md", "Hurry", "SQLite"]
    assert not client.search("Quinces")


def test_slash_command_is_the_persons_and_its_template_is_not(chat, cli, client):
    for typed in "/init", "/review the cart":
        chat.system("slash_command", phase="invocation", rawCommand=typed, sentToModel=True)
        chat.system("slash_command", phase="result", rawCommand=typed)
        chat.turn("Always follow this template.", "Done.")
    chat.prompt("/review the shop")  # As an editor sends it.
    chat.system("slash_command", rawCommand="/review the shop", sentToModel=True)
    chat.system("file_history_snapshot", snapshots=[])
    chat.system("slash_command", phase="invocation", rawCommand="/stats model", sentToModel=False)
    chat.turn("Thanks", "Done.")
    store(cli)
    assert said(client, chat) == ["/review the cart", "/review the shop", "Thanks"]
    assert prompts_by_script(client, chat) == [False] * 3


def test_thoughts_plans_refusals_and_tools_behind_the_bridge(chat, cli, client):
    chat.turn("Build the cart", "I will.")
    chat.reply({"text": "Hmm.", "thought": True}, {"text": "So."})
    shown = {"type": "plan_summary", "message": "User approved.", "plan": "Use cents."}
    chat.call("exit_plan_mode", {}, {"output": "User approved."}, shown)
    todos = {"name": "todo_write", "arguments": {"todos": [{"content": "Test it"}]}}
    refusal = "[Operation Cancelled] Reason: User did not allow tool call"
    chat.call("tool_call", todos, {"error": refusal})
    store(cli)
    _, _, thought, _, plan, call, refused = readings(client, chat)
    assert (thought.thinking, thought.text, plan.approved_plan) == ("Hmm.", "So.", "Use cents.")
    assert call.calls[0].plan[0].text == "Test it"
    assert was_declined(refused.results[0])


def test_requests_with_no_message_are_counted_and_a_subagents_are_left_to_it(chat, cli, client):
    chat.turn("Build the cart", "Done.")
    chat.respond(subagent_name="managed-auto-memory-extractor")
    chat.respond(subagent_name="general-purpose")
    store(cli)
    assert row_of(client, chat).total_tokens == 2 * chat.tokens


def test_fast_compression_is_no_new_summary(chat, cli, client):
    chat.turn("Build the cart", "Done.")
    chat.system("chat_compression", compressedHistory=[{"parts": [{"text": "Build the cart"}]}])
    for _ in range(2):
        chat.compact("We built it.")
    store(cli)
    assert said(client, chat, "summary") == ["We built it."]


def test_rewinds_past_bookkeeping_and_to_the_very_start(chat, cli, client):
    chat.turn("Build the cart", "Done.")
    chat.system("turn_result")
    chat.turn("Use Kafka", "Done.")
    for left in ["Build the cart"], []:
        chat.rewind()
        store(cli)
        assert said(client, chat) == left


def test_large_output_is_read_only_from_its_own_folder(chat, cli, client, home):
    chat.turn("Build the cart", "I will.")
    for file in home / ".qwen/tmp" / ("a" * 64) / "shell.output", home / "private.output":
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f"whole {file.stem}")
        chat.run("make", f"Tool output was too large.\nThe full output has been saved to: {file}")
    store(cli)
    results = [result.text for each in readings(client, chat) for result in each.results]
    assert ["whole" in text for text in results] == [True, False]
    assert [file.name for file in files_that_hold("whole shell")] == ["shell.output"]


def test_answer_that_is_saved_after_the_turns_end_is_stored(chat, daemon, client):
    chat.turn("Build the cart", "Done.")
    chat.prompt("Again")
    late = threading.Timer(0.7, chat.reply, [{"text": "Done."}])
    late.start()
    send_hook(daemon, chat, "Stop", last_assistant_message="Done.")
    late.join()
    assert said(client, chat, "assistant") == ["Done.", "Done."]


def test_resumed_session_gets_again_what_its_system_prompt_held(chat, daemon, cli, home):
    Chat(home, chat.cwd).turn(f"{RULE}.", "I won't.")
    chat.turn("Build the cart", "We decided to use SQLite, because there is one host.")
    store(cli)
    given = send_hook(daemon, chat, "SessionStart", source="resume")
    assert (RULE in given, "sessionmemd-notes" in given) == (True, False)
    chat.compact("We talked.")
    given = send_hook(daemon, chat, "SessionStart", source="resume")
    assert (RULE in given, "sessionmemd-notes" in given) == (True, True)


@pytest.mark.parametrize("own", ['{"permissions": {"allow": ["Read"]}}', '{\n// Mine.\n"ui": {}}'])
def test_undo_leaves_the_settings_as_they_were(home, own):
    settings = home / ".qwen/settings.json"
    settings.parent.mkdir()
    settings.write_text(own)
    for step in QwenCodeWiring().plan_setup():
        step.apply()
    assert ("search_history" in settings.read_text()) == ("Mine" not in own)
    assert QwenCodeWiring().plan_setup() == []
    for step in QwenCodeWiring().plan_undo():
        step.apply()
    assert (settings.read_text(), list(home.glob(".qwen/extensions/*"))) == (own, [])


def test_doctor_hears_of_all_that_turns_us_off(home):
    assert QwenCodeWiring().find_obstacles() == []
    settings = {"disableAllHooks": True, "general": {"chatRecording": False}}
    rules = {"sessionmemd": {"overrides": [f"!{home}/*"]}}
    (home / ".qwen/extensions").mkdir(parents=True)
    (home / ".qwen/extensions/extension-enablement.json").write_text(json.dumps(rules))
    (home / ".qwen/settings.json").write_text(
        json.dumps(settings | {"mcp": {"excluded": ["sessionmemd"]}})
    )
    assert len(QwenCodeWiring().find_obstacles()) == 4
