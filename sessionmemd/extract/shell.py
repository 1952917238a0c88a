"""Reads a command line: which programs it runs, in which folder, and what it does to files.

This is no shell. Whatever needs expansion to be understood is passed over, never guessed at, and
a command is only ever shown as it was typed.
"""

import posixpath
import re
from collections.abc import Iterator

from msgspec import Struct

_PATH_CHARS = 240
_STAGES = 24

_HEREDOC = re.compile(
    r"(<<-? ?['\"]?(\w{1,40}+)['\"]?[^\n]{0,400}+)\n.*?(?:^[ \t]*+\2$|\Z)", re.DOTALL | re.MULTILINE
)
_TOKEN = re.compile(
    r"""\#[^\n]*|\d?>&[\d-]|[\d&]?>>?|&&|\|\|?|[;&\n()]|<+"""
    r"""|(?:"(?:\\.|[^"\\])*+"?|'[^']*+'?|\$\([^)]*+\)?|\\.|[^\s;&|<>()"'\\])++""",
    re.DOTALL,
)
_SEPARATORS = frozenset({"&&", "||", "|", ";", "&", "\n", "(", ")"})
_VARIABLE = re.compile(r"\w+=")
_PREFIX = re.compile(r"do|then|else|if|while|until|time|sudo|env|!|\{")
_PLAIN_PATH = re.compile(r"(?!/dev/)[^-*?$`{}\[\]|\\\s][^*?$`{}|\\\n]*")
_FILE_NAME = re.compile(r"(?:\.[A-Za-z]\w{0,9}|file)\Z")
_READERS = re.compile(r"cat|head|tail|sed|nl|less|bat")
# Programs that look around or shuffle files: running them again tells nobody anything.
_ROUTINE = re.compile(
    rf"{_READERS.pattern}|[ef]?grep|rg|ag|ls|tree|find|fd|wc|awk|cut|sort|uniq|tr|jq|diff|git|gh"
    r"|stat|file|du|pwd|which|type|echo|printf|date|sleep|true|false|test|\[+|for|done|fi|\}|read"
    r"|rm|rmdir|mv|cp|mkdir|touch|chmod|tee|xargs|open|set|exit|cd|od|xxd|ps|kill|source|\.|export"
    r"|command"
)
# The subcommands by which programs of all kinds change something that lasts.
_CHANGE = re.compile(
    r"(?:commit|push|merge|rebase|revert|reset|cherry-pick|switch|clone|create|delete|destroy|mb|rb"
    r"|put|apply|deploy|publish|release|upload|install|uninstall|migrate|comment|close|send|restart"
    r"|enable|disable)(?:-[a-z-]+)?(?<!-base)|\w+[.:](?:create|migrate|drop|deploy)"
)
_LISTS = re.compile(r" (?:-l|--list|--(?:no-)?(?:contains|merged)|--points-at|--sort)\b")
_ONLY_LOOKS = frozenset({"--dry-run", "--help", "-h", "--version", "list", "view", "status"})


class Stage(Struct, array_like=True):
    """One program of a command line. `text` is how it was typed, and `then` what follows it."""

    text: str
    words: list[str]
    folder: str
    then: str = ""
    outputs: list[str] = []
    variables: list[str] = []

    @property
    def is_work(self) -> bool:
        """Whether it builds, tests or runs something."""
        return not _ROUTINE.fullmatch(self.words[0])

    @property
    def is_commit(self) -> bool:
        return self.words[:2] == ["git", "commit"]

    @property
    def is_effect(self) -> bool:
        program, *arguments = self.words
        if not _ONLY_LOOKS.isdisjoint(arguments) or not (self.is_work or program in ("git", "gh")):
            return False
        if program in ("curl", "gh") and re.search(r"(?:-X|--method) ?(?:P|DELETE)", self.text):
            return True
        verbs = [word for word in arguments if not word.startswith("-")]
        if program == "git":
            makes_branch = verbs[:1] == ["checkout"] and "-b" in arguments
            makes_tag = verbs[:1] == ["tag"] and len(verbs) > 1 and not _LISTS.search(self.text)
            return makes_branch or makes_tag or any(map(_CHANGE.fullmatch, verbs[:1]))
        if verbs[:1] == ["version"]:
            return len(verbs) > 1
        return "test" not in verbs and any(map(_CHANGE.fullmatch, verbs[:3]))

    def file_uses(self) -> Iterator[tuple[str, str]]:
        """Yield "read", "changed" or "deleted" with each path that the stage plainly names."""
        uses = [*_file_uses(self.words), *(("changed", path) for path in self.outputs)]
        for action, path in uses:
            whole = _resolve(self.folder, path)
            if len(whole) <= _PATH_CHARS and _PLAIN_PATH.fullmatch(path) and "$" not in whole:
                yield action, whole


def read_stages(command: str, folder: str = "") -> list[Stage]:
    """Return the stages of `command`, which starts in `folder`."""
    text = _HEREDOC.sub(r"\1", command) if "<<" in command else command
    stages: list[Stage] = []
    for tokens, then in _split(text.replace("\\\n", " ")):
        stage = _read_stage(tokens, folder, then)
        if stage.words[:1] == ["cd"]:
            folder = _resolve(folder, stage.words[1] if stage.words[1:] else "~")
        elif stage.words and len(stages) < _STAGES:
            stages.append(stage)
    return stages


def _split(text: str) -> Iterator[tuple[list[re.Match[str]], str]]:
    tokens: list[re.Match[str]] = []
    for token in _TOKEN.finditer(text):
        if token[0] in _SEPARATORS:
            if tokens:
                yield tokens, token[0]
            tokens = []
        elif not token[0].startswith("#"):
            tokens.append(token)
    if tokens:
        yield tokens, ""


def _read_stage(tokens: list[re.Match[str]], folder: str, then: str) -> Stage:
    text = tokens[0].string[tokens[0].start() : tokens[-1].end()]
    stage = Stage(text.removesuffix(" 2>&1"), [], folder, then)
    redirect = ""
    for token in (match[0] for match in tokens):
        if redirect:
            stage.outputs += [token.strip("\"'")] if redirect in (">", ">>") else []
            redirect = ""
        elif token.lstrip("12&") in (">", ">>") or token.startswith("<"):
            redirect = token
        elif not stage.words and _VARIABLE.match(token):
            stage.variables.append(token)
        elif ">&" not in token[:3] and (stage.words or not _PREFIX.fullmatch(token)):
            stage.words.append(token.strip("\"'"))
    if stage.words[:2] == ["git", "-C"] and stage.words[2:]:
        stage.folder = _resolve(folder, stage.words[2])
        del stage.words[1:3]
    return stage


def _resolve(folder: str, path: str) -> str:
    joined = posixpath.normpath(path if path.startswith("~") else posixpath.join(folder, path))
    return "" if joined == "." else joined


def _file_uses(words: list[str]) -> list[tuple[str, str]]:
    if words[:2] in (["git", "mv"], ["git", "rm"]) and "--cached" not in words:
        words = words[1:]
    program, *arguments = words
    operands = [word for word in arguments if word and not word.startswith("-")]
    files = [word for word in operands if _FILE_NAME.search(word)]
    if program == "rm":
        return [("deleted", path) for path in operands]
    if program in ("mv", "cp") and len(operands) >= 2:
        *sources, place = operands
        gone = [("deleted", source) for source in sources if program == "mv"]
        if place in files:
            return [*gone, ("changed", place)]
        names = [posixpath.basename(source) for source in sources if source in files]
        return gone + [("changed", posixpath.join(place, name)) for name in names]
    if program == "sed" and any(word.startswith(("-i", "--in-place")) for word in arguments):
        return [("changed", path) for path in files if path != operands[0]]
    if program == "tee":
        return [("changed", path) for path in files]
    return [("read", path) for path in files] if _READERS.fullmatch(program) else []
