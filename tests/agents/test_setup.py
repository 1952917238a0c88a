"""`setup` and `doctor` as commands: with the real agents, and with a stand-in for systemctl."""

import json
import os
import signal
import subprocess

from tests.support.outside import program

SETTINGS = {
    ".claude/settings.json": '{\n    "permissions": {"allow": ["Bash(ls)"]}\n}\n',
    ".codex/hooks.json": None,
    ".codex/config.toml": None,
}
# It starts the daemon as the socket unit would, and notes its calls.
SYSTEMCTL = """
case "$*" in
  *UnitPath*) echo "$HOME/.config/systemd/user.control $HOME/systemd/user.control" ;;
  *UnitFileState*) [ ! -e "$HOME/enabled" ] || echo enabled ;;
  *) echo "$@" >>"$HOME/calls" ;;
esac
case "$2" in
  enable) : >"$HOME/enabled"
    {activate} -E PYTHONPATH --listen "$HOME/sessionmemd.sock" {python} -m sessionmemd serve \\
      >/dev/null 2>&1 &
    until [ -S "$HOME/sessionmemd.sock" ]; do /bin/sleep 0.01; done ;;
  disable) /bin/rm "$HOME/enabled" ;;
esac
"""


def read(user, names):
    files = {name: user.home / name for name in names}
    return {name: file.read_text() if file.exists() else None for name, file in files.items()}


def findings(user, code):
    report = json.loads(user.run("doctor", "--json", code=code).stdout)
    return {"daemon": report["daemon"]} | {each["agent"]: each for each in report["agents"]}


def test_real_agents_are_wired_once_checked_and_unwired(workstation):
    user = workstation
    user.write(".claude/settings.json", SETTINGS[".claude/settings.json"])
    before = read(user, SETTINGS)

    plan = user.run("setup", "--dry-run").stdout
    for words in "claude mcp add", "pi install", ".codex/hooks.json", "start the daemon":
        assert words in plan
    assert "--yes" in user.run("setup", code=2).stderr
    assert (read(user, SETTINGS), user.processes()) == (before, [])

    assert "until you approve them" in user.run("setup", "--yes").stdout
    assert "trusted_hash" not in user.codex.settings.read_text()
    found = findings(user, code=1)
    assert [name for name in found if found[name]["problems"]] == ["codex"]
    assert "/hooks" in found["codex"]["problems"][0]
    assert user.processes() == [found["daemon"]["pid"]]

    names = [*SETTINGS, ".pi/agent/settings.json"]
    wired = read(user, names)
    assert user.run("setup", "--yes").stdout.count("nothing to change") == 4
    assert read(user, names) == wired

    user.run("setup", "codex", "--undo", "--yes")
    assert "run `sessionmemd setup codex`" in user.run("doctor", code=1).stdout
    assert user.processes() == [found["daemon"]["pid"]]
    user.run("setup", "--undo", "--yes")
    assert (read(user, SETTINGS), user.processes()) == (before, [])
    assert json.loads((user.home / ".claude.json").read_text())["mcpServers"] == {}
    assert json.loads((user.home / ".pi/agent/settings.json").read_text())["packages"] == []


def test_on_a_terminal_it_asks(user):
    user.add_program("codex", "exit 1")
    keyboard, terminal = os.openpty()
    os.write(keyboard, b"n\n")
    assert "Go ahead?" in user.run("setup", stdin=terminal, code=1).stdout
    assert not (user.home / ".codex").exists()
    os.write(keyboard, b"y\nn\n")
    user.run("setup", stdin=terminal)
    assert (user.home / ".codex/hooks.json").exists()
    os.close(keyboard), os.close(terminal)


def test_one_bad_file_or_missing_agent_stops_it_before_any_change(user):
    assert "`claude`, `codex`, `pi`" in user.run("setup", "--yes", code=1).stderr
    user.add_program("claude", "exit 1")
    user.add_program("codex", "exit 1")
    assert "not found on PATH: `pi`" in user.run("setup", "codex", "pi", "--yes", code=1).stderr
    user.write(".codex/config.toml", "model =")
    assert "config.toml is not valid TOML" in user.run("setup", "--yes", code=1).stderr
    assert not (user.home / ".claude").exists()


def test_an_agent_whose_program_fails_holds_up_no_other(user):
    user.add_program("claude", "echo broken >&2; exit 1")
    user.add_program("codex", "exit 0")
    outcome = user.run("setup", "--yes", code=1)
    assert "Claude Code is only partly done" in outcome.stderr
    assert ".codex/sessions" in outcome.stdout
    assert ".claude/projects" not in outcome.stdout
    assert (user.home / ".codex/hooks.json").exists()


def test_where_systemd_answers_the_service_is_installed_and_removed(user):
    user.add_program("codex", "exit 1")
    activate = program("systemd-socket-activate")
    user.add_program("systemctl", SYSTEMCTL.format(activate=activate, python=user.python))
    units, calls = user.home / ".config/systemd/user", user.home / "calls"

    user.run("setup", "--yes")
    assert len(list(units.iterdir())) == 2
    assert not (user.state / "daemon.log").exists()
    made = calls.read_text()
    user.run("setup", "--yes")
    assert calls.read_text() == made

    user.run("setup", "--undo", "--yes")
    assert list(units.iterdir()) == []
    assert "disable --now sessionmemd.socket" in calls.read_text()


def test_doctor_tells_why_the_daemon_does_not_start_and_why_a_hook_failed(user):
    user.add_program("claude", "exit 1")
    server = {"command": user.python, "args": ["-EP", "-m", "sessionmemd", "mcp"]}
    user.write(".claude.json", json.dumps({"mcpServers": {"sessionmemd": server}}))
    user.run("setup", "--yes")
    user.end_processes(signal.SIGTERM)
    user.write(".config/sessionmemd/config.toml", "[cache]\nmax_bm = 1\n")
    event = {"hook_event_name": "SessionStart", "session_id": "s", "cwd": "/app"}
    event["transcript_path"] = str(user.home / "s.jsonl")
    assert user.run("hook", input=json.dumps(event)).stdout == ""

    found = findings(user, code=1)
    assert "unknown field `max_bm`" in found["daemon"]["problems"][0]
    assert "its last hook failed" in found["claude-code"]["problems"][0]
    assert not found["codex"]["installed"]


def test_hook_command_is_silent_even_once_we_are_uninstalled(user):
    user.add_program("codex", "exit 1")
    user.run("setup", "--yes")
    hooks = json.loads((user.home / ".codex/hooks.json").read_text())["hooks"]
    command = hooks["Stop"][0]["hooks"][0]["command"].replace(user.python, "/gone/python")
    outcome = subprocess.run(command, shell=True, capture_output=True, env=user.env)
    assert (outcome.returncode, outcome.stdout) == (0, b"")
