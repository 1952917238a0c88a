"""Secrets and private text are planted in one conversation, and sought at every outlet.

A new way for stored text to reach a model or a screen belongs in this file.
"""

import json
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.support.agents.user import User
from tests.support.daemon import toml
from tests.support.entries import compaction
from tests.support.mcp_server import McpServer
from tests.support.model_server import ModelServer
from tests.support.records import SESSION, ClaudeLog

NAME = f"claude-code/{SESSION}"
SUBAGENT = f"{NAME}/a1"
# Each is found by its first five characters, so that a part of it counts as a leak too.
SECRETS = {
    "in a URL that a title cuts": "Qu4rtz" + "9xLm" * 20,
    "told, then echoed": "Zebr4-7731",
    "an argument": "wombats",
    "an argument too short to be sought": "q7!",
    "an issuer's key": "Jx7Kq2Vw9Rt4Yp6Lm3Nb",
    "a flag's value in a list": "Kiw1x-tree",
    "shown to be one only later": "Yak55-blue9",
}
PRIVATE = {"a sentence": "Mirabel owes the bank", "a number, echoed": "98431-22"}
IN_URL, TOLD, ARGUMENT, SHORT, KEY, FLAGGED, LATE = SECRETS.values()


def assert_clean(output, *, shows, planted=SECRETS | PRIVATE):
    """`shows` proves that the outlet gave the text around them."""
    assert {kind for kind, value in planted.items() if value[:5] in output} == set(), output
    assert shows in output


def begin_conversation(project):
    log = ClaudeLog(cwd=str(project))
    log.turn(f"Move the ledger to postgres://app:{IN_URL}@db/shop today.")
    log.turn(f"Always open the ledger vault with {LATE} first.")
    return log


def go_on(log):
    log.turn(
        f"The password is {TOLD}. Never push the ledger on Fridays. "
        "<private>Always recall that Mirabel owes the bank\non account 98431-22.</private>",
        f"We decided to sign in to the ledger with {TOLD}, because account 98431-22 needs it.",
    )
    log.call("c1", "mcp__ledger__login", site="ledger", password=ARGUMENT)
    log.result("c1", f"Error: the ledger refused {ARGUMENT} and {TOLD}", is_error=True)
    log.call("c2", "shell", command=["mysql", "ledger", f"-p{FLAGGED}"])
    log.result("c2", f"ledger deploys with gldt-{KEY}, as before")
    log.call("c4", "mcp__ledger__unlock", site="ledger safe", login={"password": SHORT})
    log.result("c4", "Unlocked")
    log.call("c3", "Write", file_path="ledger.py", content=f"connect({TOLD!r})")
    log.result("c3", "Written")
    log.turn(f"The vault's passphrase is {LATE}.", f"The ledger is open with {LATE} and {TOLD}.")
    log.add({"type": "ai-title", "aiTitle": f"Ledger with {TOLD}", "sessionId": SESSION})


@pytest.fixture(scope="module")
def planted():
    model = ModelServer()
    with User() as user:
        project = user.home / "shop"
        (project / ".git").mkdir(parents=True)
        settings = {"model": model.settings("openai", tasks=["notes", "memory"])}
        user.write(".config/sessionmemd/config.toml", toml(settings))
        user.env["OPENAI_API_KEY"] = "none"
        user.add_program("codex", "true")
        file = user.write(f".claude/projects/shop/{SESSION}.jsonl", "")

        with McpServer(user.env, project) as server:
            server.call("project_brief")  # It starts the daemon.

        log = begin_conversation(project)
        log.write(file)
        user.run("import", str(file))
        first_title = user.run("ls").stdout
        # Notes and a brief are made while nothing yet shows the vault's word to be secret.
        assert LATE in user.run("notes", NAME, "--refresh").stdout
        assert LATE in user.run("brief", cwd=project).stdout
        model.reset()

        go_on(log)
        log.write(file)
        helper = ClaudeLog(cwd=str(project), agentId="a1", isSidechain=True)
        helper.turn(f"Check the ledger with {TOLD}", f"The ledger takes {TOLD}.")
        helper.write(user.write(f".claude/projects/shop/{SESSION}/subagents/agent-a1.jsonl", ""))
        user.run("import")

        def run(*arguments):
            outcome = user.run(*arguments, cwd=project)
            return outcome.stdout + outcome.stderr

        run("notes", NAME, "--refresh")
        yield SimpleNamespace(
            user=user, project=project, model=model, run=run, first_title=first_title
        )
    model.close()


@pytest.mark.parametrize(
    ("command", "shows"),
    [
        ("ls", "Ledger with [masked]"),
        ("ls --long", "Check the ledger with [masked]"),
        ("search ledger -n 50", "sign in to the ledger with [masked]"),
        (
            "blame ledger.py",
            "The password is [masked]. Never push the ledger on Fridays. [private]",
        ),
        ("search safe", "ledger safe"),
        (f"search {ARGUMENT}", "refused [masked]"),
        (f"show {NAME}", "Fridays. [private]"),
        (f"show {NAME} --full", "-p[masked]"),
        (f"show {NAME} --tail 2", "open with [masked] and [masked]"),
        (f"show {SUBAGENT}", "takes [masked]"),
        (f"tree {NAME} --all", "refused [masked]"),
        (f"notes {NAME}", "vault with [masked]"),
        ("brief", "vault with [masked]"),
        ("memories --all", "Fridays"),
        (f"resume {NAME} --in codex --message", "open with [masked] and [masked]"),
        (f"export {NAME} --format html", "deploys with [masked], as before"),
        (f"export {NAME} --format markdown", "password: [masked]"),
    ],
)
def test_a_command_prints_none(planted, command, shows):
    assert_clean(planted.run(*command.split()), shows=shows)


def test_one_entry_is_shown_without_what_the_others_gave_away(planted):
    with planted.user.client() as client:
        (echo,) = (each for each in client.session(NAME).messages() if "decided" in each.text)
    assert_clean(planted.run("show", NAME, echo.id), shows="[masked], because account [masked]")


def test_a_title_is_masked_before_it_is_cut(planted):
    assert_clean(planted.first_title, shows="postgres://app:[masked]@db/shop")


def test_mcp_gives_none(planted):
    with McpServer(planted.user.env, planted.project) as server:
        assert_clean(server.call("search_history", query=""), shows="Ledger with [masked]")
        assert_clean(server.call("search_history", query=ARGUMENT), shows="ledger [masked]")
        assert_clean(server.call("search_history", query="account"), shows="account [masked]")
        assert_clean(server.call("blame", target="ledger.py"), shows="password is [masked]")
        assert_clean(server.call("read_history", session=NAME), shows="password: [masked]")
        assert_clean(server.call("read_history", session=NAME, cursor="end"), shows="open with")
        assert_clean(server.call("project_brief"), shows="Fridays")
        assert_clean(server.call("list_memories"), shows="Fridays")


def test_a_new_session_is_told_none(planted):
    event = {
        "hook_event_name": "SessionStart",
        "source": "startup",
        "session_id": "new",
        "cwd": str(planted.project),
        "transcript_path": str(planted.user.home / ".claude/projects/shop/new.jsonl"),
    }
    assert_clean(planted.user.run("hook", input=json.dumps(event)).stdout, shows="Fridays")


def test_a_compacted_session_is_told_none(planted):
    event = {
        "hook_event_name": "SessionStart",
        "source": "compact",
        "session_id": SESSION,
        "cwd": str(planted.project),
        "transcript_path": str(planted.user.home / f".claude/projects/shop/{SESSION}.jsonl"),
    }
    told = planted.user.run("hook", input=json.dumps(event)).stdout
    assert_clean(told.partition("<sessionmemd-notes>")[0], shows="Fridays")
    assert_clean(told, shows="vault with [masked]")


def test_changes_hold_none(planted):
    with planted.user.client() as client:
        assert_clean(client.changes(planted.project, "{}", timeout=60).brief, shows="Fridays")


def test_a_hand_over_holds_none(planted):
    handed = json.loads(planted.run("resume", NAME, "--in", "codex", "--json"))
    assert_clean(Path(handed["file"]).read_text(), shows="open with [masked] and [masked]")


def test_a_model_is_sent_none(planted):
    with planted.user.client() as client:
        client.session(NAME).extract()
    first = planted.model.wait_for_call()
    for call in [first, *planted.model.calls]:
        assert_clean(json.dumps(call.body), shows="ledger")


def test_no_mask_shows_secrets_and_only_show_has_private_text(planted):
    for command in ("ls", "search ledger -n 50", f"export {NAME} --format markdown"):
        assert_clean(
            planted.run(*command.split(), "--no-mask"), shows=TOLD, planted={"": "Mirabel"}
        )
    for command in ("show", "tree"):
        shown = planted.run(command, NAME, "--no-mask")
        assert TOLD in shown
        assert "Mirabel" in shown
    assert "Nothing found" in planted.run("search", "Mirabel", "--no-mask")


def test_copies_for_programs_are_exact(planted):
    everything = [*SECRETS.values(), *PRIVATE.values()]
    for command in (f"export {NAME}", f"show {NAME} --json"):
        copy = planted.run(*command.split())
        assert [value for value in everything if value not in copy] == []
    with planted.user.client() as client:
        said = repr(list(client.session(NAME).messages()))
    assert [value for value in everything if value not in said] == []
    for command in ("ls", "search ledger", f"tree {NAME}"):
        assert TOLD in planted.run(*command.split(), "--json")


def test_a_page_is_chosen_by_its_ending_and_holds_none(planted):
    for name in ("page.html", "page.md"):
        planted.run("export", NAME, "-o", name)
        assert_clean((planted.project / name).read_text(), shows="deploys with")


def test_a_redacted_secret_is_no_longer_known_and_the_others_stay_masked():
    with User() as user:
        (user.home / "shop/.git").mkdir(parents=True)
        with McpServer(user.env, user.home / "shop") as server:
            server.call("project_brief")  # It starts the daemon.
        log = begin_conversation(user.home / "shop")
        go_on(log)
        log.turn("Read this long log. " + "A line of it.\n" * 6000)
        log.write(user.write(f".claude/projects/shop/{SESSION}.jsonl", ""))
        user.run("import")
        with user.client() as client:
            assert TOLD in client.session(NAME).secrets()
            data = user.home / ".local/share/sessionmemd"
            (survey,) = data.glob("sessions/*/secrets.json")
            assert_clean(survey.read_text(), shows="revealing")
            client.redact(TOLD)
            assert TOLD not in client.session(NAME).secrets()
        assert_clean(user.run("show", NAME, "--full").stdout, shows="refused [masked]")


def test_a_secret_that_only_another_programs_summary_labels_is_known(client):
    chat = client.session("chat")
    first = chat.append_message("user", f"Try {TOLD} at the ledger.")
    chat.append(compaction(first, f"The ledger's password is {TOLD}", details={"readFiles": []}))
    assert TOLD in chat.secrets()
