"""Does search find the evidence for a question about a long conversation?

    python -m benchmarks.locomo [FILE...]

Each file is one conversation of LoCoMo (Maharana et al., ACL 2024), in the shape of those in
`../shared/locomo`. It gets a daemon of its own, with a session for each of its sessions and a user
message for each turn. Each question is searched for as it was typed, in all sessions.
"""

import argparse
import statistics
import sys
from collections.abc import Iterator
from pathlib import Path

import msgspec
from msgspec import Struct

from benchmarks.data import require_data
from sessionmem import Client
from tests.support.daemon import Daemon
from tests.support.outside import SHARED

SESSION_MARK = 0.72
TURN_MARK = 0.76
_HITS = 10


class Turn(Struct):
    id: str
    speaker: str
    text: str


class Meeting(Struct):
    number: int
    turns: list[Turn]


class Question(Struct):
    """`evidence` has ids of turns: `D3:7` is in session 3."""

    question: str
    evidence: list[str]


class Conversation(Struct):
    sessions: list[Meeting]
    questions: list[Question]


class Outcome(Struct):
    is_first_hit_in_the_session: bool
    share_of_evidence: float


def measure(client: Client, conversation: Conversation) -> Iterator[Outcome]:
    turn_ids: dict[tuple[str, str], str] = {}
    for meeting in conversation.sessions:
        chat = client.session(f"D{meeting.number}")
        messages = [{"role": "user", "content": f"{t.speaker}: {t.text}"} for t in meeting.turns]
        ids = chat.append_many([{"type": "message", "message": message} for message in messages])
        turn_ids |= {(chat.name, id_): t.id for id_, t in zip(ids, meeting.turns, strict=True)}
    for question in conversation.questions:
        if evidence := set(question.evidence):
            hits = client.search(question.question, limit=_HITS)
            sessions = {turn_id.partition(":")[0] for turn_id in evidence}
            found = evidence & {turn_ids[hit.session, hit.id] for hit in hits}
            yield Outcome(bool(hits) and hits[0].session in sessions, len(found) / len(evidence))


def measure_file(file: Path) -> list[Outcome]:
    conversation = msgspec.json.decode(file.read_bytes(), type=Conversation)
    daemon = Daemon()
    try:
        return list(measure(daemon.start().client(), conversation))
    finally:
        daemon.close()


def report(label: str, outcomes: list[Outcome]) -> tuple[float, float]:
    """Print a row, and return its session hit@1 and its turn recall@10."""
    sessions = statistics.fmean(outcome.is_first_hit_in_the_session for outcome in outcomes)
    turns = statistics.fmean(outcome.share_of_evidence for outcome in outcomes)
    print(f"{label:<14}{len(outcomes):>9}{sessions:>15.1%}{turns:>16.1%}", flush=True)
    return sessions, turns


def main() -> int:
    parser = argparse.ArgumentParser(description="Measure search on LoCoMo's questions.")
    parser.add_argument("files", nargs="*", type=Path, default=sorted(SHARED.glob("locomo/*.json")))
    files = parser.parse_args().files
    if not files:
        require_data(SHARED, "locomo")
    print("conversation  questions  session hit@1  turn recall@10")
    everything = []
    for file in files:
        outcomes = measure_file(file)
        report(file.stem, outcomes)
        everything += outcomes
    sessions, turns = report("all", everything)
    print(f"{'mark':<23}{SESSION_MARK:>15.1%}{TURN_MARK:>16.1%}")
    if sessions < SESSION_MARK or turns < TURN_MARK:
        print("Search is below the mark.", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
