"""The data that benchmarks read. It is other people's, so the repository does not hold it."""

import sys
from pathlib import Path
from types import MappingProxyType

# For each folder, the files that show it to be there, and what they are.
_FOLDERS = MappingProxyType(
    {
        "transcripts": (
            ("large-session.jsonl", "before-compaction.jsonl"),
            "two real pi sessions: test fixtures of github.com/badlogic/pi-mono at 83378aa",
        ),
        "history": (
            ("**/*.jsonl",),
            "real sessions of Claude Code and Codex, as in ~/.claude/projects, ~/.codex/sessions",
        ),
        "facts": (("*.json",), "for some of those sessions, the facts that notes should hold"),
        "projects": (("*.json",), "real projects' sessions, with what a new session should know"),
        "tools": (("*.py",), "the scripts that score against those labels"),
        "locomo": (
            ("*.json",),
            "conversations of github.com/snap-research/locomo, one in each file",
        ),
    }
)


def require_data(shared: Path, *folders: str) -> None:
    """Exit, saying what is missing, unless `shared` has these folders."""
    missing = []
    for folder in folders:
        patterns, description = _FOLDERS[folder]
        if absent := [each for each in patterns if not any((shared / folder).glob(each))]:
            missing.append(f"  {folder}/: {', '.join(absent)}\n      {description}")
    if missing:
        sys.exit(
            f"This benchmark needs data that is not in the repository. {shared} lacks:\n"
            + "\n".join(missing)
            + "\nPut it there, or see --help to read it from elsewhere."
            + "\n`make test`, `make soak` and `make fuzz` need none of it."
        )
