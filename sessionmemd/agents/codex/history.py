"""Codex keeps `sessions/YEAR/MONTH/DAY/rollout-*.jsonl`, and may compress or archive them."""

import contextlib
import os
import tomllib
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from sessionmem.places import absolute_path
from sessionmemd.formats.agent import Identity
from sessionmemd.formats.fields import Fields, as_fields, as_list, text_field
from sessionmemd.sources.history import History, read_object, read_text

_FOLDERS = ("sessions", "archived_sessions")


def home_folder() -> Path:
    return absolute_path(os.environ.get("CODEX_HOME") or "~/.codex")


def read_settings() -> Fields:
    """The user's go before the machine's. Codex itself reports a file that is not valid."""
    settings: dict[str, object] = {}
    for folder in Path("/etc/codex"), home_folder():
        with contextlib.suppress(tomllib.TOMLDecodeError):
            settings |= tomllib.loads(read_text(folder / "config.toml"))
    return settings


def database_folder(work: Path) -> Path:
    """`work` is the folder in which Codex runs."""
    if named := text_field(read_settings(), "sqlite_home"):
        return home_folder() / os.path.expanduser(named)
    named = os.environ.get("CODEX_SQLITE_HOME", "").strip()
    return work / os.path.expanduser(named) if named else home_folder()


class CodexHistory(History):
    patterns = ("*.jsonl", "*.jsonl.zst")
    worktrees_apart = ".codex/worktrees"

    def folders(self) -> list[Path]:
        return [home_folder() / name for name in _FOLDERS]

    def titles_file(self, file: Path) -> Path | None:
        return _beside_sessions(file, "session_index.jsonl")

    def complete(self, file: Path, identity: Identity) -> Identity:
        """Codex lists the sessions that it has imported from other agents."""
        listing = _beside_sessions(file, "external_agent_session_imports.json")
        for each in map(as_fields, as_list(read_object(listing).get("records")) if listing else ()):
            if each.get("imported_thread_id") == identity.id:
                return replace(identity, copy_of=text_field(each, "source_path"))
        return identity

    def other_files(self, folder: Path) -> Iterator[Path]:
        """Its own databases hold titles, prompts and logs."""
        yield from super().other_files(folder)
        for pattern in "*.sqlite", "*.sqlite-wal":
            yield from database_folder(Path.cwd()).glob(pattern)


def _beside_sessions(file: Path, name: str) -> Path | None:
    top = next((folder for folder in file.parents if folder.name in _FOLDERS), None)
    return top and top.with_name(name)
