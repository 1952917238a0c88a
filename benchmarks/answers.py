"""Does search show the answer to a question about a project's sessions?

    python -m benchmarks.answers [--misses] [PROJECT...]

Each project of `../shared/projects` gets a daemon of its own. A question counts as answered if one
of the first five hits is in a session that holds the answer, and its snippet or its answer's
matches all the label's expressions. The labels are model-labelled.
"""

import argparse
import re
import sys
from collections.abc import Sequence
from pathlib import Path

import msgspec
from msgspec import Struct

from benchmarks.data import require_data
from sessionmem.protocol.replies import Hit
from tests.support.daemon import Daemon
from tests.support.outside import SHARED

MARK = 0.8
_HITS = 5


class Question(Struct):
    q: str
    sessions: list[str]
    all: list[str]

    def is_answered_by(self, hits: Sequence[Hit]) -> bool:
        right = [hit for hit in hits if hit.session in self.sessions]
        shown = [hit.snippet for hit in right] + [hit.answer.snippet for hit in right if hit.answer]
        return any(all(re.search(one, text, re.IGNORECASE) for one in self.all) for text in shown)


class Labels(Struct):
    questions: list[Question]


def measure(labels: Path) -> list[tuple[Question, list[Hit]]]:
    questions = msgspec.json.decode(labels.read_bytes(), type=Labels).questions
    daemon = Daemon()
    try:
        client = daemon.start().client()
        for file in sorted(labels.with_suffix("").glob("*.jsonl")):
            client.import_file(file, session=file.stem)
        while not client.call("search", query="indexed")["complete"]:
            pass
        return [(question, client.search(question.q)[:_HITS]) for question in questions]
    finally:
        daemon.close()


def report(label: str, outcomes: list[tuple[Question, list[Hit]]]) -> float:
    placed = sum(bool(hits) and hits[0].session in asked.sessions for asked, hits in outcomes)
    answered = sum(asked.is_answered_by(hits) for asked, hits in outcomes)
    print(f"{label:<18}{len(outcomes):>10}{placed:>26}{answered:>14}", flush=True)
    return answered / len(outcomes)


def main() -> int:
    parser = argparse.ArgumentParser(description="Measure search on questions about projects.")
    parser.add_argument("projects", nargs="*", type=Path, help="files of labels")
    parser.add_argument("--misses", action="store_true", help="list the unanswered questions")
    options = parser.parse_args()
    files = options.projects or sorted(SHARED.glob("projects/*.json"))
    if not files:
        require_data(SHARED, "projects")
    print("project            questions  first hit in the session  answer shown")
    everything = []
    for file in files:
        outcomes = measure(file)
        report(file.stem, outcomes)
        everything += outcomes
    share = report("all", everything)
    for asked, hits in everything if options.misses else ():
        if not asked.is_answered_by(hits):
            print(f"missed: {asked.q}")
    if share < MARK:
        print(f"Search shows fewer than {MARK:.0%} of the answers.", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
