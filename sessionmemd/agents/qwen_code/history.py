"""Qwen Code keeps `projects/FOLDER/chats/ID.jsonl`, and subagents in `subagents/ID/` beside it."""

import contextlib
import os
import re
from collections.abc import Iterator
from pathlib import Path

from sessionmem.places import absolute_path
from sessionmemd.agents.qwen_code.hooks import settings_folder
from sessionmemd.formats.fields import as_fields, text_field
from sessionmemd.integration.settings_files import read_commented_json
from sessionmemd.integration.wiring import WiringError
from sessionmemd.sources.history import History

_SAVED_OUTPUT = re.compile(r"/(tmp/[0-9a-f]{64}/(?:tool-results/)?\w[\w.-]*\.(?:output|txt))\Z")


def projects_folder() -> Path:
    moved = os.environ.get("QWEN_RUNTIME_DIR")
    with contextlib.suppress(WiringError):  # `doctor` tells of settings that can't be read.
        settings = read_commented_json(settings_folder() / "settings.json")
        moved = moved or text_field(as_fields(settings.get("advanced")), "runtimeOutputDir")
    return (absolute_path(moved) if moved else settings_folder()) / "projects"


class QwenCodeHistory(History):
    patterns = ("chats/*.jsonl", "chats/archive/*.jsonl", "subagents/*/agent-*.jsonl")
    worktrees_inside = ".qwen/worktrees"

    def folders(self) -> list[Path]:
        return [projects_folder()]

    def output_file(self, file: Path, named: str) -> Path | None:
        projects = next((folder for folder in file.parents if folder.name == "projects"), None)
        saved = _SAVED_OUTPUT.search(named)
        return projects.parent / saved[1] if projects and saved else None

    def other_files(self, folder: Path) -> Iterator[Path]:
        for pattern in "logs.json", "shell_history", "*.output", "tool-results/*":
            yield from folder.parent.glob(f"tmp/*/{pattern}")
