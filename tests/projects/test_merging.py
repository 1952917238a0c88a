"""`projects`, and `projects merge` with its undo."""

import json


def test_a_merge_lasts_and_its_undo_gives_each_its_own(own_daemon, user):
    for folder, word in ("chx", "plums"), ("chkit", "figs"):
        user.init(folder)
        user.teach(folder, word)
    assert "now part of" in own_daemon.run("projects", "merge", "chx", "chkit").stdout
    own_daemon.restart()
    user.store = own_daemon.wire()
    user.teach("chx", "pears")
    assert user.knows("chx") == user.knows("chkit") == sorted(["plums", "figs", "pears"] * 2)
    (listed,) = json.loads(own_daemon.run("projects", "--json").stdout)["projects"]
    assert listed["folders"] == [user.path("chkit"), user.path("chx")]
    assert (listed["sessions"], listed["merged"]) == (3, [user.path("chx")])
    assert "chkit 3 2026-01-05" in " ".join(own_daemon.run("projects").stdout.split())

    assert own_daemon.run("projects", "merge", "--undo", "chx").returncode == 0
    assert user.knows("chx") == ["pears", "pears", "plums", "plums"]
    assert user.knows("chkit") == ["figs", "figs"]


def merge(machine, source, target):
    return machine.store.ask(
        "merge-projects", project=machine.path(source), into=machine.path(target)
    )


def test_a_misspelt_project_is_refused(machine):
    machine.converse("shop")
    for pair in ("shop", "shpo"), ("shpo", "shop"):
        assert merge(machine, *pair)["error"]["code"] == "not_found"


def test_undo_of_the_second_merge_leaves_the_first(machine):
    for folder in "a", "b", "c":
        machine.converse(folder)
    merge(machine, "a", "b")
    merge(machine, "a", "c")  # By now `a` leads to `b`.
    assert machine.projects() == {"c": 3}
    assert not merge(machine, "c", "a")["changed"]
    machine.store.ok("merge-projects", project=machine.path("b"), undo=True)
    assert machine.projects() == {"b": 2, "c": 1}


def test_what_was_forgotten_during_a_merge_stays_so(machine):
    machine.teach("old", "plums")
    machine.converse("new")
    merge(machine, "old", "new")
    for memory in machine.store.ok("memories", project=machine.path("new"))["memories"]:
        machine.store.ok("forget", project=machine.path("new"), id=memory["id"])
    machine.store.ok("merge-projects", project=machine.path("old"), undo=True)
    assert machine.knows("old") == []
