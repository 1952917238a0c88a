"""`rm --project`: nothing is lost without `--purge`, and nothing is left with it."""

import os
import pty
import shutil

import pytest

from sessionmem.protocol.replies import Memory, Source
from sessionmemd.memory.stored import ReadMark
from tests.support.briefs import Project
from tests.support.entries import user as said
from tests.support.in_process import running
from tests.support.records import SESSION, ClaudeLog
from tests.support.simulated_disk import SimulatedDisk, crashes_during, power_cut

# It is in the project's folder and remote, its sessions and its memories.
WORD = "quixotry"


def holders(folder, word=WORD):
    stem = word[:-1].encode()  # An index holds stems.
    files = (file for file in folder.rglob("*") if file.is_file())
    return sorted(file.name for file in files if stem in file.read_bytes().lower())


def names(store):
    return sorted(row["session"] for row in store.ok("list")["sessions"])


def fill(machine):
    """Two clones, a subagent that worked elsewhere, a session in the trash, and a neighbour."""
    store = machine.store
    machine.init(WORD, f"git@forge.example:acme/{WORD}")
    machine.clone(WORD, "second", f"https://forge.example/acme/{WORD}")
    machine.teach(WORD, WORD)
    machine.pin("second", f"Ask about {WORD}")
    parent = ClaudeLog(cwd=machine.path("second"))
    parent.turn(f"Look into the {WORD}.")
    child = ClaudeLog(cwd="/elsewhere", isSidechain=True, agentId="a1")
    child.turn(f"Find the {WORD}.")
    machine.bring_in(str(parent.write(machine.home / f"{SESSION}.jsonl")))
    machine.bring_in(str(child.write(machine.home / SESSION / "subagents/agent-a1.jsonl")))
    store.ok("delete", session=machine.converse(WORD, f"An old {WORD}."))
    neighbour = machine.teach("blog", "figs")
    store.ok("remember", everywhere=True, text="Be brief")
    for name in names(store):
        store.ok("extract", session=name)
        store.ok("wait-for-extraction", session=name, timeout=60)
    assert len(store.ok("search", query=WORD)["hits"]) == 3
    assert machine.knows(WORD) == ["brief", WORD, WORD, WORD]
    return neighbour


@pytest.mark.parametrize("trash_first", [False, True])
def test_purge_leaves_no_byte_and_spares_the_rest(machine, trash_first):
    neighbour, store = fill(machine), machine.store
    for folder in WORD, "second":
        shutil.rmtree(machine.home / folder)
    if trash_first:
        store.ok("delete-project", project=machine.path(WORD))
    store.ok("delete-project", project=machine.path(WORD), purge=True)
    assert holders(machine.home / "data") == []
    assert names(store) == [neighbour]
    assert machine.knows("blog") == ["brief", "figs", "figs"]
    for file in (machine.home / "history").iterdir():
        store.ok("import", file=str(file), automatic=True)
    assert names(store) == [neighbour]


def test_without_purge_all_comes_back_beside_what_is_new(machine):
    neighbour, store = fill(machine), machine.store
    before = names(store)
    store.ok("delete-project", project=machine.path("second"))
    assert names(store) == [neighbour]
    assert machine.knows(WORD) == ["brief"]
    assert store.ok("search", query=WORD)["hits"] == []
    assert machine.projects() == {"blog": 1}

    machine.pin(WORD, "We ship again")
    back = store.ok("delete-project", project=machine.path(WORD), undo=True)
    assert (names(store), back["trashed_sessions"], back["trashed_memories"]) == (before, 1, 0)
    assert machine.knows(WORD) == ["again", "brief", WORD, WORD, WORD]
    assert len(store.ok("search", query=WORD)["hits"]) == 3


def test_prune_and_redact_reach_memories_in_the_trash(machine):
    shop = Project(machine.store)
    shop.remember(f"Plum {WORD}")
    shop.remember("Ask Zebulon")
    machine.store.ok("delete-project", project="shop")
    machine.store.ok("redact", text=f"Plum {WORD}")
    assert holders(machine.home / "data") == []
    assert holders(machine.home / "data", "zebulon") == ["project.json"]
    machine.store.ok("prune", older_than=3600)
    assert holders(machine.home / "data", "zebulon") == []


@pytest.mark.parametrize("then", ["undo", "purge the session"])
def test_a_models_line_in_the_trash_shares_the_fate_of_its_session(machine, then):
    store = machine.store
    shop = Project(store)
    session, (entry,) = shop.converse(f"The {WORD} is blue.")
    line = Memory("m1", f"Blue {WORD}.", "fact", "model", 1, [Source(session, entry, WORD)])
    read = {session: ReadMark(entry, 1)}
    store.portal.call(store.daemon.lists.change, "shop", lambda s: s.with_learned([line], {}, read))
    store.ok("delete-project", project="shop")
    if then == "undo":
        store.ok("delete-project", project="shop", undo=True)
        assert line.text in shop.memories()
    else:
        store.ok("delete", session=session, purge=True)
        assert holders(machine.home / "data") == []


def test_a_name_that_two_projects_have_used_costs_the_other_nothing(machine):
    store = machine.store
    for project in "blog", "shop", "wiki":
        store.ok("delete", session="chat")
        Project(store, project).converse(f"About the {project}s.", session="chat")
    store.ok("delete-project", project="shop", purge=True)
    assert (names(store), holders(machine.home / "data", "shops")) == (["chat"], [])
    store.ok("delete-project", project="wiki", purge=True)
    assert "transcript.jsonl" in holders(machine.home / "data", "blogs")


def test_a_lease_keeps_the_whole_project(machine):
    shop = Project(machine.store)
    first, _ = shop.converse("One.")
    shop.converse("Two.")
    shop.remember("Plums")
    machine.store.connect().ok("lock", session=first)
    assert machine.store.ask("delete-project", project="shop")["error"]["code"] == "locked"
    assert (len(names(machine.store)), list(shop.memories())) == (2, ["Plums"])


@pytest.mark.parametrize("folder", ["shop/src", "notes/misspelt"])
def test_a_folder_inside_a_project_does_not_remove_it(machine, folder):
    machine.init("shop")
    machine.converse("shop")
    machine.converse("notes")
    refusal = machine.store.ask("delete-project", project=machine.path(folder), purge=True)
    assert "only a folder in the project" in refusal["error"]["message"]
    assert machine.projects() == {"shop": 1, "notes": 1}


@pytest.mark.parametrize("purge", [False, True])
def test_after_a_crash_the_same_request_finishes(tmp_path, purge):
    disk, request = SimulatedDisk(tmp_path), {"project": "/work/shop", "purge": purge}
    with running(disk) as store:
        for name in "one", "two":
            store.ok("create", session=name, cwd="/work/shop")
            store.ok("append", session=name, entries=[said(f"The {WORD}.")])
        store.ok("remember", project="/work/shop", text=WORD)
        crashed = crashes_during(disk, lambda: store.ok("delete-project", **request))
    for each in crashed[:: len(crashed) // 15]:
        with running(each) as store:
            store.ok("delete-project", **request)
            assert names(store) == []
            if purge:
                assert WORD.encode() not in b"".join(each.after(power_cut).files().values())
            else:
                back = store.ok("delete-project", project="/work/shop", undo=True)
                assert (sorted(back["sessions"]), back["memories"]) == (["one", "two"], 1)


def test_the_command_shows_what_will_go_and_asks(own_daemon, user):
    def answering(answer, *options):
        ours, theirs = pty.openpty()
        with open(ours, "wb", 0) as keyboard, os.fdopen(theirs) as terminal:
            keyboard.write(answer)
            return own_daemon.run("rm", "--project", WORD, *options, stdin=terminal)

    neighbour = fill(user)
    unasked = own_daemon.run("rm", "--project", WORD, input="")
    declined = answering(b"n\n", "--purge")
    assert "add --yes" in unasked.stderr
    for line in "2 sessions", "1 subagent", "3 memories", "1 session already in the trash":
        assert f"  {line}\n" in declined.stderr
    assert (declined.returncode, len(names(user.store))) == (1, 4)

    assert "--undo" in answering(b"y\n").stderr
    assert names(user.store) == [neighbour]
    assert "add --purge" in own_daemon.run("rm", "--project", WORD, "--yes").stderr
    assert "gone for good" in own_daemon.run("rm", "--project", WORD, "--purge", "--yes").stdout
    assert list(own_daemon.data_dir.glob("trash/*")) == []
