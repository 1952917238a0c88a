"""No name and no link leads out of the data folder, and one odd folder harms no other session."""

import os
import shutil

import pytest

from tests.support.entries import HEADER, jsonl, stored, user
from tests.support.in_process import running_in

NAMES = [
    "..",
    ".",
    "../../out",
    "/etc/x",
    "a/b",
    "A/b",
    "a-b",
    "~",
    " ",
    "-rf",
    "你" * 341,
    "x" * 1024,
]
REQUESTS = {
    "read-path": {},
    "append": {"entries": [user("more")]},
    "repair": {},
    "extract": {},
    "wait-for-extraction": {},
    "read-notes": {},
    "fork": {"to": "fork"},
    "delete": {"purge": True},
}


@pytest.fixture
def store(tmp_path):
    with running_in(tmp_path / "data") as store:
        yield store


def snapshot(folder):
    return {file: file.is_file() and file.read_bytes() for file in folder.rglob("*")}


def test_any_name_gets_a_private_folder_of_its_own(store, tmp_path):
    for name in NAMES:
        store.ok("append", session=name, entries=[user(name)])
    assert sorted(listed["session"] for listed in store.ok("list")["sessions"]) == sorted(NAMES)
    folders = list((tmp_path / "data/sessions").iterdir())
    assert len(folders) == len(NAMES)
    assert os.listdir(tmp_path) == ["data"]
    assert {folder.stat().st_mode & 0o777 for folder in folders} == {0o700}
    assert {store.file(name).stat().st_mode & 0o777 for name in NAMES} == {0o600}


PARTS = [
    ".",
    "transcript.jsonl",
    "session.json",
    "transcript.index",
    "sync-failed",
    "backups",
    "notes",
    "session-memory.md",
]


@pytest.mark.parametrize("stray", ["link", "fifo", "folder"])
@pytest.mark.parametrize("part", PARTS)
def test_a_stray_file_is_never_followed_or_waited_for(store, tmp_path, part, stray):
    store.ok("create", session="healthy", cwd="/app")
    folder = store.plant("s", jsonl(HEADER, stored("a", None)) + b"{torn").parent
    outside = shutil.copytree(folder, tmp_path / "outside")
    for name in ("backups", "notes"):
        (outside / name).mkdir()
    (outside / "session-memory.md").write_text("private")
    before, place = snapshot(outside), folder / part
    if place.exists():
        place.rename(tmp_path / "moved")
    make = {"link": lambda path: path.symlink_to(outside / part), "fifo": os.mkfifo}
    make.get(stray, os.mkdir)(place)

    for fields in ({}, {"cwd": "/app"}):
        assert "healthy" in [listed["session"] for listed in store.ok("list", **fields)["sessions"]]
    store.ok("status")
    for op, fields in REQUESTS.items():
        reply = store.ask(op, session="s", **fields)
        assert reply["ok"] or reply["error"]["code"] in ("storage", "not_found"), (op, reply)
    assert not os.path.lexists(folder)
    assert snapshot(outside) == before


def test_a_link_in_a_transcripts_place_is_named_as_the_cause(store, tmp_path):
    file = store.plant("s", jsonl(HEADER))
    file.symlink_to(file.rename(tmp_path / "elsewhere.jsonl"))
    message = store.refusal("read-path", session="s")["message"]
    assert "symbolic link" in message
    assert str(file) in message
