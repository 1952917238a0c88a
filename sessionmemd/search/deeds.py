"""What an entry did to a repository: the files that it changed, and the commits that it made."""

import ntpath
import posixpath
import re
from collections.abc import Iterator
from enum import IntEnum

from msgspec import Struct

from sessionmemd.extract.shell import read_stages
from sessionmemd.formats import Message
from sessionmemd.formats.tools import ToolCall

SHORT_HASH_CHARS = 7
_COMMAND_CHARS = 16 * 1024
_KEPT_CHARS = 2048
_RESULT_CHARS = 200
# Most commands only look around, and are not worth parsing.
_MAY_CHANGE = re.compile(r"sed -[\w-]*i|tee |mv |cp |rm |(?<![\d&=-])> ?[^&/ ]|> ?/(?!dev/)")
_COMMITS = re.compile(r"git (?:\S+ ){0,6}?(?:commit|merge|revert|cherry-pick|rebase|am)(?![\w-])")
# Git's own report, such as `[main 4f2a9c1] Fix the parser`.
_COMMITTED = re.compile(r"\[[^\]\n]{1,200} ([0-9a-f]{7,64})\] ")
_EXIT_STATUS = re.compile(r"exit(?:ed with|_)? ?code", re.IGNORECASE)


class Act(IntEnum):
    EDIT = 0  # A tool for files changed one.
    SHELL_EDIT = 1  # A command plainly did.
    COMMIT_COMMAND = 2
    COMMIT_REPORT = 3
    EXITED = 4  # The call ran, and failed. A command may have changed files before that.
    REFUSED = 5  # The call did nothing.


class Deed(Struct, frozen=True, array_like=True, gc=False):
    """It is looked up by `subject`: a file's name, a short hash, or a failed call's id.

    `detail` is the path as the agent gave it, the command, or the whole hash.
    """

    act: Act
    subject: str
    key: int
    position: int
    detail: str
    call: str
    entry_id: str
    time: float | None


def read_deeds(message: Message) -> Iterator[tuple[Act, str, str, str]]:
    """Yield the `act`, `subject`, `detail` and `call` of each deed."""
    for call in message.calls:
        for use in call.files:
            if use.action != "read":
                yield Act.EDIT, ntpath.basename(use.path), use.path[:_KEPT_CHARS], call.id
        command = call.command[:_COMMAND_CHARS]
        if _MAY_CHANGE.search(command):
            for path in _changed_by(call, command):
                yield Act.SHELL_EDIT, posixpath.basename(path), path, call.id
        if commits := _COMMITS.search(command):
            yield Act.COMMIT_COMMAND, "", command[commits.start() :][:_KEPT_CHARS], call.id
    for result in message.results:
        if result.is_error and result.call_id:
            has_run = _EXIT_STATUS.search(result.text, 0, _RESULT_CHARS)
            yield Act.EXITED if has_run else Act.REFUSED, result.call_id, "", result.call_id
        if "] " in result.text and not result.is_own:
            for commit in _COMMITTED.findall(result.text):
                yield Act.COMMIT_REPORT, commit[:SHORT_HASH_CHARS], commit, result.call_id


def _changed_by(call: ToolCall, command: str) -> Iterator[str]:
    for stage in read_stages(command, call.folder):
        yield from (path for action, path in stage.file_uses() if action != "read")
