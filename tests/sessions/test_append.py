import json
import re
from pathlib import Path

import pytest

from tests.support.entries import compaction, ids, user


def file_of(wire, name):
    return Path(wire.ok("describe", session=name)["file"])


def test_append_creates_the_session_and_fills_in_what_is_missing(wire, name):
    reply = wire.ok("append", session=name, entries=[user("a"), user("b")])

    header, first, second = map(json.loads, file_of(wire, name).read_bytes().splitlines())
    assert (header["type"], header["version"]) == ("session", 3)
    assert reply["ids"] == ids([first, second])
    assert reply["leaf"] == second["id"]
    assert re.fullmatch("[0-9a-f]{8}", first["id"])
    assert (first["parentId"], second["parentId"]) == (None, first["id"])
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z", first["timestamp"])


@pytest.mark.parametrize(
    "value",
    [
        b"123456789012345678901234567890",
        b"1.10",
        b"1e999",
        b'"cut \\ud83d"',
        b'{"\\udc00":"\\\\ud83d \\ud83d\\ude00"}',
        '"one\u2028two\x85"'.encode(),
    ],
)
def test_every_value_is_stored_and_served_as_it_was_spelled(client, name, value):
    entry = b'{"type":"novel","value":%s}' % value
    request = b'{"op":"append","session":"%s","entries":[%s]}' % (name.encode(), entry)
    assert json.loads(client.call_raw(request))["ok"]

    served = client.call_raw(b'{"op":"read-path","session":"%s"}' % name.encode())
    assert b'"value":%s}' % value in served


def test_entry_printed_over_several_lines_is_stored_on_one(client, wire, name):
    request = {"op": "append", "session": name, "entries": [user("two\nlines")]}
    client.call_raw(json.dumps(request, indent=2).replace("\n", "\r\n").encode())

    _, line = file_of(wire, name).read_bytes().splitlines()
    assert json.loads(line)["message"]["content"] == "two\nlines"


@pytest.mark.parametrize(
    ("entry", "named"),
    [
        (user("x", parentId="nobody"), "nobody"),
        (user("x", parentId="later"), "later"),
        (user("x", id="self", parentId="self"), "self"),
        ({"type": "label", "targetId": "nobody", "label": "x"}, "nobody"),
        ({"type": "label", "targetId": "a", "label": 5}, "label"),
        (compaction("nobody"), "nobody"),
        ({"type": "message"}, "message"),
        ({"type": "message", "message": None}, "message"),
        ({"type": "leaf"}, "targetId"),
        ({"type": "context_edit", "targetId": "a"}, "replacement"),
        ({"type": "session"}, "session"),
        ({"message": {}}, "type"),
        (user("x", id=7), "id"),
        (user("x", timestamp=7), "timestamp"),
        ("text", "object"),
    ],
)
def test_one_bad_entry_refuses_the_whole_batch(wire, name, entry, named):
    wire.ok("append", session=name, entries=[user("a", id="a")])
    before = file_of(wire, name).read_bytes()

    batch = [user("good", id="good"), entry, user("later", id="later")]
    error = wire.refusal("append", session=name, entries=batch)

    assert (error["code"], error["details"]) == ("invalid_entry", {"index": 1})
    assert named in error["message"]
    assert file_of(wire, name).read_bytes() == before
    assert wire.ok("append", session=name, entries=[user("else", id="good")])["leaf"] == "good"


def test_refused_append_creates_no_session(wire, name):
    wire.refusal("append", session=name, entries=[user("x", parentId="nobody")])
    wire.refusal("append", session=name, entries=[user("x")], expect_leaf="somewhere")

    assert wire.refusal("describe", session=name)["code"] == "not_found"


def test_links_may_name_an_entry_of_the_same_batch_and_a_compaction_itself(wire, name):
    label = {"type": "label", "id": "l", "targetId": "a", "label": "start"}
    batch = [user("a", id="a"), label, compaction("c", id="c")]

    assert wire.ok("append", session=name, entries=batch)["ids"] == ["a", "l", "c"]


def test_expect_leaf_that_is_not_the_leaf_is_a_conflict(wire, name):
    wire.ok("append", session=name, entries=[user("a", id="a")], expect_leaf=None)
    wire.ok("append", session=name, entries=[user("b", id="b")], expect_leaf="a")

    for stale in ("a", None):
        error = wire.refusal("append", session=name, entries=[user("c")], expect_leaf=stale)
        assert (error["code"], error["details"]) == ("conflict", {"leaf": "b"})
    assert wire.ok("describe", session=name)["entry_count"] == 2


def test_retried_append_is_stored_once_also_after_a_restart(own_daemon):
    request = {"session": "s", "entries": [user("a", id="a", n=1)], "expect_leaf": None}
    wire = own_daemon.wire()
    wire.ok("append", **request)
    wire.ok("append", session="s", entries=[user("b", id="b")])
    before = file_of(wire, "s").read_bytes()
    own_daemon.kill()
    wire = own_daemon.start().wire()

    assert wire.ok("append", **request) == {"ok": True, "ids": ["a"], "leaf": "b"}
    respelled = {
        "n": 1.0,
        "id": "a",
        "message": {"content": "a", "role": "user"},
        "type": "message",
    }
    assert wire.ok("append", session="s", entries=[respelled])["ids"] == ["a"]
    assert file_of(wire, "s").read_bytes() == before


@pytest.mark.parametrize(
    "other",
    [user("other", id="a", n=1), user("a", id="a"), user("a", id="a", n=True, parentId=None)],
)
def test_known_id_with_other_content_is_a_conflict(wire, name, other):
    wire.ok("append", session=name, entries=[user("a", id="a", n=1)])

    assert wire.refusal("append", session=name, entries=[other])["code"] == "conflict"


def test_retry_skips_the_start_of_a_batch_that_outlived_a_crash(wire, name):
    batch = [user("b", id="b"), user("c", id="c"), user("d", id="d")]
    wire.ok("append", session=name, entries=[user("a", id="a"), *batch[:2]])

    reply = wire.ok("append", session=name, entries=batch, expect_leaf="a")

    assert reply["ids"] == ["b", "c", "d"]
    assert ids(wire.ok("read-path", session=name)["entries"]) == ["a", "b", "c", "d"]


def test_rest_of_a_batch_does_not_follow_a_stranger_when_a_leaf_was_expected(wire, name):
    batch = [user("b", id="b"), user("c", id="c")]
    wire.ok("append", session=name, entries=[user("a", id="a"), batch[0], user("x", id="x")])

    error = wire.refusal("append", session=name, entries=batch, expect_leaf="a")

    assert (error["code"], error["details"]) == ("conflict", {"leaf": "x"})


def test_torn_last_line_does_not_cost_the_next_append(wire, name):
    wire.ok("append", session=name, entries=[user("a", id="a")])
    with file_of(wire, name).open("ab") as file:
        file.write(b'{"type":"message","id":"torn","parentId":"a","mess')

    wire.ok("append", session=name, entries=[user("b", id="b")])

    assert ids(map(json.loads, file_of(wire, name).read_bytes().splitlines()[1:])) == ["a", "b"]


@pytest.mark.parametrize("bad_name", ["", "a\nb", "é" * 513, "\ud800"])
def test_impossible_session_name_is_a_bad_request(wire, bad_name):
    assert wire.refusal("append", session=bad_name, entries=[user("a")])["code"] == "bad_request"


def test_retry_of_a_stored_write_succeeds_under_another_connections_lease(daemon, wire, name):
    wire.ok("append", session=name, entries=[user("a", id="a")])
    daemon.wire().ok("lock", session=name)

    assert wire.ok("append", session=name, entries=[user("a", id="a")])["ids"] == ["a"]
    batch = [user("a", id="a"), user("b", id="b")]
    assert wire.refusal("append", session=name, entries=batch)["code"] == "locked"


def test_header_is_described_as_it_was_spelled(client, name):
    metadata = b'{"a":1.10,"b":1e999,"c":%s}' % (b"7" * 5000)
    request = b'{"op":"create","id":"h","session":"%s","metadata":%s}' % (name.encode(), metadata)

    assert metadata in client.call_raw(request)
    assert metadata in client.call_raw(request), "a retry"
