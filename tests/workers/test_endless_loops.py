"""A bug that never returns, planted in each kind of work on text, under a real daemon."""

import contextlib

import pytest

from sessionmem import TooLarge
from tests.support.endless_loop import CUE, command_looping_in
from tests.support.entries import assistant, user
from tests.support.records import ClaudeLog
from tests.support.watching import eventually

LIMITS = {"limits": {"work_seconds": 0.2}}
FATAL, SOUND = f"Always retry {CUE}.", "Always use pnpm."
ABSORB = "sessionmemd.extract.state:ExtractorState.absorb"


def use(client, name, project):
    """Ask for all that is made from a session's text. Any of it may be refused."""
    chat = client.session(name)
    for ask in (
        lambda: (chat.extract(), chat.wait_for_extraction()),
        lambda: client.call("read-messages", session=name, mask=True),
        lambda: client.call("search", query="understood", mask=True),
        lambda: client.call("brief", project=project, timeout=60),
        lambda: chat.compact(keep_tokens=0),
    ):
        with contextlib.suppress(TooLarge):
            ask()


def store(client, name, project, text):
    client.call("create", session=name, cwd=project)
    client.session(name).append_many([user(text), assistant("Understood.")])


def set_aside(client):
    return {(job.session, job.task) for job in client.status().set_aside}


@pytest.mark.parametrize(
    ("function", "tasks"),
    [
        (ABSORB, {"notes", "brief"}),
        ("sessionmemd.masking.filters:Masker.text", {"masking", "notes", "listing"}),
        ("sessionmemd.search.coverage:_split_by_voice", {"indexing"}),
        ("sessionmemd.formats.overview:Overview.add", {"listing"}),
    ],
)
def test_loop_is_stopped_once_and_costs_other_sessions_nothing(new_daemon, function, tasks):
    daemon = new_daemon(LIMITS, command=command_looping_in(function)).start()
    client, project = daemon.client(), "/work/shop"
    store(client, "fatal", project, FATAL)
    store(client, "sound", project, SOUND)

    for _ in range(2):
        use(client, "fatal", project)
        client.session("fatal").append(user("Go on."))
    use(client, "sound", project)

    assert set_aside(client) == {("fatal", task) for task in tasks}
    assert "pnpm" in client.session("sound").notes()
    assert "pnpm" in client.call("brief", project=project, timeout=60)["brief"]
    assert [hit.session for hit in client.search("pnpm")] == ["sound"]
    assert {row.session for row in client.list_sessions().sessions} == {"fatal", "sound"}
    assert client.session("fatal").path()[0]["message"]["content"] == FATAL
    assert daemon.stop() == 0
    stops = [event["task"] for event in daemon.log_events() if event["event"] == "work stopped"]
    assert sorted(stops) == sorted(tasks)


def test_status_and_doctor_name_the_session_until_its_text_is_forgotten(new_daemon):
    daemon = new_daemon(LIMITS, command=command_looping_in(ABSORB)).start()
    client = daemon.client()
    chat = client.session("fatal")
    chat.append_many([user(FATAL, id="bad"), user(SOUND)])

    chat.extract()

    assert chat.wait_for_extraction().outcome == "failed"
    for command in ("status", "doctor"):
        shown = " ".join(daemon.run(command).stdout.split())
        assert "fatal" in shown
        assert "took more than" in shown

    client.call("forget", session="fatal", id="bad")
    chat.extract()

    assert chat.wait_for_extraction().outcome == "done"
    assert "pnpm" in chat.notes()
    assert not set_aside(client)


def test_loop_in_composing_a_brief_costs_only_that_project_its_brief(new_daemon):
    command = command_looping_in("sessionmemd.memory.briefing:assemble")
    client = new_daemon(LIMITS, command=command).start().client()
    store(client, "fatal", "/work/fatal", FATAL)
    store(client, "sound", "/work/sound", SOUND)

    for _ in range(2):
        with pytest.raises(TooLarge, match="took more than"):
            client.call("brief", project="/work/fatal", timeout=60)

    assert [job.task for job in client.status().set_aside] == ["project memory"]
    assert SOUND in client.call("brief", project="/work/sound", timeout=60)["brief"]
    client.call("delete", session="fatal")
    assert not set_aside(client)


@pytest.mark.parametrize("method", ["recognizes", "time"])
def test_loop_in_an_agents_format_fails_only_that_import(new_daemon, tmp_path, method):
    function = f"sessionmemd.agents.claude_code.format:ClaudeCode.{method}"
    client = new_daemon(LIMITS, command=command_looping_in(function)).start().client()
    fatal, sound = ClaudeLog("fatal"), ClaudeLog("sound")
    if method == "time":
        fatal.turn(SOUND)  # So the file is opened, and the loop is met in converting it.
    fatal.turn(FATAL)
    sound.turn(SOUND)

    with pytest.raises(TooLarge, match="took more than"):
        client.import_file(fatal.write(tmp_path / "fatal.jsonl"))

    assert client.import_file(sound.write(tmp_path / "sound.jsonl")).entry_count == 2


@pytest.mark.parametrize(
    ("function", "task"),
    [
        ("sessionmemd.agents.claude_code.format:ClaudeCode.outputs", "importing"),
        ("sessionmemd.search.coverage:_split_by_voice", "indexing"),
    ],
)
def test_loop_in_a_large_import_costs_only_its_own_session(new_daemon, tmp_path, function, task):
    daemon = new_daemon(LIMITS, command=command_looping_in(function)).start()
    names = [f"sound-{number}" for number in range(60)]
    for name in [*names, "sound-3-fatal"]:
        log = ClaudeLog(name)
        log.turn(SOUND)
        log.turn(FATAL if "fatal" in name else "Go on.")
        log.write(tmp_path / f"{name}.jsonl")

    daemon.run("import", tmp_path)

    client = daemon.client()
    eventually(lambda: client.call("search", query="pnpm")["complete"])
    found = {hit.session for hit in client.search("pnpm", limit=100)}
    assert found == {f"claude-code/{name}" for name in names}
    assert set_aside(client) == {("claude-code/sound-3-fatal", task)}
