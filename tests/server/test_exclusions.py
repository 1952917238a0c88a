"""`projects.exclude`, as the daemon applies it. tests/agents has what the agents see of it."""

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
