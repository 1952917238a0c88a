import contextlib
import json
import os
import pty
import subprocess
import sys

from sessionmem import DaemonUnavailable
from tests.support.entries import user
from tests.support.watching import eventually

SECRET = "confidential" + "-plan"

# `check` fails as a bug would, after a library has had its say. Both quote what they were given.
FAULTY = """
import logging, os
from sessionmemd.cli import main
from sessionmemd.sessions import lifecycle

async def check(session):
    logging.getLogger("vendor").warning("sending " + os.environ["OPENAI_API_KEY"])
    try:
        int(os.environ["OPENAI_API_KEY"])
    except ValueError as error:
        raise RuntimeError(error) from error

lifecycle.check = check
main()
"""


@contextlib.contextmanager
def logging_to(daemon, descriptor):
    """Start the daemon with this as its stderr, and yield a connection."""
    daemon.process = subprocess.Popen(daemon.serve_command, env=daemon.env, stderr=descriptor)
    os.close(descriptor)

    def answers():
        assert daemon.process.poll() is None
        with contextlib.suppress(DaemonUnavailable):
            return daemon.client().status()

    eventually(answers)
    yield daemon.wire()
    assert daemon.stop() == 0


def test_log_is_json_and_holds_no_text_or_key(new_daemon):
    options = {"command": [sys.executable, "-c", FAULTY], "env": {"OPENAI_API_KEY": SECRET}}
    daemon = new_daemon({"log": {"level": "debug"}}, **options).start()
    wire = daemon.wire()
    wire.ok("append", session="chat", entries=[user(SECRET)])
    wire.ok("extract", session="chat")
    wire.ok("wait-for-extraction", session="chat")
    wire.ok("search", query=SECRET)
    wire.refusal("append", session="chat", entries=[user("hi", parentId=SECRET)])
    wire.refusal(SECRET, **{SECRET: SECRET})
    assert wire.refusal("check", session="chat")["code"] == "internal"
    assert daemon.stop() == 0

    assert SECRET not in daemon.log.read_text()
    events = [json.loads(line) for line in daemon.log.read_text().splitlines()]
    done, refused = (event for event in events if event.get("op") == "append")
    assert (done["session"], done["duration"] > 0, "error" in done) == ("chat", True, False)
    assert refused["error"] == "invalid_entry"
    by_name = {event["event"]: event for event in events}
    assert by_name["library warning"]["library"] == "vendor"
    for words in ("in check", "RuntimeError", "ValueError"):
        assert words in by_name["request raised"]["exception"]
    assert events[-1]["event"] == "stopped"


def test_terminal_gets_readable_lines_that_a_name_cannot_steer(new_daemon):
    screen, terminal = pty.openpty()
    with logging_to(new_daemon(env={"NO_COLOR": "1"}), terminal) as wire:
        wire.refusal("describe", session="\x1b[2Jchat")
    with open(screen, errors="replace") as lines:
        line = next(line for line in lines if "describe" in line)
    assert all(words in line for words in ("op='describe'", r"session='\x1b[2Jchat'", "duration="))
    assert "\x1b" not in line


def test_log_that_nobody_reads_holds_up_neither_requests_nor_the_stop(new_daemon):
    unread, pipe = os.pipe()
    with open(unread, "rb") as log:
        with logging_to(new_daemon(), pipe) as wire:
            for _ in range(300):
                wire.refusal("describe", session="x" * 1000)
        assert 0 < log.read().count(b"describe") < 300


def test_non_blocking_log_loses_no_line_while_its_reader_is_behind(new_daemon):
    unread, pipe = os.pipe()
    os.set_blocking(pipe, False)
    with open(unread, "rb") as log, logging_to(new_daemon(), pipe) as wire:
        for _ in range(300):
            wire.refusal("describe", session="x" * 1000)
        wire.ok("list")
        ops = (json.loads(line).get("op") for line in log)
        assert list(iter(ops.__next__, "list")).count("describe") == 300
