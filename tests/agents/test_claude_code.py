"""What is particular to Claude Code's history, on made-up files."""

import uuid
import zlib
from pathlib import Path

import pytest

from sessionmemd.formats import read_entry
from sessionmemd.integration.leftovers import files_that_hold
from tests.cli.conftest import Command
from tests.support.records import START, ClaudeLog

RULE = "Never modify source files"
LOG = "".join(f"compiling unit {number}\n" for number in range(20_000)) + "error: no quince\n"


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    for variable in "CLAUDE_CONFIG_DIR", "CODEX_HOME", "PI_CODING_AGENT_DIR":
        monkeypatch.delenv(variable, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "shop").mkdir()
    return tmp_path


@pytest.fixture
def cli(daemon):
    return Command(daemon)


@pytest.fixture
def log(home):
    return ClaudeLog(str(uuid.uuid4()), str(home / "shop"))


@pytest.fixture
def file(home, log):
    return home / f".claude/projects/-old-name/{log.common['sessionId']}.jsonl"


@pytest.fixture
def store(client, log, file):
    return lambda: client.session(client.import_file(log.write(file)).session)


def prompts(chat):
    return [message.text for message in chat.messages() if message.role == "user"]


@pytest.mark.parametrize(
    ("fields", "folder", "is_person"),
    [
        ({}, "shop", True),
        ({"entrypoint": "cli", "promptSource": "typed"}, "shop", True),
        ({"entrypoint": "claude-vscode", "promptSource": "sdk"}, "shop", True),
        ({"entrypoint": "claude-desktop", "promptSource": "sdk"}, "shop", True),
        ({"entrypoint": "sdk-ts", "origin": {"kind": "human"}}, "shop", True),
        ({"entrypoint": "sdk-ts", "promptSource": "sdk"}, "conductor/workspaces/shop/oslo", True),
        ({"entrypoint": "sdk-ts", "promptSource": "sdk"}, "shop", False),
        ({"entrypoint": "sdk-py"}, "shop", False),
        ({"entrypoint": "sdk-cli", "promptSource": "sdk"}, "shop", False),
    ],
)
def test_only_a_person_sets_a_rule(log, store, client, home, fields, folder, is_person):
    log.common["cwd"] = str(home / folder)
    log.turn(f"{RULE}.", **fields)
    chat = store()
    brief = client.brief(log.common["cwd"], timeout=20)
    assert (brief.complete, "standing rules" in brief.brief) == (True, is_person)
    assert chat.search("source files")


def test_conductor_is_known_by_its_instructions_in_any_folder(log, store):
    told = "<system_instruction>\nYou are working inside Conductor, a Mac app</system_instruction>"
    log.turn(f"{told}\nBuild the cart", entrypoint="sdk-ts")
    store()
    log.turn(RULE, entrypoint="sdk-ts")
    assert not any(read_entry(entry).by_script for entry in store().path())


def two_terminals(log):
    """Yield after A1, after B1, and after A2, which continues A1."""
    log.turn("Begin")
    fork = log.last
    log.turn("A1: always use tabs.")
    end_of_a = log.last
    yield
    log.last = fork
    log.attach("hook_success", content="")
    for _ in range(40):
        log.attach("date")
    log.turn("B1: never use Kafka.", parentUuid=fork)
    yield
    log.turn("A2", parentUuid=end_of_a)
    yield


@pytest.mark.parametrize("each_turn", [True, False])
def test_session_in_two_terminals_keeps_the_turns_of_both(log, store, client, cli, file, each_turn):
    for _ in two_terminals(log):
        if each_turn:
            store()
    log.turn("B2", parentUuid=log.records[-4]["uuid"])
    chat, expected = store(), ["Begin", "A1: always use tabs.", "B1: never use Kafka.", "A2", "B2"]
    assert (prompts(chat), chat.check()) == (expected, [])
    assert [len(chat.search(word)) for word in ("tabs", "Kafka")] == [1, 1]
    (row,) = client.list_sessions(prefix=chat.name).sessions
    assert (row.message_count, row.total_tokens) == (10, 5 * 160)
    file.unlink()
    restored = Path(cli.json("resume", chat.name)["file"])
    assert client.import_file(restored, automatic=True).outcome == "unchanged"
    assert (
        prompts(client.session(client.import_file(restored, f"{chat.name}-2").session)) == expected
    )


def test_forgotten_turn_stays_forgotten_when_the_other_terminal_goes_on(log, store):
    steps = two_terminals(log)
    next(steps), next(steps)
    store().forget(store().search("Kafka")[0].id)
    next(steps)
    assert store().search("Kafka", all_branches=True) == []


def test_late_result_of_a_rewound_turn_does_not_bring_it_back(log, store):
    log.turn("Begin")
    asked = log.user("Use Kafka")
    call = log.call("c1", "Bash", command="sleep 100")
    log.turn("Use Redis", parentUuid=asked["parentUuid"])
    end = log.last
    log.result("c1", "late", parentUuid=call["uuid"], toolUseResult={})
    log.turn("Go on", parentUuid=end)
    assert prompts(store()) == ["Begin", "Use Redis", "Go on"]


def save_output(log, file, content, named=None):
    output = file.with_suffix("") / "tool-results/b1.txt"
    output.parent.mkdir(parents=True)
    output.write_bytes(content)
    log.user("Build it")
    log.call("c1", "Bash", command="make")
    notice = f"Output too large (400KB). Full output saved to: {named or output}"
    log.result("c1", f"<persisted-output>\n{notice}\n\nPreview:\ncompiling\n</persisted-output>")
    return output


def result_of(chat):
    (result,) = (result for entry in chat.path() for result in read_entry(entry).results)
    return result.text


def test_large_output_is_stored_found_and_restored(log, file, store, cli):
    output = save_output(log, file, LOG.encode())
    chat = store()
    assert "no quince" in chat.search("quince")[0].snippet
    file.unlink()
    output.unlink()
    restored = Path(cli.json("resume", chat.name)["file"])
    moved = restored.with_suffix("") / "tool-results/b1.txt"
    assert (moved.read_text(), moved.stat().st_mode & 0o777) == (LOG, 0o600)
    assert f"saved to: {moved}" in restored.read_text()


def test_output_past_the_limit_keeps_both_ends(log, file, store):
    save_output(log, file, b"first \xff\n" + LOG.encode() * 25)
    text = result_of(store())
    assert (text[:7], text[-17:]) == ("first \ufffd", "error: no quince\n")
    assert len(text) < 2**23 + 100
    assert "bytes were not stored]" in text


@pytest.mark.parametrize("trick", ["link", "elsewhere", "gone"])
def test_only_its_own_folder_of_outputs_is_read(log, file, store, home, trick):
    private = home / "other/tool-results/key.txt"
    private.parent.mkdir(parents=True)
    private.write_text("private words")
    output = save_output(log, file, b"", named=private if trick == "elsewhere" else None)
    output.unlink()
    if trick == "link":
        output.symlink_to(private)
    assert "Preview:" in result_of(store())


def test_redacted_text_gets_in_by_no_output(log, file, store, client):
    before, after = f"early-{uuid.uuid4()}", f"late-{uuid.uuid4()}"
    output = save_output(log, file, f"{LOG}{before} and {after}\n".encode())
    client.call("redact", text=before)
    chat = store()
    client.call("redact", text=after)
    assert result_of(chat).endswith("[redacted] and [redacted]\n")
    assert files_that_hold(before) == [output]


def end_run(log, cost, **responses):
    """Each model's tokens are given as a number of the log's usual responses."""
    usual = {"inputTokens": 100, "outputTokens": 10, "cacheReadInputTokens": 50}
    models = {
        f"{model}[1m]": {kind: n * count for kind, count in usual.items()}
        for model, n in responses.items()
    }
    began = START * 1000 - zlib.crc32(log.common["cwd"].encode())  # No other test has it.
    log.add({"type": "cost-state", "startTime": began, "totalCostUSD": cost, "modelUsage": models})


def spent(client, log, by):
    rows = client.call("usage", by=by, project=log.common["cwd"])["rows"]
    return {row["key"]: (row["total_tokens"], row["cost_total"]) for row in rows}


def test_usage_counts_a_compaction_an_advisor_and_a_subagent_once(log, file, store, client):
    log.user("Go")
    advice = {"type": "advisor_message", "model": "wise", "input_tokens": 100, "output_tokens": 10}
    steps = [{"type": "message", "input_tokens": 100}, advice | {"cache_read_input_tokens": 50}]
    for _ in range(2):
        record = log.assistant("Advised", response="r1", model="big")
        record["message"]["usage"]["iterations"] = steps
    helper = ClaudeLog(log.common["sessionId"], log.common["cwd"], agentId="a1", isSidechain=True)
    helper.user("Look")
    helper.assistant("Seen", response=f"r2-{file}", model="big")
    log.compact("We went")
    end_run(log, 2.0, big=3, wise=1)
    chat = store()
    client.import_file(helper.write(file.with_suffix("") / "subagents/agent-a1.jsonl"))
    assert spent(client, log, "model") == {None: (0, 2.0), "big": (480, 0), "wise": (160, None)}
    stats = chat.describe().stats
    assert (stats.total_tokens, stats.cached_tokens, stats.uncached_tokens) == (320, 100, 200)
    assert stats.cost_total == 2.0


def test_fork_costs_only_its_own_turns_although_its_source_went_on(log, file, store, client):
    log.user("Go")
    log.assistant("Gone", response=f"1{file}", model="big")
    fork = ClaudeLog(str(uuid.uuid4()), log.common["cwd"])
    fork.records, fork.last = [record | fork.common for record in log.records], log.last
    end_run(log, 5.0, big=1)
    log.assistant("More", response=f"2{file}", model="big")
    end_run(log, 6.0, big=2)
    for number in range(3):
        fork.assistant("Otherwise", response=f"3{number}{file}", model="big")
    end_run(fork, 8.0, big=4)
    source = store().name
    forked = client.import_file(fork.write(file.with_stem(fork.common["sessionId"]))).session
    assert spent(client, log, "session") == {source: (320, 6.0), forked: (480, 3.0)}
    rows = client.list_sessions(project=log.common["cwd"]).sessions
    assert {row.session: row.cost_total for row in rows} == {source: 6.0, forked: 3.0}
    assert client.session(forked).describe().stats.cost_total == 3.0
