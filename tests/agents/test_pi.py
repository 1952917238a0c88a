"""What is particular to pi's history. tests/clients/test_pi.py has the extension."""

import json

import pytest

from tests.agents.samples.pi import SessionFile
from tests.cli.conftest import Command


@pytest.mark.parametrize(
    ("settings", "named", "folder"),
    [
        (".pi/agent/settings.json", "~/chats", "chats"),
        (".pi/agent/settings.json", ".chats", "shop/.chats"),
        ("shop/.pi/settings.json", ".pi/sessions", "shop/.pi/sessions"),
    ],
)
def test_import_reads_its_session_dir(daemon, tmp_path, monkeypatch, settings, named, folder):
    sample = SessionFile(tmp_path, tmp_path / "shop")
    sample.file = tmp_path / folder / sample.file.name
    sample.turn("Build the cart", "Done.")
    for each in (tmp_path / settings).parent, tmp_path / "shop":
        each.mkdir(parents=True, exist_ok=True)
    (tmp_path / settings).write_text(json.dumps({"sessionDir": named}))
    monkeypatch.chdir(tmp_path / "shop")
    monkeypatch.setattr("os.environ", {"HOME": str(tmp_path)})
    assert [done["session"] for done in Command(daemon).json("import")["imported"]] == [sample.id]
