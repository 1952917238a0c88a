"""What the path of a folder tells. It may be gone, or from another machine, even from Windows."""

import functools
import ntpath
import os
import re
from collections.abc import Iterator

from msgspec import Struct

from sessionmem.protocol.jsontext import without_surrogates

_LONGEST = 4096
_WINDOWS = re.compile(r"[A-Za-z]:[\\/]|\\\\")


class Layout(Struct, frozen=True):
    """A worktree that lies where some tool puts them.

    `root` is its repository if `is_inside`. Otherwise it is what all worktrees that the tool made
    for a repository of that name have in common.
    """

    worktree: str
    root: str
    is_inside: bool = False
    # The tool gives no two repositories the same `root`.
    is_exclusive: bool = True


def _layout(pattern: str) -> re.Pattern[str]:
    pattern = pattern.replace("/", r"[\\/]").replace("NAME", r"[^\\/]+")
    return re.compile(rf"{pattern}(?![^\\/])")


_CONDUCTOR = _layout(r"(?P<root>.*?/conductor/workspaces/NAME)/NAME")


@functools.cache
def _inside() -> re.Pattern[str]:
    from sessionmemd.sources.history import histories  # Most commands need none of the formats.

    folders = [".conductor", *(each.worktrees_inside for each in histories().values())]
    return _layout(f"(?P<root>.+?)/{_any_of(folders)}/NAME")


@functools.cache
def _apart() -> re.Pattern[str]:
    from sessionmemd.sources.history import histories

    folders = [each.worktrees_apart for each in histories().values()]
    return _layout(f"(?P<base>.*?/{_any_of(folders)}/)NAME(?P<name>/NAME)")


def _any_of(folders: list[str]) -> str:
    return f"(?:{'|'.join(map(re.escape, filter(None, folders)))})"


def read_layout(folder: str) -> Layout | None:
    if match := _apart().match(folder):
        return Layout(match[0], f"{match['base']}*{match['name']}", is_exclusive=False)
    if match := _CONDUCTOR.match(folder):
        return Layout(match[0], match["root"])
    if (match := _inside().match(folder)) and not is_everything(match["root"]):
        return Layout(match[0], match["root"], is_inside=True)
    return None


def is_shared_root(root: str) -> bool:
    """Tell whether it is no repository's folder, but only what some worktrees have in common."""
    layout = read_layout(root) or read_layout(f"{root}/worktree")
    return layout is not None and layout.root == root


def is_folder(text: str) -> bool:
    """Any other text is a project's name."""
    is_path = text.startswith("/") or _WINDOWS.match(text) is not None
    return is_path and len(text) <= _LONGEST and "\0" not in text


def real_folder(folder: str) -> str:
    """A byte that is not UTF-8 becomes U+FFFD, as it does in a transcript."""
    if folder.startswith("/"):
        return without_surrogates(os.path.realpath(without_surrogates(folder)))
    return ntpath.normpath(without_surrogates(folder).removeprefix("\\\\?\\"))


def comparable(folder: str) -> str:
    return folder if folder.startswith("/") else ntpath.normcase(folder)


def exists(folder: str) -> bool:
    return folder.startswith("/") and os.path.isdir(folder)


def is_file(path: str) -> bool:
    return path.startswith("/") and os.path.isfile(path)


def is_everything(folder: str) -> bool:
    """The home folder and `/` are no project, even if dotfiles are kept in git there."""
    return folder in ("/", os.path.realpath(os.path.expanduser("~")))


def upwards(folder: str) -> Iterator[str]:
    """Yield the folder, and those that hold it, short of the home folder and the top."""
    parent_of = os.path.dirname if folder.startswith("/") else ntpath.dirname
    home = os.path.realpath(os.path.expanduser("~"))
    while folder not in (home, parent := parent_of(folder)):
        yield folder
        folder = parent
