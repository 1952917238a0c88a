"""`blame`, on real git repositories."""

import json
import os
import shutil
import subprocess

import pytest

from sessionmem import BadRequest
from tests.support.entries import assistant, result, user
from tests.support.mcp_server import McpServer
from tests.support.records import ClaudeLog

PATCH = "*** Begin Patch\n*** Update File: src/cart.py\n@@\n-a\n+b\n*** End Patch"


def on(day, second=0):
    return f"2026-03-{day:02}T10:00:{second:02}Z"


def git(folder, *arguments, day=1):
    if shutil.which("git") is None:
        pytest.skip("git is not installed")
    env = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1", "GIT_AUTHOR_DATE": on(day, 20)}
    command = ["git", "-c", "user.name=a", "-c", "user.email=a@example.org", *arguments]
    done = subprocess.run(command, cwd=folder, env=env, check=True, capture_output=True, text=True)
    return done.stdout.strip()


@pytest.fixture
def shop(tmp_path, name):
    folder = tmp_path / "shop"
    (folder / "src").mkdir(parents=True)
    (folder / "src/cart.py").write_text("")
    git(folder, "init", "-q")
    git(folder, "add", ".")
    git(folder, "commit", "-m", name)
    return folder


@pytest.fixture
def work(client, name):
    """Stores a request and a call that follows it, as the entry `deed` of a new session."""

    def store(label, cwd, request, tool, arguments, day=1, printed="ok", failed=False):
        chat = client.session(f"{name}-{label}")
        chat.create(cwd=str(cwd))
        call = assistant(calls=[("c", tool, arguments)], id="deed", timestamp=on(day, len(label)))
        outcome = result("c", printed, failed, id="outcome", timestamp=on(day, 30))
        chat.append_many([user(request, timestamp=on(day)), call, outcome, user("Thanks")])
        return chat

    return store


def requests(client, target, cwd, **fields):
    changes = client.blame(target, cwd=cwd, **fields).changes
    return [change.request for change in changes]


def test_changes_in_every_worktree_come_newest_first(client, shop, work, tmp_path):
    other, gone = tmp_path / "other", shop / ".claude/worktrees/gone"
    git(shop, "worktree", "add", str(other))
    work("a", shop, "Round the total", "edit", {"path": f"{shop}/src/cart.py"}, day=2)
    work("b", other, "Add coupons", "apply_patch", {"input": PATCH}, day=5)
    work("c", shop / "src", "Rename it", "bash", {"command": "sed -i s/a/b/ cart.py"}, day=3)
    work("d", shop, "Try taxes", "Write", {"file_path": f"{gone}/src/cart.py"}, day=4)
    git(shop, "worktree", "remove", str(other))
    (tmp_path / "link").symlink_to(shop)

    expected = ["Add coupons", "Try taxes", "Rename it", "Round the total"]
    assert requests(client, "src/cart.py", shop) == expected
    assert requests(client, "cart.py", tmp_path / "link/src") == expected
    assert requests(client, f"{shop}/src/cart.py", "/", limit=2) == expected[:2]


def test_what_did_not_change_this_file_is_not_listed(client, shop, work, tmp_path):
    edit, command = {"path": "src/cart.py"}, {"command": "rm src/cart.py && make"}
    work("a", shop, "Only read it", "read", edit)
    work("bb", shop, "The edit failed", "edit", edit, printed="No such text", failed=True)
    work("ccc", shop, "It was denied", "bash", command, printed="Rejected", failed=True)
    work("dddd", shop, "A namesake", "edit", {"path": "vendor/src/cart.py"})
    (tmp_path / "bakery/.git").mkdir(parents=True)
    work("eeeee", tmp_path / "bakery", "Another project's", "edit", edit)
    work("ffffff", shop, "Only make failed", "bash", command, printed="Exit code 2", failed=True)

    assert requests(client, "src/cart.py", shop) == ["Only make failed"]
    with pytest.raises(BadRequest, match="is a folder"):
        client.blame("src", cwd=shop)


def test_a_go_ahead_stands_for_the_request_before_it_and_a_fork_is_no_author(client, shop, work):
    chat = work("a", shop, "Round the total", "edit", {"path": "src/cart.py"})
    edit = assistant(calls=[("d", "edit", {"path": "src/cart.py"})], id="last", timestamp=on(9))
    chat.append_many([user("Could prices be cents?"), assistant("Yes."), user("ok, do it"), edit])
    chat.fork(f"{chat.name}-fork")

    (change,) = client.blame("src/cart.py", cwd=shop).changes

    assert (change.session, change.id, change.count) == (chat.name, "last", 2)
    assert change.request == "Could prices be cents?"
    client.call("forget", session=chat.name, id="last")
    assert requests(client, "src/cart.py", shop) == ["Round the total"]


def test_a_subagents_change_has_its_parents_request(client, shop, tmp_path):
    parent = ClaudeLog(cwd=str(shop))
    parent.turn("Speed up the cart")
    helper = ClaudeLog(cwd=str(shop), agentId="a1", isSidechain=True)
    helper.turn("Cache the totals")
    helper.call("c", "Edit", file_path=f"{shop}/src/cart.py", old_string="a", new_string="b")
    for log, file in (parent, "parent.jsonl"), (helper, "agent-a1.jsonl"):
        log.write(tmp_path / file)
        imported = client.import_file(tmp_path / file)

    (change,) = client.blame("src/cart.py", cwd=shop).changes

    assert (change.session, change.request) == (imported.session, "Speed up the cart")


def test_subagents_of_one_long_request_each_show_its_start(client, shop, tmp_path):
    parent = ClaudeLog("long", cwd=str(shop))
    parent.turn("Speed up the cart. " + "Mind the details. " * 60)
    client.import_file(parent.write(tmp_path / "long.jsonl"))
    for agent in "b1", "b2":
        helper = ClaudeLog("long", cwd=str(shop), agentId=agent, isSidechain=True)
        helper.turn("Cache the totals")
        helper.call("c", "Edit", file_path=f"{shop}/src/cart.py", old_string="a", new_string="b")
        client.import_file(helper.write(tmp_path / f"agent-{agent}.jsonl"))

    assert [text[:17] for text in requests(client, "src/cart.py", shop)] == [
        "Speed up the cart"
    ] * 2


def test_a_commit_is_found_by_its_hash_and_not_where_it_was_only_read(client, shop, work):
    printed = git(shop, "commit", "--allow-empty", "-m", "Round totals")
    commit = git(shop, "rev-parse", "HEAD")
    work("a", shop, "Read the log", "bash", {"command": "cat log"}, printed=printed)
    work("b", shop, "Commit the fix", "bash", {"command": "git commit -F x"}, 2, printed)

    for target, cwd in (commit, shop), (commit[:8], "/"), ("HEAD", shop / "src"):
        assert requests(client, target, cwd) == ["Commit the fix"]
    assert requests(client, "HEAD~1", shop) == requests(client, "--output=x", shop) == []
    assert requests(client, commit, shop, project="elsewhere") == []


def test_a_commit_that_printed_no_hash_is_found_by_its_subject_and_date(client, shop, work):
    command = {"command": 'git add . && git commit -qm "Don\'t round twice"'}
    work("a", shop, "An earlier one", "bash", command, day=6, printed="")
    work("b", shop, "Stop the drift", "bash", command, day=7, printed="")
    work("cc", shop, "At that time", "bash", {"command": "git commit -qm Other"}, 7, "")
    git(shop, "commit", "--allow-empty", "-m", "Don't round twice", day=7)

    assert requests(client, "HEAD", shop) == ["Stop the drift"]


def test_the_command_and_the_mcp_tool_lead_to_the_entry(daemon, shop, work):
    chat = work("a", shop, "Round the total", "edit", {"path": "src/cart.py", "newText": "cents"})

    place, said = daemon.run("blame", "cart.py", cwd=shop / "src").stdout.splitlines()
    assert said.endswith("Round the total")
    assert "cents" in daemon.run("show", *place.split()).stdout
    (change,) = json.loads(daemon.run("blame", "src/cart.py", "--json", cwd=shop).stdout)["changes"]
    assert (change["session"], change["id"]) == (chat.name, "deed")
    assert "No stored session changed" in daemon.run("blame", "x.py", cwd=shop).stderr
    with McpServer(daemon.env, shop) as server:
        told = server.call("blame", target="src/cart.py")
    assert f'session="{chat.name}" id="deed"' in told
    assert "\n  Round the total" in told
