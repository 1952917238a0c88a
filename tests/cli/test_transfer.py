import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.entries import HEADER, TIME, jsonl, stored, user
from tests.support.outside import ROOT, program, shared_file

ODD_VALUES = (
    b'{"type":"custom","id":"odd","parentId":null,"timestamp":"%s","data":'
    b'[123456789012345678901234567890,1.10,1e400,-0,"\\ud83d","\xe2\x80\xa8\xc2\x9b"]}\n'
) % TIME.encode()
PI_CONTEXT = """
import { SessionManager } from "@earendil-works/pi-coding-agent";
console.log(JSON.stringify(SessionManager.open(process.argv[1]).buildSessionContext().messages));
"""


def write_session(file, session):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(jsonl(HEADER | {"id": session}, stored("a", None)))
    return file


def test_a_folder_is_imported_to_any_depth_past_bad_files(cli, name, tmp_path):
    write_session(tmp_path / "a/one.jsonl", f"{name}-1")
    write_session(tmp_path / "z/deep/two.jsonl", f"{name}-2")
    (tmp_path / "bad.jsonl").write_text("no transcript\n")
    (tmp_path / "README.md").write_text("passed over\n")
    os.mkfifo(tmp_path / "fifo.jsonl")
    (tmp_path / "a/loop").symlink_to(tmp_path)

    report = cli.json("import", tmp_path, code=5)
    assert [done["session"] for done in report["imported"]] == [f"{name}-1", f"{name}-2"]
    assert [failed["code"] for failed in report["failed"]] == ["invalid_session", "bad_request"]
    again = cli("import", tmp_path, code=5)
    assert "bad.jsonl" in again.stderr
    assert "Imported 2 files; 2 failed." in again.stderr


def test_an_import_of_nothing_is_a_refusal(cli, tmp_path):
    assert "no *.jsonl" in cli("import", tmp_path, code=1).stderr
    assert "~draft.jsonl" in cli("import", "~draft.jsonl", code=1).stderr


def test_one_name_is_not_given_to_several_files(cli, name, tmp_path):
    files = [write_session(tmp_path / f"{n}.jsonl", name) for n in "ab"]
    cli("import", *files, "--session", name, code=2)
    assert cli.json("ls", name) == {"sessions": []}


def test_import_reports_what_it_mended(cli, name, tmp_path):
    (tmp_path / "s.jsonl").write_bytes(jsonl(HEADER, stored("a", None), stored("c", "lost")))
    assert "mended line 3" in cli("import", tmp_path / "s.jsonl", "--session", name).stdout


def test_export_gives_the_stored_bytes_over_several_pages(cli, name, plant, tmp_path):
    big = [stored(f"e{n}", "odd", "x" * 1_000_000) for n in range(5)]
    content = jsonl(HEADER) + ODD_VALUES + jsonl(*big)
    plant(content)
    assert cli("export", name).stdout_bytes == content
    assert cli.json("export", name, "-o", tmp_path / "out")["entry_count"] == 6
    assert (tmp_path / "out").read_bytes() == content
    assert (tmp_path / "out").stat().st_mode & 0o777 == 0o600


def test_export_overwrites_only_when_forced(cli, chat, tmp_path):
    chat.append(user("hello"))
    file = tmp_path / "out.jsonl"
    file.write_text("precious")
    assert "--force" in cli("export", chat.name, "-o", file, code=1).stderr
    assert file.read_text() == "precious"
    cli("export", chat.name, "-o", file, "--force")
    assert "hello" in file.read_text()
    assert list(tmp_path.iterdir()) == [file]


def test_export_replaces_no_special_file_and_names_a_missing_folder(cli, chat, tmp_path):
    chat.append(user("hello"))
    os.mkfifo(tmp_path / "fifo")
    cli("export", chat.name, "-o", tmp_path / "fifo", "--force", code=1)
    assert (tmp_path / "fifo").is_fifo()
    assert "none/out" in cli("export", chat.name, "-o", tmp_path / "none/out", code=1).stderr


def test_an_export_that_fails_midway_leaves_no_file(cli, name, plant, tmp_path):
    plant(b"")
    cli("export", name, "-o", tmp_path / "out", code=4)
    assert list(tmp_path.iterdir()) == []


def test_pi_builds_the_same_context_from_an_export(cli, chat, name, plant, tmp_path):
    folder = ROOT / "clients/typescript"
    if not (folder / "node_modules").exists():
        pytest.skip("pi is not installed; run `make tools`")
    plant(shared_file("transcripts/before-compaction.jsonl").read_bytes())
    cli("export", name, "-o", tmp_path / "out.jsonl")
    script = [program("node"), "--input-type=module", "-e", PI_CONTEXT, tmp_path / "out.jsonl"]
    env = cli.daemon.env | {"PI_OFFLINE": "1", "PI_TELEMETRY": "0"}
    printed = subprocess.run(script, cwd=folder, env=env, capture_output=True, check=True).stdout
    assert json.loads(printed) == chat.context()


def test_a_backup_is_imported_under_its_sessions_own_names(cli, chat, name, tmp_path):
    chat.append_message("user", "hello")
    file = Path(chat.describe().file)
    file.write_bytes(file.read_bytes() + b"torn")
    chat.repair()
    shutil.copytree(file.parent, tmp_path / "backup" / file.parent.name)
    chat.delete()

    report = cli.json("import", tmp_path / "backup")

    assert [done["session"] for done in report["imported"]] == [name]
    assert chat.context()[0]["content"] == "hello"
