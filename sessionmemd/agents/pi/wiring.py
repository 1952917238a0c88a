"""pi: the extension, installed from this package by pi's own command."""

import contextlib
import os
from pathlib import Path

from sessionmemd.agents.pi.history import agent_folder
from sessionmemd.integration.settings_files import member, read_json
from sessionmemd.integration.wiring import SetupStep, Wiring, WiringError, command

PACKAGE = Path(__file__).parent.with_name("pi_package")


class PiWiring(Wiring):
    def __init__(self) -> None:
        self._settings = agent_folder() / "settings.json"

    def plan_setup(self) -> list[SetupStep]:
        packages = self._read_packages()
        moved = [folder for folder in packages if _is_from_setup(folder) and folder != PACKAGE]
        changes = [command("pi", "remove", str(folder)) for folder in moved]
        # A copy that the user installed from a checkout will do. Two would both load.
        if not any(_is_our_extension(folder) for folder in packages if folder not in moved):
            changes.append(command("pi", "install", str(PACKAGE)))
        return changes

    def plan_undo(self) -> list[SetupStep]:
        ours = filter(_is_from_setup, self._read_packages())
        return [command("pi", "remove", str(folder)) for folder in ours]

    def _read_packages(self) -> list[Path]:
        """Each source as if it were a folder. pi writes those relative to its settings."""
        entries = member(self._settings, read_json(self._settings), "packages", list)
        sources = (entry.get("source") if isinstance(entry, dict) else entry for entry in entries)
        paths = (self._settings.parent / os.path.expanduser(str(source)) for source in sources)
        return [Path(os.path.normpath(path)) for path in paths]


def _is_from_setup(folder: Path) -> bool:
    return folder.parts[-3:] == PACKAGE.parts[-3:]


def _is_our_extension(folder: Path) -> bool:
    with contextlib.suppress(WiringError):
        return read_json(folder / "package.json").get("name") == "sessionmem"
    return False
