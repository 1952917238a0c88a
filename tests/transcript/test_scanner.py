"""Each kind of damage, at any place, several at once, and however the bytes arrive."""

import codecs
import json

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from sessionmem.protocol.errors import InvalidSession, TooLarge
from sessionmemd.sessions.rewrite import clean_header, clean_lines
from sessionmemd.transcript import context, scanner
from sessionmemd.transcript.envelope import KINDS_BY_TYPE
from sessionmemd.transcript.index import Index
from sessionmemd.transcript.path import find_path
from sessionmemd.transcript.reader import Reader
from sessionmemd.transcript.scanner import Scanner
from sessionmemd.transcript.tree import NO_ENTRY
from tests.support.entries import HEADER, TIME, compaction, ids, jsonl, stored, user
from tests.support.trees import random_tree

steps = st.integers(1, 400)
trees = st.builds(random_tree, st.integers(0, 10**6), st.integers(1, 12))


def scan(data, step=2**30):
    def read_at(offset, length):
        return data[offset : offset + length]

    index = Index()
    feeder = Scanner(index, read_at)
    for start in range(0, len(data), step):
        feeder.feed(data[start : start + step])
    feeder.finish()
    return index, Reader(index.tree, read_at)


def entries_in(data, step=2**30):
    index, reader = scan(data, step)
    return [json.loads(reader.repaired_entry(position)) for position in range(len(index.tree))]


def kinds_in(data):
    return [(fault.kind, fault.line, fault.guess) for fault in scan(data)[0].damage]


def lines_of(lines):
    return b"".join(line + b"\n" for line in lines)


def habits(line):
    """What an editor may make of a line."""
    return st.sampled_from([line, line + b"\r", line + b"  \t", b"\r\n \n" + line, b"  " + line])


@st.composite
def safe_faults(draw, line, earlier):
    """The line and its newline, with one fault that loses nothing of it."""
    torn = line[: draw(st.integers(1, len(line) - 1))]
    zeros = b"\0" * draw(st.integers(1, 600))
    junk = draw(st.sampled_from([b"null", b"42", b"[]", b'"text"', b"{}", b"\xff\xfe", b"<<<<<<<"]))
    choices = [
        torn + line + b"\n",
        torn + b"\n" + line + b"\n",
        torn + zeros + line + b"\n",
        zeros + line + b"\n",
        line + zeros + b"\n",
        zeros + b"\n" + line + b"\n",
        junk + b"\n" + line + b"\n",
        line + b"\n" + line + b"\n",
        line + line + b"\n",
        lines_of([*earlier, line, line]),
    ]
    return draw(st.sampled_from(choices))


@given(trees, steps, st.data())
def test_an_editors_habits_are_no_damage(entries, step, data):
    lines = [data.draw(habits(line)) for line in jsonl(HEADER, *entries).splitlines()]
    start, end = data.draw(st.sampled_from([b"", codecs.BOM_UTF8])), data.draw(habits(b""))
    saved = start + b"\n".join(lines) + end
    assert entries_in(saved, step) == entries
    assert kinds_in(saved) == []


@settings(max_examples=200)
@given(trees, steps, st.data())
def test_safe_damage_anywhere_loses_no_entry_and_takes_no_guess(entries, step, data):
    lines = jsonl(HEADER, *entries).splitlines()
    places = data.draw(st.sets(st.integers(0, len(lines) - 1), min_size=1, max_size=4))
    damaged = b"".join(
        data.draw(safe_faults(line, lines[:number])) if number in places else line + b"\n"
        for number, line in enumerate(lines)
    )
    index, _ = scan(damaged, step)
    assert entries_in(damaged, step) == entries
    assert json.loads(index.header) == HEADER
    assert index.needs_mend
    assert not any(fault.guess for fault in index.damage)


@given(trees, steps, st.data())
def test_records_glued_in_any_number_are_all_found(entries, step, data):
    glue = st.sampled_from([b"", b"", b" ", b"\r", b"\n"])
    glued = b"".join(line + data.draw(glue) for line in jsonl(HEADER, *entries).splitlines())
    assert entries_in(glued, step) == entries


@given(st.integers(2, 12), steps, st.data())
def test_an_entry_whose_parent_is_lost_follows_the_one_before_it(count, step, data):
    chain = [stored(f"e{n}", f"e{n - 1}" if n else None) for n in range(count)]
    lines = jsonl(HEADER, *chain).splitlines()
    lost = data.draw(st.sets(st.integers(0, count - 1), min_size=1))
    for number in lost:
        lines[number] = lines[number][: data.draw(st.integers(0, len(lines[number]) - 1))]
    left = [entry["id"] for number, entry in enumerate(chain, 1) if number not in lost]
    found = entries_in(lines_of(lines), step)
    assert ids(found) == left
    assert [entry["parentId"] for entry in found] == [None, *left[:-1]]
    guessed = {line for _, line, guess in kinds_in(lines_of(lines)) if guess}
    assert guessed == {n + 2 for n in lost if n and n + 1 not in lost} | (
        {1} if 0 in lost else set()
    )


def quoting_entry():
    """An entry that holds others, as a subagent's report or a pasted transcript does."""
    inner = stored("phantom", "a")
    event = {"type": "event", "id": "phantom", "timestamp": TIME}
    entry = stored("b", "a", json.dumps(inner))
    return entry | {"details": {"one": inner, "all": [inner, inner], "event": event}, "last": inner}


@pytest.mark.parametrize("spaced", [False, True])
@pytest.mark.parametrize("then", ["nothing", "zeros", "a record", "a retry"])
def test_a_write_torn_at_any_byte_yields_no_entry_that_nobody_wrote(then, spaced):
    start = jsonl(HEADER, stored("a", None))
    line = json.dumps(quoting_entry()).encode() if spaced else jsonl(quoting_entry()).strip()
    sequel, expected = {
        "nothing": (b"", ["a"]),
        "zeros": (b"\0" * 9, ["a"]),
        "a record": (jsonl(stored("c", "a")), ["a", "c"]),
        "a retry": (line + b"\n", ["a", "b"]),
    }[then]
    for cut in range(1, len(line)):
        assert ids(entries_in(start + line[:cut] + sequel)) == expected, line[:cut]


@pytest.mark.parametrize("number", range(3))
def test_any_record_of_version_1_is_found_behind_a_fragment_of_any_length(number):
    cut = {"type": "compaction", "firstKeptEntryIndex": 0, "timestamp": TIME}
    lines = jsonl(HEADER | {"version": 1}, user("a", timestamp=TIME), cut).splitlines()
    for length in range(1, len(lines[number])):
        damaged = [*lines[:number], lines[number][:length] + lines[number], *lines[number + 1 :]]
        assert entries_in(lines_of(damaged)) == entries_in(lines_of(lines))


def test_a_write_whose_start_never_arrived_yields_no_entry_that_nobody_wrote():
    start, line = jsonl(HEADER, stored("a", None)), jsonl(quoting_entry())
    for cut in range(1, len(line)):
        assert ids(entries_in(start + b"\0" * cut + line[cut:])) == ["a"], line[cut:]


odd_values = st.sampled_from(
    [None, True, -1, 2, 1e300, 10**30, "", "a", "b", "\ud800", [], [1], {}, {"content": 1}]
)
odd_messages = st.fixed_dictionaries(
    {"role": st.sampled_from(["user", "assistant", "hookMessage", 1])},
    optional={"content": odd_values, "usage": odd_values},
)
odd_records = st.fixed_dictionaries(
    {"type": st.sampled_from(["session", "message", "message", "other", *KINDS_BY_TYPE])},
    optional={
        **dict.fromkeys(["id", "parentId", "targetId", "firstKeptEntryId"], st.sampled_from("abc")),
        **dict.fromkeys(["timestamp", "firstKeptEntryIndex", "retainedTail"], odd_values),
        **dict.fromkeys(["replacement", "usage", "label", "summary"], odd_values),
        "message": odd_values | odd_messages,
    },
)
pieces = st.one_of(
    odd_records.map(jsonl),
    odd_records.map(jsonl),
    odd_records.map(jsonl).map(bytes.strip),
    st.binary(max_size=20),
    st.sampled_from([b"\n", b"\0", b'{"a":', b"[" * 3000, codecs.BOM_UTF8, b'"', b"}", b"\\"]),
)
headers = st.sampled_from([b"", *(jsonl(HEADER | {"version": number}) for number in (1, 2, 3))])


def outcome(data, step):
    try:
        return scan(data, step)[0]
    except InvalidSession as refusal:
        return str(refusal)


@settings(max_examples=200)
@given(headers, st.lists(pieces, max_size=8), steps)
@example(jsonl(HEADER), [jsonl({"type": "usage", "parentId": "lost"})], 1)
@example(jsonl(HEADER), [jsonl({"type": "usage", "parentId": "\ud800"})], 1)
@example(jsonl(HEADER), [jsonl({"type": "leaf", "targetId": "lost", "retainedTail": []})], 1)
@example(jsonl(HEADER), [jsonl(user("", id="a"), {"type": "leaf", "id": "a", "targetId": "a"})], 1)
@example(jsonl(HEADER | {"version": 1}), [jsonl(user("", id="a"), user("x", id="a"), user(""))], 1)
def test_any_bytes_scan_alike_however_split_and_rewrite_clean(header, parts, step):
    data = header + b"".join(parts)
    index = outcome(data, step)
    assert index == outcome(data, 2**30)
    if isinstance(index, str):
        return
    _, reader = scan(data)

    clean = lines_of(clean_lines(index, reader))
    repaired, repaired_reader = scan(clean)
    assert (repaired.damage, repaired.needs_mend) == ([], False)
    assert (repaired.tree.ids, repaired.tree.parents) == (index.tree.ids, index.tree.parents)
    assert lines_of(clean_lines(repaired, repaired_reader)) == clean
    for leaf in range(NO_ENTRY, len(index.tree)):
        find_path(repaired.tree, leaf)
        for _, message in context.build_context(
            repaired_reader, context.select(repaired.tree, leaf)
        ):
            assert isinstance(json.loads(message), dict)

    if not index.tree.lost_header:
        entries = map(reader.entry, range(len(index.tree)))
        mended, _ = scan(lines_of([clean_header(index, reader), *entries]))
        assert not mended.needs_mend
        assert mended.tree.parents == index.tree.parents
        assert mended.tree.broken.keys() == index.tree.broken.keys()


def test_a_different_entry_with_a_used_id_gets_another_and_keeps_its_children():
    data = jsonl(HEADER, stored("a", None), stored("b", "a"), stored("b", "b", "again"))
    data += jsonl(stored("c", "b"))
    _, first, second, child = entries_in(data)
    assert (second["parentId"], child["parentId"]) == (first["id"], second["id"])
    assert kinds_in(data) == [("duplicate_id", 4, True)]


def test_a_compaction_whose_first_kept_entry_is_lost_keeps_from_its_child():
    cut = compaction("b", id="k", parentId="c", timestamp=TIME)
    data = jsonl(HEADER, stored("a", None), stored("c", "b"), cut)
    assert entries_in(data)[-1]["firstKeptEntryId"] == "c"


def test_a_leaf_entry_moves_the_leaf_even_if_its_own_parent_is_lost():
    move = {"type": "leaf", "id": "m", "parentId": "lost", "targetId": "a", "timestamp": TIME}
    data = jsonl(HEADER, stored("a", None), stored("b", "a"), move, user("c", id="c"))
    assert entries_in(data)[-1]["parentId"] == "a"


def test_a_leaf_entry_whose_target_is_lost_cannot_be_read_across():
    move = {"type": "leaf", "id": "m", "parentId": "a", "targetId": "lost", "timestamp": TIME}
    tree = scan(jsonl(HEADER, stored("a", None), move))[0].tree
    with pytest.raises(InvalidSession, match="line 3"):
        find_path(tree, tree.leaf)


def test_bytes_that_are_not_utf8_cost_only_themselves():
    data = jsonl(HEADER, stored("a", None, "caf@")).replace(b"@", b"\xe9")
    assert entries_in(data) == [stored("a", None, "caf\ufffd")]
    assert kinds_in(data) == [("invalid_utf8", 2, False)]


@pytest.mark.parametrize("step", [64, 2**30])
def test_a_line_past_the_limit_is_refused(monkeypatch, step):
    monkeypatch.setattr(scanner, "LINE_BYTES", 1000)
    with pytest.raises(TooLarge, match="line 2"):
        scan(jsonl(HEADER, stored("a", None, "x" * 1000)), step)


@pytest.mark.parametrize("unit", [b'{"a":', b'{"a":"', b"{ ", b'{"a":[', b'{"a":1}'])
def test_a_long_line_of_beginnings_does_not_hang(unit):
    data = jsonl(HEADER) + unit * 50_000 + b"\n" + jsonl(stored("a", None))
    assert ids(entries_in(data)) == ["a"]
