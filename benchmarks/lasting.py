"""Fits the weights in `extract/lasting.py`, and scores them with each project held out in turn.

    python -m benchmarks.lasting [SHARED_DIR]

`lasting.txt` has the memory ids of those quotable sentences of the shared sessions that a later
session should be told. They are model-labelled, and every other sentence counts as noise.
"""

import argparse
import contextlib
import json
import math
import runpy
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from statistics import mean
from typing import NamedTuple
from unittest.mock import patch

from sessionmem.protocol.errors import SessionMemError
from sessionmemd.extract import lasting
from sessionmemd.extract.item import USER_KINDS
from sessionmemd.extract.state import ExtractorState
from sessionmemd.extract.subjects import Subject
from sessionmemd.memory.brief import compose
from sessionmemd.memory.listing import PastSession, assemble
from sessionmemd.memory.page import Room
from sessionmemd.memory.stored import StoredList, memory_id
from sessionmemd.memory.takeaways import take_away
from sessionmemd.notes.tokens import ESTIMATE
from sessionmemd.transcript.conversation import interpret_entry
from tests.support.daemon import Daemon

_ROUNDS, _PENALTY = 25, 1.0


class Sample(NamedTuple):
    project: str
    speaker: str
    cues: frozenset[str]
    is_useful: bool


def read_sessions(files: Iterable[Path]) -> Iterator[ExtractorState]:
    with contextlib.closing(Daemon()) as daemon:
        client = daemon.start().client()
        for number, file in enumerate(sorted(files)):
            with contextlib.suppress(SessionMemError):  # A few hold no conversation.
                client.import_file(file, f"s{number:03}")
        for file in sorted(daemon.data_dir.rglob("transcript.jsonl")):
            header, *entries = file.read_bytes().splitlines()
            state = ExtractorState()
            state.set_folder(json.loads(header).get("cwd") or "")
            for message in filter(None, map(interpret_entry, entries)):
                state.absorb(message)
            yield state


def samples_of(project: str, states: list[ExtractorState], useful: set[str]) -> Iterator[Sample]:
    """A habit is useful because it recurs, which its wording cannot show. So those are left out."""
    said = [(number, item) for number, state in enumerate(states) for item in state.pool.items]
    said = [(number, item) for number, item in said if lasting.is_quotable(item)]
    users = {(n, p) for n, i in said if i.kind in USER_KINDS for p in Subject.of(i.text).phrases}
    usual = {phrase for phrase, count in Counter(p for _, p in users).items() if count > 2}
    for item in {item.text: item for _, item in said}.values():
        speaker = "user" if item.kind in USER_KINDS else "agent"
        if speaker == "agent" or len(Subject.of(item.text).phrases & usual) < 2:
            yield Sample(project, speaker, lasting.cues_of(item), memory_id(item.text) in useful)


def fit(samples: list[Sample], cues: set[str]) -> lasting.Model:
    """Logistic regression by coordinate descent. A penalty keeps a rare cue's weight small."""
    weights = dict.fromkeys(["", *sorted(cues)], 0.0)
    having = {c: [n for n, s in enumerate(samples) if not c or c in s.cues] for c in weights}
    odds = [0.0] * len(samples)
    for cue in list(weights) * _ROUNDS:
        penalty = _PENALTY if cue else 0
        errors = (samples[n].is_useful - 1 / (1 + math.exp(-odds[n])) for n in having[cue])
        step = (sum(errors) - penalty * weights[cue]) / (len(having[cue]) / 4 + penalty)
        weights[cue] += step
        for number in having[cue]:
            odds[number] += step
    rounded = {cue: round(weight, 1) for cue, weight in weights.items()}
    return lasting.Model(rounded.pop(""), rounded)


def held_out_precision(samples: list[Sample], cues: set[str]) -> float:
    """Return the average precision, each project ranked by weights from the others."""
    scored = []
    for project in sorted({sample.project for sample in samples}):
        model = fit([sample for sample in samples if sample.project != project], cues)
        scored += [(model.odds(s.cues), s.is_useful) for s in samples if s.project == project]
    ranked = [is_useful for _, is_useful in sorted(scored, key=lambda pair: (-pair[0], pair[1]))]
    return mean(sum(ranked[:n]) / n for n, is_useful in enumerate(ranked, 1) if is_useful)


def brief_with(models: dict[str, lasting.Model], states: list[ExtractorState]) -> str:
    with patch.dict(lasting.MODELS, models):
        sessions = [
            PastSession(f"s{n}", None, None, state.pool.items[-1].time or 0, take_away(state))
            for n, state in enumerate(states)
            if state.pool.items
        ]
        sessions.sort(key=lambda each: -each.updated)
        listing = assemble(StoredList(2, "project"), None, sessions)
    room = Room(2000, 10_000)
    return compose(listing, sessions, room, ESTIMATE, complete=True, standing=False).brief


def main() -> None:
    parser = argparse.ArgumentParser(description="Fit and score the ranker of quotations.")
    parser.add_argument("shared", nargs="?", type=Path, default=Path("../shared"))
    shared = parser.parse_args().shared.resolve()
    if not (files := sorted(shared.glob("projects/*.json"))):
        parser.error(f"{shared} has no projects/; name the folder with projects/ and tools/")
    useful = set(Path(__file__).with_suffix(".txt").read_text().split())
    states = {f.stem: list(read_sessions(f.with_suffix("").glob("*.jsonl"))) for f in files}
    projects = defaultdict(list, {name: list(own) for name, own in states.items()})
    elsewhere = [*shared.glob("history/**/*.jsonl"), *shared.glob("transcripts/*.jsonl")]
    for state in read_sessions(elsewhere):
        projects[Path(state.activity.names.cwd).name].append(state)
    samples = [each for name in projects for each in samples_of(name, projects[name], useful)]
    cues = {speaker: set(model.weights) for speaker, model in lasting.MODELS.items()}
    by_speaker = {speaker: [s for s in samples if s.speaker == speaker] for speaker in cues}
    for speaker, own in by_speaker.items():
        whole, chance = held_out_precision(own, cues[speaker]), mean(s.is_useful for s in own)
        print(f"{speaker}: {len(own)} sentences, {fit(own, cues[speaker])}")
        print(f"  average precision, held out: {whole:.2f}; by chance: {chance:.2f}")
        for cue in sorted(cues[speaker]):
            print(f"  {cue:<12} adds {whole - held_out_precision(own, cues[speaker] - {cue}):+.3f}")
    told = runpy.run_path(str(shared / "tools" / "projects.py"))["told"]
    counts: Counter[str] = Counter()
    for file in files:
        others = {k: [s for s in own if s.project != file.stem] for k, own in by_speaker.items()}
        brief = brief_with({k: fit(others[k], cues[k]) for k in cues}, states[file.stem])
        labels = json.loads(file.read_bytes())
        counts.update({kind: len(told(labels[kind], brief)) for kind in ("standing", "stale")})
    print(f"Briefs by weights from the other projects: {dict(counts)}")


if __name__ == "__main__":
    main()
