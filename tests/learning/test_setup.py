"""Choosing an agent as the model, and running its program: with a shell script in its place."""

import json
import os
import tomllib

import psutil
import pytest

from sessionmemd.agents.codex.headless import HeadlessCodex
from tests.support.agents.user import User
from tests.support.entries import user

CONFIG = ".config/sessionmemd/config.toml"
OWN_SETTINGS = "# Mine.\n[log]\nlevel = 'warning'\n"
STAND_IN = """
case "$*" in
  --version) echo "codex-cli {version}" ;;
  "exec --help") echo {options} ;;
  *"mcp list"*) echo '[]' ;;
  *"debug models") echo '{{"models": []}}' ;;
  exec*) {answer} ;;
  *) exit 1 ;;
esac
"""
NO_LOGIN = """echo '{"type": "turn.failed", "error": {"message": "401"}}'; exit 1"""
HANGING = '/bin/sleep 600 & echo $$ $! >"$HOME/pids"; wait'


@pytest.fixture
def person():
    with User() as person:
        person.write(CONFIG, OWN_SETTINGS)
        install(person)
        yield person


def install(person, answer=NO_LOGIN, version="0.177.3", options=HeadlessCodex.options):
    script = STAND_IN.format(version=version, options=" ".join(options), answer=answer)
    person.add_program("codex", script)


def model_of(person):
    return tomllib.loads((person.home / CONFIG).read_text()).get("model")


def converse(client):
    chat = client.session("s")
    chat.create(project="shop")
    chat.append(user("Mend the cart."))


@pytest.mark.slow
def test_a_model_is_turned_on_only_by_name_is_checked_on_and_is_turned_off(person):
    assert "setup --model codex" in person.run("setup", "--yes").stdout
    with person.client() as client:
        converse(client)
    told = person.run("setup", "--model", "codex", "--dry-run").stdout
    for words in "OpenAI", "other vendors' agents", "tokens to read 1 recent session", "200,000":
        assert words in told
    assert model_of(person) is None

    shell = person.env | {"OPENAI_API_KEY": "hunter2", "CODEX_HOME": f"{person.home}/.codex"}
    told = person.run("setup", "--model", "codex", "--yes", env=shell).stdout
    assert ("this shell's OPENAI_API_KEY" in told, "hunter2" in told) == (True, False)
    variables = {"PATH": str(person.bin), "CODEX_HOME": shell["CODEX_HOME"]}
    assert model_of(person) == {"provider": "codex", "environment": variables}

    assert "Codex is not logged in" in person.run("learn", "shop", code=1).stderr
    assert "Codex is not logged in" in person.run("status").stdout
    found = json.loads(person.run("doctor", "--json", code=1).stdout)["model"]
    assert (found["figures"]["tokens_today"], "not logged in" in found["problems"][0]) == (0, True)

    person.run("setup", "--model", "none", "--yes")
    assert (person.home / CONFIG).read_text() == OWN_SETTINGS
    with person.client() as client:
        assert client.status().model is None


@pytest.mark.slow
def test_on_a_terminal_it_is_offered_and_undo_takes_it_out(person):
    keyboard, terminal = os.openpty()
    os.write(keyboard, b"y\ncodex\n\n")
    assert "Sent:" in person.run("setup", stdin=terminal).stdout
    assert model_of(person) is None
    os.write(keyboard, b"y\ncodex\ny\n")
    person.run("setup", stdin=terminal)
    os.close(keyboard), os.close(terminal)
    assert model_of(person)["provider"] == "codex"
    person.run("setup", "--undo", "--yes")
    assert (model_of(person), person.processes()) == (None, [])


@pytest.mark.parametrize(
    ("flaw", "reason"),
    [({"version": "0.99.0"}, "it is version 0.99.0"), ({"options": ["--json"]}, "no option --eph")],
)
def test_a_version_that_cannot_be_made_safe_is_refused_before_any_change(person, flaw, reason):
    install(person, **flaw)
    assert reason in person.run("setup", "--model", "codex", "--yes", code=1).stderr
    assert (model_of(person), (person.home / ".codex").exists()) == (None, False)


@pytest.mark.parametrize("ending", ["its time limit", "the daemon's death"])
def test_a_program_that_hangs_is_killed_with_its_children(person, new_daemon, ending):
    install(person, HANGING)
    os.mkfifo(person.home / "pids")
    model = {"provider": "codex", "timeout_seconds": 3 if ending == "its time limit" else 600}
    env = {"HOME": str(person.home), "PATH": str(person.bin), "TMPDIR": str(person.home)}
    daemon = new_daemon({"model": model}, env=env).start()
    client = daemon.client()
    converse(client)
    client.learn("shop", timeout=0)
    started = [psutil.Process(int(pid)) for pid in (person.home / "pids").read_text().split()]
    if ending == "its time limit":
        assert "no answer in 3 s" in client.learn("shop").error
    else:
        daemon.kill()
    running = psutil.wait_procs(started, timeout=5)[1]
    assert [each for each in running if each.status() != psutil.STATUS_ZOMBIE] == []
