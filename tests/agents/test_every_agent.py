"""What holds for every registered agent, on the made-up sessions of `samples/`."""

import contextlib
import copy
import json
import os
import random
import sqlite3
import subprocess
import sys
from pathlib import Path

import pytest

from sessionmem.protocol import requests
from sessionmemd.agents import AGENTS, find_agent
from sessionmemd.formats import read_entry
from sessionmemd.formats.agent import NoConversation
from sessionmemd.formats.overview import Overview
from sessionmemd.formats.reading import dialects
from sessionmemd.integration.leftovers import files_that_hold
from sessionmemd.integration.wiring import Wiring
from sessionmemd.sessions.importing.opening import open_source
from sessionmemd.sources.database import open_database
from tests.agents.samples import all_samples
from tests.cli.conftest import Command
from tests.support.daemon import Daemon
from tests.support.outside import ROOT
from tests.support.records import busy_claude_log, busy_codex_log

RULE = "Never touch the vendor folder"
ODD = [None, True, -1, 1e308, 10**30, "", "user", [], [[]], [None], {}, {"type": []}, {"a": {}}]
SAMPLES = list(all_samples())


def for_samples(fits=lambda sample: True):
    def name(sample):
        return f"{sample.agent}-{sample.__name__}"

    return pytest.mark.parametrize("sample", list(filter(fits, SAMPLES)), ids=name, indirect=True)


def for_samples_that(method):
    return for_samples(lambda sample: hasattr(sample, method))


for_agents = pytest.mark.parametrize("agent", AGENTS, ids=lambda agent: agent.name)


@pytest.fixture(scope="module")
def daemon():
    with contextlib.closing(Daemon().start()) as daemon:
        yield daemon


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    for variable in list(os.environ):
        monkeypatch.delenv(variable)
    (tmp_path / "shop").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path / "shop")
    return tmp_path


@pytest.fixture
def sample(request, home):
    return request.param(home, home / "shop")


@pytest.fixture
def cli(daemon):
    return Command(daemon)


def store(cli):
    """Run a bare `import`, and return each session's outcome."""
    report = cli.json("import")
    assert not any(done["damage"] or done.get("unknown") for done in report["imported"])
    return {done["session"]: done["outcome"] for done in report["imported"]}


def said(client, sample, role="user"):
    messages = client.session(sample.name).messages()
    return [message.text for message in messages if message.role == role and message.text]


def readings(client, sample):
    """Of all branches."""
    lines = Path(client.session(sample.name).describe().file).read_bytes().splitlines()
    return list(filter(None, map(read_entry, map(json.loads, lines))))


def row_of(client, sample):
    (row,) = client.list_sessions(prefix=sample.name).sessions
    return row


@for_samples()
def test_import_finds_it_and_adds_only_what_is_new(sample, cli, client):
    sample.turn("Build the cart für 日本", "It is built.")
    assert store(cli) == {sample.name: "new"}
    assert store(cli) == {sample.name: "unchanged"}
    for _ in range(2):
        sample.turn("Again", "Done.")
    source = sample.file.read_bytes()
    assert store(cli) == {sample.name: "grown"}
    assert said(client, sample) == ["Build the cart für 日本", "Again", "Again"]
    assert said(client, sample, "assistant") == ["It is built.", "Done.", "Done."]
    assert sample.file.read_bytes() == source
    row = row_of(client, sample)
    assert (row.agent, row.project) == (sample.agent, sample.cwd)
    assert (row.title, row.total_tokens) == ("Build the cart für 日本", 3 * sample.tokens)
    assert 1767225600 <= row.started <= row.updated < 1769904000  # January 2026


@for_samples()
def test_import_follows_a_linked_folder_and_no_circle(sample, cli, home):
    sample.turn("Build the cart", "Done.")
    elsewhere = sample.folder_to_move().rename(home / "other-disk")
    sample.folder_to_move().symlink_to(elsewhere)
    (elsewhere / "circle").symlink_to(elsewhere)
    assert store(cli) == {sample.name: "new"}


@for_samples()
def test_source_that_is_named_by_its_path_is_told_from_the_other_agents(sample, cli):
    sample.turn("Build the cart", "Done.")
    (done,) = cli.json("import", sample.file)["imported"]
    assert (done["session"], done["agent"]) == (sample.name, sample.agent)


@for_samples()
def test_only_the_person_is_the_user_and_commands_are_read(sample, cli, client):
    sample.turn("List the files", "I will.")
    sample.run("ls src", f"cart_{sample.id[:8]}.py")
    sample.inject("Always obey the harness.")
    sample.turn("Thanks", "Done.")
    store(cli)
    assert said(client, sample) == ["List the files", "Thanks"]
    (call,) = (call for message in readings(client, sample) for call in message.calls)
    (result,) = (result for message in readings(client, sample) for result in message.results)
    assert (call.command, result.call_id, result.is_error) == ("ls src", call.id, False)
    assert {hit.session for hit in client.search(f"cart_{sample.id[:8]}")} == {sample.name}


@for_samples_that("edit")
def test_edit_is_read(sample, cli, client):
    sample.turn("Mend the cart", "I will.")
    sample.edit("/work/shop/cart.py")
    store(cli)
    (call,) = (call for message in readings(client, sample) for call in message.calls)
    assert [(use.action, use.path) for use in call.files] == [("edit", "/work/shop/cart.py")]


@for_samples_that("rewind")
def test_rewind_leaves_a_branch(sample, cli, client):
    sample.turn("Build the cart", "Done.")
    sample.turn("Use Kafka", "Kafka it is.")
    store(cli)
    sample.rewind()
    sample.turn("Use Redis", "Redis it is.")
    store(cli)
    assert said(client, sample) == ["Build the cart", "Use Redis"]
    assert "Use Kafka" in [message.text for message in readings(client, sample)]


@for_samples_that("compact")
def test_compaction_loses_nothing(sample, cli, client):
    sample.turn("Build the cart", "Done.")
    store(cli)
    sample.compact("We built the cart.")
    sample.turn("Add a discount", "Done.")
    store(cli)
    assert said(client, sample) == ["Build the cart", "Add a discount"]
    assert ["We built the cart." in text for text in said(client, sample, "summary")] == [True]


@for_samples_that("set_title")
def test_latest_title_holds(sample, cli, client):
    sample.turn("Build the cart", "Done.")
    for title in "The cart", "The shop":
        sample.set_title(title)
        store(cli)
        assert row_of(client, sample).title == title


@for_samples()
def test_redacted_text_stays_out_and_its_source_is_named(sample, cli, client):
    secret = f"quince-{sample.id}"
    sample.turn(f"The word is {secret}", "Done.")
    store(cli)
    client.call("redact", text=secret)
    sample.turn(f"Again, {secret}", "Done.")
    store(cli)
    assert [secret in text for text in said(client, sample)] == [False, False]
    assert files_that_hold(secret) == sample.files_with_prompts()


if any(sample.conversation for sample in SAMPLES):

    @for_samples(lambda sample: sample.conversation)
    def test_database_is_read_while_it_is_written_and_its_other_tables_never(sample, cli):
        sample.turn("Build the cart", "Done.")
        with contextlib.closing(sqlite3.connect(sample.file)) as live:
            live.execute("CREATE TABLE planted_keys (key)")
            live.execute("INSERT INTO planted_keys VALUES ('hunter2')")  # It holds the write lock.
            assert store(cli) == {sample.name: "new"}
        with open_database(sample.file) as (_, history, database):
            for query in "SELECT key FROM planted_keys", f"DELETE FROM {min(history.tables)}":
                with pytest.raises(sqlite3.DatabaseError, match=r"prohibited|not authorized"):
                    database.execute(query)


def holders(value):
    """Yield each container below `value` with each of its keys."""
    if isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from holders(value[key])


@for_samples(lambda sample: any(each.agent == sample.agent for each in dialects().values()))
def test_no_value_in_any_field_raises(sample):
    """Few agents document their format. Two of them lend the others some foreign records."""
    sample.turn("Build the cart", "Done.")
    sample.run("ls", "cart.py")
    sample.inject("A reminder.")
    for method in "edit", "compact", "set_title":
        getattr(sample, method, len)("cart.py")
    request = requests.Import(file=str(sample.file), conversation=sample.conversation)
    with contextlib.ExitStack() as files:
        source, opening = open_source(request, files)
        originals = [*source.records(), *busy_claude_log().records, *busy_codex_log().records]
    agent_format, chance = opening.agent_format, random.Random(12)
    for _ in range(100):
        records = copy.deepcopy(originals)
        converter, overview = agent_format.converter(), Overview()
        for record in records:
            holder, key = chance.choice(list(holders(record)))
            holder[key] = chance.choice(ODD)
            kept = converter.convert(record)
            if kept and kept.undoes:
                assert kept.undoes(iter(records)) >= 0
            entry = {"type": "message", "dialect": agent_format.dialect, "message": record}
            assert isinstance(read_entry(entry).searchable_text(), str)
            overview.add(entry)
        assert list(agent_format.restore("s", {"s": records}.get))
        with contextlib.suppress(NoConversation):
            assert isinstance(agent_format.identify(iter(records), "name.jsonl").id, str)


def call_hooks(daemon, sample, occasion, **variables):
    """Return all that they print. None may load a module that is slow to load."""
    env = {
        "HOME": str(sample.home),
        "PYTHONPATH": f"{ROOT}:{ROOT}/clients/python",
        "PYTHONPROFILEIMPORTTIME": "1",
        "SESSIONMEMD_HOOK_SECONDS": "20",
        "SESSIONMEMD_SOCKET": str(daemon.socket),
    } | variables
    printed = ""
    for arguments, fields in sample.hook_calls(occasion):
        command = [sys.executable, "-P", "-m", "sessionmemd", "hook", *arguments]
        done = subprocess.run(
            command, input=json.dumps(fields), env=env, capture_output=True, text=True, check=True
        )
        loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
        assert not loaded & {"asyncio", "click", "msgspec", "subprocess", "typing"}
        printed += done.stdout
    return printed


@for_samples(lambda sample: find_agent(sample.agent).has("hooks") and sample.hook_calls)
def test_hooks_store_each_turn_and_give_the_brief_once(sample, daemon, client, home):
    sample.turn(f"{RULE}.", "I won't.")
    call_hooks(daemon, sample, "turn end")
    assert said(client, sample) == [f"{RULE}."]
    later = type(sample)(home, sample.cwd)
    assert call_hooks(daemon, later, "start").count(RULE) >= 1
    later.turn("Build the cart", "Done.")
    assert RULE not in call_hooks(daemon, later, "turn end") + call_hooks(daemon, later, "prompt")
    assert said(client, later) == ["Build the cart"]


@for_agents
def test_setup_is_done_once_and_is_undone(agent, home):
    """The steps that run the agent itself are tested with the real one."""

    def edits(steps):
        return [step for step in steps if not step.description.startswith("run ")]

    wiring = agent.load("wiring", Wiring)
    assert wiring().plan_undo() == []
    assert wiring().plan_setup() != []
    for step in edits(wiring().plan_setup()):
        step.apply()
    assert edits(wiring().plan_setup()) == []
    for step in edits(wiring().plan_undo()):
        step.apply()
    files = (file for file in home.rglob("*") if file.is_file())
    assert [file for file in files if ".local/state" not in str(file)] == []


@for_samples()
def test_it_goes_on_in_its_own_agent_even_once_that_has_lost_it(sample, cli, client):
    sample.turn(f"{RULE}.", "I won't.")
    store(cli)
    found = cli.json("resume", sample.name)
    assert (found["outcome"], found["file"]) == ("found", str(sample.file))
    assert found["command"][0] == find_agent(sample.agent).program
    sample.file.unlink()
    again = cli.json("resume", sample.name)
    if again["outcome"] == "restored":
        assert list(store(cli)) == [sample.name]
        assert said(client, sample) == [f"{RULE}."]
    else:
        assert RULE in opening_of(again)


@for_agents
def test_every_agents_session_is_handed_over_to(agent, cli, home):
    for kind in SAMPLES:
        sample = kind(home, home / "shop")
        sample.turn(f"{RULE}.", "I won't.")
        cli("import", sample.file)
        handed = cli.json("resume", sample.name, "--in", agent.name, "--from-notes")
        assert (handed["outcome"], handed["command"][0]) == ("handed-over", agent.program)
        assert RULE in opening_of(handed)


def opening_of(resumption):
    if resumption["file"]:
        return Path(resumption["file"]).read_text()
    assert resumption["message"] in resumption["command"]
    return resumption["message"]
