"""Notes belong to a branch, and session-memory.md shows the current one's."""

from pathlib import Path

import pytest

from tests.support.entries import user
from tests.support.notes import noted


@pytest.fixture
def start(chat):
    """The first entry, after which two extractions have run: one there, and one on Postgres."""
    first = chat.append(user("Build the importer"))
    noted(chat)
    chat.append(user("Use Postgres for it"))
    assert "Postgres" in noted(chat)
    return first


@pytest.fixture
def file(chat, start):
    return Path(chat.read_notes().file)


def test_nothing_leaks_from_an_abandoned_branch(chat, start):
    abandoned = chat.describe().leaf
    chat.append(user("Use SQLite for it", parentId=start))

    assert chat.read_notes().through == start
    notes = noted(chat)
    assert "SQLite" in notes
    assert "Postgres" not in notes
    assert "Postgres" in chat.notes(abandoned)
    assert chat.notes(None) == ""


def test_file_follows_the_leaf_without_being_asked(chat, start, file):
    tip = chat.describe().leaf
    chat.set_leaf(start)
    assert "importer" in file.read_text()
    assert "Postgres" not in file.read_text()

    chat.set_leaf(tip)
    assert "Postgres" in file.read_text()

    chat.append(user("Something else", parentId=None))
    assert file.read_text() == ""


@pytest.mark.parametrize("replacement", [None, {"content": "Use a database for it"}])
def test_nothing_leaks_from_what_an_edit_removed(chat, file, replacement):
    target = chat.describe().leaf
    chat.append({"type": "context_edit", "targetId": target, "replacement": replacement})

    assert "Postgres" not in file.read_text() + chat.notes()
    notes = noted(chat)
    assert "Postgres" not in notes
    assert ("a database" in notes) == (replacement is not None)
    assert "Postgres" in chat.notes(target)


def test_nothing_leaks_from_what_an_editor_took_out_of_the_transcript(chat, start):
    transcript = Path(chat.describe().file)
    transcript.write_text(transcript.read_text().replace("Postgres", "REDACTED"))

    assert "Postgres" not in chat.notes()
    assert "REDACTED" in noted(chat)


def test_fork_inherits_the_notes_of_its_leaf(chat, name, start):
    whole, early = chat.fork(f"{name}-whole"), chat.fork(f"{name}-early", start)

    assert (whole.notes(), early.notes()) == (chat.notes(), chat.notes(start))
    assert Path(early.describe().file).with_name("session-memory.md").read_text() == early.notes()
    whole.append(user("Add an index"))
    assert "Postgres" in noted(whole)
    assert "Add an index" not in noted(chat)


def test_edit_by_hand_stays_until_new_notes_come_and_is_then_set_aside(chat, file):
    file.write_text("my own words")
    noted(chat)
    assert file.read_text() == "my own words"

    chat.append(user("Add an index"))
    notes = noted(chat)

    assert file.read_text() == notes
    assert [f.read_text() for f in file.parent.glob("session-memory.*.md")] == ["my own words"]


def test_our_own_file_is_never_set_aside_and_comes_back_if_removed(chat, file):
    file.unlink()

    assert chat.notes() == file.read_text() != ""
    assert list(file.parent.glob("session-memory.*.md")) == []


def test_checkpoints_are_thinned_but_keep_the_tips_of_branches(chat, start, file):
    abandoned = chat.describe().leaf
    chat.set_leaf(start)
    leaves = []
    for number in range(60):
        leaves.append(chat.append(user(f"Do step {number}")))
        noted(chat)

    assert len(list(file.parent.glob("notes/0*.json"))) <= 32
    assert chat.read_notes(abandoned).through == abandoned
    reached = [chat.read_notes(leaf).through for leaf in leaves]
    assert reached[-8:] == leaves[-8:]
    assert all(through in leaves[max(n - 8, 0) : n + 1] for n, through in enumerate(reached[8:], 8))


def test_file_that_cannot_be_written_does_not_fail_the_extraction(chat, file):
    file.unlink()
    file.mkdir()
    chat.append(user("Add an index"))

    assert "Add an index" in noted(chat)


def test_retried_fork_takes_no_later_notes_and_outlives_its_source(client, chat, wire, name):
    chat.append(user("Build the importer"))
    request = {"session": name, "to": f"{name}-fork", "id": "f" * 16}
    first = wire.ok("fork", **request)
    chat.append(user("Use Postgres for it"))
    noted(chat)

    assert wire.ok("fork", **request) == first
    assert client.session(request["to"]).notes() == ""
    chat.delete()
    assert wire.ok("fork", **request) == first
