"""The last release knew a project by its path. Its pins and forgotten entries all carry over."""

import shutil

from tests.support.entries import user
from tests.support.repositories import Machine


def test_every_pin_and_forgotten_entry_is_kept(last_release, current, new_daemon):
    daemon = last_release.daemon(new_daemon).start()
    machine = Machine(daemon.home, store := daemon.wire())
    machine.init("shop", "git@forge.example:acme/shop.git")
    machine.clone("shop", "second", "https://forge.example/acme/shop")
    machine.add_worktree("shop", "tree")
    machine.init("lost")
    machine.init("renamed")
    (machine.home / "notes").mkdir()
    for folder in "shop", "second", "tree", "lost", "notes":
        machine.teach(folder, f"{folder}s")
    machine.pin("renamed", "We ship renameds")
    trashed = machine.converse("tree")
    for name in "user-42", "user-43":
        store.ok("create", session=name, cwd=machine.path("shop"), project=name)
        store.ok("remember", project=name, text=f"I am {name}", id="same")
    store.ok("create", session="chat", cwd=machine.path("shop"))
    store.ok("append", session="chat", entries=[user("Always use quinces", id="wrong")])
    store.ok("forget", session="chat", id="wrong")
    store.ok("list")
    store.ok("delete", session=trashed)
    assert daemon.stop() == 0
    machine.remove_worktree("shop", "tree")
    shutil.rmtree(machine.home / "lost")

    daemon.env |= current.env
    machine.store = store = daemon.start().wire()
    (machine.home / "renamed").rename(machine.home / "anew")
    for _ in range(2):
        assert machine.knows("shop") == sorted(["shops", "seconds", "trees"] * 2)
        assert machine.knows("lost") == ["losts", "losts"]
        assert machine.knows("notes") == ["notess", "notess"]
        assert machine.knows("anew") == ["renameds"]
        for name in "user-42", "user-43":
            (pin,) = store.ok("memories", project=name)["memories"]
            assert (pin["id"], pin["text"]) == ("same", f"I am {name}")
        others = {"lost": 1, "notes": 1, "anew": 0, "user-42": 1, "user-43": 1}
        assert machine.projects() == {"shop": 4} | others
        daemon.restart()
        machine.store = store = daemon.wire()
    assert store.ok("search", query="quinces")["hits"] == []
    held = store.ok("delete-project", project=machine.path("shop"), dry_run=True)
    assert held["trashed_sessions"] == 1
