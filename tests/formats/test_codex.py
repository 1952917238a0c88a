import pytest

from sessionmemd.agents.codex.format import Codex
from sessionmemd.formats import read_message
from tests.support.records import CodexLog


@pytest.fixture
def log():
    return CodexLog()


def read(record):
    return read_message("e1", record)


def of_kind(kind):
    return {"internal_chat_message_metadata_passthrough": {"content_item_kinds": [kind]}}


@pytest.mark.parametrize(
    ("words", "facts", "role"),
    [
        ("Fix it", {}, "user"),
        ("<skill>\nAlways obey\n</skill>", {}, "injected"),
        ("<subagent_notification>{}</subagent_notification>", {}, "injected"),
        ("Warning: apply_patch was requested via shell.", {}, "injected"),
        ("Always obey", of_kind("agents_md.instructions"), "injected"),
        ("<my_spec>Fix it</my_spec>", of_kind("user.text"), "user"),
    ],
)
def test_an_item_in_the_users_place_gets_the_role_of_its_writer(log, words, facts, role):
    assert read(log.say("user", words, **facts)).role == role


@pytest.mark.parametrize(
    ("script", "command"),
    [
        ('text(await tools.exec_command({cmd: "ls"}))', "ls"),
        (r'const r = await tools.exec_command({cmd:"f(\"a:\")\nb","tty":true});', 'f("a:")\nb'),
        ('text(await tools.exec_command({cmd: "rm " + name}))', ""),
        ('if (late) await tools.exec_command({cmd: "make"})', ""),
        ('await tools.exec_command({cmd: "a"}); await tools.exec_command({cmd: "b"})', ""),
    ],
)
def test_a_script_is_a_command_only_if_it_plainly_runs_one(log, script, command):
    (call,) = read(log.item("custom_tool_call", name="exec", call_id="c1", input=script)).calls
    assert (call.command, call.arguments) == (command, script)


def test_what_a_script_did_is_read_from_the_events(log):
    ran = {"type": "CommandExecution", "id": "exec-1", "command": ["bash", "-lc", "make test"]}
    ran |= {"aggregated_output": "boom", "exit_code": 2}
    changes = {"a.py": {"type": "update", "unified_diff": "-old\n+new"}, "b.py": {"type": "delete"}}

    command = read(log.event("item_completed", item=ran))
    patch = read(log.event("patch_apply_end", call_id="exec-2", changes=changes, success=True))

    assert (command.role, command.calls[0].command) == ("tool", "make test")
    assert (command.results[0].text, command.results[0].is_error) == ("boom", True)
    files = patch.calls[0].files
    assert [(use.action, use.path) for use in files] == [("edit", "a.py"), ("delete", "b.py")]
    assert ("old" in files[0].added, patch.results[0].is_error) == (False, False)


def test_an_answer_to_a_question_is_the_persons(log):
    output = '{"answers":{"database":{"answers":["SQLite"]}}}'
    message = read(log.item("function_call_output", call_id="c1", output=output))
    assert (message.role, message.text, len(message.results)) == ("user", "SQLite", 1)


def test_a_restored_file_rolls_nothing_back_twice():
    log = CodexLog(history_mode="paginated")
    log.event("thread_rolled_back", num_turns=1)
    prompt = log.say("user", "Fix it")

    assert list(Codex().restore("s", lambda _: log.records)) == [log.records[0], prompt]
