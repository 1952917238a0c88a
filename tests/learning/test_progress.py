"""What `learn` shows on a terminal while the model reads."""

import contextlib
import signal
from functools import partial

import pytest

from tests.cli.conftest import Command
from tests.support.agents.screen import open_screen
from tests.support.daemon import Daemon
from tests.support.entries import assistant, user
from tests.support.learning import for_memory, writes
from tests.support.model_server import Http

TERMINAL = {"TERM": "xterm-256color", "LANG": "C.UTF-8"}
# One request has room for so many turns.
TURNS = 8


@pytest.fixture
def cli(model):
    daemon = Daemon(for_memory(model, request_tokens=4000)).start()
    with contextlib.closing(daemon), contextlib.closing(Command(daemon)) as command:
        yield command


def converse(cli, name, turns):
    session = cli.daemon.client().session(name)
    session.create(project="shop")
    shelves = " ".join(f"Shelf {number} needs paint." for number in range(40))
    for turn in range(turns):
        session.append(user(f"Mend till {turn} of {name}. {shelves}"))
        session.append(assistant("Done."))


def watch(cli):
    return open_screen(partial(cli.start, "learn", "shop", env=TERMINAL))


def test_bar_counts_sessions_and_tokens_and_leaves_only_the_summary(cli, model):
    converse(cli, "long", 2 * TURNS)
    converse(cli, "short", TURNS)
    gates = [model.gate() for _ in range(3)]
    model.script += [writes(gate=gate) for gate in gates]
    with watch(cli) as screen:
        screen.wait_for(r"\AReading sessions \S+ 0/2\Z")
        gates[0].set()
        screen.wait_for(r"\AReading sessions, 100 tokens so far \S+ 0/2\Z")
        gates[1].set()
        screen.wait_for(r"\AReading sessions, 200 tokens so far \S+ 1/2\Z")
        gates[2].set()
        screen.wait_for(r"\A0 lines added, .* for 300 tokens\. .*\Z")
        assert cli.processes[0].wait(30) == 0


def test_failure_takes_the_place_of_the_bar(cli, model):
    converse(cli, "chat", 1)
    gate = model.gate()
    model.script.append(lambda _: gate.wait() and Http(401))
    with watch(cli) as screen:
        screen.wait_for("0/1")
        gate.set()
        screen.wait_for(r"\AError: .* the key was refused.*\Z")
        assert cli.processes[0].wait(30) == 1


def test_interruption_says_that_the_model_is_still_called(cli, model):
    converse(cli, "chat", 2 * TURNS)
    gate = model.gate()
    model.script.append(writes(gate=gate))
    with watch(cli) as screen:
        screen.wait_for("0/1")
        cli.processes[0].send_signal(signal.SIGINT)
        screen.wait_for(r"\AThe daemon goes on reading.*\Z")
        assert cli.processes[0].wait(30) == 130
    gate.set()
    assert model.wait_for_call().prompt != model.wait_for_call().prompt


def test_pipe_gets_no_bar(cli, model):
    converse(cli, "chat", 1)
    gate = model.gate()
    model.script.append(writes(gate=gate))
    process = cli.start("learn", "shop", env=TERMINAL)
    model.wait_for_call()
    gate.set()
    output, errors = process.communicate(timeout=60)
    assert (output.startswith(b"0 lines added"), errors) == (True, b"")
