"""Finding a session: `ls`, the display of `search`, short names, and the turns around an entry."""

import json
import re

import pytest
from rich.cells import cell_len

from tests.cli.conftest import Command
from tests.support.daemon import Daemon
from tests.support.entries import HEADER, assistant, jsonl, result, user

LOGIN = "claude-code/4f2a91c0-0000-4000-8000-000000000001"
HELPER = f"{LOGIN}/a77e310b5c2d9f001"
FIRST = "codex/019d7e2f-1111-7000-8000-000000000002"
SECOND = "codex/019d7e2f-2222-7000-8000-000000000003"
SESSIONS = [
    (FIRST, "2026-03-09", "/work/blog", "Explain the login form"),
    (LOGIN, "2026-03-01", "/work/shop", "Fix the login " + "日本語\t👩‍💻 " * 9),
    (HELPER, "2026-03-01", "/work/shop", "Look for the cookie"),
    (SECOND, "2026-02-10", "/old/blog", "Add a feed"),
    ("job-1", "2026-01-02", "/work/a-project-with-a-very-long-name", "one"),
    ("job-10", "2026-01-01", "/work/jobs", "ten"),
]


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    daemon, file = Daemon().start(), tmp_path_factory.mktemp("store") / "session.jsonl"
    for name, day, cwd, words in SESSIONS:
        origin = {"agent": name.partition("/")[0]} if "/" in name else {}
        origin |= {"parent": LOGIN} if name == HELPER else {}
        time = f"{day}T12:00:00"
        asked = user(words, id="u", parentId=None, timestamp=time)
        answered = assistant(f"Done: {words}", id="a", parentId="u", timestamp=time)
        file.write_bytes(jsonl(HEADER | origin | {"id": name, "cwd": cwd}, asked, answered))
        daemon.client().import_file(file, name)
    yield Command(daemon)
    daemon.close()


def table(store, *arguments):
    return store.on_terminal(*arguments, columns=80, NO_COLOR="1").stdout.splitlines()


def names(store, *arguments):
    return {row["session"] for row in store.json("ls", *arguments)["sessions"]}


def test_ls_fits_80_columns_in_the_conversations_order_with_subagents_folded(store):
    heading, *rows = table(store, "ls")

    assert heading.split() == ["ID", "DATE", "AGENT", "PROJECT", "SIZE", "TITLE"]
    assert [row.split()[0] for row in rows] == [
        *("019d7e2f-1", "4f2a91c0", "019d7e2f-2", "job-1", "job-10")
    ]
    assert re.fullmatch(r"\w+ +2026-03-01  claude  shop +1.\dK  Fix the login.*… \+1", rows[1])
    assert max(map(cell_len, rows)) == 80


def test_ls_unfolds_subagents_and_counts_only_their_parents_to_the_limit(store):
    _, _, parent, subagent = table(store, "ls", "--all", "-n", "2")
    assert parent.startswith("4f2a91c0")
    assert re.fullmatch("a77e310b .* └ Look for the cookie", subagent)


def test_ls_long_gives_a_terminal_whole_names_and_folders(store):
    name, title, facts = table(store, "ls", "--long", "-n", "1")
    assert (name, title) == (FIRST, "  Explain the login form")
    assert re.fullmatch(r"  2026-03-09 \S+  codex  2 entries  \d+ B  /work/blog", facts)


def test_an_id_from_a_filtered_list_is_unique_in_the_whole_store(store):
    (row,) = table(store, "ls", "--since", "2026-03-05")[1:]
    assert "Explain the login form" in store("show", row.split()[0]).stdout


def test_a_pipe_and_json_get_the_terminals_order_unless_another_is_asked_for(store):
    piped = store("ls").stdout.splitlines()
    assert [row.split()[0] for row in piped] == [row.split()[0] for row in table(store, "ls")]
    assert store.json("ls", "-n", "1")["sessions"][0]["session"] == FIRST
    by_write = [row["session"] for row in store.json("ls", "--sort", "modified")["sessions"]]
    assert by_write == [name for name, *_ in reversed(SESSIONS)]


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("--project shop", {LOGIN, HELPER}),
        ("--project /work/shop/src", {LOGIN, HELPER}),
        ("--project old/blog", {SECOND}),
        ("--project hop", set()),
        ("--agent claude", {LOGIN, HELPER}),
        ("--agent codex --until 2026-03-08", {SECOND}),
        ("--since 2026-02 --until 2026-02", {SECOND}),
    ],
)
def test_ls_takes_the_filters(store, arguments, expected):
    assert names(store, *arguments.split()) == expected


def test_filters_that_cannot_be_meant_are_refused_with_the_cause(store):
    assert "  /old/blog\n  /work/blog\n" in store("ls", "--project", "blog", code=1).stderr
    assert "--since" in store("ls", "--since", "soon", code=2).stderr
    assert "later than" in store("ls", "--since", "1d", "--until", "3d", code=2).stderr


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("4f2a", LOGIN),
        ("claude-code/4f", LOGIN),
        ("cl", LOGIN),
        ("a77e", HELPER),
        (f"{LOGIN}/", HELPER),
        (FIRST.removeprefix("codex/"), FIRST),
        ("job-1", "job-1"),
    ],
)
def test_a_unique_prefix_of_a_name_or_an_id_names_a_session(store, typed, meant):
    assert store.json("check", typed)["sessions"][0]["session"] == meant


@pytest.mark.parametrize("command", ["show", "tree", "notes", "export", "check", "search feed -s"])
def test_commands_that_read_take_a_prefix_and_say_what_they_read(store, command):
    assert store(*command.split(), "019d7e2f-2").stderr.startswith(f"Reading {SECOND}\n")


def test_an_ambiguous_prefix_lists_the_candidates(store):
    refused = store("show", "019d", "--json", code=1)
    assert f"  {SECOND}\n    2026-02-10  Add a feed\n" in refused.stderr
    assert json.loads(refused.stdout)["error"]["details"] == {"candidates": [FIRST, SECOND]}
    assert "could be" not in store("show", "", code=1).stderr


@pytest.mark.parametrize("command", ["rm", "rm --purge", "compact", "repair"])
def test_commands_that_change_want_the_whole_name_and_show_it(store, command):
    assert f"  {LOGIN}\n" in store(*command.split(), "4f2a", code=1).stderr
    assert LOGIN in names(store)


def test_search_groups_hits_by_session_and_marks_the_words(store):
    lines = table(store, "search", "login")
    start = lines.index("Explain the login form")
    assert lines[start + 1] == f"{FIRST}  blog"
    hits = {re.sub(r" \d\d:\d\d", "", line) for line in lines[start + 2 : start + 6]}
    assert {"  u  2026-03-09  user", "  a  2026-03-09  assistant"} < hits
    assert max(map(cell_len, lines)) <= 80
    assert "the \x1b[1;31mlogin\x1b[0m form" in store.on_terminal("search", "login").stdout


def test_search_gives_a_pipe_two_lines_for_each_hit(store):
    printed = store("search", "feed", "--project", "old/blog", "--role", "user").stdout
    said = "[2026-02-10 · user · Add a feed] Add a feed → [answer a] Done: Add a feed"
    assert printed == f"{SECOND} u\n  {said}\n"


@pytest.mark.parametrize(
    ("query", "marked"),
    [("what was explained", {"Explain"}), ("the forms", {"form"}), ("日本語", {"日本語"})],
)
def test_search_marks_other_forms_of_a_word_and_no_filler(store, query, marked):
    printed = store.on_terminal("search", query).stdout
    assert set(re.findall(r"\x1b\[1;31m(.*?)\x1b", printed)) == marked


@pytest.mark.parametrize(
    ("entry", "count", "ids"),
    [
        ("r1", 1, "a1 c1 r1 a2"),
        ("r1", 2, "u1 a1 c1 r1 a2 u2"),
        ("r1", 9, "u1 a1 c1 r1 a2 u2"),
        ("r1", 0, "r1"),
        ("u1", 1, "u1 a1"),
        ("x1", 1, "a2 x1 x2"),
    ],
)
def test_show_prints_the_turns_around_an_entry_on_its_own_branch(cli, chat, entry, count, ids):
    call = assistant(calls=[("c", "read", {"path": "a.py"})], id="c1")
    output = result("c", "\n".join(f"row {n}" for n in range(50)), id="r1")
    chat.append_many([user("go", id="u1"), assistant("looking", id="a1"), call, output])
    chat.append_many([assistant("done", id="a2"), user("no", id="x1"), assistant("ok", id="x2")])
    chat.append(user("yes", id="u2", parentId="a2"))

    lines = cli("show", chat.name, entry, "-C", count, "--json").stdout.splitlines()

    assert [json.loads(line)["id"] for line in lines] == ids.split()
    assert ("row 49" in cli("show", chat.name, entry, "-C", count).stdout) == (entry == "r1")


def test_context_needs_an_entry_that_is_there(cli, chat):
    chat.create()
    assert "needs an ENTRY" in cli("show", chat.name, "-C", "1", code=2).stderr
    assert 'no entry "nope"' in cli("show", chat.name, "nope", "-C", "1", code=1).stderr


def test_show_takes_the_start_of_an_entrys_id(cli, chat):
    chat.append_many([user("one", id="ab"), user("two", id="abc1"), user("three", id="abd2")])
    assert cli.json("show", chat.name, "ab")["id"] == "ab"
    assert cli.json("show", chat.name, "abc")["id"] == "abc1"
    assert "could be 3 entries" in cli("show", chat.name, "a", code=1).stderr
    assert 'no entry "x"' in cli("show", chat.name, "x", code=1).stderr
