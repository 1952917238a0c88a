"""Starting a daemon for a client that finds none."""

import json
import signal
import subprocess
import sys

START = """
import sys
from sessionmem import Client
from sessionmemd.integration.autostart import ensure_daemon

print(flush=True)
sys.stdin.read()
ensure_daemon()
print(Client().status().pid)
"""


def race(user, count):
    """Release that many clients at once, and return the pids that they were served by."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    command = [sys.executable, "-c", START]
    clients = [subprocess.Popen(command, env=user.env, **pipes) for _ in range(count)]
    for client in clients:
        client.stdout.readline()
    for client in clients:
        client.stdin.close()
    pids = {int(client.stdout.read()) for client in clients}
    for client in clients:
        client.stdout.close()
        assert client.wait() == 0
    return pids


def test_racing_clients_start_one_daemon_and_leave_nothing_else(user):
    (pid,) = race(user, 6)
    assert user.processes() == [pid]
    assert not list(user.state.glob("daemon.log.1"))  # No second one was even tried.
    assert f"(pid {pid}) already holds" in user.run("serve", code=1).stderr

    user.end_processes(signal.SIGKILL)
    assert user.socket.exists()
    (successor,) = race(user, 2)
    assert user.processes() == [successor]

    user.end_processes(signal.SIGTERM)
    assert not user.socket.exists()
    log = (user.state / "daemon.log").read_text().splitlines()
    assert json.loads(log[-1])["event"] == "stopped"


def test_daemon_gets_its_own_env_file_and_nothing_of_the_agent(user):
    user.write(".config/sessionmemd/env", "\ufeff# For notes\r\nOPENAI_API_KEY = 'mine'\r\n")
    user.env |= {"ANTHROPIC_API_KEY": "the agent's", "OPENAI_BASE_URL": "http://127.0.0.1:9"}
    (pid,) = race(user, 1)
    environment = user.environment_of(pid)
    assert environment["OPENAI_API_KEY"] == "mine"
    assert not {"ANTHROPIC_API_KEY", "OPENAI_BASE_URL"} & set(environment)


def test_none_is_started_where_that_is_systemds_job(user):
    user.add_program("systemctl", 'case "$*" in *UnitFileState*) echo enabled; esac')
    outcome = subprocess.run(
        [sys.executable, "-c", START], env=user.env, input="", capture_output=True, text=True
    )
    assert "run `systemctl --user start sessionmemd.socket`" in outcome.stderr
    assert user.processes() == []
