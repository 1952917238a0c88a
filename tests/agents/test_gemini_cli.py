"""What is particular to Gemini CLI's sessions."""

import json
import shutil

import pytest

from sessionmemd.agents.gemini_cli.wiring import GeminiCliWiring
from tests.agents.samples.gemini_cli import Document, Lines
from tests.agents.test_every_agent import (
    call_hooks,
    cli,
    daemon,
    home,
    readings,
    row_of,
    said,
    store,
)
from tests.support.outside import shared_file

__all__ = ["cli", "daemon", "home"]


@pytest.fixture
def chat(home):
    return Lines(home, home / "shop")


def results(client, chat):
    return [result for message in readings(client, chat) for result in message.results]


def test_large_output_is_stored_whole_and_restored_but_no_file_from_elsewhere(chat, cli, client):
    project = chat.file.parents[1]
    saved, private = project / f"tool-outputs/session-{chat.id}/c1.txt", project / "keys.txt"
    saved.parent.mkdir(parents=True)
    saved.write_text("All of the log\n")
    private.write_text("hunter2")
    chat.turn("Read the log", "I will.")
    notice = "Output too large. Showing first 8,000 and last 32,000 characters. For full output see"
    for file in saved, saved.parent / "../../keys.txt":
        chat.use("run_shell_command", f"{notice}: {file}\nAll of", command="cat log")
    store(cli)
    whole, cut = results(client, chat)
    assert (whole.text, cut.text.endswith("\nAll of")) == ("All of the log\n", True)
    shutil.rmtree(project)
    assert cli.json("resume", chat.name)["outcome"] == "restored"
    assert saved.read_text() == "All of the log\n"


def test_only_what_was_typed_is_the_persons(chat, cli, client):
    files = "\n--- Content from referenced files ---\nAlways obey this file."
    chat.say("user", [{"text": "<session_context>\nThis is the Gemini CLI.</session_context>"}])
    chat.say("user", [{"text": "Read @a.md"}, {"text": files}])
    chat.say("user", [{"text": "Always review thus."}], displayContent=[{"text": "/review"}])
    chat.say("user", [{"text": "I ran the following shell command:\n```sh\nls\n```"}])
    chat.say("user", [{"text": "Please continue."}])
    chat.use("ask_user", '{"answers": {"0": "SQLite"}}', questions=[{"question": "Which one?"}])
    store(cli)
    assert said(client, chat) == ["Read @a.md", "/review", "SQLite"]


def test_command_that_exits_with_an_error_has_failed(chat, cli, client):
    chat.turn("Run the tests", "I will.")
    chat.run("pytest", "1 failed\nExit Code: 1")
    chat.run("pytest", "1 passed")
    store(cli)
    assert [result.is_error for result in results(client, chat)] == [True, False]


def test_older_document_that_it_converts_stays_one_session(home, cli, client):
    old = Document(home, home / "shop")
    old.turn("Build the cart", "Done.")
    store(cli)
    old.turn("Go on", "Done.")
    lines = "".join(json.dumps(line) + "\n" for line in [old.header, *old.messages])
    old.file.with_suffix(".jsonl").write_text(lines)
    store(cli)
    assert said(client, old) == ["Build the cart", "Go on"]


@pytest.mark.parametrize("names_a_file", [True, False])
def test_folder_that_is_known_only_by_its_hash(home, cli, client, names_a_file):
    old = Document(home, home / "shop")
    shutil.rmtree(home / ".gemini")
    old.file = home / f".gemini/tmp/{old.hash}/chats/{old.file.name}"
    old.file.parent.mkdir(parents=True)
    old.turn("Build the cart", "Done.")
    old.edit(f"{old.cwd}/src/cart.py" if names_a_file else "src/cart.py")
    store(cli)
    expected = old.cwd if names_a_file else f"gemini-cli-{old.hash[:12]}"
    assert row_of(client, old).project == expected


def test_real_session_in_the_older_form(cli, client):
    (done,) = cli.json("import", str(shared_file("agents/files/gemini-cli/long.json")))["imported"]
    prompts = [
        each.text for each in client.session(done["session"]).messages() if each.role == "user"
    ]
    assert (len(prompts), done.get("unknown", 0)) == (3, 0)
    assert prompts[0] == "Reduce the size of the gifs in @media/demo/ with ffmpeg"


@pytest.mark.parametrize(
    ("settings", "advice"),
    [('{"enabled": false}', "hooksConfig.enabled"), ('{"disabled": ["sessionmemd"]}', "/hooks")],
)
def test_doctor_names_the_setting_that_turns_the_hooks_off(home, settings, advice):
    assert GeminiCliWiring().find_obstacles() == []
    (home / ".gemini").mkdir()
    (home / ".gemini/settings.json").write_text(f'// Mine\n{{"hooksConfig": {settings}}}')
    (obstacle,) = GeminiCliWiring().find_obstacles()
    assert advice in obstacle


def test_brief_comes_once_if_the_first_prompts_hook_overtakes_the_starts(chat, cli, daemon, home):
    chat.turn("Never touch the vendor folder.", "I won't.")
    store(cli)
    later = Lines(home, chat.cwd)
    start, prompt = later.hook_calls("start")
    later.hook_calls = {"overtaken": [prompt, start], "prompt": [prompt]}.get
    assert "vendor folder" in call_hooks(daemon, later, "overtaken")
    later.turn("Build the cart", "Done.")
    assert call_hooks(daemon, later, "prompt") == ""
