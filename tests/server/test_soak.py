"""The soak's checks can fail, and a short soak passes them."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.soak.audit import audit
from benchmarks.soak.gauges import find_trend
from benchmarks.soak.ledger import Ledger
from benchmarks.soak.subject import Faults
from tests.support.entries import jsonl, stored
from tests.support.outside import ROOT

A, B, C = stored("a", None), stored("b", "a"), stored("c", "b")


@pytest.mark.parametrize(
    ("on_disk", "fault"),
    [
        ([A, B], None),
        ([A, B, C], None),
        ([A], "lost"),
        ([A, B, B], "doubled"),
        ([A, B, C, C], "doubled"),
        ([A, stored("b", "a", "other words")], "changed"),
        ([A, stored("b", None)], "misplaced"),
        ([A, B, stored("d", "b")], "never sent"),
    ],
)
def test_audit_finds_what_was_done_to_a_transcript(client, chat, on_disk, fault):
    ledger, faults = Ledger(), Faults()
    ledger.note_acknowledged(chat.name, A, None)
    ledger.note_acknowledged(chat.name, B, "a")
    ledger.note_sent(chat.name, C)
    file = Path(chat.create().file)
    file.write_bytes(jsonl(json.loads(file.read_bytes()), *on_disk))
    audit(client, ledger, faults)
    assert set(faults) - {"served wrongly"} == ({fault} if fault else set())


def test_audit_finds_that_a_whole_session_is_gone(client, name):
    ledger, faults = Ledger(), Faults()
    ledger.note_acknowledged(name, A, None)
    audit(client, ledger, faults)
    assert faults == {"lost": 1}


def test_leak_is_told_from_warming_up_and_from_spikes():
    assert not find_trend([200 + 4 * reading for reading in range(12)]).is_flat
    assert find_trend([50, 100, 150, *[200] * 8, 900]).is_flat


@pytest.mark.slow
def test_short_soak_passes():
    options = ["--minutes=0.05", "--clients=4", "--sessions=10"]
    command = [sys.executable, "-m", "benchmarks.soak", *options]
    outcome = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    # Three seconds are too few to judge growth by.
    faults = [line for line in outcome.stdout.splitlines() if line.startswith("FAULT")]
    assert [fault for fault in faults if "growth" not in fault] == []
    assert "entries acknowledged" in outcome.stdout, outcome.stderr
