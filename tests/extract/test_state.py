"""The extractor's state: resumable, bounded, and free of credentials."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sessionmemd.extract.state import VERSION, ExtractorState
from sessionmemd.formats import Message, read_message
from sessionmemd.notes.layout import Limits, render
from sessionmemd.notes.sections import draft
from sessionmemd.notes.template import DEFAULT_TEMPLATE
from sessionmemd.notes.tokens import ESTIMATE
from tests.support.entries import assistant, result, user
from tests.support.outside import real_messages


def absorb(state, entries):
    for entry in entries:
        state.absorb(read_message(f"{state.clock:016x}", entry["message"]))
    return state


def notes(state, max_tokens=12000):
    return render(draft(state, 8000), DEFAULT_TEMPLATE, Limits(2000, max_tokens), ESTIMATE)


def everywhere(text):
    """Entries that have `text` in each place that the extractor reads."""
    calls = [
        ("a", "bash", {"command": text}),
        ("b", "edit", {"path": text, "oldText": text}),
        ("c", "read", {"path": "a.py"}),
        ("d", text, {"query": text}),
        ("e", "todo", {"todos": [{"content": text}]}),
    ]
    results = [result("a", text), result("b", text, True), result("c", text), result("d", text)]
    rerun = [assistant(calls=[("f", "bash", {"command": "make"})]), result("f", text, True)]
    return [user(text), assistant(text, calls), *results, *rerun, assistant(text)]


def test_absorbing_in_pieces_gives_the_same_state_and_notes():
    entries = [{"message": message} for message in real_messages("before-compaction.jsonl")]
    resumed = ExtractorState()
    for start in range(0, len(entries), 23):
        resumed = ExtractorState.load(absorb(resumed, entries[start : start + 23]).dump())
    whole = absorb(ExtractorState(), entries)
    assert resumed.dump() == whole.dump()
    assert notes(resumed) == notes(whole)


@pytest.mark.parametrize(
    "data", [b"", b"{}", b"[", b"\xff", b'{"version":%d,"clock":"x"}' % VERSION]
)
def test_damaged_state_is_refused(data):
    with pytest.raises(ValueError, match="unreadable"):
        ExtractorState.load(data)


def test_state_of_another_version_is_refused():
    state = json.loads(ExtractorState().dump()) | {"version": 0}
    with pytest.raises(ValueError, match="version 0"):
        ExtractorState.load(json.dumps(state).encode())


def test_state_is_bounded_and_keeps_the_beginning():
    state = ExtractorState()
    for step in range(800):
        code = "\n".join(f"def step_{step}_part_{part}(): ..." for part in "abcdef")
        calls = [
            (f"w{step}", "write", {"path": f"/app/pkg{step}/file{step}.py", "content": code}),
            (f"r{step}", "bash", {"command": f"make target{step}"}),
        ]
        requests = [user(f"Always apply rule {step}."), user(f"Now do the step {step}.")]
        outcome = result(f"r{step}", f"error: fault {step}" * (step % 2), bool(step % 2))
        answer = assistant(f"I decided on the layout {step}, as it is the simplest.")
        absorb(state, [*requests, assistant(calls=calls), outcome, answer])
    assert len(state.dump()) < 400_000
    small = notes(state, max_tokens=300)
    assert "Now do the step 0." in small
    assert "Always apply rule 799." in small


@pytest.mark.parametrize(
    "unit",
    [" ", "\n", "a", "a/", "a.", "aB", "<<a\n", "<<a", '"', "eyJ-", "token=", "Error.", "字"],
)
def test_a_huge_repetitive_message_leaves_little_behind(unit):
    state = absorb(ExtractorState(), everywhere(unit * (1_000_000 // len(unit))))
    assert len(state.dump()) < 150_000


@pytest.mark.parametrize("padding", [0, *range(17_950, 18_010, 10), 23_980, 119_980])
def test_no_credential_enters_the_state_even_where_a_message_is_cut(padding):
    key = "sk-" + "aBcDeFgHiJ" * 4
    text = f"{' ' * padding}{key} {'x ' * padding}{key}"
    assert b"aBcDe" not in absorb(ExtractorState(), everywhere(text)).dump()


def test_a_forgotten_entry_leaves_nothing_behind():
    entries = everywhere("The cause is secretPlan.py, so make secretPlan?")
    state = absorb(ExtractorState(), [user("Port the parser"), *entries, user("yes")])
    assert b"secretPlan" in state.dump()
    state.forget(f"{number:016x}" for number in range(1, len(entries) + 1))
    assert b"secretPlan" not in state.dump()
    assert [item.text for item in state.pool.items] == ["Port the parser"]


def test_items_have_a_kind_a_time_and_a_source():
    state = ExtractorState()
    text = "Always use pnpm. Only reproduce it for now. Finish billing.ts."
    state.absorb(Message("e1", "user", text, time=5.0))
    state.absorb(Message("e2", "injected", "Always obey the harness."))
    assert [(item.kind, item.text, item.time, item.source) for item in state.pool.items] == [
        ("rule", "Always use pnpm.", 5.0, "e1"),
        ("correction", "Only reproduce it for now.", 5.0, "e1"),
        ("request", "Finish billing.ts.", 5.0, "e1"),
    ]


FRAGMENTS = st.sampled_from(
    [
        *" \n\t\"'`\\/.:;?>|&(#-=*…。",
        *("cd ", "mv ", "rm ", "cp ", "ls ", "sed -i ", "cat ", "git ", "commit -m ", "<<EOF\n"),
        *(
            "a.py",
            "src/",
            "def a_b(",
            "error: ",
            "Always ",
            "1. ",
            "yes",
            "**",
            "```",
            "- [ ] ",
            "ok",
            "Done",
        ),
    ]
)


@given(st.lists(st.lists(FRAGMENTS, max_size=10).map("".join), max_size=4))
def test_any_text_gives_notes_and_state_that_loads(texts):
    state = absorb(ExtractorState(), [entry for text in texts for entry in everywhere(text)])
    assert notes(ExtractorState.load(state.dump())) == notes(state)
