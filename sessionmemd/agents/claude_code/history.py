"""Claude Code keeps `projects/FOLDER/ID.jsonl`, and its subagents and large outputs in `ID/`."""

import re
from collections.abc import Iterator
from pathlib import Path

from sessionmemd.agents.claude_code.format import ClaudeCode
from sessionmemd.agents.claude_code.hooks import settings_folder
from sessionmemd.formats.agent import Identity
from sessionmemd.sources.history import History

_LONGEST_PROJECT_KEY = 330
# A fork names the outputs of its source.
_OUTPUT = re.compile(r"[\\/]([\w-]{1,100})[\\/](tool-results)[\\/](\w[\w.-]{0,200})\Z", re.ASCII)


class ClaudeCodeHistory(History):
    patterns = ("*.jsonl", "*.jsonl.zst")
    worktrees_inside = ".claude/worktrees"

    def folders(self) -> list[Path]:
        return [settings_folder() / "projects"]

    def output_file(self, file: Path, named: str) -> Path | None:
        below = next((each for each in file.parents[:3] if each.name == "subagents"), None)
        project = below.parent.parent if below else file.parent
        return project.joinpath(*match.groups()) if (match := _OUTPUT.search(named)) else None

    def other_names(self, file: Path, identity: Identity) -> Iterator[str]:
        """`DaemonStore` names a session by its file's folder, which Claude Code names by `cwd`."""
        main = (*identity.parents, identity.id)[0]
        holder = next((each for each in file.parents if each.name == main), file).parent
        for project in {holder.name, re.sub("[^a-zA-Z0-9]", "-", identity.cwd)}:
            if project.isprintable() and len(project.encode()) <= _LONGEST_PROJECT_KEY:
                yield f"{ClaudeCode.dialect}/{project}/{main}"
