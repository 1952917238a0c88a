import inspect
import random
import socket
import textwrap

import pytest
import tiktoken
from tiktoken_ext.openai_public import o200k_base

from sessionmemd.notes.tokens import ESTIMATE, fetch_vocabulary, load_counter
from tests.support.vocabulary import write_vocabulary

SAMPLES = {
    "code": inspect.getsource(textwrap),
    "english": "The worker keeps notes while the agent goes on, so it's never left waiting. " * 9,
    "chinese": "请把解析器重命名，并且保证所有的测试都能通过。以后不要直接修改生成的文件。",
    "japanese": "パーサーの名前を変更して、すべてのテストが通ることを確認してください。",
    "notes": "- `src/store.py` (12 edits) defines fetch_due, DeliveryStore [9f3c01aa5be27d40]",
}


@pytest.fixture(autouse=True)
def offline(monkeypatch):
    monkeypatch.delenv("TIKTOKEN_CACHE_DIR", raising=False)
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_, **__: pytest.fail("used the network"))


@pytest.fixture(scope="module")
def vocabulary(tmp_path_factory):
    return write_vocabulary(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="module")
def exact(vocabulary):
    return load_counter(vocabulary, vocabulary.parent)


def test_counts_are_tiktokens_own(exact, vocabulary, monkeypatch):
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", str(vocabulary.parent))
    reference = tiktoken.Encoding(**o200k_base())
    # We count word by word, which must hold for any mix of white space.
    pieces = [" ", " ", "\n", "\r\n", "\t", "/", ".", "'s", "12", "Cart", "字", "\xa0", "\x1c"]
    chance = random.Random(7)
    mixed = ["".join(chance.choices(pieces, k=chance.randrange(12))) for _ in range(3000)]
    for text in [*SAMPLES.values(), *mixed]:
        assert exact.count(text[:16_000]) == len(reference.encode(text[:16_000])), repr(text)


@pytest.mark.parametrize("text", [" " * 1_000_000, "<|endoftext|>", "\ud800"], ids=range(3))
def test_text_that_trips_tiktoken_is_counted(exact, text):
    assert exact.count(text) > 0
    assert ESTIMATE.count(text) > 0


@pytest.mark.parametrize("kind", SAMPLES)
def test_the_estimate_is_near_the_count(exact, kind):
    assert 0.8 < ESTIMATE.count(SAMPLES[kind]) / exact.count(SAMPLES[kind]) < 1.25


def test_without_a_vocabulary_the_estimate_is_used(tmp_path):
    assert load_counter(None, tmp_path / "absent") is ESTIMATE


def test_a_corrupt_copy_is_passed_over_and_left_alone(tmp_path, vocabulary, monkeypatch):
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", str(tmp_path))
    (tmp_path / vocabulary.name).write_bytes(b"torn")
    assert load_counter(None, tmp_path) is ESTIMATE
    assert (tmp_path / vocabulary.name).read_bytes() == b"torn"


@pytest.mark.parametrize("file_name", ["missing", "wrong", "."])
def test_a_named_vocabulary_must_be_the_right_one(tmp_path, file_name):
    (tmp_path / "wrong").write_bytes(b"QQ== 0\n")
    with pytest.raises(ValueError, match=str(tmp_path / file_name)):
        load_counter(tmp_path / file_name, tmp_path)


def test_a_fetched_vocabulary_is_private_and_is_found(tmp_path, vocabulary, monkeypatch):
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", str(vocabulary.parent))
    file = fetch_vocabulary(tmp_path / "data")
    monkeypatch.delenv("TIKTOKEN_CACHE_DIR")
    assert list(file.parent.iterdir()) == [file]
    assert file.stat().st_mode & 0o777 == 0o600
    assert load_counter(None, tmp_path / "data").name == "o200k_base"
