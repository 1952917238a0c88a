"""`projects.exclude`, as the daemon applies it. tests/agents has what the agents see of it."""

import json
import re
import subprocess

import pytest

from sessionmem import Excluded, StorageError
from tests.support.outside import program


def test_folder_is_excluded_with_all_that_leads_into_it_and_with_no_restart(own_daemon):
    home, client = own_daemon.home, own_daemon.client()
    git = [program("git"), "-c", "user.name=t", "-c", "user.email=t@localhost", "-C", home]
    for line in (
        "init secret",
        "-C secret commit --allow-empty -m.",
        "-C secret worktree add ../tree",
    ):
        subprocess.run([*git, *line.split()], env=own_daemon.env, check=True, capture_output=True)
    (home / "link").symlink_to("secret")
    earlier = client.session("earlier")
    earlier.create(cwd=str(home / "secret"))
    assert not earlier.describe().excluded

    own_daemon.configure({"projects": {"exclude": ["~/secret/"]}})
    for folder in "secret", "secret/not/yet/made", "link", "tree":
        with pytest.raises(Excluded, match=r"projects\.exclude"):
            client.session("refused").create(cwd=str(home / folder))
    client.session("neighbour").create(cwd=str(home / "secret-not"))
    assert earlier.describe().excluded
    assert {row.session for row in client.list_sessions().sessions} == {"earlier", "neighbour"}

    own_daemon.configure({})
    client.session("again").create(cwd=str(home / "secret"))


def test_nothing_is_let_in_while_a_fault_may_hide_an_exclusion(own_daemon):
    client = own_daemon.client()
    client.session("first").create(cwd="/app")

    own_daemon.config.write_text('[projects]\nexclude = "/app"\n')
    with pytest.raises(StorageError, match=r"Expected `array`.*projects\.exclude"):
        client.session("second").create(cwd="/app")
    assert client.session("first").describe().excluded


def is_stored(user, file):
    return user.store.ok("import", file=file, automatic=True)["outcome"] != "skipped"


def exclude(daemon, *entries):
    daemon.configure({"projects": {"exclude": entries}})


def test_patterns_variables_and_exceptions(own_daemon, user):
    entries = (
        "~/clients/*",
        "!~/clients/open",
        "$HOME/acme",
        "${HOME}/[old]",
        "**/nda-*",
        "~/cafe\u0301",
    )
    exclude(own_daemon, *entries)
    refused = ["clients/a", "clients/.b/src", "acme", "[old]", "work/x/nda-1/src", "caf\u00e9"]
    others = ["clients", "clients/open/src", "acme2", "work/x"]
    stored = [each for each in refused + others if is_stored(user, user.claude_file(each))]
    assert stored == others


def test_exclusion_follows_the_repository(own_daemon, user):
    remote = "git@forge.example:acme/secret.git"
    user.init("clients/secret", remote)
    user.clone("clients/secret", "second", "https://forge.example/acme/secret")
    user.add_worktree("clients/secret", "tree")
    exclude(own_daemon, "~/clients/*")
    in_tree = user.claude_file("tree")
    assert not is_stored(user, in_tree)
    user.remove_worktree("clients/secret", "tree")
    (user.home / "clients/secret").rename(user.home / "moved")
    own_daemon.restart()
    user.store = own_daemon.wire()
    files = {
        "removed worktree": in_tree,
        "second clone": user.claude_file("second/src"),
        "moved folder": user.claude_file("moved"),
        "recorded remote": user.codex_file("never/seen", repository_url=remote),
        "Codex's layout": user.claude_file(".codex/worktrees/1a2b/secret"),
        "Conductor's layout": user.claude_file("conductor/workspaces/secret/oslo"),
        "another": user.claude_file("blog"),
    }
    assert [case for case, file in files.items() if is_stored(user, file)] == ["another"]


def test_a_purge_does_not_end_the_exclusion_of_a_removed_worktree(own_daemon, user):
    user.init("secret")
    user.add_worktree("secret", "tree")
    user.converse("tree")
    user.remove_worktree("secret", "tree")
    exclude(own_daemon, "~/secret")
    assert own_daemon.run("rm", "--project", "secret", "--purge", "--yes").returncode == 0
    assert not is_stored(user, user.claude_file("tree"))


def test_a_worktree_that_came_and_went_during_a_fault_is_excluded_after_it(own_daemon, user):
    user.init("secret")
    user.add_worktree("secret", "tree")
    own_daemon.config.write_text('[projects]\nexlude = ["~/secret"]\n')
    file = user.claude_file("tree")
    assert not user.store.ask("import", file=file)["ok"]
    user.remove_worktree("secret", "tree")
    exclude(own_daemon, "~/secret")
    assert not is_stored(user, file)


def test_case_counts_only_where_the_file_system_minds_it(own_daemon, user):
    (user.home / "clients/acme").mkdir(parents=True)
    exclude(own_daemon, "~/clients/Acme")
    if not (user.home / "CLIENTS").exists():
        assert is_stored(user, user.claude_file("clients/acme"))
        # With these links, the folders answer to other letters as they would on a Mac.
        (user.home / "CLIENTS").symlink_to("clients")
        (user.home / "clients/ACME").symlink_to("acme")
    assert not is_stored(user, user.claude_file("clients/acme/src"))


@pytest.mark.parametrize(
    ("settings", "cause"),
    [('exlude = ["~/a"]', "exlude"), ('exclude = ["$UNSET/a"]', r"\$UNSET"), ("[", "config.toml")],
)
def test_nothing_is_stored_while_the_settings_do_not_load(own_daemon, user, settings, cause):
    client = own_daemon.client()
    client.session("first").create()
    own_daemon.config.write_text(f"[projects]\n{settings}\n")
    for request in (
        {"op": "import", "file": user.claude_file("blog"), "automatic": True},
        {"op": "append", "session": "first", "entries": [{"type": "custom", "customType": "x"}]},
        {"op": "fork", "session": "first", "to": "second"},
        {"op": "remember", "everywhere": True, "text": "Be brief"},
    ):
        assert re.search(cause, user.store.ask(**request)["error"]["message"])
    own_daemon.configure({})
    assert is_stored(user, user.claude_file("blog"))


def test_doctor_names_the_fault_and_each_entry_that_matches_no_folder(own_daemon, user):
    def findings():
        done = own_daemon.run("doctor", "--json", env=own_daemon.env | {"PATH": str(user.home)})
        return json.loads(done.stdout)["daemon"]["problems"]

    (user.home / "clients/acme").mkdir(parents=True)
    exclude(own_daemon, "~/clients/*", "~/cleints/*")
    (problem,) = findings()
    assert "cleints/*, which matches no folder" in problem
    own_daemon.config.write_text("[projects]\nexlude = []\n")
    (problem,) = findings()
    assert re.search("nothing is stored.*exlude", problem)
