"""What is particular to OpenCode's sessions."""

import json

import pytest

from sessionmemd.agents.opencode.wiring import OpenCodeWiring
from sessionmemd.integration.wiring import WiringError
from tests.agents.samples.opencode import Files, Rows
from tests.agents.test_every_agent import cli, daemon, home, readings, said, store
from tests.support.outside import shared_file

__all__ = ["cli", "daemon", "home"]


@pytest.fixture
def rows(home):
    return Rows(home, home / "shop")


def test_answer_is_stored_only_once_it_is_whole_or_abandoned(rows, cli, client):
    rows.turn("Build the cart", "It is")
    answer = rows.messages[-1]
    del answer["info"]["time"]["completed"]
    rows.save()
    store(cli)
    answer["parts"][0]["text"] = "It is nearly"
    rows.turn("Go on", "Done.")
    store(cli)
    assert said(client, rows, "assistant") == ["It is nearly", "Done."]


def test_undo_counts_at_once_and_redo_takes_it_back(rows, cli, client):
    rows.turn("Build the cart", "Done.")
    rows.turn("Use Kafka", "Done.")
    undo = {"messageID": rows.messages[2]["info"]["id"]}
    for revert, count in (None, 2), (undo, 1), (None, 2):
        rows.info["revert"] = revert
        rows.save()
        store(cli)
        assert said(client, rows) == ["Build the cart", "Use Kafka"][:count]


def test_files_that_were_moved_into_the_database_do_not_set_it_back(rows, home, cli, client):
    files = Files(home, rows.cwd)
    files.turn("Build the cart", "Done.")
    store(cli)
    vars(rows).update(vars(files))
    rows.turn("Add a discount", "Done.")
    assert store(cli) == {rows.name: "grown"}
    assert said(client, rows) == ["Build the cart", "Add a discount"]


def test_prompts_of_a_run_are_a_scripts_until_a_person_goes_on(rows, cli, client):
    rows.info["permission"] = [{"permission": "question", "pattern": "*", "action": "deny"}]
    for prompt in "Build", '"Say \\"hi\\" now"', 'Call it "the cart"':
        rows.turn(prompt, "Done.")
    store(cli)
    prompts = [(m.text, m.by_script) for m in readings(client, rows) if m.role == "user"]
    assert prompts == [("Build", True), ('Say "hi" now', True), ('Call it "the cart"', False)]


def test_answers_to_its_questions_and_failed_commands_are_read(rows, cli, client):
    rows.turn("Build the cart", "I will.")
    asked = {"questions": [{"question": "Which store?"}, {"question": "Which port?"}]}
    rows.use("question", asked, "User has answered", answers=[["SQLite"], []])
    rows.use("bash", {"command": "make"}, "no rule", exit=2)
    store(cli)
    answered, failed = (message for message in readings(client, rows) if message.results)
    assert [(each.question, each.answer) for each in answered.answers] == [
        ("Which store?", "SQLite")
    ]
    assert failed.results[0].is_error


def test_fork_spends_only_what_it_adds(rows, home, cli):
    rows.turn("Build the cart", "Done.")
    fork = Rows(home, rows.cwd)
    for each in rows.messages:
        fork.messages.append(each | {"info": each["info"] | {"id": f"{each['info']['id']}f"}})
    fork.clock = rows.clock
    fork.turn("Try coupons", "Done.")
    store(cli)
    assert cli.json("usage", "--project", rows.cwd)["total"]["input_tokens"] == 2 * 40


@pytest.mark.parametrize("name", ["short.json", "long.json"])
def test_real_export_has_its_title_prompts_and_tokens(name, cli, client):
    file = shared_file(f"agents/files/opencode/{name}")
    export = json.loads(file.read_text())
    (done,) = cli.json("import", file)["imported"]
    (row,) = client.list_sessions(prefix=done["session"]).sessions
    infos = [message["info"] for message in export["messages"]]
    assert row.title == export["info"]["title"]
    assert row.total_tokens == sum(info.get("tokens", {}).get("total", 0) for info in infos)
    roles = [message.role for message in client.session(row.session).messages()]
    assert roles.count("user") == [info["role"] for info in infos].count("user")


def test_users_own_plugin_of_that_name_is_left_alone(home):
    own = home / ".config/opencode/plugins/sessionmemd.js"
    own.parent.mkdir(parents=True)
    own.write_text("export const Mine = async () => ({});")
    with pytest.raises(WiringError, match="move it away"):
        OpenCodeWiring().plan_setup()
    assert OpenCodeWiring().plan_undo() == []
