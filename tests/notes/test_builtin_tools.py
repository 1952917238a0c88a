"""What the extractor learns from tool calls, as an agent sees it through a real daemon."""

import re
from posixpath import basename

import pytest

from tests.support.entries import assistant
from tests.support.note_taking import message, run, take_notes, tool
from tests.support.outside import real_messages


def paths_in(section):
    paths = set(re.findall(r"(?m)^- `(\S+)` \(", section))
    for folder, names in re.findall(r"(?m)^- In `(\S+)`: (.*)", section):
        paths.update(folder + name for name in re.findall(r"[\w.-]+", names))
    return paths


@pytest.mark.parametrize(
    ("path", "code"),
    [
        ("a.py", "class Lexer:\n    async def scan(self):"),
        ("a.rs", "pub struct Lexer;\npub(crate) fn scan<T>() {}"),
        ("a.go", "type Lexer struct {}\nfunc (l *Lexer) scan() {}"),
        ("a.ts", "export interface Lexer {}\nexport function scan() {}"),
        ("a.py", "     1→class Lexer:\n     2→    def scan(self):"),
    ],
)
def test_a_file_comes_with_what_it_defines(chat, path, code):
    notes = take_notes(chat, *tool("read", code, path=path))
    assert notes["Files"].startswith(f"- `{path}` (read) defines Lexer, scan [")


@pytest.mark.parametrize(
    ("path", "code", "module"),
    [
        ("a.py", "from app.rows import load_row, RowSet, save_row", "app.rows"),
        ("a.rs", "use crate::rows::{load_row, RowSet, save_row};", "crate::rows"),
        ("a.ts", 'import { load_row, RowSet, save_row } from "../db/rows";', "db/rows"),
    ],
)
def test_an_imported_name_is_listed_with_its_module(chat, path, code, module):
    notes = take_notes(chat, *tool("read", code, path=path))
    assert notes["System"] == f"- From `{module}`: RowSet, load_row, save_row"


def test_members_are_listed_with_their_owner_and_passing_names_are_left_out(chat):
    code = "  const tmpRow = store.loadRow();\n  store.saveRow(this.lastRow); store.dropRow();"
    notes = take_notes(chat, *tool("read", f"{code} rows.indexOf(1)", path="a.ts"))
    assert notes["Files"].startswith("- `a.ts` (read) has members lastRow [")
    assert notes["System"] == "- On `store`: dropRow, loadRow, saveRow"


def test_a_definition_that_an_edit_took_out_is_not_claimed(chat):
    edit = tool("Edit", file_path="a.py", old_string="def load():", new_string="def fetch():")
    assert "(edited) defines fetch; no longer has load" in take_notes(chat, *edit)["Files"]


def test_a_failed_edit_is_no_change(chat):
    notes = take_notes(chat, *tool("edit", "No match", fails=True, path="a.py"))
    assert "`a.py` (change failed)" in notes["Files"]
    assert "Open: `a.py` failed with `No match`" in notes["Problems"]
    assert take_notes(chat, *tool("edit", path="a.py"))["Problems"] == ""


def test_what_the_shell_does_to_files_counts(chat):
    notes = take_notes(
        chat,
        *run("cd src && cat > new.py <<'EOF'\ndef build():\n    rm x.py\nEOF"),
        *run("sed -i 's/a.b/c.d/' src/old.py; sed -n '1,9p' src/seen.py"),
        *run("git mv src/old.py lib/ && rm -f junk.txt $OTHER *.tmp"),
        *run("rm kept.py", "rm: kept.py: Permission denied", fails=True),
    )
    assert sorted(re.findall(r"- (.*) \[", notes["Files"])) == [
        "`junk.txt` (deleted)",
        "`lib/old.py` (edited)",
        "`src/new.py` (written) defines build",
        "`src/old.py` (moved to `lib/old.py`)",
        "`src/seen.py` (read)",
    ]


def test_a_deleted_file_that_a_listing_shows_again_is_back(chat):
    entries = [
        *tool("write", path="ui/menu.ts"),
        *run("rm -r ui"),
        *run("git status", "D ui/menu.ts"),
    ]
    assert "`ui/menu.ts` (deleted)" in take_notes(chat, *entries)["Files"]
    assert "`ui/menu.ts` (written)" in take_notes(chat, *run("ls ui", "menu.ts"))["Files"]


def test_one_file_spelled_two_ways_is_one_file(chat):
    entries = [*tool("edit", path="/app/src/a.py"), *tool("edit", path="./src/a.py")]
    assert re.fullmatch(r"- `/app/src/a.py` \(2 edits\) \S+", take_notes(chat, *entries)["Files"])


def test_commands_has_those_that_do_work_and_worked(chat):
    notes = take_notes(
        chat,
        *run("ls -la && git status"),
        *run("npm tst", "Unknown command: tst", fails=True),
        *run("make slow", "Command aborted", fails=True),
        *run("cd api && CI=1 pytest -q 2>&1 | tail -5", "KeyError: logged\n3 passed in 1s"),
    )
    assert re.fullmatch(r"- `cd api && CI=1 pytest -q`: 3 passed in 1s \S+", notes["Commands"])
    assert re.fullmatch(
        r"- Open: `npm tst` failed with `Unknown command: tst`.*", notes["Problems"]
    )


@pytest.mark.parametrize(
    ("output", "error"),
    [
        ("Traceback:\n  raise KeyError(k)\nKeyError: 'id'", "KeyError: 'id'"),
        ("E    assert 1 == 2\nFAILED t.py::test_sum - ass...", "test_sum: assert 1 == 2"),
        ("error[E0308]: bad type\n --> a.rs:4:9", "error[E0308]: bad type --> a.rs:4:9"),
        ("--- FAIL: TestSum\n  a_test.go:9: got 1", "--- FAIL: TestSum a_test.go:9: got 1"),
        ("> tsc\na.ts(1,2): error TS2304: No name", "a.ts(1,2): error TS2304: No name"),
        ("==== 2 failed in 0.1s ====", "==== 2 failed in 0.1s ===="),
    ],
)
def test_an_error_is_seen_although_a_pipe_hides_the_exit_status(chat, output, error):
    notes = take_notes(chat, *run("make check | tail", output))
    assert f"Open: `make check` failed with `{error}`" in notes["Problems"]
    assert notes["Commands"] == ""


def test_a_problem_is_fixed_only_when_what_failed_has_passed(chat):
    failing = run("pytest tests/test_a.py", "KeyError: 'id'", fails=True)
    diagnosis = assistant("The cause is that old rows were saved without an id.")
    entries = [*failing, diagnosis, *tool("edit", path="src/a.py"), *run("pytest tests/test_b.py")]
    assert re.match(r"- Open: .* Not retried after", take_notes(chat, *entries)["Problems"])
    problems = take_notes(chat, *run("python -m pytest -q"))["Problems"]
    assert re.fullmatch(r"- Fixed: .*KeyError.* after changes to a.py.* without an id.*", problems)


@pytest.mark.parametrize(
    ("failed", "passed", "state"),
    [
        ("pytest tests/test_a.py", "pytest --version", "Open"),
        ("pytest tests/test_a.py", "pytest --collect-only -q", "Open"),
        ("cargo test", "cargo test --no-run", "Open"),
        ("cargo test --no-run", "cargo test --no-run", "Fixed"),
    ],
)
def test_a_run_that_skips_the_work_fixes_nothing(chat, failed, passed, state):
    notes = take_notes(chat, *run(failed, "KeyError: 'id'", fails=True), *run(passed))
    assert notes["Problems"].startswith(f"- {state}: ")


def test_git_is_understood_when_it_is_given_a_folder(chat):
    commands = ["git -C repo status", "git -C repo rm old.py", 'git -C repo commit -m "Drop it"']
    notes = take_notes(chat, *(entry for command in commands for entry in run(command)))
    assert "git" not in notes["Commands"]
    assert "repo/old.py" in paths_in(notes["Files"])
    assert "Drop it" in notes["Log"]


def test_curly_apostrophes_give_the_same_notes(client, name):
    text = "You're absolutely right. Here's what changed:\n\nIt streams.\n\nWhat's next: the lexer."
    plain = take_notes(client.session(f"{name}-plain"), assistant(text, id="a"))
    curly = take_notes(client.session(name), assistant(text.replace("'", "\u2019"), id="a"))
    assert "It streams" in plain["Now"]
    assert curly["Now"].replace("\u2019", "'") == plain["Now"]


def test_notes_on_a_real_session_name_every_file_that_was_changed(chat):
    messages = real_messages("before-compaction.jsonl")
    blocks = [block for m in messages if m["role"] == "assistant" for block in m["content"]]
    changes = [block["arguments"] for block in blocks if block.get("name") in ("edit", "write")]
    paths = {change["path"].partition("/pi-mono/")[2] for change in changes if "path" in change}
    named = take_notes(chat, *map(message, messages))["Files"]
    assert len(set(map(basename, paths))) > 15
    assert paths - paths_in(named) == set()


def test_small_notes_name_every_changed_file_by_its_folder(new_daemon):
    chat = new_daemon({"notes": {"max_tokens": 3000}}).start().client().session("wide")
    paths = {f"src/part{step % 15}/unit{step}.py" for step in range(150)}
    entries = []
    for path in sorted(paths):
        stem = basename(path).removesuffix(".py")
        code = "\n".join(f"def {stem}_does_{letter}():" for letter in "abcdefghijklmnopqrst")
        entries += tool("write", path=path, content=code)
    assert paths <= paths_in(take_notes(chat, *entries)["Files"])


def test_no_list_of_names_is_long(chat):
    notes = take_notes(chat, *map(message, real_messages("before-compaction.jsonl")))
    lines = f"{notes['Files']}\n{notes['System']}".splitlines()
    assert 20 < max(line.count(", ") for line in lines) <= 30
