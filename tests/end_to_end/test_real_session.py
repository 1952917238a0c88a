"""A real coding session, handed to the daemon turn by turn."""

import pytest

from tests.support.daemon import Daemon
from tests.support.outside import real_messages
from tests.support.vocabulary import write_vocabulary

pytestmark = pytest.mark.slow


class Replay:
    def __init__(self, daemon, messages):
        self.daemon = daemon
        self.messages = messages
        self.chat = daemon.client().session("real")
        self.sizes, self.extracted_at = [], []
        for message in messages:
            self.chat.append({"type": "message", "message": message})
            if message["role"] == "assistant":
                self._sample()

    def _sample(self):
        sampled = self.chat.notify_sample()
        outcome = self.chat.wait_for_extraction(120).outcome
        assert outcome == ("idle" if sampled.decision == "skipped" else "done")
        if outcome == "done":
            self.extracted_at.append(len(self.sizes))
        self.sizes.append(sampled.context_tokens)


@pytest.fixture(scope="module", params=["estimate", "o200k_base"])
def replay(request, tmp_path_factory):
    messages = real_messages("before-compaction.jsonl")
    vocabulary = tmp_path_factory.mktemp("vocabulary")
    if request.param == "o200k_base":
        write_vocabulary(vocabulary)
    daemon = Daemon(env={"TIKTOKEN_CACHE_DIR": str(vocabulary)}).start()
    try:
        assert daemon.client().status().tokenizer == request.param
        yield Replay(daemon, messages)
    finally:
        daemon.close()


def test_real_session_is_kept_and_noted(replay):
    assert [entry["message"] for entry in replay.chat.path()] == replay.messages

    assert 55 <= len(replay.extracted_at) <= 61
    drops = [n for n in range(1, len(replay.sizes)) if replay.sizes[n] < replay.sizes[n - 1] / 2]
    assert len(drops) >= 2
    assert sum(turn > drops[-1] for turn in replay.extracted_at) >= 10

    notes = replay.chat.notes()
    changed = {
        block["arguments"]["path"]
        for message in replay.messages
        if message["role"] == "assistant"
        for block in message["content"]
        if block["type"] == "toolCall" and block["name"] in ("edit", "write")
        if "path" in block["arguments"]
    }
    assert len(changed) > 10
    assert [path for path in changed if path.rpartition("/")[2] not in notes] == []

    replay.daemon.restart()
    fresh = replay.daemon.client().session("real")
    assert [entry["message"] for entry in fresh.path()] == replay.messages
    assert fresh.notes() == notes
