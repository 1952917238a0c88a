"""Claude Code keeps `projects/FOLDER/ID.jsonl`, and a session's subagents in the folder `ID`."""

import re
from collections.abc import Iterator
from pathlib import Path

from sessionmemd.agents.claude_code.format import ClaudeCode
from sessionmemd.agents.claude_code.hooks import settings_folder
from sessionmemd.formats.agent import Identity
from sessionmemd.sources.history import History

_LONGEST_PROJECT_KEY = 330


class ClaudeCodeHistory(History):
    patterns = ("*.jsonl", "*.jsonl.zst")
    worktrees_inside = ".claude/worktrees"

    def folders(self) -> list[Path]:
        return [settings_folder() / "projects"]

    def other_names(self, file: Path, identity: Identity) -> Iterator[str]:
        """`DaemonStore` names a session by its file's folder, which Claude Code names by `cwd`."""
        main = (*identity.parents, identity.id)[0]
        holder = next((each for each in file.parents if each.name == main), file).parent
        for project in {holder.name, re.sub("[^a-zA-Z0-9]", "-", identity.cwd)}:
            if project.isprintable() and len(project.encode()) <= _LONGEST_PROJECT_KEY:
                yield f"{ClaudeCode.dialect}/{project}/{main}"
