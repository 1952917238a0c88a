import os
import time
from pathlib import Path

import pytest

from sessionmemd.cli.quantities import parse_duration
from tests.support.entries import HEADER, jsonl, stored, user


def test_damage_is_reported_until_it_is_repaired(cli, name, plant):
    plant(jsonl(HEADER, stored("a", None), stored("c", "lost")))
    assert f"sessionmemd repair {name}" in cli("check", name, code=4).stdout
    (found,) = cli.json("check", name, code=4)["sessions"]
    assert [damage["line"] for damage in found["damage"]] == [3]
    for command in ("show", "tree", "export"):
        refusal = cli(command, name, code=4)
        assert refusal.stdout == ""
        assert "repair" in refusal.stderr

    assert "line 3" in cli("repair", name).stdout
    assert "no damage" in cli("check", name).stdout
    assert cli.json("repair", name) == {"damage": []}


def test_a_file_that_is_no_transcript_counts_as_damage_and_can_be_removed(cli, name, plant):
    plant(jsonl(HEADER | {"version": 99}))
    assert "version 99" in cli("check", name, code=4).stdout
    assert cli.json("ls", name, "--long")["sessions"][0]["entry_count"] is None
    cli("rm", name)
    cli("check", name, code=1)


def spoil_names(daemon, names, text):
    """Leave each session its transcript and a damaged nameplate, and nothing else to go by."""
    with daemon.client() as client:
        for name in names:
            client.session(name).create(id="ID-7")
            client.session(name).append(user("quinces"))
        files = [Path(client.session(name).describe().file) for name in names]
    daemon.stop()
    for name, file in zip(names, files, strict=True):
        for side in file.parent.glob("*.json"):
            side.unlink()
        file.with_name("session.json").write_text(text.replace("NAME", name))
    daemon.start()
    return files


@pytest.mark.parametrize(
    ("names", "text"),
    [(["job-1", "support/42", "claude-code/ID-7"], "\0\0"), (["Ünë: A/b"], '{"session":"NAME"')],
)
def test_a_damaged_nameplate_hides_nothing_and_is_repaired(own_cli, own_daemon, names, text):
    spoil_names(own_daemon, names, text)
    assert {row["session"] for row in own_cli.json("ls")["sessions"]} == set(names)
    assert {hit["session"] for hit in own_cli.json("search", "quinces")["hits"]} == set(names)
    assert own_cli("check", code=4).stdout.count("session.json") == len(names)
    for name in names:
        assert "session.json" in own_cli("repair", name).stdout
    own_cli("check")


def test_a_name_that_cannot_be_recovered_is_reported_until_it_is_given(own_cli, own_daemon):
    (file,) = spoil_names(own_daemon, ["Ünë: A/b"], "")
    assert own_cli.json("check", code=4)["nameless"] == [str(file)]
    assert "sessionmemd repair NAME" in own_cli("check", code=4).stdout
    own_cli("repair", "Ünë: A/b")
    assert "1 session: no damage" in own_cli("check").stdout


def test_rm_removes_nothing_if_a_name_is_unknown(cli, chat):
    chat.append(user("hello"))
    assert "mistyped" in cli("rm", chat.name, "mistyped", code=1).stderr
    assert chat.describe().entry_count == 1


def test_prune_removes_old_sessions_and_the_whole_trash(own_cli, own_daemon):
    client = own_daemon.client()
    long_ago = time.time() - 40 * 86_400
    for session in ("old", "new", "trashed", "purged"):
        file = client.session(session).create().file
        if session == "old":
            os.utime(file, (long_ago, long_ago))
    own_cli("rm", "trashed", "purged")
    own_cli("rm", "purged", "--purge")
    own_daemon.restart()

    plan = own_cli.json("prune", "--older-than", "30d", "--dry-run")
    assert (plan["sessions"], plan["trashed"]) == (["old"], ["trashed"])
    assert "Checked 2 sessions" in own_cli("check").stdout
    assert "1 old session and 1 from the trash" in own_cli("prune", "--older-than", "30d").stdout
    assert [listed["session"] for listed in own_cli.json("ls")["sessions"]] == ["new"]


@pytest.mark.parametrize(
    ("text", "seconds"), [("30d", 2_592_000), ("1.5h", 5400), ("1w1m", 604_860), ("0s", 0)]
)
def test_durations_have_units(text, seconds):
    assert parse_duration(text) == seconds


@pytest.mark.parametrize("text", ["30", "-1d", "6M", "6mo", "d", "", "nand"])
def test_an_unclear_duration_is_refused(cli, text):
    assert "30d" in cli("prune", "--dry-run", f"--older-than={text}", code=2).stderr


def test_status_counts_requests_and_their_errors(cli, daemon, name):
    cli("tree", name, code=1)
    shown = cli("status").stdout
    assert f"pid {daemon.process.pid}" in shown
    assert any("describe" in row and "not_found" in row for row in shown.splitlines())
    assert cli.json("status")["data_dir"] == str(daemon.data_dir)


def test_purge_of_a_mistyped_name_is_an_error(cli, name):
    assert "no session" in cli("rm", name, "--purge", code=1).stderr
