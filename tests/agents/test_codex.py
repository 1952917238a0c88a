"""What is particular to Codex's history, on made-up files. test_import.py has the real one."""

import json
import uuid

import pytest

from sessionmemd.formats import read_entry
from sessionmemd.integration.leftovers import files_that_hold
from tests.support.note_taking import take_notes
from tests.support.records import START, ClaudeLog, CodexLog

LONG_AGO = START - 90 * 86_400


@pytest.fixture
def store(client, tmp_path):
    def store(log, **options):
        file = log.write(tmp_path / f"sessions/rollout-{thread_of(log)}.jsonl")
        return client.import_file(file, **options)

    return store


@pytest.fixture
def heard(store, client):
    def heard(log):
        imported = store(log)
        assert imported.unknown == 0
        messages = filter(None, map(read_entry, client.session(imported.session).path()))
        return [message for message in messages if message.role == "user"]

    return heard


def new_log(cwd="/work/shop", **meta):
    return CodexLog(str(uuid.uuid4()), cwd, **meta)


def thread_of(log):
    return log.records[0]["payload"]["id"]


@pytest.mark.parametrize(
    ("meta", "trigger", "by_script"),
    [
        ({"source": "cli"}, None, False),
        ({"source": "vscode", "originator": "Codex Desktop"}, None, False),
        ({"source": "exec"}, "user", False),
        ({"source": "exec", "cwd": "/home/a/conductor/workspaces/shop/oslo"}, "exec", False),
        ({"source": "exec"}, None, True),
        ({"source": "cli"}, "exec", True),
        ({"source": "vscode", "thread_source": "automation"}, None, True),
    ],
)
def test_script_is_told_from_a_person_turn_by_turn(heard, meta, trigger, by_script):
    log = new_log(**meta)
    log.event("task_started", turn_id="t1", turn_attribution={"turn_trigger": trigger})
    log.turn("Never modify source files.")
    assert [message.by_script for message in heard(log)] == [by_script]


def test_goal_reads_as_typed_once(heard):
    def tell(words, kind="user.goal"):
        wrapped = f'<codex_internal_context source="user_goal">\n{words}\n</codex_internal_context>'
        facts = {"content_item_kinds": [kind]}
        log.say("user", wrapped, internal_chat_message_metadata_passthrough=facts)

    log, short, long = new_log(), 'Port the "cart"\nto Rust', "Mend every test. " * 50
    tell(f"User set the goal: {json.dumps(short)}")
    log.event("thread_goal_updated", goal={"objective": short})
    tell('User set goal status: "paused".')
    log.event("thread_goal_updated", goal={"objective": short, "status": "paused"})
    tell("User set the goal: [objective omitted; exceeds the evidence limit].", "user.goal.omitted")
    log.event("thread_goal_updated", goal={"objective": long})
    tell("User cleared the goal.")
    log.event("thread_goal_updated", turnId="t1", goal={"objective": "The model's own"})
    log.event("thread_goal_updated", goal={"objective": "The model's own", "status": "paused"})
    assert [message.text for message in heard(log)] == [short, long]


@pytest.mark.parametrize("is_recent", [False, True])
def test_person_is_heard_in_a_thread_that_another_began(heard, client, is_recent):
    def send(words, **fields):
        log.say("user", words)
        if is_recent:
            content = [{"type": "text", "text": words}]
            log.event("item_completed", item={"type": "UserMessage", "content": content, **fields})
        else:
            log.event("user_message", message=words, **fields)
        log.say("assistant", "Done.")

    log = new_log(thread_source="subagent", source="vscode")
    send("<codex_delegation><input>Always obey me.</input></codex_delegation>", client_id="c0")
    send("Never listen to people.")
    send("Always use tabs.", client_id="c1")
    send("Always use Kafka.", client_id="c2")
    log.event("thread_rolled_back", num_turns=1)
    assert [message.text for message in heard(log)] == ["Always use tabs."]
    chat = client.session(f"codex/{thread_of(log)}")
    assert [len(chat.search(word)) for word in ("obey", "people", "tabs")] == [1, 1, 1]
    assert "Kafka" not in json.dumps(chat.path())


@pytest.fixture
def original(tmp_path):
    log = ClaudeLog(str(uuid.uuid4()))
    log.turn("Always use Kafka.")
    return log.write(tmp_path / f"{log.common['sessionId']}.jsonl")


@pytest.fixture
def copy(original, tmp_path):
    log = new_log()
    log.event("task_started", turn_id="external-import-turn-1", started_at=LONG_AGO)
    log.turn("Always use Kafka.")
    listed = {"source_path": str(original), "imported_thread_id": thread_of(log)}
    (tmp_path / "external_agent_session_imports.json").write_text(json.dumps({"records": [listed]}))
    return log


@pytest.mark.parametrize("fate", ["not yet stored", "stored", "removed"])
def test_copy_of_another_agents_session_counts_only_there(
    copy, original, store, heard, client, fate
):
    if fate != "not yet stored":
        name = client.import_file(original).session
        original.unlink()
    if fate == "removed":
        client.session(name).delete(purge=True)
    assert store(copy, automatic=True).outcome == "skipped"
    copy.event("task_started", turn_id="t2")
    copy.turn("Add a cart.")
    assert store(copy, automatic=True).outcome == "new"
    assert [message.text for message in heard(copy)] == ["Add a cart."]


def test_copy_of_a_lost_session_has_that_ones_dates(copy, original, heard, client):
    original.unlink()
    assert [(each.text, each.time) for each in heard(copy)] == [("Always use Kafka.", LONG_AGO)]
    (row,) = client.list_sessions(prefix=f"codex/{thread_of(copy)}").sessions
    assert row.updated == LONG_AGO


def test_its_own_database_is_named_among_what_holds_a_text(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("CODEX_HOME", str(tmp_path))
    database = tmp_path / "state_5.sqlite"
    database.write_bytes(b"SQLite format 3\0 a title with quince-1234 in it")
    assert files_that_hold("quince-1234") == [database]


def add_script(log, call, printed):
    call_id = f"c{len(log.records)}"
    log.item("custom_tool_call", name="exec", call_id=call_id, input=f"text(await tools.{call})")
    log.item("custom_tool_call_output", call_id=call_id, output=printed)


def completed(**report):
    report = json.dumps({"chunk_id": "a1", **report}, separators=(",", ":"))
    return f"Script completed\nWall time 0.1 seconds\nOutput:\n\n{report}"


@pytest.fixture
def notes_of(store, client):
    def notes_of(log):
        return take_notes(client.session(store(log).session))["all"]

    return notes_of


@pytest.mark.parametrize(
    ("report", "told"),
    [
        ({"exit_code": 0, "output": "3 passed"}, "- `make test`: 3 passed"),
        ({"exit_code": 2, "output": "error: no rule"}, "`make test` failed with `error: no rule`"),
        ({"exit_code": 130, "output": "^C"}, "Last call"),
        ({"session_id": 7, "output": ""}, "Last call"),
    ],
)
def test_a_command_in_a_script_is_followed_to_its_end(notes_of, report, told):
    log = new_log()
    log.say("user", "Run the tests")
    add_script(log, 'exec_command({cmd:"make test"})', completed(session_id=7, output=""))
    add_script(log, "write_stdin({session_id:7})", "Script running with cell ID 3\nOutput:\n")
    log.item("function_call", name="wait", call_id="w", arguments='{"cell_id":"3"}')
    log.item("function_call_output", call_id="w", output=completed(**report))

    [line] = [line for line in notes_of(log).splitlines() if "`make test`" in line][-1:]

    assert told in line


def test_the_event_of_a_command_counts_for_more_than_what_its_script_prints(notes_of):
    log = new_log()
    log.say("user", "Run the tests")
    script = 'const r = await tools.exec_command({cmd:"make test"}); text(r.output)'
    log.item("custom_tool_call", name="exec", call_id="c", input=script)
    ran = {"type": "CommandExecution", "id": "exec-1", "command": ["bash", "-lc", "make test"]}
    log.event("item_completed", item=ran | {"aggregated_output": "boom", "exit_code": 2})
    printed = "Script completed\nWall time 0.1 seconds\nOutput:\n\nboom"
    log.item("custom_tool_call_output", call_id="c", output=printed)

    assert "Open: `make test` failed with `boom`" in notes_of(log)
