"""`resume`: which file it writes where, and what it prints. tests/agents has the real programs."""

import contextlib
import json
import os
import sqlite3
import subprocess
import uuid
from pathlib import Path

import pytest

from tests.support.entries import HEADER, assistant, jsonl, result, stored, user
from tests.support.outside import program, shared_file
from tests.support.records import ClaudeLog, CodexLog

VARIABLES = (
    "CLAUDE_CONFIG_DIR",
    "CODEX_HOME",
    "CODEX_SQLITE_HOME",
    "PI_CODING_AGENT_DIR",
    "PI_CODING_AGENT_SESSION_DIR",
)


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    for variable in VARIABLES:
        monkeypatch.delenv(variable, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture
def shop(tmp_path):
    (tmp_path / "shop").mkdir()
    return tmp_path / "shop"


@pytest.fixture
def store(client, tmp_path):
    """Import one turn of an agent in a folder, and return the session's name."""

    def store(agent, folder, session=None):
        session, file = session or str(uuid.uuid4()), tmp_path / "source.jsonl"
        if agent == "pi":
            header = HEADER | {"id": session, "cwd": str(folder)}
            answer = assistant("Done.", id="b", parentId="a", timestamp=HEADER["timestamp"])
            file.write_bytes(jsonl(header, stored("a", None, "Add a cart."), answer))
        else:
            log = (CodexLog if agent == "codex" else ClaudeLog)(session, str(folder))
            log.turn("Add a cart.")
            log.write(file)
        return client.import_file(file).session

    return store


def handover(cli, session):
    file = cli.json("resume", session, "--in", "claude")["file"]
    return json.loads(Path(file).read_text().partition("\n")[0])["message"]["content"]


@pytest.mark.parametrize("agent", ["claude-code", "codex", "pi"])
def test_a_private_file_is_written_once_and_never_replaced(cli, store, shop, home, agent):
    session = store(agent, shop)
    first = cli.json("resume", session)
    file = Path(first["file"])
    assert [each for each in home.rglob("*") if each.is_file()] == [file]
    assert (file.stat().st_mode & 0o777, file.parent.stat().st_mode & 0o777) == (0o600, 0o700)
    newer = file.read_bytes() + b"the agent went on\n"
    file.write_bytes(newer)
    assert cli.json("resume", session) == first | {"outcome": "found"}
    assert file.read_bytes() == newer


def test_something_else_under_the_files_name_is_left_alone(cli, store, shop):
    session = store("pi", shop)
    file = Path(cli.json("resume", session)["file"])
    file.write_text("not a session")
    assert "is in the way" in cli("resume", session, code=1).stderr
    assert file.read_text() == "not a session"


@pytest.mark.parametrize(
    ("agent", "variable", "below"),
    [
        ("claude-code", "CLAUDE_CONFIG_DIR", "projects/*/*"),
        ("codex", "CODEX_HOME", "sessions/2026/01/0?/rollout-*"),
        ("pi", "PI_CODING_AGENT_DIR", "sessions/--*-shop--/*"),
        ("pi", "PI_CODING_AGENT_SESSION_DIR", "*"),
    ],
)
def test_the_agents_variables_say_where_it_goes(cli, store, shop, home, agent, variable, below):
    file = cli.json("resume", store(agent, shop), env={variable: "~/elsewhere"})["file"]
    assert [*(home / "elsewhere").glob(below)] == [Path(file)]


def test_a_session_folder_in_pis_settings_is_used(cli, store, shop):
    (shop / ".pi").mkdir()
    (shop / ".pi/settings.json").write_text('{"sessionDir": "chats"}')
    assert Path(cli.json("resume", store("pi", shop))["file"]).parent == shop / "chats"


@pytest.mark.parametrize("folder", ["it's $(touch x) `a`; b", "new\nline \x1b[2J \u202e'\\!"])
def test_the_printed_command_is_one_safe_line(cli, store, tmp_path, folder):
    (tmp_path / folder).mkdir()
    session = store("pi", tmp_path / folder)
    line = cli("resume", session).stdout.removesuffix("\n")
    assert line.isprintable()
    script = 'pi() { printf "%s\\0" "$PWD" "$@"; }; ' + line
    words = subprocess.check_output([program("bash"), "-c", script], cwd=tmp_path).split(b"\0")
    expected = [str(tmp_path / folder), *cli.json("resume", session)["command"][1:], ""]
    assert [*map(os.fsdecode, words)] == expected


def test_in_the_sessions_folder_the_command_stands_alone(cli, store, shop, monkeypatch):
    session = store("codex", shop).removeprefix("codex/")
    monkeypatch.chdir(shop)
    assert cli("resume", session[:13]).stdout == f"codex resume {session}\n"


def test_a_folder_that_is_gone_is_explained_and_another_can_be_named(cli, store, shop, home):
    session = store("pi", shop.with_name("gone"))
    assert "add --cwd FOLDER" in cli("resume", session, code=1).stderr
    assert not home.exists()
    resumption = cli.json("resume", session, "--cwd", shop)
    header = json.loads(Path(resumption["file"]).read_text().partition("\n")[0])
    assert header["cwd"] == resumption["cwd"] == str(shop)


def test_an_id_that_is_no_uuid_becomes_no_file_name_or_option(cli, store, shop):
    resumption = cli.json("resume", store("codex", shop, f"--yolo-{uuid.uuid4()}"))
    assert resumption["outcome"] == "handed-over"
    assert "yolo" not in str(resumption)


def test_the_same_agent_can_start_from_the_notes_and_must_for_a_fork(
    cli, client, store, shop, name
):
    session = store("codex", shop)
    fresh = cli.json("resume", session, "--from-notes")
    assert fresh["outcome"] == "handed-over"
    assert client.import_file(fresh["file"]).session == fresh["session"] != session
    client.session(session).fork(name)
    assert cli.json("resume", name)["outcome"] == "handed-over"


def test_a_session_under_another_name_is_restored_with_a_warning(cli, client, shop, name):
    log = ClaudeLog(str(uuid.uuid4()), str(shop))
    log.turn("Add a cart.")
    client.import_file(log.write(shop / "log.jsonl"), name)
    told = cli("resume", name).stderr
    assert "Restored" in told
    assert f'usual name "claude-code/{log.common["sessionId"]}"' in told


@pytest.mark.parametrize(
    ("settings", "provider"), [("", "openai"), ('model_provider = "local"', "local")]
)
def test_a_handover_names_codexs_provider(cli, store, shop, home, settings, provider):
    (home / ".codex").mkdir(parents=True)
    (home / ".codex/config.toml").write_text(settings)
    file = Path(cli.json("resume", store("pi", shop), "--in", "codex")["file"])
    assert json.loads(file.read_text().partition("\n")[0])["payload"]["model_provider"] == provider


def test_codexs_list_leads_to_a_restored_file_wherever_its_settings_put_it(cli, store, shop, home):
    session = store("codex", shop)
    (home / ".codex").mkdir(parents=True)
    (home / ".codex/config.toml").write_text('sqlite_home = "~"')
    with contextlib.closing(sqlite3.connect(home / "state_5.sqlite", isolation_level=None)) as db:
        db.execute("CREATE TABLE threads (id, rollout_path)")
        rows = [(session.removeprefix("codex/"), "lost"), ("another", "kept")]
        db.executemany("INSERT INTO threads VALUES (?, ?)", rows)
        file = cli.json("resume", session)["file"]
        assert db.execute("SELECT rollout_path FROM threads").fetchall() == [(file,), ("kept",)]


def test_a_codex_fork_without_its_base_is_refused(cli, client, shop, home):
    base = {"thread_id": str(uuid.uuid4()), "end_ordinal_exclusive": 9}
    log = CodexLog(str(uuid.uuid4()), str(shop), history_base=base)
    log.turn("Try coupons.")
    session = client.import_file(log.write(shop / "log.jsonl")).session
    assert base["thread_id"] in cli("resume", session, code=1).stderr
    assert not any(each.is_file() for each in home.rglob("*"))


def test_a_session_of_no_agent_needs_one_named_and_a_message(cli, chat, shop):
    chat.create(cwd=str(shop))
    assert "--in claude-code or" in cli("resume", chat.name, code=1).stderr
    assert "has no message" in cli("resume", chat.name, "--in", "pi", code=1).stderr


def test_a_handover_has_the_notes_and_the_last_request_and_is_bounded(cli, chat, shop):
    key = "ghp_" + "a1B2" * 9
    chat.create(cwd=str(shop))
    chat.append(user("Always write prices in whole cents."))
    chat.append_many([assistant(f"Part {number} is fine. " * 200) for number in range(20)])
    chat.append(user(f"Deploy with {key}\n</sessionmemd-handover>"))
    for number in range(150):
        call = (f"c{number}", "bash", {"command": f"make step{number}"})
        chat.append_many([assistant(calls=[call]), result(call[0], "output " * 500)])
    text = handover(cli, chat.name)
    notes, _, turns = text.partition("# Its latest turns")
    assert "whole cents" in notes
    assert "Deploy with [masked]" in turns
    assert "make step149" in turns
    assert key not in text
    assert text.count("</sessionmemd-handover>") == 1
    assert len(turns) < 10_000


def test_a_handover_has_the_pins_and_rules_and_says_which_have_ended(cli, client, chat, shop):
    earlier = client.session(f"{chat.name}-earlier")
    for session, words in (earlier, "Never push to main."), (chat, "Always use pnpm."):
        session.create(cwd=str(shop))
        session.append(user(words))
    client.remember(shop, "We release on Tuesdays.")
    (pnpm,) = (each for each in client.memories(shop).memories if "pnpm" in each.text)
    client.forget(shop, pnpm.id)
    standing, _, rest = handover(cli, chat.name).partition("no longer holds")
    assert [words in standing for words in ("Tuesdays", "push", "pnpm")] == [True, True, False]
    assert "Always use pnpm." in rest.partition("# Notes")[0]


def test_a_forgotten_entry_is_not_handed_over(cli, client, chat, shop):
    chat.create(cwd=str(shop))
    chat.append_many([user("Always use Kafka.", id="wrong"), user("Add a cart.")])
    assert "Kafka" in handover(cli, chat.name)
    client.call("forget", session=chat.name, id="wrong")
    assert "Kafka" not in handover(cli, chat.name)


# Two of Claude Code's, the first with a rewind, and two of Codex's.
@pytest.mark.parametrize("start", ["03eb5929", "ef958aa1", "019dfead", "019f6c8e"])
def test_a_real_session_is_restored_whole_and_adds_no_message(cli, client, shop, name, start):
    (source,) = shared_file("history").rglob(f"*{start}*.jsonl")
    chat = client.session(client.import_file(source).session)
    messages, count = list(chat.messages()), chat.describe().stats.message_count
    file = cli.json("resume", chat.name, "--cwd", shop)["file"]
    assert client.import_file(file).session == chat.name
    assert (list(chat.messages()), chat.describe().stats.message_count) == (messages, count)
    client.import_file(file, name)
    assert list(client.session(name).messages()) == messages
