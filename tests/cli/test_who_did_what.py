"""What broke off, and what the user ran: the same on a page, in Markdown and in `show`."""

import re

import pytest

from tests.cli.test_export import TOKEN, Shown
from tests.support.entries import aborted, assistant, result, user
from tests.support.records import ClaudeLog, CodexLog, text

EDIT = {"path": "a.py", "oldText": "old", "newText": "new"}


@pytest.fixture(params=["html", "markdown", "show", "show --full"])
def read(request, cli):
    """Returns a session's conversation as one line of text."""

    def run(session):
        if request.param.startswith("show"):
            shown = cli(*request.param.split(), session).stdout
        else:
            printed = cli("export", session, "--format", request.param).stdout
            shown = Shown(printed, request.param).text.rpartition("Conversation")[2]
        return " ".join(shown.split())

    return run


@pytest.fixture
def imported(cli, tmp_path):
    return lambda log: cli.json("import", log.write(tmp_path / "log.jsonl"))["imported"][0][
        "session"
    ]


def test_aborts_errors_and_calls_without_a_result_are_marked(read, chat):
    failed = assistant()
    failed["message"] |= {"stopReason": "error", "errorMessage": f"401 no such key {TOKEN}"}
    chat.append_many([user("one"), aborted(calls=[("a", "edit", EDIT)]), user("two"), aborted()])
    chat.append_many([user("three"), assistant(calls=[("b", "bash", {"command": "make"})])])
    chat.append_many([user("four"), assistant(calls=[("b", "edit", EDIT)]), result("b"), failed])

    shown = read(chat.name)

    assert re.search(r"one.*never ran.*two.*three.*no result.*four.*failed.*key \[masked\]", shown)
    assert [shown.count(mark) for mark in ("interrupted", "never ran", "no result")] == [2, 1, 1]


def test_show_does_not_miss_a_result_that_is_only_out_of_view(cli, chat):
    chat.append_many([user("go"), assistant("So.", [("a", "edit", EDIT)], id="call"), result("a")])
    assert "no result" not in cli("show", chat.name, "call").stdout


def test_show_keeps_the_name_of_a_file_on_a_narrow_terminal(cli, chat):
    chat.append(assistant(calls=[("a", "read", {"path": "folder/" * 9 + "name.py"})]))
    assert "name.py" in cli.on_terminal("show", chat.name, columns=40).stdout


def test_what_a_pi_user_ran_is_theirs(read, chat):
    ran = {"role": "bashExecution", "command": "find .", "output": "./a.py", "exitCode": 0}
    chat.append_many([assistant("Hello."), {"type": "message", "message": ran}])
    assert re.search(r"(?i)user ran ! find \..*\./a\.py", read(chat.name))


def test_the_notes_tell_what_the_user_ran_from_the_agents_calls(cli, chat):
    ran = {"role": "bashExecution", "command": "find .", "output": "./a.py", "exitCode": 0}
    chat.append_many([user("Say hello."), assistant("Hello."), {"type": "message", "message": ran}])
    assert "The user ran: `find .`" in cli("export", chat.name, "--format", "markdown").stdout


def test_claude_codes_commands_refusals_and_errors(read, imported, name):
    log = ClaudeLog(name)
    log.user("<bash-input>git status</bash-input>")
    log.user("<bash-stdout>a -&gt; b</bash-stdout><bash-stderr></bash-stderr>")
    log.user("<command-message>simplify</command-message>\n<command-name>/simplify</command-name>")
    log.call("c", "Write", file_path="b.py", content="one")
    log.result("c", "The user doesn't want to proceed with this tool use.", is_error=True)
    log.user([text("[Request interrupted by user for tool use]")])
    log.assistant("API Error: 529 Overloaded", model="<synthetic>")["isApiErrorMessage"] = True

    shown = read(imported(log))

    assert re.search(r"(?i)user ran ! git status.*a -> b.*(user|command) [^<]*/simplify", shown)
    assert re.search("declined.*interrupted.*failed.*529 Overloaded", shown)
    assert not re.search("Harness|no result|<bash", shown)
    assert shown.count("Overloaded") == 1


def test_codexs_commands_aborts_and_directives(read, imported, name):
    log = CodexLog(name)
    printed = "<result>\nExit code: 0\nOutput:\na.py\n</result>"
    log.say(
        "user", f"<user_shell_command>\n<command>\nls\n</command>\n{printed}\n</user_shell_command>"
    )
    log.item("web_search_call", status="completed", action={"type": "search", "query": "tera"})
    log.say("user", "<turn_aborted>\nThe previous turn was stopped.\n</turn_aborted>")
    answer = [
        "Pushed.\n\n```\n::example{a=1}\n```\n",
        '::git-stage{cwd="/work/shop"}',
        '::git-create-pr{cwd="/work/shop" url="https://host.invalid/7" isDraft=false}',
        '::code-comment{title="Off by one" body="It skips \\"z\\"." file="a.py" start=10 end=11}',
    ]
    log.turn("Push it", "\n".join(answer))

    shown = read(imported(log))

    assert re.search(r"(?i)user ran ! ls.*a\.py.*interrupted.*::example.*host.invalid/7", shown)
    assert re.search(r'Off by one \(`?a.py:10`?\): It skips "z"', shown)
    assert not re.search("::git|::code|no result", shown)
