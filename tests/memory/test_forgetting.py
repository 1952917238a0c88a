"""`forget` of an entry."""

import pytest

from tests.support.briefs import Project
from tests.support.entries import assistant, compaction, user
from tests.support.in_process import running_in
from tests.support.records import ClaudeLog, CodexLog

WORD = "quince"
RULE = f"Always use {WORD} jam."


def take_notes(store, session):
    store.ok("extract", session=session)
    assert store.ok("wait-for-extraction", session=session)["outcome"] == "done"


def places_with_the_word(store, project, session):
    notes = store.ok("read-notes", session=session)
    shown = {
        "notes": notes,
        "brief": project.brief(),
        "search": store.ok("search", query=WORD)["hits"],
        "list": store.ok("list", prefix=session),
        "messages": store.ok("read-messages", session=session),
    }
    return {place for place, text in shown.items() if WORD in str(text)}


def files_with_the_word(folder):
    files = (file for file in folder.rglob("*") if file.is_file())
    return {file.name for file in files if WORD.encode() in file.read_bytes()}


def test_it_leaves_everything_but_the_transcript_at_once(store, shop, tmp_path):
    session, (entry, *_) = shop.converse(RULE, assistant("Noted."), "Never push to main.")
    take_notes(store, session)
    earlier = store.ok("describe", session=session)["leaf"]
    store.ok("append", session=session, entries=[user(f"Step {n}.") for n in range(20)])
    take_notes(store, session)
    assert len(places_with_the_word(store, shop, session)) == 5

    store.ok("forget", session=session, id=entry)
    assert files_with_the_word(tmp_path) == {"transcript.jsonl"}
    assert places_with_the_word(store, shop, session) == set()
    assert WORD not in store.ok("read-notes", session=session, leaf=earlier)["notes"]
    assert "Never push to main." in store.ok("read-notes", session=session)["notes"]
    assert shop.rules() == ["Never push to main."]
    summary = store.ok("compact", session=session, keep_tokens=0)["summary"]
    assert "Never push" in summary
    assert WORD not in summary
    assert store.ok("read-messages", session=session)["forgotten"] == [entry]
    assert RULE in str(store.ok("get-entry", session=session, id=entry))
    store.ok("forget", session=session, id=entry)
    assert store.ask("forget", session=session, id="unknown")["error"]["code"] == "not_found"


def test_it_leaves_forks_made_before_and_after(store, shop, tmp_path):
    session, (entry, _) = shop.converse(RULE, "Never push to main.")
    take_notes(store, session)
    store.ok("fork", session=session, to="before")
    assert len(places_with_the_word(store, shop, "before")) == 5
    store.ok("forget", session=session, id=entry)
    store.ok("fork", session=session, to="after")
    for fork in ("before", "after"):
        assert places_with_the_word(store, shop, fork) == set()
    assert files_with_the_word(tmp_path) == {"transcript.jsonl"}


def test_a_stranger_with_the_same_id_is_not_forgotten(store, shop):
    session, _ = shop.converse(user(RULE, id="m1"))
    shop.converse(user("Never push to main.", id="m1"))
    shop.converse(user(RULE, id="m1"))
    store.ok("forget", session=session, id="m1")
    assert shop.rules() == [RULE, "Never push to main."]


@pytest.mark.parametrize("make_log", [ClaudeLog, CodexLog])
@pytest.mark.parametrize("name", [None, "under another name"])
def test_it_stays_out_after_a_purge_a_restart_and_another_import(tmp_path, make_log, name):
    log = make_log()
    log.turn(RULE)
    file = str(log.write(tmp_path / "log.jsonl"))
    with running_in(tmp_path / "data") as store:
        session = store.ok("import", file=file)["session"]
        (hit,) = store.ok("search", query=WORD)["hits"]
        store.ok("forget", session=session, id=hit["id"])
        store.ok("delete", session=session, purge=True)
        assert files_with_the_word(tmp_path / "data") == set()
    log.turn("Never push to main.")
    log.write(tmp_path / "log.jsonl")
    with running_in(tmp_path / "data") as store:
        session = store.ok("import", file=file, session=name)["session"]
        take_notes(store, session)
        project = Project(store, "/work/shop")
        assert places_with_the_word(store, project, session) == set()
        assert project.rules() == ["Never push to main."]


def test_another_agents_summary_is_not_carried_on(store, shop):
    steps = [user(f"Step {n}.") for n in range(20)]
    session, _ = shop.converse(user("Start.", id="a"), compaction("a", RULE, id="c"), *steps)
    assert WORD in store.ok("compact", session=session, keep_tokens=0, dry_run=True)["summary"]
    store.ok("forget", session=session, id="c")
    assert WORD not in store.ok("compact", session=session, keep_tokens=0)["summary"]


def test_forgetting_a_later_word_leaves_the_rule_alone(store, shop):
    shop.converse("Always use pnpm.")
    session, (entry,) = shop.converse("Stop using pnpm.")
    assert "Stop using pnpm." in shop.rules()[0]
    store.ok("forget", session=session, id=entry)
    assert shop.rules() == ["Always use pnpm."]
