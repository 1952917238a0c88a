import json
import os
import re
import signal

import pytest

from sessionmemd.cli import main
from tests.support.entries import user
from tests.support.outside import ROOT


def read_until(process, text):
    assert any(text.encode() in line for line in process.stdout), process.stderr.read()


def test_help_imports_nothing_of_the_daemon(cli):
    printed, log = cli.start("--help", env={"PYTHONPROFILEIMPORTTIME": "1"}).communicate()
    modules = {line.rpartition("|")[2].strip() for line in log.decode().splitlines()}
    packages = {name.split(".")[1] for name in modules if name.startswith("sessionmemd.")}
    assert packages <= {"cli", "agents", "integration", "projects", "system"}
    assert not modules & {"tiktoken", "anyio", "uvloop", "structlog"}
    assert b"prune" in printed


def test_a_command_imports_no_other_and_a_pipe_needs_no_rich(cli):
    _, log = cli.start("search", "word", env={"PYTHONVERBOSE": "1"}).communicate()
    modules = set(re.findall(r"^import '([\w.]+)'", log.decode(), re.MULTILINE))
    assert {name for name in modules if ".commands." in name} == {"sessionmemd.cli.commands.search"}
    assert not modules & {"rich", "asyncio", "hashlib", "dataclasses"}


def test_the_manual_names_every_command_and_its_help_tells_of_every_option():
    manual = (ROOT / "docs/cli.md").read_text()
    for name, command in main.commands.items():
        assert f"`{name}" in manual
        for option in (each for each in command.params if each.opts[0].startswith("-")):
            assert option.help or option.hidden, (name, option.name)


def test_the_socket_is_named_before_or_after_the_command(cli, daemon):
    absent = daemon.home / "absent.sock"
    env = {"SESSIONMEMD_SOCKET": str(absent)}
    cli("--socket", daemon.socket, "status", env=env)
    cli("--socket", absent, "status", "--socket", daemon.socket, env=env)
    failure = cli("status", "--json", env=env, code=3)
    assert str(absent) in failure.stderr
    assert json.loads(failure.stdout)["error"]["code"] == "unavailable"


def test_bash_completes_session_names_quoted(cli, client, daemon, name):
    client.session(f"{name} $(date)").create()
    words = {"COMP_WORDS": f"sessionmemd --socket {daemon.socket} show {name}", "COMP_CWORD": "4"}
    env = words | {"_SESSIONMEMD_COMPLETE": "bash_complete"}
    env["SESSIONMEMD_SOCKET"] = str(daemon.home / "absent.sock")
    assert cli(env=env).stdout == f"plain,'{name} $(date)'\n"
    without_daemon = {"COMP_WORDS": f"sessionmemd show {name}", "COMP_CWORD": "2"}
    assert cli(env=env | without_daemon).output.strip() == ""


@pytest.mark.parametrize("command", ["tree", "export"])
def test_a_closed_pipe_ends_the_command_quietly(cli, chat, command):
    chat.append(user("long " * 100_000))
    reading, writing = os.pipe()
    os.close(reading)
    process = cli.start(command, chat.name, stdout=writing)
    os.close(writing)
    assert (process.stderr.read(), process.wait()) == (b"", 141)


def test_a_full_disk_is_an_error_not_a_traceback(cli):
    with open("/dev/full", "wb") as full:
        process = cli.start("status", stdout=full)
    assert (process.stderr.read(), process.wait()) == (b"Error: No space left on device\n", 1)


def test_follow_outlasts_a_restart_and_ends_quietly_on_ctrl_c(own_cli, own_daemon):
    chat = own_daemon.client().session("live")
    first = chat.append(user("before"))
    process = own_cli.start("show", "live", "--follow")
    read_until(process, "before")
    chat.append(user("during"))
    read_until(process, "during")
    own_daemon.restart()
    chat.append(user("afterwards", parentId=first))
    read_until(process, f"a branch from {first}")
    read_until(process, "afterwards")
    process.send_signal(signal.SIGINT)
    assert process.wait() == 130
    assert process.stderr.read() in (b"", b"Waiting for the daemon.\n")


def test_follow_shows_all_of_a_new_session_of_the_same_name(cli, chat):
    for number in range(5):
        chat.append(user(f"old {number}"))
    process = cli.start("show", chat.name, "--follow", "--json")
    read_until(process, "old 4")
    process.send_signal(signal.SIGSTOP)
    chat.append(user("old 5"))  # This ends a wait that the follower may have begun.
    chat.delete()
    chat.append_many([user(f"new {number}") for number in range(7)])
    process.send_signal(signal.SIGCONT)
    for number in range(7):
        read_until(process, f"new {number}")


def test_follow_ends_when_its_reader_leaves(cli, chat):
    chat.append(user("hello"))
    process = cli.start("show", chat.name, "--follow", "--json")
    read_until(process, "hello")
    process.stdout.close()
    assert (process.stderr.read(), process.wait()) == (b"", 141)
