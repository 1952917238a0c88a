"""Whatever is sent, each request gets one reply, and that is never `internal`."""

import contextlib
import json
import socket
from itertools import pairwise

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sessionmem.protocol.codec import OPERATIONS
from tests.support.daemon import Daemon
from tests.support.entries import HEADER, assistant, compaction, jsonl, result, stored, user
from tests.support.json_values import texts, values

IDS = ["a", "b", "c", "d"]
SEED = [
    stored("a", None),
    assistant("ok", [("t", "read", {"path": "x"})], tokens=20_000, id="b"),
    result("t", id="c"),
]
ENTRIES = [
    *SEED,
    user("hi"),
    compaction("b"),
    compaction("d", id="d", retainedTail=[user("hi")["message"]]),
    {"type": "label", "targetId": "a", "label": "start"},
    {"type": "leaf", "targetId": "a"},
    {"type": "session_info", "name": "n"},
    {"type": "context_edit", "targetId": "a", "replacement": None},
    {"type": "model_change", "provider": "p", "modelId": "m"},
    {"type": "branch_summary", "fromId": "a", "summary": "s"},
]
extremes = st.sampled_from(
    [-1, 2**53, 2**64, 10**400, 1e308, "", "\ud800", "\0", "x" * 1025, [], {}]
)
wrong = extremes | values


@st.composite
def nearly(draw, value):
    """`value`, with one part at any depth replaced."""
    if not isinstance(value, dict | list) or not value or draw(st.integers(0, 4)) == 0:
        return draw(wrong)
    changed = value.copy()
    key = draw(st.sampled_from(list(value) if isinstance(value, dict) else range(len(value))))
    changed[key] = draw(nearly(value[key]))
    return changed


entries = st.sampled_from(ENTRIES)
names = st.sampled_from(["one", "two", "../three"])
leaves = st.sampled_from([*IDS, None])
counts = st.sampled_from([1, 0, 2, 50_000, 2**53])
FIELDS = {
    **dict.fromkeys(["session", "to"], names),
    **dict.fromkeys(["leaf", "expect_leaf", "id"], leaves),
    **dict.fromkeys(["after", "limit", "keep_tokens", "context_tokens", "older_than"], counts),
    **dict.fromkeys(["dry_run", "purge", "all_branches"], st.booleans()),
    **dict.fromkeys(["timeout", "wait", "ttl"], st.sampled_from([0.001, 0, 1e-300])),
    "max_tokens": counts,
    "headroom": st.sampled_from([0, 0.5, 1]),
    "keep_unanswered": st.booleans(),
    "entries": st.lists(entries | entries.flatmap(nearly), min_size=1, max_size=3),
    "metadata": st.dictionaries(texts, wrong, max_size=2),
    "file": st.sampled_from(
        ["good.jsonl", "missing", "", "good.jsonl/x", "\0", "\ud800", "x" * 300]
    ),
}


@st.composite
def requests(draw, op, folder):
    fields = msgspec.structs.fields(OPERATIONS[op])
    request = {
        field.name: draw(FIELDS.get(field.name, texts))
        for field in fields
        if field.required or field.name == "timeout" or draw(st.booleans())
    }
    if request and draw(st.integers(0, 2)) == 0:
        name, value = draw(st.sampled_from(list(request))), draw(wrong)
        is_long_wait = name in ("timeout", "wait") and isinstance(value, int | float)
        request[name] = -1 if is_long_wait else value
    if isinstance(request.get("file"), str):
        request["file"] = f"{folder}/{request['file']}"
    return request


@pytest.fixture(scope="module")
def target():
    with contextlib.closing(Daemon({"storage": {"fsync": False}}).start()) as daemon:
        (daemon.home / "good.jsonl").write_bytes(jsonl(HEADER, stored("a", None)))
        yield daemon
        assert daemon.stop() == 0
        assert [event for event in daemon.log_events() if "exception" in event] == []


@pytest.mark.slow
@pytest.mark.parametrize("op", OPERATIONS)
@settings(max_examples=25)
@given(data=st.data())
def test_nearly_valid_request_is_answered(target, op, data):
    with contextlib.closing(target.wire()) as wire:
        wire.ok("delete", session="one", purge=True)
        wire.ok("append", session="one", entries=SEED)
        for step in ["append", op, op]:
            reply = wire.ask(step, **data.draw(requests(step, target.home)))
            assert reply["ok"] or reply["error"]["code"] != "internal", reply


pieces = st.binary(max_size=12) | st.sampled_from(
    [b"\n", b"\0\0\0\x02", b"\0\0\0\x0d", b'{"op":"list"}', b'{"op":', b"\x04\xff\xff\xff", b"{}"]
)


@settings(max_examples=200)
@given(st.lists(pieces, min_size=1).map(b"".join), st.lists(st.integers(0, 60)))
def test_arbitrary_bytes_get_well_formed_replies_and_then_the_end(target, stream, cuts):
    with socket.socket(socket.AF_UNIX) as client, client.makefile("rb") as incoming:
        client.connect(str(target.socket))
        for start, stop in pairwise([0, *sorted(cuts), None]):
            client.sendall(stream[start:stop])
        client.shutdown(socket.SHUT_WR)
        if stream[:1] > b"\x04":
            replies = incoming.readlines()
            assert len(replies) == sum(bool(line.strip()) for line in stream.split(b"\n"))
        else:
            replies = list(iter(lambda: incoming.read(int.from_bytes(incoming.read(4))), b""))
            assert bool(replies) == bool(stream)
    for reply in map(json.loads, replies):
        assert reply["ok"] or reply["error"]["code"] in ("bad_request", "too_large")
