"""The daemon's side of socket activation and of the notify protocol."""

import contextlib
import os
import secrets
import select
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.entries import ids, user
from tests.support.outside import program

# systemd-socket-activate becomes its program, which in systemd's place keeps the socket open here
# and starts the daemon twice.
TWICE = [
    "sh",
    "-c",
    """for _ in 1 2; do sh -c 'LISTEN_PID=$$ exec "$@"' sh "$@" || exit; done""",
    "sh",
]

# `check` blocks the event loop until the test closes the daemon's stdin.
HANGING = """
import sys
from sessionmemd.cli import main
from sessionmemd.sessions import lifecycle

async def check(session):
    print("hanging", flush=True)
    sys.stdin.read()
    return []

lifecycle.check = check
main()
"""


@contextlib.contextmanager
def activator(daemon, *arguments):
    variables = [f"--setenv={name}" for name in ("HOME", "XDG_RUNTIME_DIR")]
    command = [program("systemd-socket-activate"), f"--listen={daemon.socket}", *variables]
    options = {"env": daemon.env, "stderr": subprocess.PIPE, "text": True, "process_group": 0}
    with subprocess.Popen([*command, *arguments], **options) as process:
        try:
            assert "Listening" in process.stderr.readline()
            yield process
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)


def test_clients_ride_through_a_restart_on_the_same_socket(new_daemon):
    daemon = new_daemon()
    with activator(daemon, *TWICE, *daemon.serve_command) as process, ThreadPoolExecutor() as pool:
        inode, client = daemon.socket.stat().st_ino, daemon.client()
        chat, first = client.session("chat"), client.status().pid
        written = [chat.append_message("user", "before")]
        follower = pool.submit(chat.list_entries, after=1, wait=60)
        with open(os.pidfd_open(first), "rb", buffering=0) as exited:
            os.kill(first, signal.SIGTERM)
            select.select([exited], [], [])
        # This one has no way to retry: its request waits in the socket for the next daemon.
        written += daemon.wire().ok("append", session="chat", entries=[user("between")])["ids"]
        written.append(chat.append_message("user", "after"))
        assert ids(chat.path()) == written
        assert ids(follower.result().entries)[0] == written[1]

        second = client.status().pid
        assert second != first
        os.kill(second, signal.SIGTERM)
        assert process.wait(30) == 0
    assert daemon.socket.stat().st_ino == inode


def test_wrong_kind_of_socket_unit_is_explained(new_daemon):
    daemon = new_daemon()
    with activator(daemon, f"--listen={daemon.home}/second", *daemon.serve_command) as process:
        daemon.wire()
        assert "one ListenStream=" in process.communicate()[1]
        assert process.returncode == 1


def test_daemon_reports_its_state_and_only_a_live_loop_feeds_the_watchdog(new_daemon):
    address = f"sessionmemd-test-{secrets.token_hex(8)}"
    env = {"NOTIFY_SOCKET": "@" + address, "WATCHDOG_USEC": "60000"}
    daemon = new_daemon(env=env, command=[sys.executable, "-c", HANGING])
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as notices:
        notices.bind("\0" + address)
        notices.settimeout(60)
        daemon.process = subprocess.Popen(daemon.serve_command, env=daemon.env, **pipes)
        received = iter(lambda: notices.recv(100), None)
        assert b"READY=1" in received
        assert [next(received) for _ in range(3)] == [b"WATCHDOG=1"] * 3

        daemon.wire().send("check", session="chat")
        assert daemon.process.stdout.readline() == b"hanging\n"
        for _ in range(20):  # More than the socket can have queued.
            if not select.select([notices], [], [], 0.2)[0]:
                break
            next(received)
        else:
            pytest.fail("the watchdog was fed while the loop hung")

        daemon.process.stdin.close()
        assert next(received) == b"WATCHDOG=1"
        daemon.process.terminate()
        assert b"STOPPING=1" in received
        assert daemon.process.wait(30) == 0
        daemon.process.stdout.close()
