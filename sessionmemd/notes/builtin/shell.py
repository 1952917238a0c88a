"""Reads a shell command for what it does to files, and for the work that it runs.

This is no shell: whatever needs expansion to be understood is passed over, never guessed at.
"""

import posixpath
import re
from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from sessionmemd.notes.builtin.prose import GAP, clip

PATH_CHARS = 240
COMMIT = "git commit"
_COMMAND_CHARS = 4000
_WORK_BYTES = 200
_EFFECTS = 24

_HEREDOC = re.compile(
    r"<<-? ?['\"]?(\w{1,40}+)['\"]?([^\n]{0,400}+)\n.*?(?:^[ \t]*+\1$|\Z)", re.DOTALL | re.MULTILINE
)
_TOKEN = re.compile(
    r"""\#[^\n]*|\d?>&[\d-]|[\d&]?>>?|&&|\|\|?|[;&\n()<]"""
    r"""|(?:"(?:\\.|[^"\\])*+"?|'[^']*+'?|\$\([^)]*+\)?|\\.|[^\s;&|<>()"'\\])++""",
    re.DOTALL,
)
_SEPARATORS = frozenset({"&&", "||", "|", ";", "&", "\n", "(", ")"})
_ASSIGNMENT = re.compile(r"\w+=")
_PLAIN_PATH = re.compile(r"[^-*?$`{}\[\]|\\\s][^*?$`{}|\\\n]*")
_FILE_NAME = re.compile(r"(?:\.[A-Za-z]\w{0,9}|file)\Z")
_KEYWORDS = re.compile(r"do|then|else|if|while|until|time|!|\{")
_READERS = re.compile(r"cat|head|tail|sed|nl|less|bat")
_SEARCHERS = re.compile(r"[ef]?grep|rg|ag")
_SETUP = re.compile(r"source|\.|export")
# Programs that look around or shuffle files: running them again tells nobody anything.
_ROUTINE = re.compile(
    rf"{_READERS.pattern}|{_SEARCHERS.pattern}|ls|tree|find|fd|wc|awk|cut|sort|uniq|tr|jq|diff"
    r"|stat|file|du|pwd|which|type|echo|printf|date|sleep|true|false|test|\[+|for|done|fi|\}|read"
    r"|rm|rmdir|mv|cp|mkdir|touch|chmod|tee|xargs|open|code|set|exit|cd|od|xxd|ps|kill"
)
_ROUTINE_GIT = re.compile(
    r"status|diff|log|show|add|rm|mv|branch|blame|grep|ls-files|rev-parse|stash|restore|checkout"
)
_COMMIT_MESSAGE = re.compile(
    r"\bgit(?: -C \S{1,240})? commit\b[^\n]{0,80}? -\w{0,3}m ?"
    r"""(["'])(?:\$\(cat <<\S{1,20}\n)?((?:(?!\1).)+)"""
)


class Effect(Struct, array_like=True):
    action: Literal["read", "search", "list", "edit", "write", "delete", "move"]
    path: str
    target: str = ""


class Script(Struct, array_like=True):
    """What one shell command does. `work` is the part that builds, tests or runs something."""

    folder: str = ""
    work: str = ""
    effects: list[Effect] = []
    commit: str = ""
    # A search ends the pipeline, so the exit status says whether it matched, and nothing more.
    filtered: bool = False

    def sole_file(self, *actions: str) -> str:
        """Return the one file to which the command does any of `actions`, or ""."""
        paths = {effect.path for effect in self.effects if effect.action in actions}
        return paths.pop() if len(paths) == 1 and not self.work else ""


class _Stage(Struct):
    """One program with its arguments as typed, and the files that its output is sent to."""

    words: list[str] = []
    outputs: list[Effect] = []
    piped: bool = False


def read_script(command: str) -> Script:
    script = Script()
    folder = ""
    setup: list[str] = []
    work: list[str] = []
    text = _HEREDOC.sub(r" <stdin \2", command)[:_COMMAND_CHARS].replace("\\\n", " ")
    for stage in _stages(text):
        words = [word.strip("\"'") for word in stage.words if not _ASSIGNMENT.match(word)]
        program, *arguments = words or [""]
        place = folder
        if program == "git" and arguments[:1] == ["-C"] and arguments[1:]:
            place, arguments = resolve(folder, arguments[1]), arguments[2:]
        if program == "cd" and arguments:
            folder = resolve(folder, arguments[0])
        elif _SETUP.fullmatch(program):
            setup.append(" ".join(stage.words))
        elif program and not _is_routine(program, arguments):
            if not work:
                script.folder = folder[:PATH_CHARS]
            is_commit = program == "git" and arguments[:1] == ["commit"]
            work.append(COMMIT if is_commit else " ".join(stage.words))
            stage.outputs.clear()
        script.filtered = stage.piped and bool(_SEARCHERS.fullmatch(program))
        script.effects += _placed(_effects(program, arguments), place)
        script.effects += _placed(stage.outputs, folder)
    del script.effects[_EFFECTS:]
    if work:
        script.work = clip(" && ".join(setup + work), _WORK_BYTES)
    else:
        script.folder = folder[:PATH_CHARS]
    if message := _COMMIT_MESSAGE.search(command[:_COMMAND_CHARS]):
        script.commit = clip(message[2], 120)
    return script


def resolve(folder: str, path: str) -> str:
    """Return `path` as seen from where the command began."""
    joined = posixpath.normpath(path if path.startswith("~") else posixpath.join(folder, path))
    return "" if joined == "." else joined


def _stages(text: str) -> Iterator[_Stage]:
    stage, redirect = _Stage(), ""
    for token in _TOKEN.findall(text):
        if token in _SEPARATORS:
            if stage.words:
                yield stage
            stage, redirect = _Stage(piped=token == "|"), ""
        elif token.startswith("#") or ">&" in token[:3]:
            continue
        elif token.lstrip("12&") in (">", ">>", "<"):
            redirect = token
        elif redirect:
            if redirect in (">", ">>"):
                action: Literal["write", "edit"] = "write" if redirect == ">" else "edit"
                stage.outputs.append(Effect(action, token.strip("\"'")))
            elif redirect == "<":
                stage.words.append(f"<<{GAP}" if token == "stdin" else f"< {token}")
            redirect = ""
        elif stage.words or not _KEYWORDS.fullmatch(token):
            stage.words.append(token)
    if stage.words:
        yield stage


def _is_routine(program: str, arguments: list[str]) -> bool:
    if program == "git":
        verbs = [word for word in arguments if word.replace("-", "").isalpha() and word[0] != "-"]
        return not verbs or bool(_ROUTINE_GIT.fullmatch(verbs[0]))
    return bool(_ROUTINE.fullmatch(program))


def _effects(program: str, arguments: list[str]) -> list[Effect]:
    if program == "git" and arguments[:1] in (["mv"], ["rm"]) and "--cached" not in arguments:
        program, *arguments = arguments
    operands = [word for word in arguments if word and not word.startswith(("-", "<"))]
    files = [word for word in operands if _FILE_NAME.search(word)]
    if program == "rm":
        return [Effect("delete", path) for path in operands]
    if program in ("mv", "cp") and len(operands) >= 2:
        *sources, place = operands
        moves = [(source, _destination(source, place)) for source in sources]
        if program == "cp":
            return [Effect("write", target) for _, target in moves if _FILE_NAME.search(target)]
        return [Effect("move", source, target) for source, target in moves]
    if program == "sed" and any(word.startswith(("-i", "--in-place")) for word in arguments):
        return [Effect("edit", path) for path in files if path != operands[0]]
    if program == "tee":
        return [Effect("edit" if "-a" in arguments else "write", path) for path in files]
    if _READERS.fullmatch(program):
        return [Effect("read", path) for path in files]
    if _SEARCHERS.fullmatch(program) and len(operands) >= 2 and operands[-1] in files:
        return [Effect("search", operands[-1])]
    if program == "ls" and len(operands) <= 1 and not files:
        return [Effect("list", operands[0] if operands else ".")]
    return []


def _destination(source: str, place: str) -> str:
    if place.endswith("/") or (_FILE_NAME.search(source) and not _FILE_NAME.search(place)):
        return posixpath.join(place, posixpath.basename(source))
    return place


def _placed(effects: list[Effect], folder: str) -> Iterator[Effect]:
    for effect in effects:
        if _is_plain(effect, folder):
            target = effect.target and resolve(folder, effect.target)
            yield Effect(effect.action, resolve(folder, effect.path), target)


def _is_plain(effect: Effect, folder: str) -> bool:
    paths = [posixpath.join(folder, path) for path in (effect.path, effect.target) if path]
    if not paths or paths[0].startswith("/dev/"):
        return False
    return all(len(path) <= PATH_CHARS and _PLAIN_PATH.fullmatch(path) for path in paths)
