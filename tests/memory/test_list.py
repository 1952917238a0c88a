"""The list: reading it, correcting it, and a model's lines in it."""

import time

import pytest

from sessionmem.protocol.replies import Memory, Source
from sessionmemd.memory.stored import ReadMark, StoredList, Verdict, memory_id
from tests.support.briefs import Project
from tests.support.entries import user
from tests.support.in_process import running_in
from tests.support.records import iso

PNPM, MAIN = "Always use pnpm.", "Never push to main."


def refusal(store, op, **fields):
    return store.ask(op, **fields)["error"]["code"]


def learned(text, *sources):
    return Memory(memory_id(text, "model"), text, "fact", "model", 1.0, list(sources))


def learn(store, added=(), ended=None, read=None):
    def edit(stored):
        return stored.with_learned(added, ended or {}, read or {})

    store.portal.call(store.daemon.lists.change, "shop", edit)


def test_a_rule_that_is_said_twice_is_one_line(shop):
    said = [shop.converse(PNPM), shop.converse(PNPM)]
    (rule,) = shop.memories().values()
    assert (rule["kind"], rule["by"], rule["state"]) == ("rule", "quote", "current")
    assert [(s["session"], [s["id"]]) for s in rule["sources"]] == said[::-1]
    assert shop.ask()["memories"] == [rule["id"]]


def test_forget_takes_one_line_for_good_and_undo_brings_it_back(tmp_path):
    with running_in(tmp_path) as store:
        shop = Project(store)
        session, _ = shop.converse(f"{PNPM} {MAIN}")
        before = shop.memories()
        shop.forget(before[PNPM]["id"])
        store.ok("fork", session=session, to="fork")
    assert not any(b"pnpm" in file.read_bytes() for file in tmp_path.glob("memory/*"))
    for file in tmp_path.glob("sessions/*/takeaways.json"):
        file.unlink()
    with running_in(tmp_path) as store:
        shop = Project(store)
        assert [rule["id"] for rule in shop.memories().values()] == [before[MAIN]["id"]]
        assert shop.memories(all=True)[PNPM]["state"] == "forgotten"
        assert MAIN in shop.brief()
        assert "pnpm" not in shop.brief()
        shop.forget(before[PNPM]["id"], undo=True)
        assert PNPM in shop.brief()


def test_a_forgotten_rule_holds_again_if_the_user_says_it_again(store, shop):
    session, _ = shop.converse(PNPM)
    shop.forget(shop.memories()[PNPM]["id"])
    store.ok("append", session=session, entries=[user(PNPM) | {"timestamp": iso(time.time() + 1)}])
    shop.forget(shop.memories()[PNPM]["id"])
    assert shop.memories() == {}


def test_a_correction_keeps_the_old_line_on_record(store, shop):
    shop.converse(PNPM)
    old = shop.memories()[PNPM]["id"]
    (new,) = {shop.remember("Use bun.", replaces=old) for _ in range(2)}
    assert list(shop.memories()) == ["Use bun."]
    assert "pnpm" not in shop.brief()
    assert shop.memories(all=True)[PNPM]["replaced_by"] == new
    assert refusal(store, "remember", project="shop", text="Use npm.", replaces=old) == "conflict"
    assert refusal(store, "remember", project="shop", text="Use npm.", replaces="x") == "not_found"
    assert list(shop.memories()) == ["Use bun."]


def test_an_agent_changes_only_what_an_agent_pinned(store, shop):
    session, (entry,) = shop.converse(PNPM)
    own = shop.remember("The port is 1.", by="agent")
    as_agent = {"project": "shop", "by": "agent"}
    for users in shop.remember(MAIN), shop.memories()[PNPM]["id"]:
        assert refusal(store, "remember", **as_agent, text="No.", replaces=users) == "bad_request"
        assert refusal(store, "forget", **as_agent, id=users) == "bad_request"
    assert refusal(store, "forget", session=session, id=entry, by="agent") == "bad_request"
    own = shop.remember("The port is 2.", by="agent", replaces=own)
    assert set(shop.memories()) == {PNPM, MAIN, "The port is 2."}
    shop.forget(own)
    assert refusal(store, "forget", **as_agent, id=own, undo=True) == "bad_request"
    assert refusal(store, "remember", **as_agent, text="The port is 2.") == "conflict"


def test_everywhere_holds_in_folders_but_not_in_named_projects(store, shop, tmp_path):
    folder, named_like_one = Project(store, str(tmp_path)), Project(store, "/tenants/42")
    named_like_one.converse("Hello.")
    folder.brief()
    pin = store.ok("remember", text="Answer in Dutch.", everywhere=True)["id"]
    assert folder.memories()["Answer in Dutch."]["everywhere"]
    assert "Dutch" in folder.brief()
    assert "Dutch" in Project(store, "/").brief()
    assert "Dutch" not in shop.brief() + named_like_one.brief()
    assert refusal(store, "forget", project="shop", id=pin) == "not_found"
    assert refusal(store, "remember", project="shop", text="x", everywhere=True) == "bad_request"
    corrected = folder.remember("Answer in Frisian.", replaces=pin)
    assert [memory["id"] for memory in store.ok("memories")["memories"]] == [corrected]
    folder.forget(corrected)
    assert folder.brief() == ""


def test_quotations_give_way_as_far_as_a_model_has_read(store, shop):
    session, (first, _) = shop.converse(PNPM, MAIN)
    mark = ReadMark(first, shop.memories()[PNPM]["time"])
    line = learned("The package manager is pnpm.", Source(session, first, "use pnpm"))
    learn(store, [line], read={session: mark})
    assert set(shop.memories(all=True)) == {line.text, MAIN}


@pytest.mark.parametrize("erasure", ["delete", "forget"])
def test_a_models_line_goes_with_its_last_source(store, shop, tmp_path, erasure):
    said = {fruit: shop.converse(f"The {fruit} is ripe.") for fruit in ("quince", "medlar")}
    sources = [Source(name, ids[0], fruit) for fruit, (name, ids) in said.items()]
    learn(store, [learned("Harvest now.", *sources)])
    for source in sources:
        assert "Harvest now." in shop.memories()
        fields = {"id": source.id} if erasure == "forget" else {}
        store.ok(erasure, session=source.session, **fields)
        assert not any(source.quote in f.read_text() for f in tmp_path.glob("data/memory/*"))
    assert "Harvest now." not in shop.memories(all=True)


def test_a_model_cannot_touch_a_pin_or_bring_back_what_was_forgotten():
    pin, line = Memory("p", "Mine.", "rule", "user", 1.0), learned("Wrong.", Source("s", "a"))
    stored = StoredList(2, "shop", [pin, line]).with_verdict(line.id, Verdict("forgotten", 2.0))
    forged = Memory("p", "Not yours.", "rule", "model", 3.0)
    assert stored.with_learned([forged, line], {"p": None, line.id: None}, {}) == stored


def test_an_entry_is_brought_back(store, shop):
    session, (entry,) = shop.converse(PNPM)
    store.ok("forget", session=session, id=entry)
    assert shop.memories(all=True) == {}
    store.ok("forget", session=session, id=entry, undo=True)
    assert list(shop.memories()) == [PNPM]
    assert store.ok("search", query="pnpm")["hits"]
