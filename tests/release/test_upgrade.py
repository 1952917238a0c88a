"""A released daemon that still runs is replaced, and no request is lost."""

import contextlib
import json
import subprocess
import sys
import threading

import pytest

from sessionmemd import __version__
from tests.support.agents.user import User
from tests.support.entries import user as prompt
from tests.support.records import SESSION, ClaudeLog
from tests.support.wire import Wire

START = "from sessionmemd.agents.autostart import ensure_daemon; ensure_daemon()"


@pytest.fixture
def user():
    with User() as user:
        yield user


def status(user):
    with contextlib.closing(Wire(user.socket)) as wire:
        return wire.ok("status")


def start_released(user, release):
    subprocess.run([sys.executable, "-P", "-c", START], env=user.env | release.env, check=True)
    assert status(user)["version"] == "0.1.0"


@contextlib.contextmanager
def steady_appends(user):
    """As a script on socat does: a connection for each request, and no second try."""
    stored, failures, done = [], [], threading.Event()

    def append():
        while not done.wait(0.005):
            try:
                with contextlib.closing(Wire(user.socket)) as wire:
                    stored.extend(wire.ok("append", session="s", entries=[prompt("Hi")])["ids"])
            except Exception as failure:
                failures.append(failure)

    thread = threading.Thread(target=append)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
    assert failures == []
    with user.client() as client:
        assert [entry["id"] for entry in client.call("read-path", session="s")["entries"]] == stored


def run_hook(user):
    log = ClaudeLog()
    log.turn("Hello.")
    file = log.write(user.home / f".claude/projects/-work-shop/{SESSION}.jsonl")
    event = {"hook_event_name": "Stop", "session_id": SESSION, "transcript_path": str(file)}
    user.run("hook", input=json.dumps(event | {"cwd": "/work/shop"}))
    with user.client() as client:
        assert client.session(f"claude-code/{SESSION}").describe().entry_count


@pytest.mark.parametrize("use", [run_hook, lambda user: user.run("ls")], ids=["hook", "command"])
def test_the_first_use_after_an_upgrade_replaces_the_daemon(user, last_release, use):
    start_released(user, last_release)
    with steady_appends(user):
        use(user)
    new = status(user)
    assert new["version"] == __version__
    use(user)
    assert status(user)["pid"] == new["pid"]


def test_doctor_tells_of_one_started_by_hand_and_restart_keeps_its_folders(released, new_daemon):
    daemon = released.daemon(new_daemon).start()
    with User() as user:
        user.socket = daemon.socket
        user.env["SESSIONMEMD_SOCKET"] = str(daemon.socket)
        complaint = user.run("doctor", code=1).stdout
        assert "older version 0.1.0" in " ".join(complaint.split())
        user.run("restart")
        new = status(user)
        user.run("stop")
    assert (new["version"], new["data_dir"]) == (__version__, str(daemon.data_dir))
    assert daemon.process.wait(10) == 0


@pytest.mark.parametrize("released", ["87f4ce6"], indirect=True)  # It knows no Claude Code.
def test_hooks_catch_up_with_a_session_that_an_older_daemon_could_not_store(released, new_daemon):
    daemon = released.daemon(new_daemon).start()
    with User() as user:
        user.socket = daemon.socket
        user.env["SESSIONMEMD_SOCKET"] = str(daemon.socket)
        log = ClaudeLog()
        log.turn("Hello.")
        log.write(user.home / f".claude/projects/-work-shop/{SESSION}.jsonl")

        def hook(name, session):
            file = user.home / f".claude/projects/-work-shop/{session}.jsonl"
            event = {"hook_event_name": name, "session_id": session, "transcript_path": str(file)}
            user.run("hook", input=json.dumps(event | {"cwd": "/work/shop"}))

        def stored():
            with contextlib.closing(Wire(user.socket)) as wire:
                return [row["session"] for row in wire.ok("list")["sessions"]]

        hook("Stop", SESSION)
        hook("SessionEnd", SESSION)
        assert stored() == []
        user.run("restart")
        hook("SessionStart", "next")
        caught_up = stored()
        user.run("stop")  # The successor is no child of the fixture's.
    assert caught_up == [f"claude-code/{SESSION}"]


def test_stop_and_restart(user):
    assert "No daemon" in user.run("stop").stdout
    user.run("restart")
    first = status(user)["pid"]
    with steady_appends(user):
        user.run("restart")
    second = status(user)["pid"]
    assert second != first

    user.write(".config/sessionmemd/config.toml", "[limits]\nconections = 3\n")
    assert "conections" in user.run("restart", code=1).stderr
    assert status(user)["pid"] == second
    user.run("stop")
    assert (user.processes(), user.socket.exists()) == ([], False)
