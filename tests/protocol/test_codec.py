import json

from hypothesis import given, settings
from hypothesis import strategies as st

from sessionmem.protocol import codec, requests
from sessionmem.protocol.errors import BadRequest, SessionMemError, TooLarge
from tests.support.json_values import texts, values

APPEND = rb'{"op":"append","session":"a","entries":[{"type":"x","n":[1.5,"\ud800"]}]}'
splinters = st.sampled_from([b"\\ud800", b"\\", b'"', b"1e999", b"NaN", b",", b"[", b"}", b""])


@settings(max_examples=400)
@given(st.integers(0, len(APPEND)), st.integers(0, 8), splinters | st.binary(max_size=8))
def test_damaged_request_is_json_or_is_refused(start, length, splinter):
    text = APPEND[:start] + splinter + APPEND[start + length :]
    try:
        request = codec.decode_request(text)
    except (BadRequest, TooLarge):
        return
    assert [json.loads(bytes(e)) for e in request.entries] == json.loads(text)["entries"]


@given(st.lists(values, max_size=3))
def test_entries_pass_through_byte_for_byte(entries):
    text = json.dumps({"op": "append", "session": "a", "entries": entries}).encode()
    request = codec.decode_request(text)
    assert [bytes(entry).decode() for entry in request.entries] == list(map(json.dumps, entries))


@given(st.sampled_from(SessionMemError.__subclasses__()), texts)
def test_error_keeps_its_class_message_and_details(kind, message):
    message = json.loads(json.dumps(message))
    try:
        codec.decode_reply(requests.Status(), codec.encode_error(kind(message, {"line": 3})))
    except kind as error:
        received = (error.message, error.details)
    assert received == (message, {"line": 3})
