"""The short cut for plain messages accepts, refuses and stores what the general route does."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sessionmem.protocol import jsontext
from sessionmem.protocol.errors import InvalidEntry
from sessionmem.protocol.limits import NAME_BYTES
from sessionmemd.transcript.draft import AnyDraft, MessageDraft, read_draft
from tests.support.entries import TIME, user
from tests.support.json_values import texts, values

ids = st.sampled_from(["a", "é" * NAME_BYTES, "a" * (NAME_BYTES + 1)]) | texts | values
entries = st.fixed_dictionaries(
    {"type": st.just("message"), "id": ids, "message": st.dictionaries(texts, values) | values},
    optional={"dialect": texts | values},
)


def outcome(read, text):
    try:
        draft = read(text)
    except InvalidEntry as refusal:
        return refusal.message
    line = draft.line(draft.id, "parent", TIME)
    assert b"\n" not in line
    return draft.type, dict(draft.links), json.loads(line)


@given(entries, st.sampled_from([None, 1]))
def test_both_routes_give_one_outcome(entry, indent):
    text = json.dumps(entry, indent=indent).encode()
    assert outcome(read_draft, text) == outcome(AnyDraft, text)


@pytest.mark.parametrize("more", [{}, {"dialect": "openai"}])
def test_a_plain_message_takes_the_short_cut(more):
    entry = {"id": "a", "type": "message", "message": user("hello")["message"], **more}
    assert isinstance(read_draft(jsontext.encode(entry)), MessageDraft)
