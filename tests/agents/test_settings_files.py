"""Editing an agent's settings leaves all that is the user's as it was, byte for byte."""

import json
import os
import sys
import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sessionmemd.agents.claude_code.wiring import ClaudeCodeWiring
from sessionmemd.agents.codex.wiring import CodexWiring
from sessionmemd.integration import hook_settings, json_edit
from sessionmemd.integration.dialect import USUAL_EVENTS
from sessionmemd.integration.wiring import WiringError

MINE = {"matcher": "", "hooks": [{"type": "command", "command": "say é"}]}
SETTINGS = [
    None,
    "{}\n",
    '{"model":"opus","n":1e3,"big":123456789012345678901234567890,"e":"\\u00e9"}',
    '\ufeff{\r\n\t"env": {"A": "é"},\r\n\t"hooks": {}\r\n}\r\n',
    '{\n    "permissions": {\n        "allow": [],\n        "deny": ["Read(.env)"]\n    }\n}\n',
    json.dumps({"hooks": {"Stop": [MINE], "PreCompact": []}, "permissions": {"allow": ["Bash"]}}),
    json.dumps({"permissions": {"allow": ["mcp__sessionmemd__search_history"]}}),
]
CONFIGS = [
    None,
    'model = "m"  # Mine\n',
    '# Mine\n[mcp_servers.other]\ncommand = "a"\n\n# About features\n[features]\napps = false\n',
    '\ufeffmcp_servers.other.command = "é"\r\nmodel = "m"\r\n',
]
VALUES = st.recursive(
    st.none() | st.integers(2, 9) | st.text(',:"\\]} é', max_size=4),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("ab,"), inner),
    max_leaves=8,
)


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "environ", {"HOME": str(tmp_path)})
    for folder in ".claude", ".codex":
        (tmp_path / folder).mkdir()
    return tmp_path


def put(file, text):
    if text is not None:
        file.write_bytes(text.encode())
    return file


def text_of(file):
    return file.read_bytes().decode() if file.exists() else None


def carry_out(plan):
    """Only the edits: the agents' own commands run in test_setup.py."""
    for change in plan:
        if change.description.startswith("edit"):
            change.apply()


@given(VALUES, VALUES, st.sampled_from([None, 0, 2, "\t"]))
def test_any_json_text_is_rewritten_to_any_value(old, new, indent):
    text = f" {json.dumps(old, indent=indent)}\n"
    assert json.loads(json_edit.rewrite(text, new)) == new
    assert json_edit.rewrite(text, old) == text


@pytest.mark.parametrize("text", SETTINGS)
def test_hooks_come_and_go_without_a_trace(home, text):
    file = put(home / ".claude/settings.json", text)
    carry_out(ClaudeCodeWiring().plan_setup())
    wired = text_of(file)
    hooks = json.loads(file.read_bytes())["hooks"]
    assert {hooks[event][-1]["hooks"][0]["command"] for event in USUAL_EVENTS} == {
        hook_settings.hook_command()
    }
    carry_out(ClaudeCodeWiring().plan_setup())
    assert text_of(file) == wired
    carry_out(ClaudeCodeWiring().plan_undo())
    assert text_of(file) == text
    assert ClaudeCodeWiring().plan_undo() == []


def test_a_permission_that_the_user_wrote_after_an_undo_survives_the_next(home):
    carry_out(ClaudeCodeWiring().plan_setup())
    carry_out(ClaudeCodeWiring().plan_undo())
    file = put(home / ".claude/settings.json", SETTINGS[-1])
    assert ClaudeCodeWiring().plan_undo() == []
    carry_out(ClaudeCodeWiring().plan_setup())
    carry_out(ClaudeCodeWiring().plan_undo())
    assert text_of(file) == SETTINGS[-1]


@pytest.mark.parametrize("text", CONFIGS)
def test_server_comes_and_goes_without_a_trace(home, text):
    file = put(home / ".codex/config.toml", text)
    carry_out(CodexWiring().plan_setup())
    server = tomllib.loads(file.read_text("utf-8-sig"))["mcp_servers"]["sessionmemd"]
    assert server["command"] == sys.executable
    assert CodexWiring().plan_setup() == []
    carry_out(CodexWiring().plan_undo())
    assert text_of(file) == text


def test_last_line_may_lack_its_newline(home):
    file = put(home / ".codex/config.toml", 'model = "m"  # Mine')
    carry_out(CodexWiring().plan_setup())
    assert list(tomllib.loads(file.read_text())) == ["model", "mcp_servers"]


def test_what_the_user_added_since_survives_a_move_and_the_undo(home):
    hooks, config = home / ".codex/hooks.json", home / ".codex/config.toml"
    carry_out(CodexWiring().plan_setup())
    settings = json.loads(hooks.read_text().replace(sys.executable, "/gone/python"))
    settings["hooks"]["Stop"].append(MINE)
    settings["hooks"]["SessionEnd"][0]["hooks"] += MINE["hooks"]
    put(hooks, json.dumps(settings))
    later = "[mcp_servers.sessionmemd.tools.remember]\nx = 1\n\n# Mine\n[tui]\nbell = true\n"
    put(config, config.read_text().replace(sys.executable, "/gone/python") + later)

    carry_out(CodexWiring().plan_setup())
    assert hooks.read_text() == json.dumps(settings).replace("/gone/python", sys.executable)
    assert "/gone/" not in config.read_text()
    carry_out(CodexWiring().plan_undo())
    left = {"Stop": [MINE], "SessionEnd": [{"hooks": MINE["hooks"]}]}
    assert json.loads(hooks.read_text()) == {"hooks": left}
    assert config.read_text() == "\n# Mine\n[tui]\nbell = true\n"


def test_wiring_written_by_hand_is_neither_doubled_nor_removed(home):
    group = {"hooks": [{"type": "command", "command": "sessionmemd hook"}]}
    put(home / ".codex/hooks.json", json.dumps({"hooks": dict.fromkeys(USUAL_EVENTS, (group,))}))
    put(home / ".codex/config.toml", '[mcp_servers.sessionmemd]\ncommand = "x"\nargs = ["mcp"]\n')
    assert CodexWiring().plan_setup() == CodexWiring().plan_undo() == []


def test_link_and_mode_are_kept_and_so_is_an_edit_made_while_the_user_is_asked(home):
    target = put(home / "dotfile.json", "{}")
    target.chmod(0o640)
    (home / ".claude/settings.json").symlink_to(target)
    plan = ClaudeCodeWiring().plan_setup()
    put(target, '{"theme": "dark"}')
    carry_out(plan)
    assert list(json.loads(target.read_text())) == ["theme", "hooks", "permissions"]
    assert target.stat().st_mode & 0o777 == 0o640
    assert [file.is_symlink() for file in (home / ".claude").iterdir()] == [True]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("hooks.json", b'{"hooks": {},}', "not valid JSON.*line 1"),
        ("hooks.json", b"// Mine\n{}", "not valid JSON"),
        ("hooks.json", "{}".encode("utf-16"), "not UTF-8"),
        ("hooks.json", b"[]", "must hold a JSON object"),
        ("hooks.json", b'{"hooks": {"Stop": {}}}', '"Stop" in .* must be a list'),
        ("config.toml", b"model = \n", "not valid TOML.*line 1"),
        ("config.toml", b'mcp_servers = {a = {command = "a"}}', "can't be edited safely"),
    ],
)
def test_file_that_cannot_be_edited_is_refused_with_the_cause(home, name, content, cause):
    (home / ".codex" / name).write_bytes(content)
    with pytest.raises(WiringError, match=cause) as refusal:
        CodexWiring().plan_setup()
    assert name in str(refusal.value)
