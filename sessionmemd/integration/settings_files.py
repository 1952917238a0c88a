"""Reading and editing an agent's settings, so that all which is the user's stays as it was."""

import json
import os
import re
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from sessionmemd.integration import json_edit, records
from sessionmemd.integration.wiring import SetupStep, WiringError
from sessionmemd.system import sync_all

_BYTE_ORDER_MARK = "\ufeff"
_STRING_OR_COMMENT = re.compile(r'("(?:[^"\\]|\\.)*+")|//.*|/\*[\s\S]*?\*/')


def edit(file: Path, what: str, revise: Callable[[str], str]) -> list[SetupStep]:
    """Plan to give `file` the text that `revise` makes of it. No text stands for no file."""

    def apply() -> None:
        # It is read again, since the agent may have saved it while the user was being asked.
        try:
            _replace(file, revise(read_text(file)))
        except OSError as error:
            raise WiringError(f"could not write {file}: {error.strerror}") from None

    text = read_text(file)
    return [] if revise(text) == text else [SetupStep(f"edit {file}: {what}", apply)]


def add_to_json(file: Path, what: str, add: Callable[[dict[str, Any]], None]) -> list[SetupStep]:
    def revise(text: str) -> str:
        settings = parse_json(file, text)
        add(settings)
        return json_edit.rewrite(text if text.strip() else "{}\n", settings)

    def note_empty() -> None:
        text = read_text(file)
        empty = _find_empty(parse_json(file, text)) if text.strip() else []
        records.note_setup(str(file), records.read_setup().get(str(file), []) + empty)

    return [change.preceded_by(note_empty) for change in edit(file, what, revise)]


def remove_from_json(
    file: Path, what: str, drop: Callable[[dict[str, Any]], None]
) -> list[SetupStep]:
    """What that leaves empty goes too, unless it was there, empty, before `setup`."""

    def revise(text: str) -> str:
        settings = parse_json(file, text)
        own = _find_empty(settings) + records.read_setup().get(str(file), [])
        drop(settings)
        if settings == parse_json(file, text):
            return text
        while left := [path for path in _find_empty(settings) if path not in own]:
            if not left[0]:
                return ""
            holder = settings
            for key in left[0][:-1]:
                holder = holder[key]
            del holder[left[0][-1]]
        return json_edit.rewrite(text, settings)

    return edit(file, what, revise)


def read_text(file: Path) -> str:
    try:
        return file.read_bytes().decode().removeprefix(_BYTE_ORDER_MARK)
    except FileNotFoundError:
        return ""
    except OSError as error:
        raise WiringError(f"could not read {file}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise WiringError(f"{file} is not UTF-8 text; save it as UTF-8") from None


def read_json(file: Path) -> dict[str, Any]:
    return parse_json(file, read_text(file))


def read_commented_json(file: Path) -> dict[str, Any]:
    """For settings that may have JavaScript's comments, and that we only read."""
    return parse_json(file, _STRING_OR_COMMENT.sub(r"\1", read_text(file)))


def parse_json(file: Path, text: str) -> dict[str, Any]:
    try:
        settings = json.loads(text if text.strip() else "{}")
    except (ValueError, RecursionError) as error:
        raise WiringError(f"{file} is not valid JSON: {error}; mend it first") from None
    if not isinstance(settings, dict):
        raise WiringError(f"{file} must hold a JSON object; mend it first")
    return settings


def member(file: Path, holder: dict[str, Any], key: str, kind: type) -> Any:
    """Return `holder[key]`, or an empty `kind` that is not yet put there."""
    value = holder.get(key, kind())
    if not isinstance(value, kind):
        expected = "a list" if kind is list else "a table of names and values"
        raise WiringError(f'"{key}" in {file} must be {expected}; mend it first')
    return value


def _find_empty(value: Any, path: Sequence[str] = ()) -> list[list[str]]:
    """The keys that lead to each empty object or array."""
    if value in ({}, []):
        return [list(path)]
    items = value.items() if isinstance(value, dict) else ()
    return [found for key, inner in items for found in _find_empty(inner, [*path, key])]


def _replace(file: Path, text: str) -> None:
    """All or nothing. A link, as into a folder of dotfiles, stays a link."""
    if not text and not file.is_symlink():
        file.unlink(missing_ok=True)
        return
    target = file.resolve()
    target.parent.mkdir(0o700, parents=True, exist_ok=True)
    if target.exists() and target.read_bytes().startswith(_BYTE_ORDER_MARK.encode()):
        text = _BYTE_ORDER_MARK + text
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".sessionmemd-") as folder:
        draft = Path(folder, target.name)
        with draft.open("wb") as stream:
            stream.write(text.encode())
            stream.flush()
            os.fchmod(stream.fileno(), target.stat().st_mode if target.exists() else 0o600)
            sync_all(stream.fileno())
        draft.replace(target)
