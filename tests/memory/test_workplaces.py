"""Whose work "Where work stopped" tells of."""

import itertools
import subprocess

import pytest

from tests.support.briefs import DAY, Project
from tests.support.entries import assistant, user
from tests.support.outside import program
from tests.support.records import START, ClaudeLog, iso


def git(folder, *arguments):
    person = ["-c", "user.name=A", "-c", "user.email=a@example.com"]
    subprocess.run(
        [program("git"), *person, *arguments], cwd=folder, check=True, capture_output=True
    )


@pytest.fixture
def main(tmp_path):
    folder = tmp_path / "shop"
    (folder / "src").mkdir(parents=True)
    git(folder, "init", "-b", "main")
    git(folder, "commit", "--allow-empty", "-m", "Start")
    return folder


@pytest.fixture
def work(store):
    days = itertools.count()

    def work(folder, *entries):
        day = next(days)
        entries = [user(each) if isinstance(each, str) else each for each in entries]
        timed = [each | {"timestamp": iso(START + day * DAY)} for each in entries]
        store.ok("create", session=f"s{day}", cwd=str(folder))
        store.ok("append", session=f"s{day}", entries=timed)

    return work


def stopped(store, folder):
    return Project(store, str(folder)).section("Where work stopped")


def test_each_worktree_is_told_its_own_work_and_all_the_rules(store, main, work, tmp_path):
    fix, fresh = tmp_path / "fix", tmp_path / "fresh"
    git(main, "worktree", "add", fix, "-b", "vat")
    git(main, "worktree", "add", fresh)
    work(main, "Add a cart.")
    work(fix, "Always use pnpm.", "Mend the rounding.")
    (in_main,), (in_fix,) = stopped(store, main / "src"), stopped(store, fix)
    assert all(words in in_main for words in ("this worktree (shop)", "branch main", "Add a cart."))
    assert all(words in in_fix for words in ("this worktree (fix)", "branch vat", "the rounding"))
    assert stopped(store, fresh) == []
    assert list(Project(store, str(fresh)).memories()) == ["Always use pnpm."]


def test_work_follows_its_branch_and_a_new_branch_takes_up_the_worktrees(
    store, main, work, tmp_path
):
    work(main, "Add a cart.")
    git(main, "switch", "-c", "vat")
    assert "on branch main" in stopped(store, main)[0]
    work(main, "Mend the rounding.")
    git(main, "switch", "main")
    (line,) = stopped(store, main)
    assert "Add a cart." in line
    git(main, "worktree", "add", tmp_path / "fix", "vat")
    (line,) = stopped(store, tmp_path / "fix")
    assert all(words in line for words in (f"another worktree ({main})", "Mend the rounding."))


def test_a_session_counts_for_the_branch_on_which_it_ended(store, main, tmp_path):
    log = ClaudeLog(cwd=str(main))
    log.turn("Add a cart.")
    log.turn("Mend the rounding.")
    for number, record in enumerate(log.records):
        record["gitBranch"] = "vat" if number >= len(log.records) - 2 else "main"
    store.ok("import", file=str(log.write(tmp_path / "log.jsonl")))
    assert "on branch vat" in stopped(store, main)[0]


def test_a_scripts_run_is_not_where_work_stopped_and_sets_no_rule(store, main, work):
    work(main, "Add a cart.")
    prompt = user("Always answer in JSON. Summarize the diff.") | {"byScript": True}
    work(main, prompt, assistant("It adds a cart."))
    (line,) = stopped(store, main)
    assert "Add a cart." in line
    assert Project(store, str(main)).memories() == {}
