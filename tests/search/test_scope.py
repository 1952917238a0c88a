"""Which entries a search covers: branches, compactions, edits and damage."""

import pytest

from sessionmem import InvalidSession, NotFound
from tests.support.entries import HEADER, assistant, compaction, jsonl, stored, user
from tests.support.searching import found, token


def edit(target, content, **fields):
    replacement = content and {"content": content}
    return {"type": "context_edit", "targetId": target, "replacement": replacement, **fields}


@pytest.mark.parametrize("query", ["word", ""])
def test_an_unknown_session_is_not_found(chat, query):
    with pytest.raises(NotFound):
        chat.search(query)


def test_what_was_just_appended_is_found_in_all_sessions(client, chat):
    for _ in range(3):
        word = token()
        chat.append(user(word, id=word))
        assert found(client, word) == [word]


def test_search_follows_the_leaf(client, chat, wire):
    word = token()
    chat.append_many([user("root", id="root"), user(word, id="left")])
    chat.append(user(word, id="right", parentId="root"))
    assert found(chat, word) == found(client, word) == ["right"]
    chat.set_leaf("left")
    assert found(chat, word) == found(client, word) == ["left"]
    chat.set_leaf(None)
    assert found(chat, word) == found(client, word) == []
    assert sorted(found(chat, word, all_branches=True)) == ["left", "right"]
    assert len(wire.ok("search", query=word, all_branches=True)["hits"]) == 2


def test_the_limit_counts_only_the_current_branch(chat):
    chat.append(user("needle among many other words", id="kept"))
    chat.append_many([user("needle") for _ in range(50)])
    chat.set_leaf("kept")
    assert found(chat, "needle", limit=1) == ["kept"]


def test_a_phrase_of_an_abandoned_branch_brings_up_no_lookalike(chat):
    chat.append_many(
        [user("the kept plan B marker", id="kept"), user("the abandoned plan A marker")]
    )
    chat.set_leaf("kept")
    assert found(chat, "abandoned plan marker") == found(chat, "plan A") == []


def test_what_compaction_dropped_is_found_once(chat):
    chat.append(user("Always deploy to heliotrope first.", id="dropped"))
    chat.append_many([make("filler " * 50) for _ in range(10) for make in (assistant, user)])
    assert "heliotrope" in chat.compact(keep_tokens=1).summary
    assert found(chat, "heliotrope") == ["dropped"]


def test_the_summaries_of_others_are_found(chat):
    chat.append_many(
        [
            user("start", id="start"),
            {
                "type": "branch_summary",
                "id": "branch",
                "fromId": "start",
                "summary": "tried quinces",
            },
            compaction("start", "settled on medlars", id="compaction"),
        ]
    )
    assert found(chat, "quinces") + found(chat, "medlars") == ["branch", "compaction"]


def test_what_an_edit_removed_is_not_found_on_its_branch(client, chat):
    word = token()
    chat.append(user(word, id="said"))
    assert found(chat, word) == ["said"]
    chat.append_many([edit("said", None), compaction("said")])
    assert found(chat, word) == found(client, word) == []
    chat.set_leaf("said")
    assert found(chat, word) == ["said"]


def test_only_the_latest_replacement_is_found(chat):
    chat.append_many(
        [user("first", id="said"), edit("said", "second"), edit("said", "third", id="edit")]
    )
    assert [found(chat, word) for word in ("first", "second", "third")] == [[], [], ["edit"]]


def test_a_fork_and_an_import_are_found(client, chat, name, tmp_path):
    word = token()
    (tmp_path / "old.jsonl").write_bytes(jsonl(HEADER, stored("a", None, word)))
    client.call("import", file=str(tmp_path / "old.jsonl"), session=name)
    chat.fork(f"{name}-fork")
    assert sorted(hit.session for hit in client.search(word)) == [name, f"{name}-fork"]


@pytest.mark.parametrize(
    "damaged", [b"\0not a transcript", jsonl(HEADER, stored("a", "lost", "words"))], ids=len
)
def test_a_damaged_session_says_so_and_hides_no_other(client, chat, damaged):
    word = token()
    client.session(word).append(user(word, id="sound"))
    chat.append(user(word))
    assert len(client.search(word)) == 2
    with open(chat.describe().file, "wb") as file:
        file.write(damaged)
    with pytest.raises(InvalidSession):
        chat.search("words")
    assert found(client, word) == ["sound"]
    chat.delete(purge=True)
