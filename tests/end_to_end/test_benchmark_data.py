"""A newcomer has no real transcripts, and a benchmark tells them which it needs."""

import subprocess
import sys

import pytest

from tests.support.outside import ROOT


@pytest.mark.parametrize("command", [["benchmarks.recall"], ["benchmarks.speed", "--shared"]])
def test_benchmark_names_the_data_that_is_missing(command, tmp_path):
    (tmp_path / "transcripts").mkdir()
    (tmp_path / "transcripts/large-session.jsonl").touch()
    command = [sys.executable, "-m", *command, tmp_path]
    outcome = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert outcome.returncode == 1
    assert "transcripts/: before-compaction.jsonl\n" in outcome.stderr
    assert "real sessions of Claude Code and Codex" in outcome.stderr
    assert "Traceback" not in outcome.stderr
