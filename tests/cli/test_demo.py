import io
import re
import signal
import tempfile
from pathlib import Path

import pytest

from sessionmemd.cli.demo.replay import replay_transcript
from sessionmemd.cli.terminal import Terminal
from tests.support.daemon import Daemon
from tests.support.entries import HEADER, WEBHOOKS, jsonl, stored
from tests.support.outside import shared_file

TRANSCRIPTS = (
    "before-compaction",
    "harness-leaf-last",
    "harness-retainedTail-only",
    "large-session",
    "pi-1.10.0-fork",
    "pi-1.10.0-tools-compaction-branch",
    "sdk-1.10.0-context-edit",
    "sdk-1.10.0-retain-none",
)


@pytest.fixture
def start_demo(cli):
    """Starts demos whose user has broken settings, and checks that they leave nothing behind."""
    with tempfile.TemporaryDirectory(prefix="smd-") as folder:
        home = Path(folder)
        config = home / "config/sessionmemd/config.toml"
        config.parent.mkdir(parents=True)
        config.write_text("not settings")
        before = set(home.rglob("*"))
        env = dict.fromkeys(("HOME", "TMPDIR", "XDG_RUNTIME_DIR"), folder)
        env |= {"XDG_CONFIG_HOME": f"{folder}/config", "SESSIONMEMD_SOCKET": f"{folder}/user.sock"}
        yield lambda *arguments: cli.start("demo", *arguments, env=env)
        assert set(home.rglob("*")) == before


@pytest.fixture(scope="module")
def stage():
    daemon = Daemon({"storage": {"fsync": False}}).start()
    yield daemon
    daemon.close()


def replay_of(file, daemon):
    client, printed = daemon.client(), io.StringIO()
    client.session("demo").delete(purge=True)
    replay_transcript(client, file, Terminal(printed))
    return printed.getvalue()


def test_the_sample_gets_notes_is_compacted_and_searched(start_demo):
    process = start_demo()
    printed, errors = (output.decode() for output in process.communicate())
    assert (process.returncode, errors) == (0, "")
    before, after = re.search(r"(\d+) → (\d+) tokens .* in ", printed.replace(",", "")).groups()
    assert int(after) < int(before) / 2
    _, sessions, notes, _, answer, brief = re.split(r"(?m)^ \d\. .*", printed)
    assert re.search(r"codex +shop .*\n.* claude +shop", sessions)
    assert "an idempotency key" in notes
    assert "checkout.js retries after 10 seconds" in answer
    assert "Always run `make check`" in brief
    assert "Never run scripts against production" in brief


def test_a_replay_finds_a_word_that_its_compaction_dropped(stage):
    printed = replay_of(WEBHOOKS, stage)
    assert "## Asked" in printed
    word, hits = re.search(r"(?s)(\w+) is no longer in the context(.*)", printed).groups()
    assert word in hits


@pytest.mark.parametrize("sign", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_the_demo_and_its_daemon(start_demo, tmp_path, sign):
    entries = [stored(f"e{n + 1}", f"e{n}" if n else None) for n in range(10_000)]
    (tmp_path / "long.jsonl").write_bytes(jsonl(HEADER, *entries))
    process = start_demo(tmp_path / "long.jsonl")
    assert any(b"Replay" in line for line in process.stdout)
    (daemon,) = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
    process.send_signal(sign)
    assert (process.communicate()[1], process.returncode) == (b"", 128 + sign)
    assert not Path(f"/proc/{daemon}").exists()


def test_a_file_that_is_no_transcript_gets_a_message(start_demo, tmp_path):
    (tmp_path / "list.txt").write_text("eggs\nmilk\n")
    process = start_demo(tmp_path / "list.txt")
    (message,) = process.communicate()[1].decode().splitlines()
    assert "list.txt: this is not a pi session file" in message
    assert process.returncode == 4


@pytest.mark.slow
@pytest.mark.parametrize("transcript", TRANSCRIPTS)
def test_every_real_transcript_is_replayed_to_a_search_hit(stage, transcript):
    printed = replay_of(shared_file(f"transcripts/{transcript}.jsonl"), stage)
    assert re.search(r"A search gave [1-3] hit", printed)


def test_a_label_on_another_branch_does_not_stop_the_replay(stage, tmp_path):
    label = {"type": "label", "id": "l", "parentId": "a", "targetId": "side", "label": "x"}
    file = tmp_path / "s.jsonl"
    file.write_bytes(jsonl(HEADER, stored("a", None), stored("side", "a"), label, stored("b", "l")))
    assert "2 entries appended" in replay_of(file, stage)


def test_a_transcript_with_only_a_header_is_replayed(stage, tmp_path):
    (tmp_path / "s.jsonl").write_bytes(jsonl(HEADER))
    assert "no word to search for" in replay_of(tmp_path / "s.jsonl", stage)
