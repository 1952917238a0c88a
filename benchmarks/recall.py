"""Do the notes hold the facts, and the names, that the work goes on to need?

    python -m benchmarks.recall [SHARED_DIR] [--keep FOLDER]

Real sessions go into a private daemon, and their notes are scored by the shared tools `facts.py`
and `lookahead.py`. Each baseline spends the same room on more of the raw conversation.
docs/notes.md has the method.
"""

import argparse
import contextlib
import json
import runpy
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import mean
from types import SimpleNamespace
from typing import Any

from benchmarks.data import require_data
from sessionmem import Client, Session
from tests.support.daemon import Daemon
from tests.support.vocabulary import write_vocabulary

# What notes must reach, by `max_tokens`: over all the sessions' facts, and in each one's names.
FACT_TARGETS = {3000: 0.82, 12000: 0.96}
NAME_FLOORS = {3000: 0.50, 12000: 0.80}
# The extractor was tuned without sight of these sessions' facts, though not of their score.
HELD_OUT = ("claude-3", "codex-2", "pi-2")
NAME_SESSIONS = ("large-session", "before-compaction")
_CHARS_PER_TOKEN = 4


@dataclass(frozen=True)
class Score:
    session: str
    recall: float
    baseline: float
    # That of the summary which the agent's own model wrote, if it did.
    peer: float | None = None


def score_facts(client: Client, shared: Path, max_tokens: int) -> Iterator[Score]:
    tool = _load_tool(shared, "facts")
    for labels_file in sorted((shared / "facts").glob("*.json")):
        labels = json.loads(labels_file.read_bytes())
        file = shared / labels["file"]
        with tempfile.TemporaryDirectory() as folder:
            start = Path(folder, file.name)
            start.write_bytes(tool.conversation(file, labels))
            client.import_file(start, labels_file.stem)
        chat = client.session(labels_file.stem)
        prose = "\n".join(m.text for m in chat.messages() if m.role in ("user", "assistant"))
        summary = tool.own_summary(file, labels)
        yield Score(
            chat.name,
            _share_held(tool, labels, _fresh_notes(chat)),
            _share_held(tool, labels, prose[-max_tokens * _CHARS_PER_TOKEN :]),
            _share_held(tool, labels, summary) if summary else None,
        )


def score_names(client: Client, shared: Path, max_tokens: int) -> Iterator[Score]:
    tool = _load_tool(shared, "lookahead")
    for name in NAME_SESSIONS:
        messages = tool.load_messages(shared / "transcripts" / f"{name}.jsonl")
        chat = client.session(name)
        start = total = in_notes = in_tail = 0
        for cut in tool.cuts(messages):
            chat.append_many([{"type": "message", "message": m} for m in messages[start:cut]])
            start = cut
            if needed := tool.needed(messages, cut):
                tail = tool.longer_tail(messages, cut, max_tokens * _CHARS_PER_TOKEN)
                total += len(needed)
                in_notes += len(needed & tool.names(_fresh_notes(chat)))
                in_tail += len(needed & tool.names(tail))
        yield Score(name, in_notes / total, in_tail / total)


@contextlib.contextmanager
def private_daemon(max_tokens: int, tokenizer: str) -> Iterator[Client]:
    with tempfile.TemporaryDirectory() as cache:
        if tokenizer != "estimate":
            write_vocabulary(Path(cache))
        daemon = Daemon({"notes": {"max_tokens": max_tokens}}, env={"TIKTOKEN_CACHE_DIR": cache})
        with contextlib.closing(daemon):
            client: Client = daemon.start().client()
            if (used := client.status().tokenizer) != tokenizer:
                raise RuntimeError(f"the daemon counts with {used}, not {tokenizer}")
            yield client


def main() -> int:
    parser = argparse.ArgumentParser(description="Measure the recall of the notes.")
    parser.add_argument("shared", nargs="?", type=Path, default=Path("../shared"))
    parser.add_argument("--keep", type=Path, help="a folder in which to save the notes, to read")
    arguments = parser.parse_args()
    shared = arguments.shared.resolve()
    require_data(shared, "transcripts", "history", "facts", "tools")
    if arguments.keep:
        arguments.keep.mkdir(parents=True, exist_ok=True)
    met = True
    for max_tokens in FACT_TARGETS:
        for tokenizer in ("o200k_base", "estimate"):
            with private_daemon(max_tokens, tokenizer) as client:
                facts = list(score_facts(client, shared, max_tokens))
                names = list(score_names(client, shared, max_tokens))
                for name in (score.session for score in facts if arguments.keep):
                    file = arguments.keep / f"{name}-{max_tokens}-{tokenizer}.md"
                    file.write_text(client.session(name).notes(), encoding="utf-8")
            met &= _report(f"{max_tokens:,} tokens, {tokenizer}", max_tokens, facts, names)
    if not met:
        print("Recall is below a target.", file=sys.stderr)
    return 0 if met else 1


def _report(heading: str, max_tokens: int, facts: list[Score], names: list[Score]) -> bool:
    """Print one table, and return whether its targets are met."""
    rows: list[tuple[str, list[Score], float | None]] = [
        ("facts, all sessions", facts, FACT_TARGETS[max_tokens]),
        ("  tuned on", [score for score in facts if score.session not in HELD_OUT], None),
        ("  held out", [score for score in facts if score.session in HELD_OUT], None),
        ("  with the agent's summary", [score for score in facts if score.peer is not None], None),
        *((f"names, {score.session}", [score], NAME_FLOORS[max_tokens]) for score in names),
    ]
    print(f"\n{heading:<30}  notes  raw tail  own summary  target")
    met = True
    for label, scores, target in rows:
        recall, baseline = mean(s.recall for s in scores), mean(s.baseline for s in scores)
        peers = [score.peer for score in scores if score.peer is not None]
        peer = f"{mean(peers):.0%}" if len(peers) == len(scores) else ""
        goal = f"{target:.0%}" if target else ""
        print(f"{label:<30}{recall:>7.0%}{baseline:>10.0%}{peer:>13}{goal:>8}".rstrip())
        met &= round(recall, 2) >= (target or 0)
    return met


def _load_tool(shared: Path, name: str) -> SimpleNamespace:
    return SimpleNamespace(**runpy.run_path(str(shared / "tools" / f"{name}.py")))


def _share_held(tool: SimpleNamespace, labels: dict[str, Any], text: str) -> float:
    return mean(float(tool.holds(text, fact["all"])) for fact in labels["facts"])


def _fresh_notes(chat: Session) -> str:
    chat.extract()
    extraction = chat.wait_for_extraction(timeout=120)
    if extraction.outcome not in ("done", "idle"):
        raise RuntimeError(f"no notes for {chat.name}: {extraction}")
    return chat.notes()


if __name__ == "__main__":
    sys.exit(main())
