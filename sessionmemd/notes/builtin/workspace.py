"""The project as the agent's tools have shown it: its files, and the names in them."""

import posixpath
import re
from itertools import islice

from msgspec import Struct, field

from sessionmemd.notes.builtin.files import Files, is_document
from sessionmemd.notes.builtin.names import NOWHERE, Names, Use
from sessionmemd.notes.builtin.shell import PATH_CHARS, Effect, Script, resolve

_SIGHTINGS = 300
_FILES_PER_SEARCH = 20
_PATH = re.compile(r"(?<![^\s'\"=])/?(?:[\w@~][\w.@-]{0,60}+/){1,12}+[\w.-]{3,60}+", re.ASCII)
_DIFF_SIDE = re.compile(r"\A[ab]/")
_MATCH_LINE = re.compile(r"^([\w.@/-]{1,200}\.[a-z]{1,8}):(?:\d++:)?(.*)", re.MULTILINE | re.ASCII)


class Workspace(Struct):
    files: Files = field(default_factory=Files)
    names: Names = field(default_factory=Names)

    def apply(self, effect: Effect, source: str, at: int) -> None:
        if effect.action == "delete":
            self.files.delete(effect.path, source, at)
            self._lose(effect.path)
        elif effect.action == "move":
            self.files.move(effect.path, effect.target, source, at)
            self._lose(effect.path)
            self._sight(effect.target, source, at)
        elif effect.action in ("read", "edit", "write"):
            file = self.files.touch(effect.path, source, at)
            file.fate = ""
            file.count(effect.action, 1)
            self._sight(effect.path, source, at)

    def undo(self, effect: Effect, source: str, at: int) -> None:
        """Take back the effect of a file tool that failed."""
        file = self.files.mention(effect.path, source, at)
        file.fate = ""
        file.count(effect.action, -1)
        file.failures += effect.action != "read"
        # The file may not be there at all.
        if not (file.reads or file.changed):
            self._lose(effect.path)

    def scan(self, text: str, use: Use, path: str, source: str, at: int) -> None:
        """Count the names in text that belongs to the file `path`, or to none if that is empty."""
        if not path:
            self.names.scan_prose(text, use, NOWHERE, at)
            return
        file = self.files.mention(path, source, at)
        if is_document(path):
            self.names.scan_prose(text, use, file.number, at)
        else:
            self.names.scan_code(text, use, file.number, self.files.busier_than(file), at)

    def scan_removal(self, before: str, after: str, path: str, source: str, at: int) -> None:
        self.names.remove(before, after, self.files.mention(path, source, at).number)

    def scan_output(self, text: str, script: Script, source: str, at: int) -> None:
        """Count the names in a tool's output, and learn from it where they live."""
        if path := script.sole_file("read", "search"):
            self.scan(text, Use.SEEN, path, source, at)
            return
        if not script.work:
            self._scan_matches(text, script.folder, source, at)
        self.scan(text, Use.SEEN, "", source, at)
        found = [_DIFF_SIDE.sub("", path) for path in _PATH.findall(text)[:_SIGHTINGS]]
        for path in dict.fromkeys(resolve(script.folder, path) for path in found):
            # Version control goes on naming a file after it is gone.
            file = self.files.find(path)
            if not (file and file.fate):
                self._sight(path, source, at)
        listed = [effect.path for effect in script.effects if effect.action == "list"]
        if len(listed) == 1:
            self._scan_listing(text, listed[0], source, at)

    def _scan_listing(self, text: str, folder: str, source: str, at: int) -> None:
        names = [word for word in text.split() if "." in word and "/" not in word]
        for name in names[:_SIGHTINGS]:
            path = posixpath.join(folder, name)
            if file := self.files.find(path):
                file.fate = ""
            self._sight(path, source, at)

    def _scan_matches(self, text: str, folder: str, source: str, at: int) -> None:
        """Credit the lines of a search, `path:12:code`, to their files."""
        by_path: dict[str, list[str]] = {}
        for path, line in _MATCH_LINE.findall(text):
            by_path.setdefault(path, []).append(line)
        for path, lines in islice(by_path.items(), _FILES_PER_SEARCH):
            self.scan("\n".join(lines), Use.SEEN, resolve(folder, path)[-PATH_CHARS:], source, at)

    def _sight(self, path: str, source: str, at: int) -> None:
        folder, base = posixpath.split(path)
        name = self.names.by_name.get(base)
        if name and folder and "." in base and len(path) <= PATH_CHARS:
            name.home = self.files.touch(f"{folder.rstrip('/')}/", source, at).number

    def _lose(self, path: str) -> None:
        """Stop claiming to know the folder of the file that was at `path`."""
        base = posixpath.basename(path)
        if "." in base and (name := self.names.by_name.get(base)):
            name.home = NOWHERE
