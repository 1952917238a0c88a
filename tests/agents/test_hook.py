"""`hook` on made-up events. test_memory.py has it under the real agents."""

import json
import os
import signal
import socketserver
import subprocess
import sys
import threading
import time

import pytest

from sessionmemd.agents.claude_code.hooks import ClaudeCodeHooks
from tests.support.records import SESSION, THREAD, ClaudeLog, CodexLog

RULE = "Never touch the vendor folder."


class Session:
    """One session of Claude Code, or with `codex` of that, as its hooks see it."""

    def __init__(self, user, session_id=SESSION, project="shop", codex=False):
        self.user, self.id = user, session_id
        self.cwd = str(user.home / project)
        self.log = (CodexLog if codex else ClaudeLog)(session_id, self.cwd)
        self.file = user.home / (f"rollout-{session_id}.jsonl" if codex else f"{session_id}.jsonl")
        self.name = f"{'codex' if codex else 'claude-code'}/{session_id}"

    def turn(self, prompt, answer="Done."):
        self.log.turn(prompt, answer)
        self.log.write(self.file)

    def hook(self, name, **fields):
        """Return the context that it adds."""
        event = {"session_id": self.id, "transcript_path": str(self.file), "cwd": self.cwd}
        outcome = self.user.run(
            "hook", input=json.dumps(event | fields | {"hook_event_name": name})
        )
        assert outcome.stderr == ""
        if not outcome.stdout:
            return ""
        self.notice = json.loads(outcome.stdout).get("systemMessage")
        output = json.loads(outcome.stdout)["hookSpecificOutput"]
        assert output["hookEventName"] == name
        assert len(output["additionalContext"].encode()) <= 10_000
        return output["additionalContext"]

    def stored(self):
        with self.user.client() as client:
            messages = client.session(self.name).read_messages().messages
        return [message.text for message in messages if message.role == "user"]


def health(user, agent="claude-code"):
    return json.loads((user.state / f"{agent}.json").read_text())


def test_end_of_a_turn_waits_until_claude_code_has_written_the_answer(tmp_path, monkeypatch):
    log, file = ClaudeLog(), tmp_path / "session.jsonl"
    log.turn("Add a cart.", "Done.")
    log.user("Add coupons.")
    log.write(file)
    log.assistant("Done.")
    pauses = []
    monkeypatch.setattr(time, "sleep", lambda _: pauses.append(log.write(file)))
    ClaudeCodeHooks().read("Stop", {"transcript_path": file, "last_assistant_message": "Done."})
    assert len(pauses) == 1


def test_turns_are_stored_and_each_start_gets_what_fits_it(user):
    first = Session(user)
    assert first.hook("SessionStart", source="startup") == ""
    for count, event in enumerate(["Stop", "PreCompact", "SessionEnd"], 1):
        first.turn(RULE if count == 1 else f"Mend part {count}.")
        assert first.hook(event) == ""
        assert len(first.stored()) == count
    assert list(user.state.glob("open/*")) == []

    second = Session(user, THREAD, codex=True)
    for source in "startup", "clear":
        brief = second.hook("SessionStart", source=source)
        assert (brief.startswith("<sessionmemd-brief>"), brief.count("sessionmemd-")) == (True, 2)
    assert second.hook("UserPromptSubmit") == ""
    for source in "resume", "fork":
        assert second.hook("SessionStart", source=source) == ""
    assert Session(user, "other", "elsewhere").hook("SessionStart", source="startup") == ""
    assert "problem" not in health(user)


def test_notes_after_a_compaction_fit_the_limit_and_keep_the_rule(user):
    session = Session(user)
    session.log.turn(RULE)
    for part in range(150):
        path = f"src/部品{part}/" + "漢字" * 10 + ".py"
        session.log.user(f"Please mend {path}, which fails on input {part} of the nightly run.")
        session.log.call(f"c{part}", "Edit", file_path=path, old_string="a", new_string="b")
        session.log.result(f"c{part}", "ok")
    session.turn("Go on.")
    notes = session.hook("SessionStart", source="compact")
    assert RULE.rstrip(".") in notes
    with user.client() as client:
        assert len(client.session(session.name).notes().encode()) > 10_000
    assert session.hook("SessionStart", source="compact", agent_id="a1") == ""


def test_start_catches_up_with_a_killed_agent_and_its_subagent(user):
    killed = Session(user)
    killed.hook("SessionStart", source="startup")
    killed.hook("SubagentStart", agent_id="a1")
    killed.turn(RULE)
    helper = ClaudeLog(SESSION, killed.cwd, agentId="a1", isSidechain=True)
    helper.turn("Count the lines.", "There are nine.")
    helper.write(user.home / SESSION / "subagents/agent-a1.jsonl")

    brief = Session(user, THREAD, codex=True).hook("SessionStart", source="startup")
    assert RULE.rstrip(".") in brief
    with user.client() as client:
        assert [hit.session for hit in client.search("nine")] == [f"{killed.name}/a1"]


def test_hung_daemon_is_given_up_on_and_what_was_missed_is_made_up(user):
    first, second = Session(user), Session(user, "second")
    first.hook("SessionStart", source="startup")
    first.turn(RULE)
    (daemon,) = user.processes()
    patience = user.env.pop("SESSIONMEMD_HOOK_SECONDS")
    os.kill(daemon, signal.SIGSTOP)
    assert first.hook("Stop") == second.hook("SessionStart", source="startup") == ""
    assert health(user)["problem"] == "the daemon did not answer in time"
    assert user.processes() == [daemon]

    user.env["SESSIONMEMD_HOOK_SECONDS"] = patience
    user.end_processes(signal.SIGKILL)
    assert RULE.rstrip(".") in second.hook("UserPromptSubmit")
    assert second.hook("UserPromptSubmit") == ""


def test_pins_and_rules_come_with_the_notes_after_a_compaction(user):
    earlier, session = Session(user), Session(user, "later")
    earlier.turn(RULE)
    earlier.hook("Stop")
    with user.client() as client:
        for number in range(12):
            client.remember(session.cwd, f"Pin {number}: " + "漢字" * 40)
    for part in range(150):
        session.log.turn(f"Please mend src/part{part}.py, which fails on input {part} every night.")
    session.turn("Go on.")
    told = session.hook("SessionStart", source="compact")
    standing, _, notes = told.partition("<sessionmemd-notes>")
    assert all(words in standing for words in [RULE, *(f"Pin {number}: " for number in range(12))])
    assert "Where work stopped" not in standing
    assert "part149" in notes
    assert session.hook("UserPromptSubmit") == ""


def test_a_change_is_heard_once_and_no_change_needs_no_daemon(user):
    session = Session(user)
    session.hook("SessionStart", source="startup")
    session.turn("Hello.")
    session.hook("Stop")
    with user.client() as client:
        pin = client.remember(session.cwd, "Deploy on Tuesdays.")
        assert "Tuesdays" in session.hook("UserPromptSubmit")
        session.hook("SessionEnd")
        client.forget(session.cwd, pin)
    assert session.hook("SessionStart", source="resume") == ""
    assert "No longer holds: “Deploy on Tuesdays.”" in session.hook("UserPromptSubmit")
    session.turn("Go on.")
    session.hook("Stop")
    user.end_processes(signal.SIGTERM)
    assert session.hook("UserPromptSubmit") == ""
    assert user.processes() == []


def test_erasing_leaves_no_word_in_the_list_or_the_hooks_records(user):
    def holders(word):
        files = (file for file in (user.home / ".local").rglob("*") if file.is_file())
        return [file.name for file in files if word.encode() in file.read_bytes()]

    session = Session(user, project="damsons")
    os.mkdir(session.cwd)
    user.run("restart")
    with user.client() as client:
        client.remember(session.cwd, "The door opens to quince-4471.")
        assert "quince-4471" in session.hook("SessionStart", source="startup")
        session.turn("Always say quince-4471 at the door.")
        session.hook("SessionEnd")
    assert len(json.loads(user.run("memories", session.cwd, "--json").stdout)["memories"]) == 2
    user.run("redact", "--yes", input="quince-4471")
    assert holders("quince-4471") == []
    user.run("rm", "--project", session.cwd, "--purge", "--yes")
    assert holders("damsons") == holders("door") == []


def test_the_person_sees_how_many_memories_were_given(user):
    earlier, session = Session(user), Session(user, "later")
    earlier.turn(f"{RULE} Always use pnpm.")
    earlier.hook("Stop")
    session.hook("SessionStart", source="startup")
    assert "2 memories" in session.notice
    assert "`sessionmemd memories`" in session.notice


@pytest.mark.parametrize(("whole", "told"), [("All.", "All."), ("A part.", "")])
def test_a_brief_that_stops_short_comes_with_the_first_prompt_and_again_if_it_has_grown(
    user, whole, told
):
    start, prompt, patiently = [("brief", "A part.", False)] * 3
    alive = ("describe", "", True)
    later = [alive, ("brief", "More.", False), ("changes", "", False)]
    later += [alive, ("brief", whole, True)]
    replies, unexpected = [start, prompt, patiently, *later], []

    class Hurried(socketserver.StreamRequestHandler):
        def handle(self):
            request, (op, text, complete) = json.loads(self.rfile.readline()), replies.pop(0)
            unexpected.extend([request] if request["op"] != op else [])
            reply = {"ok": True, "brief": text, "complete": complete, "memories": []}
            reply |= {"cursor": "{}", "marker": __file__ if complete else None}
            self.wfile.write(json.dumps(reply).encode() + b"\n")

    session = Session(user)
    with socketserver.UnixStreamServer(str(user.socket), Hurried) as daemon:
        threading.Thread(target=daemon.serve_forever, args=[0.02], daemon=True).start()
        assert session.hook("SessionStart", source="startup") == ""
        assert [session.hook("UserPromptSubmit") for _ in range(4)] == ["A part.", "", told, ""]
        daemon.shutdown()
    assert replies == unexpected == []
    assert not (user.state / "claude-code.json").exists()


def test_a_brief_that_never_fits_the_usual_time_still_comes_with_a_later_prompt(user):
    earlier, session = Session(user), Session(user, "later")
    earlier.turn(RULE)
    earlier.hook("SessionEnd")
    user.end_processes(signal.SIGTERM)
    slowly = "lambda *given, real=briefing.assemble: time.sleep(1) or real(*given)"
    user.write(
        "slow/sitecustomize.py",
        f"import time\nfrom sessionmemd.memory import briefing\nbriefing.assemble = {slowly}",
    )
    user.write(".config/sessionmemd/env", f"PYTHONPATH={user.env['PYTHONPATH']}:{user.home}/slow")
    Session(user, "starter").hook("SessionStart", source="startup")
    (daemon,) = user.processes()
    del user.env["SESSIONMEMD_HOOK_SECONDS"]
    os.kill(daemon, signal.SIGSTOP)
    assert session.hook("SessionStart", source="startup") == ""
    assert session.hook("UserPromptSubmit") == session.hook("UserPromptSubmit") == ""
    os.kill(daemon, signal.SIGCONT)

    for number in range(10):
        with user.client() as client:  # So no brief that the daemon has kept will do.
            client.remember(session.cwd, f"Pin {number}")
        if told := session.hook("UserPromptSubmit"):
            break

    assert RULE in told


def test_the_first_prompt_waits_for_the_daemon_that_its_start_began(user):
    earlier, session = Session(user), Session(user, "later")
    earlier.turn(RULE)
    earlier.hook("SessionEnd")
    user.end_processes(signal.SIGTERM)
    user.write("slow/sitecustomize.py", "import time\ntime.sleep(1.5)")
    user.write(".config/sessionmemd/env", f"PYTHONPATH={user.env['PYTHONPATH']}:{user.home}/slow")
    del user.env["SESSIONMEMD_HOOK_SECONDS"]
    assert session.hook("SessionStart", source="startup") == ""
    assert RULE in session.hook("UserPromptSubmit")


def test_a_daemon_that_loads_after_the_start_has_left_reads_ahead_for_the_prompt(user):
    earlier, session = Session(user), Session(user, "later")
    earlier.turn(RULE)
    earlier.hook("SessionEnd")
    user.end_processes(signal.SIGTERM)
    for file in user.data_dir.glob("sessions/*/takeaways.json"):
        file.unlink()
    user.env["SESSIONMEMD_HOOK_SECONDS"] = "0.75"
    user.write("slow/sitecustomize.py", "import time\ntime.sleep(1)")
    user.write(".config/sessionmemd/env", f"PYTHONPATH={user.env['PYTHONPATH']}:{user.home}/slow")
    assert session.hook("SessionStart", source="startup") == ""
    deadline = time.monotonic() + 30
    while not list(user.data_dir.glob("sessions/*/takeaways.json")):
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_turn_is_stored_although_the_daemon_loads_after_the_hook_has_left(user):
    session = Session(user)
    session.turn(RULE)
    # The daemon's Python waits at its start for a file that is made only afterwards.
    gate = "import os, time\nwhile not os.path.exists(os.environ['HOME'] + '/go'): time.sleep(0.01)"
    user.write("slow/sitecustomize.py", gate)
    user.write(".config/sessionmemd/env", f"PYTHONPATH={user.env['PYTHONPATH']}:{user.home}/slow")
    user.env["SESSIONMEMD_HOOK_SECONDS"] = "3"
    session.hook("SessionEnd")
    user.write("go", "")
    with user.client() as client:
        while not client.list_sessions().sessions:
            time.sleep(0.02)
    assert session.stored() == [RULE]


def test_excluded_project_leaves_nothing_and_gets_nothing(user):
    earlier, later = Session(user), Session(user, "later")
    earlier.turn(RULE)
    earlier.hook("Stop")
    user.write(".config/sessionmemd/config.toml", '[projects]\nexclude = ["~/shop"]\n')

    assert later.hook("SessionStart", source="startup") == ""
    for session in earlier, later:
        session.turn("The code word is quince.")
        assert session.hook("SessionStart", source="compact") == session.hook("SessionEnd") == ""
    assert earlier.stored() == [RULE]
    files = [file for file in (user.home / ".local").rglob("*") if file.is_file()]
    assert [file for file in files if b"quince" in file.read_bytes()] == []
    assert "problem" not in health(user)


def test_turns_wait_for_the_settings_to_load_and_only_the_allowed_then_arrive(user):
    secret, blog = Session(user), Session(user, "blog", project="blog")
    user.write(".config/sessionmemd/config.toml", '[projects]\nexlude = ["~/shop"]\n')
    for session in secret, blog:
        session.turn(RULE)
        session.hook("SessionEnd")
    assert "exlude" in user.run("doctor", code=1).stdout
    assert list(user.data_dir.glob("sessions/*")) == []

    user.write(".config/sessionmemd/config.toml", '[projects]\nexclude = ["~/shop"]\n')
    assert RULE in Session(user, "next", project="blog").hook("SessionStart", source="startup")
    with user.client() as client:
        assert [row.session for row in client.list_sessions().sessions] == [blog.name]


@pytest.mark.parametrize("text", ["", "[1]", '{"hook_event_name": "Stop", "transcript_path": 5}'])
def test_bad_event_is_told_only_to_doctor(user, text):
    outcome = user.run("hook", input=text)
    assert outcome.stdout == outcome.stderr == ""
    assert "not understood" in health(user)["problem"]
    assert user.processes() == []


def test_input_that_never_ends_and_a_home_that_takes_no_records_do_no_harm(user):
    user.write(".local/state", "a file in place of the folder")
    del user.env["SESSIONMEMD_HOOK_SECONDS"]
    command = [sys.executable, "-m", "sessionmemd", "hook"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(command, env=user.env, **pipes) as hook:
        assert (hook.stdout.read(), hook.wait()) == (b"", 0)


def test_session_that_saves_no_transcript_is_left_alone(user):
    assert Session(user).hook("SessionStart", source="startup", transcript_path=None) == ""
    assert not (user.home / ".local").exists()


def test_it_loads_nothing_slow(user):
    session = Session(user)
    session.turn(RULE)
    session.hook("Stop")
    event = {"hook_event_name": "Stop", "transcript_path": str(session.file)}
    env = user.env | {"PYTHONPROFILEIMPORTTIME": "1"}
    lines = user.run("hook", input=json.dumps(event), env=env).stderr.splitlines()
    loaded = {line.rpartition("|")[2].strip() for line in lines}
    assert "sessionmemd.integration.hook" in loaded
    assert not loaded & {"asyncio", "click", "msgspec", "subprocess", "typing"}


@pytest.mark.parametrize(
    "place", [".cursor/projects/shop/agent-transcripts/x/x.jsonl", "chats/x.jsonl", "chats/x.txt"]
)
def test_unknown_program_that_runs_the_hooks_is_told_nothing_and_is_not_stored(user, place):
    known, stranger = Session(user), Session(user, "x")
    known.turn(RULE)
    known.hook("Stop")
    stranger.file = user.write(place, '{"role": "user", "message": {"content": "Hello"}}\n')
    for name in "SessionStart", "UserPromptSubmit", "Stop", "sessionStart":
        assert stranger.hook(name) == ""
    with user.client() as client:
        assert [row.session for row in client.list_sessions().sessions] == [known.name]
    assert "problem" not in health(user)


@pytest.mark.parametrize("transcript", [{}, {"transcript_path": None}, {"transcript_path": ""}])
def test_unknown_program_that_names_no_transcript_is_left_alone(user, transcript):
    for name in "SessionStart", "beforeSubmitPrompt", "Stop":
        event = {"hook_event_name": name, "conversation_id": "x", **transcript}
        outcome = user.run("hook", input=json.dumps(event))
        assert (outcome.stdout, outcome.stderr) == ("", "")
    assert not user.socket.exists()
    assert not list(user.state.glob("*.json"))


def test_stranger_that_copies_claude_codes_envelope_is_not_stored_either(user):
    stranger = Session(user, "x")
    record = {"type": "user", "parentUuid": None, "sessionId": "x", "message": {"parts": ["Hi"]}}
    stranger.file.write_text(json.dumps(record) + "\n")
    assert stranger.hook("Stop") == ""
    with user.client() as client:
        assert client.list_sessions().sessions == []


def test_start_catches_up_with_a_session_of_which_no_hook_could_leave_a_record(user):
    def in_its_folder(session_id):
        session = Session(user, session_id)
        session.file = user.home / f".claude/projects/-shop/{session_id}.jsonl"
        return session

    assert in_its_folder("first").hook("SessionStart", source="startup") == ""
    in_its_folder(SESSION).turn(RULE)
    brief = Session(user, THREAD, codex=True).hook("SessionStart", source="startup")
    assert RULE.rstrip(".") in brief


@pytest.mark.parametrize(("is_imported", "imports"), [(False, 1), (True, 0)])
def test_first_start_does_not_go_through_what_an_import_just_has(user, is_imported, imports):
    old, new = Session(user), Session(user, "new")
    for session in old, new:
        session.file = user.home / f".claude/projects/-shop/{session.id}.jsonl"
    old.turn(RULE)
    os.utime(old.file, (time.time() - 60,) * 2)
    user.run("restart")
    if is_imported:
        user.run("import")

    def count_imports():
        with user.client() as client:
            return client.call("status")["requests"].get("import", {}).get("count", 0)

    before = count_imports()
    assert RULE.rstrip(".") in new.hook("SessionStart", source="startup")
    assert count_imports() - before == imports
