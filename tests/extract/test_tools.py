"""What the notes keep of tool calls, as an agent sees it through a real daemon."""

import json
import re

import pytest

from tests.support.entries import assistant, user
from tests.support.note_taking import lines, message, run, take_notes, tool


@pytest.mark.parametrize(
    ("path", "code", "names"),
    [
        ("a.py", "def load_row(row_set):", {"load_row", "row_set"}),
        ("a.go", "func (s *RowSet) LoadRow() {}", {"RowSet", "LoadRow"}),
        ("a.ex", "defmodule Shop.RowSet do\n  def load_row, do: nil", {"RowSet", "load_row"}),
    ],
)
def test_names_are_listed_with_the_file_where_they_were_seen(chat, path, code, names):
    [line] = lines(take_notes(chat, *tool("read", code, path=path))["System"])
    assert set(line.removeprefix(f"Seen in {path}: ").split()) == names


def test_a_write_counts_only_once_it_has_succeeded(chat):
    aborted = assistant(calls=[("c", "write", {"path": "aborted.py", "content": "x"})])
    refused = tool("edit", "No match", fails=True, path="refused.py")
    notes = take_notes(chat, *refused, *tool("write", path="done.py"), aborted)
    assert lines(notes["Files"]) == ["Changed: done.py"]
    assert "Last call, no result yet: `write(aborted.py)`" in notes["Now"]


def test_what_the_shell_does_to_files_counts(chat):
    notes = take_notes(
        chat,
        *run("cd src && cat > new.py <<'EOF'\ndef build():\n    rm x.py\nEOF"),
        *run("sed -n '1,9p' src/seen.py"),
        *run("git -C repo mv old.py lib/ && rm -f junk.txt $OTHER *.tmp"),
        *run("rm kept.py", "rm: kept.py: Permission denied", fails=True),
    )
    assert lines(notes["Files"]) == [
        "Changed: repo/lib/old.py src/new.py",
        "Deleted or moved: repo/old.py junk.txt",
        "Read: src/seen.py",
    ]


def test_every_path_can_be_spelled_out_again(chat):
    entries = [e for n in range(8) for e in tool("read", path=f"/usr/share/vendor/lib/m{n}.py")]
    for path in ("/home/me/project/a.py", "/home/me/project/src/b.py", "docs/c.md"):
        entries += tool("edit", path=path)
    assert lines(take_notes(chat, *entries)["Files"])[:4] == [
        "`@/` stands for `/home/me/project/`.",
        "Changed: docs/c.md @/src/b.py @/a.py",
        "Read: " + " ".join(f"/usr/share/vendor/lib/m{n}.py" for n in range(7, -1, -1)),
    ]


def test_a_changed_file_has_its_whole_path_in_the_project(chat):
    chat.create(cwd="/home/me/project")
    paths = [f"src/shop/part{number}.py" for number in range(30)]
    entries = [e for path in paths for e in tool("write", path=f"/home/me/project/{path}")]
    files = take_notes(chat, *entries)["Files"]
    assert [path for path in paths if f"@/{path}" not in files] == []


@pytest.mark.parametrize(
    "command",
    [
        "cd backend && pytest && cd ../frontend && npm run build",
        "cat rows.csv | python load.py",
        "MIX_ENV=test mix test --only db; echo 'a  b'",
    ],
)
def test_a_command_is_quoted_as_it_was_typed(chat, command):
    assert lines(take_notes(chat, *run(command))["Commands"]) == [f"`{command}`"]


def test_commands_has_those_that_do_work_and_worked(chat):
    notes = take_notes(
        chat,
        *run("ls -la && git status"),
        *run("npm tst", "Unknown command: tst", fails=True),
        *run("make slow", "Command aborted", fails=True),
        *run("make flaky || true"),
        *run("pytest -q 2>&1 | tail -5", "KeyError: logged\n3 passed in 1s"),
    )
    assert lines(notes["Commands"]) == ["`pytest -q`: 3 passed in 1s"]
    assert "`npm tst` failed with `Unknown command: tst`." in notes["Problems"]


@pytest.mark.parametrize(
    ("output", "error"),
    [
        ("Traceback:\n  raise KeyError(k)\nKeyError: 'id'", "KeyError: 'id'"),
        ("E    assert 1 == 2\nFAILED t.py::test_sum - ass...", "test_sum: assert 1 == 2"),
        ("error[E0308]: bad type\n --> a.rs:4:9", "error[E0308]: bad type --> a.rs:4:9"),
        ("--- FAIL: TestSum\n  a_test.go:9: got 1", "--- FAIL: TestSum a_test.go:9: got 1"),
        ("> tsc\na.ts(1,2): error TS2304: No name", "a.ts(1,2): error TS2304: No name"),
        ("** (CompileError) a.ex:3: no function", "** (CompileError) a.ex:3: no function"),
        ("12 tests, 1 failure", "12 tests, 1 failure"),
    ],
)
def test_an_error_is_seen_although_a_pipe_hides_the_exit_status(chat, output, error):
    notes = take_notes(chat, *run("make check | tail", output))
    assert f"Open: `make check` failed with `{error}`" in notes["Problems"]
    assert notes["Commands"] == ""


@pytest.mark.parametrize(
    ("failed", "passed", "state"),
    [
        ("pytest t.py::a", "pytest t.py::a t.py::b", "Fixed"),
        ("pytest tests/test_a.py", "python -m pytest -q", "Fixed"),
        ("pytest -k slow", "pytest", "Fixed"),
        ("go test ./store -run TestSum", "go test -v ./...", "Fixed"),
        ("mix test test/a_test.exs:12", "mix test", "Fixed"),
        ("make lint && make test", "make test && make lint", "Fixed"),
        ("make lint && make test", "make lint", "Open"),
        ("pytest", "pytest --ignore=tests/test_a.py", "Open"),
        ("pytest", "pytest --ignore tests/test_a.py", "Open"),
        ("pytest", "pytest --deselect=t.py::a", "Open"),
        ("pytest", "pytest -k 'not slow'", "Open"),
        ("pytest", "pytest t.py", "Open"),
        ("pytest", "pytest || true", "Open"),
        ("pytest", "SKIP_DB=1 pytest", "Open"),
        ("pytest t.py", "pytest --collect-only -q", "Open"),
        ("cd api && pytest", "cd web && pytest", "Open"),
        ("go test -tags=db ./...", "go test ./...", "Open"),
        ("python a.py", "python b.py", "Not run again"),
    ],
)
def test_a_failure_is_fixed_only_when_all_that_failed_has_passed(chat, failed, passed, state):
    notes = take_notes(chat, *run(failed, "KeyError: 'id'", fails=True), *run(passed))
    assert lines(notes["Problems"])[0].startswith(f"{state}: `{failed}` failed")


def test_an_old_failure_is_open_only_if_nothing_can_have_got_round_it(chat):
    filler = [entry for step in range(30) for entry in tool("read", path=f"m{step}.py")]
    failing = run("pytest", "KeyError: 'id'", fails=True)
    assert lines(take_notes(chat, *failing, *filler)["Problems"])[0].startswith("Open: ")
    assert lines(take_notes(chat, *run("tox"))["Problems"])[0].startswith("Not run again: ")


def test_now_tells_whether_the_last_commit_was_pushed(chat):
    committed = run("git commit -F m", "[main 1a2b3c4] Add it")
    now = take_notes(chat, *committed, user("What is left?"))["Now"]
    assert "No push was seen after this: Committed 1a2b3c4 on main" in now
    assert lines(take_notes(chat, *run("git push"))["Now"])[1] == "Ran `git push`"


def test_a_command_that_is_polled_counts_when_it_ends(chat):
    started = tool("exec_command", "Process running with session ID 7\nOutput:", cmd="cargo test")
    assert take_notes(chat, *started)["Commands"] == ""
    ended = tool("write_stdin", "Process exited with code 0", session_id=7, chars="")
    assert lines(take_notes(chat, *ended)["Commands"]) == ["`cargo test`"]


@pytest.mark.parametrize(
    ("command", "output", "effect"),
    [
        ("git commit -F m", "[main 1a2b3c4] Add it", "Committed 1a2b3c4 on main: “Add it”"),
        ("git commit -qF m", "", "Ran `git commit -qF m`"),
        ("git add . && git commit -qm 'Add it'", "", "Committed “Add it”"),
        (
            "git push",
            "   1a..2b  main -> main",
            "Ran `git push`, which printed `1a..2b main -> main`",
        ),
        ("aws s3 mb s3://backups", "", "Ran `aws s3 mb s3://backups`"),
        ("gcloud storage buckets create gs://b", "", "Ran `gcloud storage buckets create gs://b`"),
        ("mix ecto.migrate", "", "Ran `mix ecto.migrate`"),
        ("git tag v1.2.0", "", "Ran `git tag v1.2.0`"),
        ("git tag --contains 1a2b3c4", "v1.2.0", None),
        ("git switch -c x; gh --version", "https://example.com/v2", "Ran `git switch -c x`"),
        ("git push --dry-run", "", None),
        ("git push | tail", "error: failed to push some refs", None),
    ],
)
def test_effects_are_logged(chat, command, output, effect):
    later = [user("And then?"), *run("git push origin done"), user("What next?")]
    log = take_notes(chat, *run(command, output), *later)["Log"]
    assert lines(log)[:-1] == ([effect] if effect else [])


@pytest.mark.parametrize(
    "entries",
    [
        tool("read", "Step one", path="/skills/deploy/SKILL.md"),
        [user('<skill name="deploy" location="/skills/deploy/SKILL.md">\nStep one\n</skill>')],
    ],
)
def test_a_loaded_skill_is_noted_with_its_place(chat, entries):
    notes = take_notes(chat, *entries)
    assert lines(notes["Log"]) == ["Loaded the skill `deploy` from `/skills/deploy/SKILL.md`"]


def test_a_reference_deep_in_a_tools_result_is_kept(chat):
    letter = "Thank you for choosing us. " * 30 + "Your booking reference is QX7-4471B."
    assert "reference is QX7-4471B" in take_notes(chat, *tool("book_flight", letter))["Results"]


def test_an_openai_agent_gets_the_same_notes(chat):
    patch = "*** Begin Patch\n*** Add File: src/lib.rs\n+pub fn parse_line() {}\n*** End Patch"
    command = json.dumps({"command": ["bash", "-lc", "cargo test"]})
    items = [
        {"type": "custom_tool_call", "call_id": "a", "name": "apply_patch", "input": patch},
        {"type": "custom_tool_call_output", "call_id": "a", "output": "Done"},
        {"type": "function_call", "call_id": "b", "name": "shell", "arguments": command},
        {"type": "function_call_output", "call_id": "b", "output": "Exit code: 101\nno linker"},
    ]
    notes = take_notes(chat, *map(message, items))
    assert lines(notes["Files"]) == ["Changed: src/lib.rs"]
    assert re.search("Open: `cargo test` failed with `no linker`", notes["Problems"])


def test_now_names_the_checks_that_passed_after_the_last_edit(chat):
    edit = {"path": "/app/a.go", "oldText": "a", "newText": "b"}
    before = [*run("make lint"), *tool("edit", **edit)]
    after = [*run("gofmt -w a_test.go"), *run("GOCACHE=/tmp/go go test ./...")]
    now = lines(take_notes(chat, user("Fix it."), *before, *after)["Now"])
    assert "Passed after the last edit: `GOCACHE=/tmp/go go test ./...`" in now
    assert "Passed" not in take_notes(chat, *tool("edit", **edit))["Now"]


def test_a_commit_with_no_result_yet_shows_its_subject(chat):
    call, _ = run("git commit --amend -m \"$(cat <<'EOF'\nBump the parser\n\nIt is old.\nEOF\n)\"")
    assert "<<'EOF' / Bump the parser …`" in take_notes(chat, user("Amend it."), call)["Now"]


def test_a_run_whose_errors_a_pipe_hides_neither_fixes_a_failure_nor_leaves_it_open(chat):
    failed = run("npm run check", "a.ts(1,2): error TS2353: no", fails=True)
    assert take_notes(chat, *failed)["Problems"].count("Open") == 1
    notes = take_notes(chat, *run('npm run check 2>&1 | grep "error TS" | wc -l', "11"))
    assert (notes["Problems"], notes["Commands"]) == ("", "")


def test_an_effect_keeps_its_folder_and_one_that_failed_is_told(chat):
    error = "src/theme.ts(5,15): error TS2305: Module has no exported member"
    notes = take_notes(
        chat,
        user("Release it"),
        *run("npm publish", error, fails=True),
        *run("cd packages/app && npm install"),
        *run("npm run build", error, fails=True),
        *run("node -e 'require(1)'", "Error: Cannot find module", fails=True),
    )
    assert "Ran `npm install` in `packages/app`" in lines(notes["Now"])
    told = [line.partition(" failed")[0] for line in lines(notes["Problems"])]
    assert sorted(told) == [
        "Not run again: `node -e 'require(1)'`",
        "Not run again: `npm publish`",
        "Open: `npm run build`",
    ]


def test_now_names_what_was_changed_after_the_last_commit(chat):
    committed = run("git commit -F m", "[main 1a2b3c4] Add it")
    work = [*tool("edit", path="a.py"), *committed, *tool("edit", path="b.py")]
    now = lines(take_notes(chat, user("Go"), *work, user("What is left?"))["Now"])
    assert "Changed earlier, after the last commit seen: b.py" in now


def test_a_running_command_has_not_worked_however_long_its_results_head(chat):
    printed = f"Command: {'cargo test ' * 30}\nProcess running with session ID 7\nOutput:"
    assert take_notes(chat, *tool("exec_command", printed, cmd="cargo test"))["Commands"] == ""


def test_a_commit_has_not_failed_because_its_hook_printed_an_error(chat):
    printed = "error: expected, logged by a test\n[main 1a2b3c4] Add it\n 1 file changed"
    notes = take_notes(chat, *run("git commit -m 'Add it'", printed))
    assert "Committed 1a2b3c4 on main: “Add it”" in notes["all"]
    assert notes["Problems"] == ""
