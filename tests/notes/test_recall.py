from statistics import mean

import pytest

from benchmarks.recall import FACT_TARGETS, NAME_FLOORS, private_daemon, score_facts, score_names
from tests.support.outside import shared_file

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("max_tokens", FACT_TARGETS)
def test_notes_on_real_sessions_meet_the_recall_targets(max_tokens):
    shared = shared_file("tools/facts.py").parents[1].resolve()
    with private_daemon(max_tokens, "o200k_base") as client:
        facts = mean(score.recall for score in score_facts(client, shared, max_tokens))
        names = min(score.recall for score in score_names(client, shared, max_tokens))
    assert round(facts, 2) >= FACT_TARGETS[max_tokens]
    assert round(names, 2) >= NAME_FLOORS[max_tokens]
