"""Codex keeps `sessions/YEAR/MONTH/DAY/rollout-*.jsonl`, and may compress or archive them."""

import os
from pathlib import Path

from sessionmem.places import absolute_path
from sessionmemd.sources.history import History

_FOLDERS = ("sessions", "archived_sessions")


def home_folder() -> Path:
    return absolute_path(os.environ.get("CODEX_HOME") or "~/.codex")


class CodexHistory(History):
    patterns = ("*.jsonl", "*.jsonl.zst")
    worktrees_apart = ".codex/worktrees"

    def folders(self) -> list[Path]:
        return [home_folder() / name for name in _FOLDERS]

    def titles_file(self, file: Path) -> Path | None:
        top = next((folder for folder in file.parents if folder.name in _FOLDERS), None)
        return top and top.with_name("session_index.jsonl")
