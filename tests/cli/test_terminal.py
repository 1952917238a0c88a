import json
import re
import unicodedata

import pytest
from rich.cells import cell_len

from sessionmemd.cli.terminal import plain
from tests.support.entries import assistant, compaction, result, user

MARKUP = "[bold red]x[/] [/oops] :smile:"
ESCAPES = "\x1b[2J \x1b]0;title\x07 \x9b31m \x9d8;;x\x9c \u202e \u2066 \rover \x08"
HOSTILE = f"needle {MARKUP} {ESCAPES} \ud83d"


def controls_in(text):
    """Our own styles are the only escapes allowed, and none of them is the conversation's."""
    text = re.sub(r"\x1b\[[0-9;]+m|\n", "", text)
    return {c for c in text if unicodedata.category(c) in ("Cc", "Cf", "Cs", "Zl")}


@pytest.fixture
def hostile(client, name):
    chat = client.session(f"{name} {MARKUP.replace('/', '')} \u202e")
    chat.create(cwd=f"/{ESCAPES}")
    first = chat.append(user(f"Please fix {HOSTILE}", id=f"id{ESCAPES}"))
    chat.append(assistant(HOSTILE, [("c", HOSTILE, {"path": HOSTILE})], timestamp=ESCAPES))
    chat.append_many([result("c", HOSTILE), {"type": ESCAPES}, compaction(first, HOSTILE)])
    chat.set_label(first, ESCAPES)
    chat.set_name(ESCAPES + MARKUP)
    return chat


@pytest.mark.parametrize(
    "command", ["show", "show --full", "tree --all", "notes", "ls --long", "search needle -s"]
)
def test_conversation_text_reaches_the_terminal_as_plain_text(cli, hostile, command):
    arguments = [*command.split(), hostile.name]
    shown = cli.on_terminal(*arguments, columns=2000).stdout
    assert not controls_in(shown)
    assert MARKUP in shown
    assert not controls_in(cli(*arguments, "--json").stdout)


def test_json_keeps_the_value_of_what_it_escapes(cli, hostile):
    lines = cli("show", hostile.name, "--json").stdout.splitlines()
    assert json.loads(lines[0])["message"]["content"] == f"Please fix {HOSTILE}"


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        (["import", f"/none/{HOSTILE[:-1]}\udcff"], 1),
        (["show", f"{MARKUP}\u202e"], 1),
        (["show", f"{MARKUP}\udcff"], 1),
        (["status", HOSTILE], 2),
        ([f"--{HOSTILE}"], 2),
    ],
)
def test_error_messages_are_plain_text(cli, arguments, code):
    message = cli(*arguments, code=code).stderr
    assert "Error" in message
    assert not controls_in(message)


def test_controls_are_spelt_out_and_other_text_is_left_alone():
    assert plain("a\x1b[0m\r\n\u202e") == r"a\x1b[0m\r\n\u202e"
    assert plain("é 日本語 👩‍💻\tx") == "é 日本語 👩‍💻\tx"


def test_colour_is_for_terminals_without_no_color(cli, chat):
    chat.append(user("hello"))
    assert "\x1b[" in cli.on_terminal("tree", chat.name).stdout
    assert "\x1b" not in cli.on_terminal("tree", chat.name, NO_COLOR="1").stdout
    assert "\x1b" not in cli("tree", chat.name).stdout


@pytest.mark.parametrize("command", ["show", "tree", "notes"])
def test_lines_fit_a_terminal_and_reach_a_pipe_unbroken(cli, chat, command):
    text = "Please " + "translate 日本語 " * 8 + "today."
    chat.append(user(text))
    lines = cli.on_terminal(command, chat.name, NO_COLOR="1").stdout.splitlines()
    assert max(map(cell_len, lines)) <= 60
    assert text in cli(command, chat.name).stdout


def test_an_ascii_locale_crashes_nothing(cli, chat):
    chat.append(user("naïve \ud83d"))
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    printed, errors = cli.start("tree", chat.name, env=ascii_only).communicate()
    assert rb"* user (leaf) na\xefve \ufffd" in printed
    assert errors == b""
