"""pi keeps `sessions/--FOLDER--/TIME_ID.jsonl`, unless a variable or a setting names a folder."""

import os
from pathlib import Path

from sessionmem.places import absolute_path
from sessionmemd.formats.fields import text_field
from sessionmemd.sources.history import History, read_object

_VARIABLE = "PI_CODING_AGENT_SESSION_DIR"


def agent_folder() -> Path:
    return absolute_path(os.environ.get("PI_CODING_AGENT_DIR") or "~/.pi/agent")


class PiHistory(History):
    def folders(self) -> list[Path]:
        chosen = (Path(os.path.expanduser(name)) for name in _chosen_folders())
        return [agent_folder() / "sessions", *filter(Path.is_absolute, chosen)]

    def project_folders(self, work: Path) -> list[Path]:
        """The one that pi uses comes first. A relative name is taken from the working folder."""
        return [work / os.path.expanduser(name) for name in _chosen_folders(work / ".pi")]


def _chosen_folders(*project: Path) -> list[str]:
    """pi's variable outranks the project's settings, and those the user's."""
    settings = (read_object(folder / "settings.json") for folder in (*project, agent_folder()))
    names = (os.environ.get(_VARIABLE), *(text_field(each, "sessionDir") for each in settings))
    return list(filter(None, names))
