"""What a user pinned or forgot with the last release holds under the current daemon."""

import subprocess

from tests.support.entries import user
from tests.support.outside import program


def make_folders(home):
    """A repository with a linked worktree, a plain folder, and one that will be deleted."""
    shop, fix, notes, gone = (home / name for name in ("shop", "fix", "notes", "gone"))
    for folder in shop / "src", notes, gone:
        folder.mkdir(parents=True)
    git = [program("git"), "-C", shop, "-c", "user.name=A", "-c", "user.email=a@example.com"]
    for words in ["init"], ["commit", "--allow-empty", "-m", "Start"], ["worktree", "add", fix]:
        subprocess.run([*git, *words], check=True, capture_output=True)
    return shop, fix, notes, gone


def pins_of(wire, project):
    listed = wire.ok("memories", project=str(project))["memories"]
    return {(m["id"], m["text"], m["by"]) for m in listed if m["by"] != "quote"}


def test_every_pin_and_forgotten_entry_holds(last_release, current, new_daemon):
    daemon = last_release.daemon(new_daemon).start()
    wire = daemon.wire()
    shop, fix, notes, gone = make_folders(daemon.home)
    said = [user("Always use quinces.", id="wrong"), user("Always use medlars.", id="right")]
    wire.ok("create", session="chat", cwd=str(shop))
    wire.ok("append", session="chat", entries=said)
    wire.ok("fork", session="chat", to="fork")
    wire.ok("forget", session="chat", id="wrong")

    def pin(project, text, by="user", **fields):
        return wire.ok("remember", project=str(project), text=text, by=by, **fields)["id"], text, by

    pinned = {
        shop: {pin(shop, "Von März an."), pin(shop / "src", "Port 1", "agent"), pin(fix, "Tabs")},
        notes: {pin(notes, "No session was ever here.", id="own-id")},
        gone: {pin(gone, "Its folder is deleted.")},
        "user-42": {pin("user-42", f"Fact {number}") for number in range(500)},
    }
    taken_back, _, _ = pin(shop, "Deploy on Fridays.")
    wire.ok("forget", project=str(shop), id=taken_back)
    assert daemon.stop() == 0
    gone.rmdir()

    daemon.env |= current.env
    for _ in range(2):  # The start that migrates, and the one after it.
        wire = daemon.start().wire()
        assert {project: pins_of(wire, project) for project in pinned} == pinned
        assert pins_of(wire, fix) == pinned[shop]
        brief = wire.ok("brief", project=str(shop), timeout=60)["brief"]
        shown = [words in brief for words in ("März", "medlars", "quinces", "Fridays")]
        assert shown == [True, True, False, False]
        assert wire.ok("search", query="quinces")["hits"] == []
        wire.ok("forget", project=str(shop), id=taken_back)  # A retry still succeeds.
        assert daemon.stop() == 0
    assert list(daemon.data_dir.glob("memory/pins-*")) == []
    assert [event for event in daemon.log_events() if event["level"] in ("warning", "error")] == []
