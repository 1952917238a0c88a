import pytest

from tests.support.entries import compaction, ids, user


@pytest.fixture
def say(wire, name):
    def append(*entries):
        whole = [user(entry, id=entry) if isinstance(entry, str) else entry for entry in entries]
        wire.ok("append", session=name, entries=whole)

    return append


@pytest.fixture
def read(wire, name):
    return lambda **fields: wire.ok("read-path", session=name, **fields)


def test_unknown_session_or_leaf_is_not_found(wire, name, say):
    assert wire.refusal("read-path", session=name)["code"] == "not_found"
    say("a")
    assert wire.refusal("read-path", session=name, leaf="b")["code"] == "not_found"


def test_path_follows_the_chosen_branch(say, read):
    say("a", "b", user("c", id="c", parentId="a"), "d")

    assert ids(read()["entries"]) == ["a", "c", "d"]
    assert ids(read(leaf="b")["entries"]) == ["a", "b"]
    assert (read(leaf=None)["entries"], read(leaf=None)["leaf"]) == ([], None)


def test_leaf_entry_moves_the_leaf(say, read):
    say("a", "b", {"type": "leaf", "targetId": "a"}, "c")

    assert ids(read()["entries"]) == ["a", "c"]


@pytest.mark.parametrize(
    ("cut", "path"),
    [
        (compaction("b", id="z"), ["b", "c", "z", "d"]),
        (compaction("z", id="z"), ["z", "d"]),
        (compaction("b", id="z", retainedTail=[]), ["z", "d"]),
    ],
)
def test_path_starts_where_the_compaction_says(say, read, cut, path):
    say("a", "b", "c", cut, "d")

    assert ids(read()["entries"]) == path


def test_delta_holds_only_what_was_added(say, read):
    say("a", "b")
    first = read()
    unchanged = read(since=first["cursor"])
    say("c")
    grown = read(since=unchanged["cursor"])

    assert not first["delta"]
    assert (unchanged["delta"], unchanged["entries"]) == (True, [])
    assert (grown["delta"], ids(grown["entries"]), grown["leaf"]) == (True, ["c"], "c")


@pytest.mark.parametrize(
    ("change", "path"),
    [
        (user("c", id="c", parentId="a"), ["a", "c"]),
        ({"type": "leaf", "targetId": "a"}, ["a"]),
        (compaction("b", id="z"), ["b", "z"]),
    ],
)
def test_branch_change_or_compaction_replaces_the_result(say, read, change, path):
    say("a", "b")
    cursor = read()["cursor"]
    say(change)

    reply = read(since=cursor)

    assert (reply["delta"], ids(reply["entries"])) == (False, path)


def test_cursor_that_the_daemon_cannot_use_gives_the_whole_path(wire, name, say, read):
    say("a")
    wire.ok("append", session=f"{name}-other", entries=[user("other", id="a")])
    strangers = [
        "",
        "nonsense",
        "path:999999:00000000",
        wire.ok("read-context", session=name)["cursor"],
        wire.ok("read-path", session=f"{name}-other")["cursor"],
    ]

    for cursor in strangers:
        reply = read(since=cursor)
        assert (reply["delta"], ids(reply["entries"])) == (False, ["a"])


def test_cursor_outlives_eviction_and_a_restart(new_daemon):
    daemon = new_daemon({"cache": {"max_mb": 0}}).start()
    wire = daemon.wire()
    wire.ok("append", session="s", entries=[user("a", id="a")])
    cursor = wire.ok("read-path", session="s")["cursor"]
    wire.ok("append", session="s", entries=[user("b", id="b")])
    daemon.restart()

    reply = daemon.wire().ok("read-path", session="s", since=cursor)

    assert (reply["delta"], ids(reply["entries"])) == (True, ["b"])


def test_path_too_big_to_hold_arrives_whole_in_both_framings(chat, read):
    texts = [str(number) * 100_000 for number in range(10, 40)]
    chat.append_many(map(user, texts))

    for entries in (chat.path(), read()["entries"]):
        assert [entry["message"]["content"] for entry in entries] == texts
    assert [message["content"] for message in chat.context()] == texts
