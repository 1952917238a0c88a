from itertools import accumulate, pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sessionmem.protocol.errors import TooLarge
from sessionmem.protocol.framing import Frames, Lines, framing_for
from sessionmem.protocol.limits import REQUEST_BYTES
from tests.support.wire import frame

LIMIT = 12
cuts = st.lists(st.integers(0, 120))
line_bytes = st.lists(st.sampled_from(b"ab \r\n\n\xff"), max_size=120).map(bytes)


def drain(framing, data=b""):
    messages = []
    while True:
        try:
            message = framing.next_message() if messages else framing.take(data)
        except TooLarge:
            message = TooLarge
        if message is None:
            return messages
        messages.append(message)


def read(framing, stream, cuts):
    messages = []
    for start, stop in pairwise([0, *sorted(cuts), None]):
        messages += drain(framing, stream[start:stop])
        assert framing.buffered <= LIMIT + 4
    last = framing.finish()
    return messages if last is None else [*messages, last]


@given(st.lists(st.binary(max_size=2 * LIMIT)), cuts)
def test_frames_come_back_however_the_stream_is_split(bodies, cuts):
    stream = b"".join(map(frame, bodies))
    expected = [TooLarge if len(body) > LIMIT else body for body in bodies]
    assert read(Frames(LIMIT), stream, cuts) == expected
    assert read(Frames(LIMIT), stream, range(len(stream))) == expected
    assert read(Frames(LIMIT), stream, accumulate(len(frame(body)) for body in bodies)) == expected


@given(line_bytes, cuts)
def test_lines_come_back_however_the_stream_is_split(stream, cuts):
    # A blank line past the limit may be skipped or refused, so there is none here.
    lines = [line if line.strip() else line[:LIMIT] for line in stream.split(b"\n")]
    stream = b"\n".join(lines)
    expected = [TooLarge if len(line) > LIMIT else line for line in lines if line.strip()]
    assert read(Lines(LIMIT), stream, cuts) == expected
    assert read(Lines(LIMIT), stream, range(len(stream))) == expected


@given(st.binary(max_size=120), cuts)
def test_arbitrary_bytes_give_the_same_frames_whole_or_split(stream, cuts):
    assert read(Frames(LIMIT), stream, cuts) == read(Frames(LIMIT), stream, [])


@pytest.mark.parametrize("kind", [Frames, Lines])
def test_abandoned_message_costs_only_itself(kind):
    framing = kind()
    stream = framing.wrap(b"unwanted") + framing.wrap(b"next")
    framing.feed(stream[:6])
    assert drain(framing) == []
    framing.abandon()
    assert framing.buffered == 0
    framing.feed(stream[6:])
    assert drain(framing) == [b"next"]


def test_the_end_of_a_frame_is_never_taken_for_a_whole_one():
    body = b"ab" + frame(b"cd")
    assert read(Frames(LIMIT), frame(body), [6]) == [body]
    assert read(Frames(5), frame(body), [6]) == [TooLarge]


def test_cut_frame_is_never_taken_for_a_request():
    assert read(Frames(LIMIT), frame(b"{}   ")[:-1], []) == [b""]


def test_first_byte_chooses_the_framing():
    assert isinstance(framing_for(REQUEST_BYTES.to_bytes(4)[0]), Frames)
    assert all(isinstance(framing_for(byte), Lines) for byte in b"{ \t\r\n\xef")
