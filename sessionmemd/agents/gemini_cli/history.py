"""Gemini CLI keeps `tmp/PROJECT/chats/session-TIME-ID8.jsonl`, and subagents in `chats/ID/`.

PROJECT is a short name, with the folder's path in its `.project_root`. Older versions wrote `.json`
files, and named PROJECT by a hash of that path. It copies both to the newer form as it opens them.
"""

import hashlib
import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path, PurePath

from sessionmemd.agents.gemini_cli.hooks import settings_folder
from sessionmemd.agents.gemini_cli.replay import replay, texts_of
from sessionmemd.formats.agent import Identity, NoConversation
from sessionmemd.formats.fields import Fields, as_fields, decode_object, text_field
from sessionmemd.sources.history import History, read_object, read_text

_HASH = re.compile(r"[0-9a-f]{64}")
_SESSION_FILE = re.compile(r"session-.*-(\w{8})\.jsonl?")
_PATH = re.compile(r"(?:(?<=[\"\s])|(?<=\\n))/[^\"\\\n]{1,300}")
_OUTPUT = re.compile(r"/(tool-outputs/(?:session-[\w-]+/)?\w[\w.-]*\.txt)\Z")
_MOST_PATHS = 2000
_TYPED_PROMPTS = "logs.json"


class GeminiCliHistory(History):
    patterns = ("chats/session-*.json", "chats/*.jsonl", "chats/*/*.jsonl")
    worktrees_inside = ".gemini/worktrees"

    def folders(self) -> list[Path]:
        own = settings_folder()
        return [own / "tmp", own.parent / ".cache/.gemini/tmp"]  # The second in macOS's sandbox.

    def is_rewritten(self, file: Path) -> bool:
        return True

    def unpack(self, file: Path, values: list[Fields]) -> Iterable[Fields]:
        """Older versions went on in a new file after a compression. Each file gives the whole."""
        session_id = text_field(values[0], "sessionId")
        parts = [values if each == file else _read_lines(each) for each in _files_like(file)]
        parts = [part for part in parts if text_field(part[0], "sessionId") == session_id]
        parts.sort(key=lambda part: text_field(part[0], "startTime"))
        records = list(replay(chain.from_iterable(parts or [values])))
        first = next((n for n, each in enumerate(records) if each.get("type") == "user"), None)
        if first is not None and _was_scripted(_project_of(file), session_id, records[first]):
            records[first] = {**records[first], "scripted": True}
        return records

    def other_files(self, folder: Path) -> Iterable[Path]:
        return folder.glob(f"*/{_TYPED_PROMPTS}")

    def complete(self, file: Path, identity: Identity) -> Identity:
        parents = (file.parent.name,) if file.parent.parent.name == "chats" else ()
        project = _project_of(file)
        if cwd := read_text(project / ".project_root").strip():
            return Identity(identity.id, cwd, parents)
        digest = text_field(_read_lines(file)[0], "projectHash")
        names = short_names(project.parent)
        cwd = next((each for each in chain(names, _paths_in(file)) if hash_of(each) == digest), "")
        if cwd in names and _HASH.fullmatch(project.name):
            copy = project.parent / text_field(names, cwd) / file.relative_to(project)
            if copy.exists():
                raise NoConversation(f"Gemini CLI has copied it to {copy}")
        # With no folder known, it is to share nothing with any folder's sessions.
        return Identity(identity.id, cwd, parents, "" if cwd else f"gemini-cli-{digest[:12]}")

    def output_file(self, file: Path, named: str) -> Path | None:
        return _project_of(file) / match[1] if (match := _OUTPUT.search(named)) else None


def hash_of(folder: str) -> str:
    return hashlib.sha256(folder.encode(errors="replace")).hexdigest()


def short_names(projects: Path) -> Fields:
    """Return the name in the folder `projects` for each working folder that Gemini CLI knows."""
    return as_fields(read_object(projects.parent / "projects.json").get("projects"))


def _project_of(file: Path) -> Path:
    chats = file.parent.parent if file.parent.parent.name == "chats" else file.parent
    return chats.parent


def _was_scripted(project: Path, session_id: str, first_prompt: Fields) -> bool:
    """Only its screen logs prompts. A file outside its own folders has no log to go by."""
    if not (project / ".project_root").exists():
        return False
    log = read_text(project / _TYPED_PROMPTS)
    typed = [session_id, *texts_of(first_prompt.get("content"))[:1]]
    return not any(json.dumps(text, ensure_ascii=False) in log for text in typed)


def _files_like(file: Path) -> list[Path]:
    """Return the files beside it that may be of its session, less those that were converted."""
    if not (named := _SESSION_FILE.fullmatch(file.name)):
        return [file]
    files = set(file.parent.glob(f"session-*-{named[1]}.json*"))
    current = (each for each in files if each.with_name(f"{each.name}l") not in files)
    return sorted(each for each in current if _SESSION_FILE.fullmatch(each.name))


def _read_lines(file: Path) -> list[Fields]:
    text = read_text(file)
    lines = [text] if file.suffix == ".json" else text.split("\n")
    return [as_fields(decode_object(line)) for line in lines]


def _paths_in(file: Path) -> Iterator[str]:
    """A session nearly always names a file in its own folder, and the hash tells which that is."""
    for path in list(dict.fromkeys(_PATH.findall(read_text(file))))[:_MOST_PATHS]:
        yield from map(str, (PurePath(path), *PurePath(path).parents))
