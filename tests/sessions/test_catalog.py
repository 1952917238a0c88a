"""`list` tells what each session is, from rows that can be thrown away."""

import json
import shutil
import subprocess
import time
from datetime import UTC, datetime
from pathlib import Path

import pytest

from sessionmemd.sessions.catalog import SURVEYED_AT_ONCE
from sessionmemd.sessions.catalog_row import OVERVIEW
from tests.support.entries import HEADER, assistant, jsonl, stored, user
from tests.support.in_process import folder_of, running, running_in, transcript_of
from tests.support.simulated_disk import SimulatedDisk

USAGE = {"input": 1, "output": 20, "cacheRead": 300, "cacheWrite": 4000, "cost": {"total": 0.5}}
DAY = 86_400


def at(day):
    return datetime.fromtimestamp(day * DAY, UTC).isoformat()


def rows(store, **fields):
    return {row["session"]: row for row in store.ok("list", **fields)["sessions"]}


def names(store, **fields):
    return list(rows(store, **fields))


def talk(store, name, *days, **header):
    store.ok("create", session=name, **header)
    for day in days:
        entry = {"type": "message", "message": {"role": "user", "content": f"On day {day}"}}
        store.ok("append", session=name, entries=[entry | {"timestamp": at(day)}])


def test_a_row_follows_its_conversation(store):
    talk(store, "s", 10, 12, cwd="/app")
    expected = {"title": "On day 10", "project": "/app", "agent": None, "parent": None}
    expected |= {"started": 10 * DAY, "updated": 12 * DAY, "message_count": 2, "cost_total": None}
    assert rows(store)["s"].items() >= expected.items()

    answer = assistant("Done")
    answer["message"]["usage"] = USAGE
    store.ok("append", session="s", entries=[answer, {"type": "session_info", "name": "Billing"}])
    expected = {"title": "Billing", "message_count": 3, "total_tokens": 4321, "cost_total": 0.5}
    assert rows(store)["s"].items() >= expected.items()


def test_filters_and_orders(store):
    talk(store, "late", 30, project="user-42")
    talk(store, "long", 10, 20, cwd="/app")
    talk(store, "early", 5, cwd="/app")
    assert names(store, order="updated") == ["late", "long", "early"]
    assert names(store, order="updated", project="/app/src") == ["long", "early"]
    assert names(store, project="user-42") == ["late"]
    assert names(store, from_time=14 * DAY, to_time=15 * DAY) == ["long"]
    assert names(store, project="user-4") == names(store, agent="codex") == []
    first = store.ok("list", order="updated", limit=2)
    assert names(store, order="updated", cursor=first["next"]) == ["early"]


def test_prune_goes_by_the_conversation_only_if_asked(store):
    talk(store, "old", 10)
    talk(store, "new", time.time() / DAY)
    assert store.ok("prune", older_than=DAY)["sessions"] == []
    assert store.ok("prune", older_than=DAY, by="updated")["sessions"] == ["old"]
    assert names(store) == ["new"]


def git(folder, *arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
    subprocess.run(["git", *identity, *arguments], cwd=folder, check=True, capture_output=True)


def test_a_project_is_the_main_repository_and_never_the_home(tmp_path, monkeypatch):
    home = tmp_path / "home"
    repository, worktree, plain = home / "shop", home / "shop-fix", home / "notes"
    for folder in (repository / "src", plain):
        folder.mkdir(parents=True)
    monkeypatch.setenv("HOME", str(home))
    for folder in (home, repository):  # People keep their dotfiles in git.
        git(folder, "init")
    git(repository, "commit", "--allow-empty", "-m", "Start")
    git(repository, "worktree", "add", worktree)
    (home / "link").symlink_to(repository)
    folders = {"src": repository / "src", "worktree": worktree, "plain": plain, "home": home}
    expected = {"src": str(repository), "worktree": str(repository), "plain": str(plain)}
    expected |= {"home": None, "fork": str(repository)}

    with running_in(tmp_path / "data") as store:
        for name, folder in folders.items():
            talk(store, name, 1, cwd=str(folder))
        store.ok("fork", session="src", to="fork")
        assert {name: row["project"] for name, row in rows(store).items()} == expected
        assert set(names(store, project=str(home / "link/src"))) == {"src", "worktree", "fork"}
        assert names(store, project=str(home)) == []
    shutil.rmtree(worktree)
    with running_in(tmp_path / "data") as store:
        store.ok("append", session="worktree", entries=[user("One more thing")])
        assert {name: row["project"] for name, row in rows(store).items()} == expected


def test_a_fork_stays_in_a_named_project(store):
    talk(store, "s", 1, project="user-42")
    store.ok("fork", session="s", to="t")
    assert set(names(store, project="user-42")) == {"s", "t"}


def test_a_restart_reads_no_transcript_again(tmp_path):
    disk = SimulatedDisk(tmp_path)
    with running(disk) as store:
        talk(store, "s", 1, 2)
        before = rows(store)
    with running(disk) as store:
        disk.calls.clear()
        assert rows(store) == before
        assert ("read_at", transcript_of("s")) not in disk.calls


@pytest.mark.parametrize("saved", [b"", b"[1", b'{"version":4}', None])
def test_a_spoilt_or_missing_row_is_made_again(tmp_path, saved):
    with running_in(tmp_path) as store:
        talk(store, "s", 1, 2)
        before = rows(store)
    file = tmp_path / folder_of("s") / OVERVIEW
    file.unlink() if saved is None else file.write_bytes(saved)
    with running_in(tmp_path) as store:
        assert rows(store) == before
    assert json.loads(file.read_bytes())["version"] == 3


def test_a_row_is_not_built_on_a_transcript_that_was_edited(store):
    talk(store, "s", 1, 2)
    assert rows(store)["s"]["title"] == "On day 1"
    store.file("s").write_bytes(jsonl(HEADER, *(stored(i, None, "Edited") for i in "abc")))
    assert rows(store)["s"].items() >= {"title": "Edited", "message_count": 3}.items()
    store.file("s").write_bytes(b"no transcript\n")
    assert rows(store)["s"].items() >= {"title": None, "message_count": 0}.items()


def test_a_large_store_sees_its_commits_and_folders_that_come_and_go(store, tmp_path):
    for number in range(SURVEYED_AT_ONCE + 5):
        store.ok("create", session=f"s{number}")
    assert len(names(store)) == SURVEYED_AT_ONCE + 5
    time.sleep(0.02)  # File times move in ticks.
    store.ok("append", session="s0", entries=[user("Back to the first")])
    assert names(store, limit=1) == ["s0"]
    folder = store.file("s0").parent
    away = Path(shutil.move(folder, tmp_path))
    assert "s0" not in names(store)
    shutil.move(away, folder)
    assert rows(store, limit=1)["s0"]["title"] == "Back to the first"
