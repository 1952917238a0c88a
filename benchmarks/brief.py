"""Does the default brief, with no model, tell what a new session should know?

    python -m benchmarks.brief [SHARED_DIR] [--keep FOLDER]

Each labelled project goes into a private daemon, and its brief is scored by the shared tool
`projects.py`. docs/memory.md has the method.
"""

import argparse
import contextlib
import json
import runpy
import sys
from collections import Counter
from pathlib import Path

from benchmarks.learning.__main__ import import_in_steps
from sessionmem import Client
from tests.support.daemon import Daemon

# Past these, a change has made the brief worse.
LEAST_STANDING, MOST_STALE, MOST_SESSIONS = 0.45, 0.10, 0.25
_KINDS = ("standing", "stale")


def brief_of(folder: Path) -> str:
    with contextlib.closing(Daemon()) as daemon:
        client: Client = daemon.start().client()
        [project] = import_in_steps(client, folder, 1)
        reply = client.brief(project, timeout=120)
    if not reply.complete:
        raise RuntimeError(f"the sessions in {folder} were not all read in time")
    return reply.brief


def main() -> int:
    parser = argparse.ArgumentParser(description="Measure the brief that needs no model.")
    parser.add_argument("shared", nargs="?", type=Path, default=Path("../shared"))
    parser.add_argument("--keep", type=Path, help="a folder in which to save the briefs, to read")
    arguments = parser.parse_args()
    shared = arguments.shared.resolve()
    if not (files := sorted(shared.glob("projects/*.json"))):
        parser.error(f"{shared} has no projects/; name the folder with projects/ and tools/")
    told = runpy.run_path(str(shared / "tools" / "projects.py"))["told"]
    found: Counter[str] = Counter()
    labelled: Counter[str] = Counter()
    longest = 0.0
    print(f"{'':<20}{'standing':>10}{'stale':>10}{'sessions':>10}")
    for file in files:
        labels, brief = json.loads(file.read_bytes()), brief_of(file.with_suffix(""))
        if arguments.keep:
            arguments.keep.mkdir(parents=True, exist_ok=True)
            (arguments.keep / f"{file.stem}.md").write_text(brief + "\n", encoding="utf-8")
        counts = {kind: len(told(labels[kind], brief)) for kind in _KINDS}
        found.update(counts)
        labelled.update({kind: len(labels[kind]) for kind in _KINDS})
        listed = len(brief.partition("\n## Sessions\n")[2]) / len(brief)
        longest = max(longest, listed)
        cells = "".join(f"{f'{counts[kind]} of {len(labels[kind])}':>10}" for kind in _KINDS)
        print(f"{file.stem:<20}{cells}{listed:>10.0%}", flush=True)
    standing, stale = (found[kind] / labelled[kind] for kind in _KINDS)
    print(f"{'all':<20}{standing:>10.0%}{stale:>10.0%}{longest:>10.0%}")
    print(f"{'limit':<20}{LEAST_STANDING:>10.0%}{MOST_STALE:>10.0%}{MOST_SESSIONS:>10.0%}")
    if standing >= LEAST_STANDING and stale <= MOST_STALE and longest <= MOST_SESSIONS:
        return 0
    print("The brief is past a limit.", file=sys.stderr)
    return 1


if __name__ == "__main__":
    sys.exit(main())
