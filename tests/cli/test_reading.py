import contextlib
import json
import math

import pytest

from tests.cli.conftest import Command
from tests.support.entries import (
    HEADER,
    WEBHOOKS,
    assistant,
    compaction,
    jsonl,
    result,
    stored,
    user,
)
from tests.support.model_server import ModelServer


@pytest.fixture
def branched(chat):
    chat.append_many(
        [
            user("rename it", id="u1"),
            assistant("looking", [("c1", "read", {"path": "a.py"})], id="a1"),
            result("c1", "\n".join(f"row {n}" for n in range(50)), id="r1"),
            assistant("renamed", id="a2"),
            user("a dead end", id="x1"),
            assistant("indeed", id="x2"),
        ]
    )
    chat.set_leaf("a2")
    chat.append_many([user("test it", id="u2"), compaction("u2", id="k1", tokensBefore=9000)])
    chat.set_label("a2", "good")
    return chat.name


def test_tree_shows_branches_labels_compactions_and_the_leaf(cli, branched):
    assert cli("tree", branched).stdout.splitlines() == [
        f"{branched}  10 entries, 2 branches",
        "u1  ● user rename it",
        "    ┊ 2 entries · 1 read",
        "a2  ● assistant [good] renamed",
        "x1  ├─○ user a dead end",
        "x2  │ ○ assistant indeed",
        "u2  ● user test it",
        "k1  ◆ compaction (leaf) of 9,000 tokens, keeping from u2",
    ]
    assert "a1  ● assistant looking" in cli("tree", branched, "--all").stdout


def test_tree_marks_a_leaf_that_was_moved_back(cli, chat, branched):
    chat.set_leaf("a1")
    chat.set_label("a2", " ")
    tree = cli.json("tree", branched)
    assert tree["leaf"] == "a1"
    assert [node["id"] for node in tree["entries"] if node["current"]] == ["u1", "a1"]
    assert not any(node["label"] for node in tree["entries"])
    assert "a1  ● assistant (leaf) looking" in cli("tree", branched).stdout


def test_show_prints_the_current_branch_through_compactions(cli, branched):
    shown = cli("show", branched).stdout
    assert "rename it" in shown
    assert "→ read a.py" in shown
    assert "… 46 more lines" in shown
    assert "a dead end" not in shown
    assert "row 49" in cli("show", branched, "--full").stdout


@pytest.mark.parametrize(
    ("arguments", "ids"),
    [(["--leaf", "x2", "-n", "3"], ["a2", "x1", "x2"]), (["r1"], ["r1"]), (["-n", "0"], [])],
)
def test_show_selects_entries(cli, branched, arguments, ids):
    lines = cli("show", branched, *arguments, "--json").stdout.splitlines()
    assert [json.loads(line)["id"] for line in lines] == ids


def test_show_refuses_an_unknown_leaf(cli, branched):
    assert 'no entry "nope"' in cli("show", branched, "--leaf", "nope", code=1).stderr


@pytest.mark.parametrize("command", ["show", "tree"])
def test_every_dialect_and_loose_shape_is_read(cli, chat, command):
    messages = [
        {"role": "user", "content": [{"type": "input_text", "text": "from responses"}]},
        {"type": "function_call", "call_id": "1", "name": "shell", "arguments": '{"cmd":"ls -l"}'},
        {"type": "function_call_output", "call_id": "1", "output": "an output item"},
        {"role": "assistant", "tool_calls": [{"id": "2", "function": {"name": "weather"}}]},
        {"type": "assistant", "message": {"content": [{"type": "text", "text": "from claude"}]}},
        {"role": "bashExecution", "command": "make", "output": None},
        {"role": 7, "content": None},
    ]
    chat.append_many({"type": "message", "message": message} for message in messages)
    chat.append({"type": "novelty", "timestamp": "0001-01-01T00:00:00+14:00"})
    shown = cli(command, chat.name, "--all" if command == "tree" else "--full").stdout
    for text in ("from responses", "ls -l", "an output item", "weather", "from claude", "novelty"):
        assert text in shown


@pytest.mark.slow
def test_a_hundred_thousand_entries_with_forks_all_the_way_stay_near_the_margin(cli, name, plant):
    entries, parent = [], None
    for number in range(50_000):
        entries += [stored(f"side{number}", parent), stored(f"e{number}", parent)]
        parent = f"e{number}"
    # The leaf is on a twig at the top, so that the long chain is itself a side branch.
    plant(jsonl(HEADER, *entries, stored("twig", "e0")))
    rows = cli("tree", name).stdout.splitlines()[1:]
    assert len(rows) == 100_001
    assert max(row.count("│") + row.count("├") for row in rows) <= math.log2(len(rows))
    assert "e49999" in cli("show", name, "--leaf", "e49999", "-n", "1").stdout


def test_an_empty_session_is_read_without_complaint(cli, chat):
    chat.create()
    assert cli("show", chat.name).stdout == ""
    assert cli.json("tree", chat.name) == {"leaf": None, "entries": []}
    assert cli("notes", chat.name).stdout == ""


def test_ls_lists_and_filters(cli, client, name):
    client.session(f"{name}-old").create(cwd="/one")
    client.session(f"{name}-new").create(cwd="/two")
    client.session(f"{name}-new").set_name("A title")
    assert len(cli.json("ls", name)["sessions"]) == 2
    assert len(cli.json("ls", name, "-n", "1")["sessions"]) == 1
    whole, title, facts = cli("ls", name, "--cwd", "/two", "--long").stdout.splitlines()
    assert (whole, title.strip(), facts.split()[-1]) == (f"{name}-new", "A title", "/two")
    assert "No session matches" in cli("ls", f"{name}-other").stderr


def test_notes_are_made_if_there_are_none_and_refreshed_on_request(cli, chat):
    chat.append(user("Please rename the parser module."))
    assert cli("notes", chat.name).stdout.strip() == chat.notes().strip() != ""
    chat.append(user("Never touch the lexer."))
    behind = cli("notes", chat.name)
    assert "lexer" not in behind.stdout
    assert "--refresh" in behind.stderr
    assert "lexer" in cli.json("notes", chat.name, "--refresh")["notes"]


def test_notes_are_printed_although_the_model_fails(new_daemon):
    with contextlib.closing(ModelServer()) as server:
        daemon = new_daemon({"model": server.settings("openai", api_key_env="NO_KEY")}).start()
        daemon.client().session("demo").append(user("Please rename the parser module."))
        printed = Command(daemon)("notes", "demo")

    assert "rename the parser" in printed.stdout
    assert "set NO_KEY" in printed.stderr


def test_search_of_all_sessions_can_cover_all_branches(cli, chat, name):
    chat.append_message("user", f"wombat {name}")
    chat.set_leaf(None)

    assert cli.json("search", name[5:])["hits"] == []
    assert len(cli.json("search", name[5:], "--all-branches")["hits"]) == 1


def test_search_finds_what_compact_dropped(cli, chat, name):
    cli("import", WEBHOOKS, "--session", name)
    before = chat.context()
    assert "Would compact" in cli("compact", name, "--keep-tokens", "500", "--dry-run").stdout
    assert chat.context() == before
    assert cli.json("compact", name, "--keep-tokens", "500")["id"] == chat.describe().leaf
    assert "Nothing to drop" in cli("compact", name).stdout

    assert "send them again by hand" not in json.dumps(chat.context())
    heading = cli("search", "send them again by hand", "-s", name).stdout.splitlines()[0]
    assert "send them again by hand" in cli("show", *heading.split()).stdout
    assert cli.json("search", "zanzibar", "(", "-s", name)["hits"] == []
