"""Every parser ends, raises nothing, and does work in proportion to its input.

They run in a worker, so one that runs away fails its test and leaves the machine alone.
"""

import sys

import pytest

from sessionmemd.workers.bounds import Bounds
from sessionmemd.workers.nursery import Nursery
from sessionmemd.workers.pool import Job, Workers
from tests.fuzz.targets import FRAGMENTS, TARGETS, examples, stretch

# Inputs that once broke a parser, by target.
FINDINGS = [
    ("sentences", "see " + "x" * 500),
    ("sentences", "a@" * 50_000 + "\n."),
    ("markdown", "[" * 99_000),
]
_SHORT, _LONGER = 1500, 4


@pytest.fixture
async def bounded():
    """Runs a function with many times the processor time that the parsers need."""
    nursery = Nursery()
    workers = Workers(nursery, Bounds(30, 512 * 2**20), most=1)
    yield lambda *call: workers.run(Job("parsing", None), *call)
    workers.end_all_idle()
    nursery.close()


def parse_all(name, texts):
    for text in texts:
        try:
            TARGETS[name](text)
        except Exception as error:
            error.add_note(f"The text was {text!r:.2000}")
            raise


def count_calls(name, text):
    calls = 0

    def count(frame, event, argument):
        nonlocal calls
        calls += event in ("call", "c_call")

    sys.setprofile(count)
    try:
        TARGETS[name](text)
    finally:
        sys.setprofile(None)
    return calls


def find_disproportionate(name, texts):
    """Calls are counted, as they do not depend on the machine. One for each character is free."""
    found = []
    for text in texts:
        short, long = (count_calls(name, stretch(text, n * _SHORT)) for n in (1, _LONGER))
        if long > 1.5 * _LONGER * (short + _SHORT):
            found.append((text, short, long))
    return found


def parse_floods(name):
    parse_all(name, (fragment * (99_000 // len(fragment)) for fragment in FRAGMENTS))


@pytest.mark.parametrize("name", TARGETS)
async def test_any_text_is_parsed(bounded, name):
    await bounded(parse_all, name, examples(name, 150))


@pytest.mark.parametrize("name", TARGETS)
async def test_calls_grow_in_proportion_to_the_text(bounded, name):
    assert await bounded(find_disproportionate, name, examples(name, 15)) == []


@pytest.mark.slow
@pytest.mark.parametrize("name", sorted(TARGETS.keys() - {"markdown"}))
async def test_long_run_of_any_one_fragment_stays_within_the_bound(bounded, name):
    """A regular expression that backtracks makes no calls, but would take minutes on these."""
    await bounded(parse_floods, name)


@pytest.mark.parametrize(("name", "text"), FINDINGS, ids=lambda value: f"{value!a:.30}")
async def test_finding_is_parsed(bounded, name, text):
    await bounded(parse_all, name, [text])
