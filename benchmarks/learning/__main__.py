"""Have a model read one project in a private daemon, and score the brief.

    python -m benchmarks.learning PROJECT BASE_URL [--steps N] [--keep FOLDER]

PROJECT is one of the labelled projects in the shared folder, or `changes-of-mind`. BASE_URL is a
server of OpenAI's API, such as the shared `tools/relay.py`.
"""

import argparse
import contextlib
import json
import runpy
import shutil
from collections.abc import Iterator
from pathlib import Path

from benchmarks.learning import changes_of_mind
from sessionmem import Client
from tests.support.daemon import Daemon

_HOURS = 4 * 3600


def import_in_steps(client: Client, folder: Path, steps: int) -> Iterator[str]:
    """Yield the project after each step. Its folders are not on this machine, so are merged."""
    files = sorted(folder.glob("*.jsonl"))
    for step in range(steps):
        for file in files[len(files) * step // steps : len(files) * (step + 1) // steps]:
            client.import_file(file, file.stem)
        largest, *others = sorted(client.projects(), key=lambda each: -each.sessions)
        for other in others:
            client.merge_projects(other.project, largest.project)
        yield client.projects()[0].project


def converse_in_steps(client: Client, steps: int) -> Iterator[str]:
    cases = changes_of_mind.CASES
    changes_of_mind.converse(client, [case.first for case in cases], 0)
    if steps > 1:
        yield changes_of_mind.PROJECT
    changes_of_mind.converse(client, [case.later for case in cases], len(cases))
    yield changes_of_mind.PROJECT


def score(shared: Path, name: str, brief: str) -> str:
    told = runpy.run_path(str(shared / "tools" / "projects.py"))["told"]
    labels = json.loads((shared / "projects" / f"{name}.json").read_bytes())
    kinds = ("standing", "stale")
    return ", ".join(f"{k}: {len(told(labels[k], brief))} of {len(labels[k])}" for k in kinds)


def main() -> None:
    parser = argparse.ArgumentParser(description="Measure the memory that a model keeps.")
    parser.add_argument("project")
    parser.add_argument("base_url")
    parser.add_argument("--name", default="relay", help="the model's name")
    parser.add_argument("--steps", type=int, default=1, help="how often the model is to read")
    parser.add_argument("--shared", type=Path, default=Path("../shared"))
    parser.add_argument("--keep", type=Path, help="a new folder for the brief, store and log")
    arguments = parser.parse_args()
    shared, name = arguments.shared.resolve(), arguments.project
    is_made_up = name == changes_of_mind.PROJECT
    if not (is_made_up or (shared / "projects" / name).is_dir()):
        parser.error(f"{shared / 'projects'} has no project {name}")
    model = {"provider": "openai", "name": arguments.name, "base_url": arguments.base_url}
    model |= {"tasks": ["memory"], "timeout_seconds": _HOURS, "quiet_seconds": _HOURS}
    with contextlib.closing(Daemon({"model": model})) as daemon:
        client: Client = daemon.start().client()
        if is_made_up:
            steps = converse_in_steps(client, arguments.steps)
        else:
            steps = import_in_steps(client, shared / "projects" / name, arguments.steps)
        for project in steps:
            learned = client.learn(project, timeout=_HOURS)
            print(learned, flush=True)
            if not learned.complete:
                raise SystemExit(learned.error)
        brief = client.brief(project, timeout=60).brief
        print(changes_of_mind.report(client) if is_made_up else score(shared, name, brief))
        if arguments.keep:
            daemon.stop()
            shutil.copytree(daemon.data_dir, arguments.keep / "data")
            shutil.copy(daemon.log, arguments.keep)
            (arguments.keep / "brief.md").write_text(brief, encoding="utf-8")


if __name__ == "__main__":
    main()
