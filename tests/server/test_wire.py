"""Framing, ordering and refusals, over a bare socket."""

import json
import socket

import pytest

from sessionmem.protocol.limits import NESTING
from tests.support.entries import ids, user
from tests.support.watching import wait_until_taken
from tests.support.wire import Wire, frame


def line(body):
    return body + b"\n"


def request(op, **fields):
    return json.dumps({"op": op, **fields}, ensure_ascii=False).encode()


both_framings = pytest.mark.parametrize(
    ("wrap", "receive"), [(line, Wire.receive), (frame, Wire.receive_frame)], ids=["line", "frame"]
)


@both_framings
def test_request_may_arrive_byte_by_byte(wire, name, wrap, receive):
    for byte in wrap(request("append", session=name, entries=[user("é😀\u2028")])):
        wire.socket.sendall(bytes([byte]))
        wait_until_taken(wire)
    assert receive(wire)["ok"]
    wire.socket.sendall(wrap(request("read-path", session=name)))
    assert receive(wire)["entries"][0]["message"]["content"] == "é😀\u2028"


@both_framings
def test_pipeline_is_answered_in_order_after_a_half_close(wire, name, wrap, receive):
    expected = [f"e{number}" for number in range(20)]
    appends = [request("append", session=name, entries=[user("hi", id=i)]) for i in expected]
    bodies = [*appends, b"{broken", request("read-path", session=name)]
    wire.socket.sendall(b"".join(map(wrap, bodies)))
    wire.socket.shutdown(socket.SHUT_WR)
    assert [receive(wire)["leaf"] for _ in appends] == expected
    assert receive(wire)["error"]["code"] == "bad_request"
    assert ids(receive(wire)["entries"]) == expected
    assert wire.receive() is None


def test_lines_may_have_a_bom_crlf_blanks_and_no_last_newline(wire):
    wire.socket.sendall(b'\xef\xbb\xbf{"op":"list"}\r\n\r\n  \n{"op":"list"}')
    wire.socket.shutdown(socket.SHUT_WR)
    assert [reply["ok"] for reply in iter(wire.receive, None)] == [True, True]


def test_indented_frame_can_be_read_back_as_one_line(daemon, wire, name):
    body = json.dumps({"op": "append", "session": name, "entries": [user("hi")]}, indent=2)
    wire.socket.sendall(frame(body.encode()))
    assert wire.receive_frame()["ok"]
    assert len(daemon.wire().ok("read-path", session=name)["entries"]) == 1


def test_cut_frame_is_refused_even_if_its_start_is_a_request(daemon, wire, name):
    wire.socket.sendall(frame(request("create", session=name) + b"  ")[:-1])
    wire.socket.shutdown(socket.SHUT_WR)
    assert wire.receive_frame()["error"]["code"] == "bad_request"
    assert daemon.wire().refusal("describe", session=name)["code"] == "not_found"


def test_half_close_leaves_a_wait_standing(wire, chat):
    chat.create()
    wire.send("list-entries", session=chat.name, wait=600)
    wire.socket.shutdown(socket.SHUT_WR)
    wait_until_taken(wire)
    entry_id = chat.append_message("user", "late")
    assert ids(wire.receive()["entries"]) == [entry_id]


def test_full_close_cancels_a_wait_and_so_ends_the_lease(daemon, wire, chat):
    chat.create()
    wire.ok("lock", session=chat.name)
    wire.send("list-entries", session=chat.name, wait=600)
    wait_until_taken(wire)
    wire.close()
    assert daemon.wire().ask("lock", session=chat.name, timeout=30) == {"ok": True}


def test_request_is_carried_out_though_its_client_has_left(wire, chat):
    chat.create()
    for entry_id in "ab":
        wire.send("append", session=chat.name, entries=[user("hi", id=entry_id)])
    wire.close()
    assert ids(chat.list_entries(after=1, wait=30).entries) == ["b"]


APPEND = b'{"op":"append","session":"NAME","entries":[{"type":"custom"%s}]%s}'
REFUSED = {
    "cut": (APPEND[:40], "bad_request", "not one whole JSON object"),
    "two objects": (APPEND % (b"", b"") * 2, "bad_request", "trailing characters"),
    "array": (b"[]", "bad_request", '{"op":"status"}'),
    "no op": (b'{"session":"NAME"}', "bad_request", 'no "op"'),
    "unknown op": (b'{"op":"apend"}', "bad_request", "'apend'; use one of: append"),
    "unknown field": (APPEND % (b"", b',"leef":1'), "bad_request", "`leef`"),
    "missing field": (b'{"op":"append","session":"NAME"}', "bad_request", "`entries`"),
    "wrong type": (APPEND % (b"", b',"expect_leaf":[1]'), "bad_request", "expect_leaf"),
    "endless number": (b'{"op":"list","limit":%s}' % (b"1" * 10**6), "bad_request", "limit"),
    "latin-1": (APPEND % (b',"x":"\xe9"', b""), "bad_request", "not UTF-8"),
    "NaN": (APPEND % (b',"x":NaN', b""), "bad_request", "JSON"),
    "unknown parent": (APPEND % (b',"parentId":"ghost"', b""), "invalid_entry", "ghost"),
    "nesting": (APPEND % (b',"x":' + b"[" * 5000 + b"]" * 5000, b""), "too_large", str(NESTING)),
}


@both_framings
@pytest.mark.parametrize("fault", REFUSED)
def test_bad_request_is_explained_and_writes_nothing(wire, name, wrap, receive, fault):
    body, code, words = REFUSED[fault]
    wire.socket.sendall(wrap(body.replace(b"NAME", name.encode())))
    error = receive(wire)["error"]
    assert error["code"] == code
    assert words in error["message"]
    wire.socket.sendall(wrap(request("describe", session=name)))
    assert receive(wire)["error"]["code"] == "not_found"
