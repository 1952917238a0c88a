import pytest

from benchmarks.recall import MARKS, load_cases, measure
from tests.support.outside import shared_file
from tests.support.vocabulary import write_vocabulary


@pytest.fixture(scope="module")
def cases():
    return load_cases(shared_file("tools/lookahead.py").parents[1])


@pytest.mark.parametrize("max_tokens", MARKS)
@pytest.mark.parametrize("tokenizer", ["o200k_base", "estimate"])
def test_notes_on_real_sessions_meet_the_recall_marks(cases, tmp_path, tokenizer, max_tokens):
    if tokenizer == "o200k_base":
        write_vocabulary(tmp_path)
    scores = list(measure(cases, max_tokens, {"TIKTOKEN_CACHE_DIR": str(tmp_path)}))
    assert [score.tokenizer for score in scores] == [tokenizer, tokenizer]
    assert min(score.recall for score in scores) >= MARKS[max_tokens]
