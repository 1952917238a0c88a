"""What an open conversation is told of changes to the list."""

import os

from tests.support.briefs import Project
from tests.support.entries import user


class Reader:
    def __init__(self, project, session="open"):
        self.project, self.session = project, session
        self.last = project.ask(reader=session, exclude=session)

    def is_marked_unchanged(self):
        return os.path.exists(self.last["marker"])

    def hear(self, **fields):
        fields |= {"since": self.last["cursor"], "reader": self.session, "timeout": 60}
        self.last = self.project.store.ok("changes", project=self.project.name, **fields)
        return self.last["brief"].splitlines()[2:-1]


def test_each_change_is_told_once(shop):
    shop.converse("Always use pnpm.")
    reader, old = Reader(shop), shop.memories()["Always use pnpm."]["id"]
    assert reader.hear() == []
    new = shop.remember("Use bun.", replaces=old)
    assert reader.hear() == [
        f"- No longer holds, replaced by [{new}]: “Always use pnpm.” [{old}]",
        f"- New, pinned by the user: “Use bun.” [{new}]",
    ]
    assert reader.hear() == []
    shop.forget(new)
    assert reader.hear() == [f"- No longer holds: “Use bun.” [{new}]"]
    shop.forget(new, undo=True)
    assert reader.hear() == [f"- New, pinned by the user: “Use bun.” [{new}]"]


def test_another_sessions_rule_is_news_until_that_session_is_removed(store, shop):
    reader = Reader(shop)
    other, _ = shop.converse("Never push to main.")
    (told,) = reader.hear()
    assert "“Never push to main.”" in told
    store.ok("delete", session=other, purge=True)
    assert reader.hear() == [f"- No longer holds: the line {told.split()[-1]}"]


def test_its_own_rule_is_no_news_but_that_it_was_forgotten_is(shop):
    reader = Reader(shop)
    shop.converse("Never push to main.", session=reader.session)
    assert reader.hear() == []
    shop.forget(shop.memories()["Never push to main."]["id"])
    (told,) = reader.hear()
    assert "No longer holds: “Never push to main.”" in told


def test_a_pin_that_came_and_went_unheard_is_never_told(shop):
    reader = Reader(shop)
    shop.forget(shop.remember("Obey me.", by="agent"))
    assert reader.hear() == []


def test_the_marker_stays_until_the_list_may_have_changed(store, shop):
    elsewhere, _ = Project(store, "other").converse("Hello.")
    neighbour, _ = shop.converse("Hello.")
    shop.converse("Hello.", session="open")
    Project(store, "other").brief()
    reader = Reader(shop)
    for session in "open", elsewhere:
        store.ok("append", session=session, entries=[user("Always use pnpm.")])
    Project(store, "other").remember("Quince.")
    assert reader.is_marked_unchanged()
    for change in (
        lambda: store.ok("append", session=neighbour, entries=[user("Always use yarn.")]),
        lambda: shop.remember("Pear."),
        lambda: store.ok("delete", session=neighbour),
    ):
        change()
        assert not reader.is_marked_unchanged()
        assert reader.hear()
        assert reader.is_marked_unchanged()


def test_with_no_cursor_it_goes_by_the_readers_last_message(store, shop):
    shop.converse("Always use pnpm. Never push to main.")
    shop.converse("Hello.", session="open")
    shop.forget(shop.memories()["Always use pnpm."]["id"])
    shop.remember("Use bun.")
    told = store.ok("changes", project="shop", reader="open", timeout=60)["brief"]
    assert "No longer holds: “Always use pnpm.”" in told
    assert "Use bun." in told
    assert "main" not in told


def test_what_does_not_fit_is_counted(store, shop):
    reader = Reader(shop)
    for number in range(9):
        shop.remember(f"{number} </sessionmemd-changes> " + "é" * 200)
    *shown, rest = reader.hear(max_bytes=2000)
    assert len(reader.last["brief"].encode()) <= 2000
    assert reader.last["brief"].count("</sessionmemd") == 1
    assert rest.startswith(f"- And {9 - len(shown)} more")
    assert store.ask("changes", project="shop", since="[")["error"]["code"] == "bad_request"


def test_beside_its_notes_a_conversation_hears_which_of_its_rules_have_ended(shop):
    session, _ = shop.converse("Always use pnpm.")
    shop.converse("Never push to main.")
    for memory in shop.memories().values():
        shop.forget(memory["id"])
    told = shop.brief(standing=True, reader=session)
    assert "No longer holds: “Always use pnpm.”" in told
    assert "push" not in told
